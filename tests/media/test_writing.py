import dataclasses
import os
import shutil
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import tcvbm_jax as tc
from tcvbm_jax.media.formats import Encoder, format_of
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.media.writing import check_output, write_video
from tests.media.files import beep_time, gap, load, save, scene

FRAMES, TIMES = scene(12, blur=4), [0, 100, 200, 500, 600, 700, 800, 900, 1000, 1100, 1200, 1300]
AUDIBLE = [".mp4", ".mov", ".mkv", ".webm", ".avi"]


@pytest.fixture
def video(tmp_path_factory):
    return open_video(save(tmp_path_factory.mktemp("in") / "in.mp4", FRAMES))


@pytest.mark.parametrize("suffix", [*AUDIBLE, ".gif", ".png"])
@pytest.mark.parametrize("size", [(32, 48), (31, 45)])
def test_size_colours_and_times_survive(tmp_path, suffix, size):
    def prepare(stream):
        stream.cctx.colorspace = 1

    frames, path = FRAMES[:, : size[0], : size[1]], tmp_path / f"it's 100%d: é{suffix}"
    source = save(tmp_path / "in.mp4", frames, TIMES, prepare=prepare, dst_colorspace=1)
    write_video(open_video(source), path)
    made, times = load(path)
    assert made.shape == frames.shape
    assert gap(made, frames) < 7
    np.testing.assert_allclose(times, np.array(TIMES) / 1000, atol=1e-3)
    last = list(open_video(path).frames())[-1]
    assert float(last.time + last.duration) == pytest.approx(1.4, abs=1e-3)


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs root on Linux")
def test_av1_leaves_the_priority_as_it_was(tmp_path, video):
    path, before = tmp_path / "out.mkv", os.sched_getscheduler(0)
    write_video(video, path, False, format_of(path, Encoder("av1", None)))
    assert os.sched_getscheduler(0) == before == os.SCHED_OTHER


@pytest.mark.parametrize("suffix", AUDIBLE)
def test_sound_stays_in_step_and_pixels_keep_their_aspect(tmp_path, suffix):
    def prepare(stream):
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)

    source = save(tmp_path / "in.mp4", FRAMES, range(200, 1400, 100), beep=0.7, prepare=prepare)
    write_video(open_video(source), tmp_path / f"out{suffix}")
    assert beep_time(source) == pytest.approx(0.6, abs=0.01)
    assert beep_time(tmp_path / f"out{suffix}") == pytest.approx(0.6, abs=0.015)
    assert open_video(tmp_path / f"out{suffix}").aspect == Fraction(4, 3)


def test_sound_in_coarse_ticks_is_carried_over(tmp_path):
    write_video(open_video(save(tmp_path / "in.avi", FRAMES, beep=0.7)), tmp_path / "out.mp4")
    assert beep_time(tmp_path / "out.mp4") == pytest.approx(0.4, abs=0.04)


def test_pictures_get_square_pixels_and_arrays_keep_theirs(video, tmp_path):
    wide = dataclasses.replace(video, aspect=Fraction(2))
    for name in ("frames", "a.gif", "a.npy"):
        write_video(wide, tmp_path / name)
    assert Image.open(tmp_path / "frames" / "000011.png").size == (96, 32)
    assert Image.open(tmp_path / "a.gif").size == (96, 32)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), [x.pixels for x in video.frames()])


def test_a_fast_gif_keeps_its_speed(tmp_path):
    source = save(tmp_path / "in.mkv", scene(30), range(0, 300, 10))
    write_video(open_video(source), tmp_path / "a.gif")
    np.testing.assert_allclose(load(tmp_path / "a.gif")[1][:15], np.arange(15) / 50, atol=1e-6)


def test_an_mp4_is_what_browsers_play(tmp_path):
    write_video(open_video(save(tmp_path / "in.mkv", FRAMES, beep=0.2)), tmp_path / "a.mp4")
    with av.open(tmp_path / "a.mp4") as container:
        picture, sound = (stream.cctx for stream in container.streams)
        assert (picture.name, picture.pix_fmt, sound.name) == ("h264", "yuv420p", "aac")
    data = (tmp_path / "a.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_an_mp4_of_any_size_plays_to_its_end_in_a_browser(tmp_path):
    (tmp_path / "page.html").write_text('<video src="a.mp4" muted></video>')
    play = """video => new Promise((done, fail) => {
        video.onended = () => done([video.videoHeight, video.videoWidth]);
        video.play().catch(fail);
    })"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for size in ([32, 48], [31, 45]):
            source = save(tmp_path / "in.mkv", scene(3, *size), beep=0)
            write_video(open_video(source), tmp_path / "a.mp4", overwrite=True)
            page.goto((tmp_path / "page.html").as_uri())
            assert page.locator("video").evaluate(play) == size


@pytest.mark.parametrize("name", ["a.mp4", "a.npy", "frames"])
def test_output_is_whole_or_absent_and_replaces_nothing_unasked(video, tmp_path, name):
    def failing():
        yield next(video.frames())
        raise KeyboardInterrupt

    def contents():
        return {x: x.is_file() and x.read_bytes() for x in tmp_path.rglob("*")}

    for _ in range(2):
        before = contents()
        with pytest.raises(KeyboardInterrupt):
            write_video(dataclasses.replace(video, frames=failing), tmp_path / name, True)
        assert contents() == before
        write_video(video, tmp_path / name, True)
    with pytest.raises(tc.InputError, match="--overwrite"):
        write_video(video, tmp_path / name)
    assert [x.name for x in tmp_path.iterdir()] == [name]


def test_an_output_that_would_lose_something_is_refused(video, tmp_path):
    (tmp_path / "thesis.tex").touch()
    (tmp_path / "plain").touch()
    cases = [
        (tmp_path, "which is no frame of ours"),
        (tmp_path / "plain", "is a file"),
        (video.path, "an input"),
        (tmp_path / "a.flv", "must be one of: .mp4"),
    ]
    for path, message in cases:
        with pytest.raises(tc.InputError, match=message):
            check_output(path, True, [video.path])
    with pytest.raises(tc.InputError, match="A JPEG holds one frame"):
        write_video(video, tmp_path / "a.jpg")
