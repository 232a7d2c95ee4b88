"""Sound, subtitles, chapters and tags come through."""

import numpy as np
import pytest

import tcvbm_jax as tc
from tests.commands.test_generate import model_for
from tests.media import oracle
from tests.media.oracle import each_container, make, picture, through, tone

pytestmark = oracle.needs_ffmpeg

CHAPTERS = ";FFMETADATA1\n" + "".join(
    f"[CHAPTER]\nTIMEBASE=1/10\nSTART={start}\nEND={end}\ntitle={title}\n"
    for start, end, title in [(0, 3, "Zero"), (3, 10, "One"), (10, 20, "Twø")]
)
CUES = "1\n00:00:00,100 --> 00:00:00,300\nEarly\n\n2\n00:00:00,800 --> 00:00:01,400\nHéllo\n"


@pytest.fixture
def film(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chapters").write_text(CHAPTERS)
    (tmp_path / "a.srt").write_text(CUES)
    make("cover.jpg", f"{picture()} -frames 1")
    return make(
        tmp_path / "film.mkv",
        f"""{picture("32x24", 2, 10)} {tone(2, 0.7)} {tone(2, 1.2, "5.1")} -i a.srt -i chapters
        -map 0 -map 1 -map 2 -map 3 -map_chapters 4 -c:a flac -c:s ass -pix_fmt yuv420p -g 4
        -attach a.srt -metadata:s:t:0 mimetype=application/x-truetype-font
        -attach cover.jpg -metadata:s:t:1 mimetype=image/jpeg
        -metadata title="My film" -metadata creation_time=2001-02-03T04:05:06Z
        -metadata:s:a:0 language=eng -metadata:s:a:0 title=Commentary -disposition:a:0 comment
        -metadata:s:a:1 language=jpn -disposition:a:1 default -metadata:s:s language=fre""",
    )


def cues(path):
    lines = oracle.ffmpeg(f"-copyts -i {path} -f srt -").decode().split()
    seconds = [float(x[6:].replace(",", ".")) for x in lines if x.startswith("00:")]
    return [x for x in ("Early", "Héllo") if x in "".join(lines)], seconds


def chapters(path):
    found = oracle.probe(path)["chapters"]
    return [x["tags"]["title"] for x in found], [float(x["end_time"]) for x in found]


@each_container
def test_a_film_keeps_its_tracks(film, suffix, caplog):
    made = through(film, suffix)
    _, commentary, main, subtitles, *rest = oracle.probe(made)["streams"]
    assert [x["tags"]["language"] for x in (commentary, main, subtitles)] == ["eng", "jpn", "fre"]
    assert [(x["channels"], x["disposition"]["default"]) for x in (commentary, main)] == [
        (1, 0),
        (6, 1),
    ]
    assert "Commentary" in commentary["tags"].values()
    tags = oracle.probe(made)["format"]["tags"]
    assert (tags["title"], tags["creation_time"][:19]) == ("My film", "2001-02-03T04:05:06")
    assert chapters(made) == (["Zero", "One", "Twø"], pytest.approx([0.3, 1, 2], abs=0.03))
    assert cues(made) == (["Early", "Héllo"], pytest.approx([0.1, 0.3, 0.8, 1.4], abs=0.03))
    np.testing.assert_allclose([oracle.tones(made, i)[0] for i in (0, 1)], [0.7, 1.2], atol=0.01)
    assert any(x["disposition"]["attached_pic"] for x in rest) == (suffix != ".webm")
    assert any(x["codec_type"] == "attachment" for x in rest) == (suffix == ".mkv")
    lost = {".mkv": [], ".mp4": ["attachment tracks"], ".webm": ["attachment tracks, the cover"]}
    assert caplog.messages == [f"Left out of {made}: {x}." for x in lost[suffix]]


def test_a_picture_says_what_it_leaves_out_and_an_mp4_keeps_any_tag(film, caplog):
    through(film, ".gif")
    assert "sound (eng), sound (jpn), subtitles (fre), attachment tracks" in caplog.text
    tagged = make(film.with_name("a.mkv"), f"-i {film} -c copy -metadata MOOD=sunny")
    again = through(through(tagged, ".mp4").rename("b.mp4").resolve(), ".mkv")
    assert oracle.probe(again)["format"]["tags"]["MOOD"] == "sunny"
    assert cues(again)[0] == ["Early", "Héllo"]


@each_container
@pytest.mark.parametrize("slow", [1, 2.5])
def test_a_part_and_slow_motion_retime_every_track(film, suffix, slow):
    model = model_for("interp", network__name="video_unet", sample__steps=1)
    [made] = tc.generate(model, film, f"out{suffix}", start="0:00.5", end=1.5, slow=slow, factor=2)
    times = oracle.times(made)
    np.testing.assert_allclose(times - times[0], slow * np.arange(20) / 20, atol=0.002)
    assert abs(oracle.frames(made)[::2] / 1 - oracle.frames(film)[5:15]).mean() < 5
    late = times[0]  # A packet of copied sound may begin before the part.
    assert chapters(made) == (["One", "Twø"], pytest.approx([slow * 0.5, slow], abs=0.03 + late))
    assert cues(made) == (
        ["Héllo"],
        pytest.approx([slow * 0.3 + late, slow * 0.9 + late], abs=0.03),
    )
    np.testing.assert_allclose(oracle.tones(made, 1), slow * 0.7, atol=0.03 * slow)
    samples = np.frombuffer(oracle.ffmpeg(f"-i {made} -map 0:a:0 -ar 8000 -f f32le -"), np.float32)
    assert len(samples) / 8000 == pytest.approx(slow, abs=0.15)
    pitch = abs(np.fft.rfft(samples)).argmax() * 8000 / len(samples)
    assert pitch == pytest.approx(3000 / 2 / np.pi, abs=10)


@each_container
@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("in.wmv", "wmav2"),
        ("in.vob", "pcm_dvd"),
        ("in.m2ts", "pcm_bluray -mpegts_m2ts_mode 1"),
        ("in.ts", "aac"),
        ("in.avi", "pcm_u8"),
    ],
)
def test_any_sound_comes_through(tmp_path, name, codec, suffix):
    source = make(tmp_path / name, f"{picture()} {tone(layout='stereo')} -c:a {codec}")
    np.testing.assert_allclose(
        oracle.tones(through(source, suffix)), oracle.tones(source), atol=0.02
    )
