"""Every frame and every sound comes out at its time, or a message names the place."""

import re
import socket
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tcvbm_jax as tc
from tcvbm_jax.media.reading import find_videos, open_video
from tcvbm_jax.media.timeline import Part
from tests.media import oracle
from tests.media.files import gap
from tests.media.oracle import each_container, join, make, picture, through, tone

pytestmark = oracle.needs_ffmpeg


@each_container
@pytest.mark.parametrize("name", ["in.mpg", "in.mts"])
def test_joined_recordings_follow_one_another(tmp_path, name, suffix):
    first, late = (f"{picture()} {tone(at=x)}" for x in (0.2, 0.6))
    made = through(join(tmp_path / name, first, late, f"{first} -output_ts_offset 50"), suffix)
    times = oracle.times(made) - oracle.times(made)[0]
    assert len(times) == 75 and 0.035 < min(np.diff(times)) < max(np.diff(times)) < 0.08
    np.testing.assert_allclose(oracle.tones(made), times[[5, 40, 55]], atol=0.015)


@each_container
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.mkv", "-i {} -c copy -output_ts_offset -0.5 -avoid_negative_ts disabled"),
        ("in.ts", "-i {} -c copy -output_ts_offset -2 -avoid_negative_ts disabled"),
        ("in.mp4", "-ss 0.6 -i {} -c copy"),
        ("in.mp4", "-i {} -c copy -output_ts_offset 30"),
    ],
)
def test_a_video_may_start_at_any_time(tmp_path, name, options, suffix):
    whole = make(tmp_path / "whole.mp4", f"{picture(seconds=2)} {tone(2, 1.6)} -bf 0 -g 10")
    source = make(tmp_path / name, options.format(whole))
    made, wanted = through(source, suffix), oracle.frames(source)
    assert gap(oracle.frames(made), wanted) < 5
    times = oracle.times(made) - oracle.times(made)[0]
    assert times[0] == 0 and oracle.times(made)[0] < 0.1
    np.testing.assert_allclose(oracle.tones(made), times[-10], atol=0.015)


@each_container
def test_sound_and_size_may_change_midway(tmp_path, suffix):
    small = f"{picture('32x32')} {tone()} -c:v libx264 -c:a ac3"
    large = f"{picture('96x48')} {tone(layout='5.1')} -c:v libx264 -c:a ac3 -ar 44100"
    made = through(join(tmp_path / "in.mts", small, large), suffix)
    frames, times = oracle.frames(made), oracle.times(made) - oracle.times(made)[0]
    assert frames.shape == (50, 48, 96, 3) and oracle.probe(made)["streams"][1]["channels"] == 6
    assert gap(frames[25:], oracle.frames(make(tmp_path / "large.mts", large))) < 5
    square = make(tmp_path / "square.nut", f"{picture('32x32')} -s 48x48 -c:v ffv1")
    assert gap(frames[:25, :, 24:72], oracle.frames(square)) < 8 and frames[:25, :, :20].max() < 20
    np.testing.assert_allclose(oracle.tones(made), times[[12, 37]] + 0.02, atol=0.015)


@pytest.mark.parametrize("name", ["in.mkv", "in.mp4"])
def test_damage_is_named_with_its_time_and_can_be_left_out(tmp_path, name):
    options = "-g 25 -crf 5 -movflags +faststart -cluster_time_limit 900"
    data = bytearray(make(path := tmp_path / name, f"{picture(seconds=8)} {options}").read_bytes())
    packets = oracle.probe(path, "-show_packets")["packets"]
    first, last = (int(packets[i]["pos"]) for i in (80, 140))
    data[first:last] = bytes(last - first)
    path.write_bytes(data)
    with pytest.raises(tc.InputError, match=rf"{name} is damaged at 3\.\d\d seconds"):
        through(path, ".npy")
    for part in (Part(end=Fraction(2)), Part(Fraction(6))):
        assert len(list(open_video(path, part).frames())) == 50


def test_a_broadcast_goes_on_past_damage(tmp_path, caplog):
    data = make(path := tmp_path / "in.ts", f"{picture(seconds=4)} -g 5").read_bytes()
    first, last = (int(oracle.probe(path, "-show_packets")["packets"][i]["pos"]) for i in (52, 71))
    path.write_bytes(data[:first] + data[last:])
    assert np.ptp(oracle.times(through(path, ".mkv"))) == pytest.approx(3.96)
    assert re.search(r"in\.ts is damaged at 2\.\d\d seconds", caplog.text)


@pytest.mark.parametrize("name", ["in.mkv", "in.mp4"])
def test_a_cut_off_file_that_starts_late_is_named(tmp_path, name):
    options = "-crf 5 -output_ts_offset 100 -movflags +faststart"
    make(path := tmp_path / name, f"{picture(seconds=4)} {options}")
    end = int(oracle.probe(path, "-show_packets")["packets"][60]["pos"])
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(tc.InputError, match=rf"{name} is truncated: it breaks off at 2\.\d\d sec"):
        open_video(path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((f"in.{x}", "") for x in ("ts", "vob", "flv", "m2ts", "ogv", "h264")),
        ("in.dv", "-s 720x576 -pix_fmt yuv420p -frames 3"),
        ("in.3gp", "-s 128x96"),
        ("unnamed", "-f matroska"),
        ("wrong.png", "-f mp4"),
    ],
)
def test_a_video_is_known_by_its_contents(tmp_path, name, options):
    source = make(tmp_path / name, f"{picture()} -q 2 {options}")
    assert name == "wrong.png" or find_videos(tmp_path) == [source]
    wanted = oracle.frames(source)
    made = oracle.frames(through(source, ".mkv"))
    assert made.shape == wanted.shape and gap(made, wanted) < 5


@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8", "a.ffconcat", "a.sdp", "%d.png"])
def test_a_playlist_opens_nothing(tmp_path, name):
    make(tmp_path / "other.ts", picture())
    make(tmp_path / "1.png", f"{picture()} -frames 1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n".format
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        for text in (
            "ffconcat version 1.0\nfile other.ts\n",
            *map(playlist, ("other.ts", address)),
        ):
            (tmp_path / name).write_text(text)
            with pytest.raises(tc.InputError, match=re.escape(name)):
                open_video(tmp_path / name)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("rate", ["30000/1001", "25"])
@pytest.mark.parametrize("kept", ["1", "lt(mod(n,7),3)"])
def test_times_survive_a_folder(tmp_path, rate, kept):
    options = f"""{picture(rate=rate)} -vf "select='{kept}'" -fps_mode passthrough"""
    source = make(tmp_path / "in.mp4", options)
    folder = through(source, "")
    assert (folder / "timestamps.txt").exists() == ((rate, kept) != ("25", "1"))
    np.testing.assert_allclose(
        oracle.times(through(folder, ".mp4")), oracle.times(source), atol=1e-4
    )
    (folder / "timestamps.txt").write_text("0\n40\n")
    with pytest.raises(tc.InputError, match="a rising time for each of the"):
        open_video(folder)


CODECS = {
    "mp4": ["libx264", "mpeg4"],
    "mkv": ["libx264", "ffv1", "libvpx-vp9", "mjpeg"],
    "mov": ["prores_ks", "png", "libx264"],
    "avi": ["mpeg4", "huffyuv"],
    "ts": ["mpeg2video", "libx264"],
    "flv": ["flv", "libx264"],
}


@settings(max_examples=25, deadline=None, phases=["generate"], derandomize=True, database=None)
@given(
    st.sampled_from([(name, codec) for name, codecs in CODECS.items() for codec in codecs]),
    st.sampled_from(["yuv420p", "yuv444p", "yuv422p10le", "yuvj420p", "rgb24", "gray"]),
    st.tuples(st.integers(24, 60), st.integers(24, 60)),
    st.sampled_from([0, 0.4, 7, 3600]),
    st.sampled_from([".mp4", ".mkv", ".webm", ".mov"]),
)
def test_frames_length_and_colours_survive(tmp_path_factory, kind, form, half, start, suffix):
    size = "x".join(str(2 * side + (kind[1] in ("ffv1", "png"))) for side in half)
    late = start * (kind[0] != "avi")
    options = (
        f"{picture(seconds=0.4)} -s {size} -c:v {kind[1]} -pix_fmt {form} -output_ts_offset {late}"
    )
    source = make(tmp_path_factory.mktemp("in") / f"in.{kind[0]}", options)
    made = oracle.frames(path := through(source, suffix))
    wanted = oracle.frames(source)
    assert made.shape == wanted.shape and gap(made, wanted) < 6
    assert abs(made.mean((0, 1, 2)) - wanted.mean((0, 1, 2))).max() < 2
    assert float(oracle.probe(path)["format"]["duration"]) == pytest.approx(0.4, abs=0.002)
