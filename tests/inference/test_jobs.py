"""Whole jobs, with models that cost nothing to run but use each frame's place in the video."""

import dataclasses
import errno
import itertools
import shutil

import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.inference.painter import Painter
from tcvbm_jax.media.journal import Journal, hidden_beside, journal_of
from tcvbm_jax.support.pixels import LUMA
from tests.helpers import model_for
from tests.media import oracle
from tests.media.files import gap, load, save, scene

FRAMES = scene(70, 16, 24, speed=2, blur=3)


@dataclasses.dataclass
class Brush:
    """Stands in for `Painter.paint`."""

    calls: int = 0
    stop_at: int = -1
    error: BaseException | None = None
    spares_windows: bool = False  # They are made far ahead, so a stop there shows at no set time.

    def __call__(self, given, start, wanted=None, places=None):
        self.calls += 1
        if self.calls == self.stop_at and places is None and self.spares_windows:
            self.stop_at += 1
        if self.calls == self.stop_at:
            raise self.error or KeyboardInterrupt
        if places is None:
            made = given.repeat(wanted, 1).repeat(wanted, 2)
        else:
            made = given[0] + places.reshape(-1, 1, 1, 1) * (np.float32(given[1]) - given[0])
        return np.rint(made).astype(given.dtype) ^ (start % 3)


@pytest.fixture(scope="module")
def models():
    return [model_for("vsr"), model_for("interp")]


@pytest.fixture
def brush(monkeypatch):
    monkeypatch.setattr(Painter, "paint", made := Brush())
    return made


def names(folder):
    return sorted(str(x.relative_to(folder)) for x in folder.rglob("*"))


def test_a_job_that_is_stopped_three_times_gives_the_same_frames(models, brush, tmp_path):
    source = save(tmp_path / "in.mp4", FRAMES.repeat([1, 1, 3, 2, 1] * 14, 0))
    options = {"scale": 2, "fps": 24}
    tc.generate(models, source, tmp_path / "whole.npy", **options)
    whole, full = brush.calls, OSError(errno.ENOSPC, "No space left on device")
    brush.spares_windows = True
    for brush.error in (None, full, None):
        brush.stop_at = brush.calls + 22
        with pytest.raises((KeyboardInterrupt, tc.InputError)):
            tc.generate(models, source, tmp_path / "out.npy", **options)
        with next(tmp_path.rglob("*.journal")).open("ab") as file:
            file.write(b"\x09" + bytes(30))  # As a kill leaves it.
    tc.generate(models, source, tmp_path / "out.npy", **options)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), np.load(tmp_path / "whole.npy"))
    assert brush.calls < 2 * whole + 3 * 9  # What was made ahead of each stop is lost.
    assert names(tmp_path) == ["in.mp4", "out.npy", "whole.npy"]


@oracle.needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "codec", "found"),
    [
        ("a.mp4", None, "h264"),
        ("a.mov", "hevc", "hevc"),
        ("a.mkv", "av1", "av1"),
        ("a.webm", None, "vp9"),
        ("a.avi", None, "mpeg4"),
    ],
)
def test_a_video_goes_on_in_each_codec_with_its_sound(models, brush, tmp_path, name, codec, found):
    source = oracle.make(tmp_path / "in.mp4", f"{oracle.picture('96x72', 4)} {oracle.tone(4, 3.5)}")
    tc.generate(models[1], source, tmp_path / "whole.npy", fps=60)
    brush.stop_at = brush.calls + 80
    with pytest.raises(KeyboardInterrupt):
        tc.generate(models[1], source, tmp_path / name, fps=60, codec=codec)
    (made,) = tc.generate(models[1], source, tmp_path / name, fps=60, codec=codec)
    assert brush.calls < brush.stop_at + 80
    stream = oracle.probe(made)["streams"][0]
    assert (stream["codec_name"], stream["pix_fmt"]) == (found, "yuv420p")
    np.testing.assert_allclose(oracle.times(made), np.arange(240) / 60, atol=0.008)
    whole = np.load(tmp_path / "whole.npy")
    assert max(map(gap, oracle.frames(made) @ LUMA, whole @ LUMA, strict=True)) < 2
    np.testing.assert_allclose(oracle.tones(made), [3.5], atol=0.02)


@pytest.mark.parametrize("change", ["option", "input"])
def test_another_job_never_takes_over_the_kept_frames(models, brush, tmp_path, change):
    source, brush.stop_at = save(tmp_path / "in.mp4", FRAMES[:20]), 10
    with pytest.raises(KeyboardInterrupt):
        tc.generate(models[1], source, tmp_path / "out.npy")
    options = {"start": 1} if change == "option" else {}
    if change == "input":
        save(source, FRAMES[10:20])
    tc.generate(models[1], source, tmp_path / "out.npy", **options)
    assert gap(np.load(tmp_path / "out.npy")[::2], FRAMES[10:20]) < 2
    assert names(tmp_path) == ["in.mp4", "out.npy"]


def test_two_jobs_cannot_write_one_file(tmp_path):
    with journal_of(tmp_path / "a.mp4", "one") as (journal, _):
        journal.extend([[1], [2]])
        with pytest.raises(tc.InputError, match="Another job"), journal_of(tmp_path / "a.mp4", ""):
            pass
        assert list(Journal(journal.path)) == [[1], [2]]
    assert not hidden_beside(tmp_path / "a.mp4").exists()


def test_a_folder_of_videos_outlasts_a_bad_file_and_a_stop(models, brush, tmp_path, caplog):
    videos = tmp_path / "videos"
    (videos / "more").mkdir(parents=True)
    for name in ("a.mp4", "more/c.mkv", "d.ts"):
        save(videos / name, FRAMES[:5], form="yuv420p")
    (videos / "b.mp4").write_text("No video.")
    shutil.copy(videos / "d.ts", videos / "a.ts")
    brush.stop_at = 7
    with pytest.raises(KeyboardInterrupt):
        tc.generate(models[1], videos, videos / "smooth", overwrite=True)
    with pytest.raises(tc.InputError, match=r"these failed: b.mp4\.$"):
        tc.generate(models[1], videos, videos / "smooth", overwrite=True)
    assert brush.calls <= 4 * 4 + 4  # Two threads work ahead, and their frames are lost too.
    assert "b.mp4" in caplog.text
    assert names(videos / "smooth") == ["a.mp4", "a.ts.mp4", "d.mp4", "more", "more/c.mkv"]
    assert len(load(videos / "smooth" / "d.mp4")[0]) == 10
    (videos / "b.mp4").unlink()
    brush.stop_at = brush.calls + 1
    assert len(tc.generate(models[1], videos, videos / "smooth")) == 4
    with pytest.raises(tc.InputError, match="is the input"):
        tc.generate(models[1], videos, videos, overwrite=True)


def test_a_preview_has_the_input_on_its_left(models, brush, tmp_path):
    np.save(tmp_path / "in.npy", FRAMES[:4])
    plain, both = (
        np.load(
            *tc.generate(models, tmp_path / "in.npy", tmp_path / f"{x}.npy", compare=x, scale=1)
        )
        for x in (False, True)
    )
    np.testing.assert_array_equal(both, np.concatenate([FRAMES[:4].repeat(2, 0), plain], 2))


def test_a_higher_crf_gives_a_smaller_file(models, brush, tmp_path):
    source = save(tmp_path / "in.mp4", scene(5, 64, 64))
    paths = (
        tc.generate(models[1], source, tmp_path / f"{x}.mp4", crf=x)[0] for x in (10, None, 40)
    )
    assert all(a.stat().st_size > b.stat().st_size for a, b in itertools.pairwise(paths))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.webm", {"codec": "h264"}, "must be one of: vp9, av1"),
        ("a.mp4", {"codec": "h264"}, "needs even sides"),
        ("a.mp4", {"crf": 52}, "from 1 to 51"),
        ("a.avi", {"crf": 20}, "takes no --crf"),
    ],
)
def test_an_encoder_that_cannot_serve_is_refused(models, tmp_path, name, options, message):
    np.save(tmp_path / "in.npy", scene(2, 15, 15))
    with pytest.raises(tc.InputError, match=message):
        tc.generate(models[1], tmp_path / "in.npy", tmp_path / name, **options)
    assert names(tmp_path) == ["in.npy"]
