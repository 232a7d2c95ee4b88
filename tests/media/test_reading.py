from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import tcvbm_jax as tc
from tcvbm_jax.media.colours import Holds, fitted
from tcvbm_jax.media.cuts import mark_cuts
from tcvbm_jax.media.reading import find_videos, open_video
from tcvbm_jax.media.video import Frame
from tests.media.files import gap, save, scene

FRAMES = scene(12)


def read(path):
    video = fitted(open_video(path), Holds())
    frames = np.stack([frame.pixels for frame in video.frames()])
    assert frames.shape == (video.count, *video.shape)
    return frames


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_frames_come_upright(tmp_path, degrees, mirrored):
    def prepare(stream):
        stream.set_display_rotation(degrees, hflip=mirrored)
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)

    path = save(tmp_path / "turned.mp4", FRAMES, prepare=prepare)
    wanted = np.rot90(FRAMES, degrees // 90, (1, 2))
    assert gap(read(path), wanted[:, :, ::-1] if mirrored else wanted) < 2
    assert open_video(path).aspect == (Fraction(3, 4) if degrees % 180 else Fraction(4, 3))


@pytest.mark.parametrize(("form", "span"), [("yuv444p", 1), ("yuv444p", 2), ("yuv444p10le", 1)])
@pytest.mark.parametrize("matrix", [1, 6, 9])
def test_range_matrix_and_depth_are_honoured(tmp_path, form, span, matrix):
    def prepare(stream):
        stream.cctx.colorspace, stream.cctx.color_range = matrix, span

    tags = {"dst_colorspace": matrix, "dst_color_range": span}
    assert (
        gap(
            read(save(tmp_path / "a.mkv", FRAMES, None, "ffv1", form, None, prepare, **tags)),
            FRAMES,
        )
        < 1
    )


def test_uneven_times_are_kept(tmp_path):
    video = open_video(save(tmp_path / "a.mkv", FRAMES[:4], [500, 540, 900, 1000]))
    timing = [(1000 * frame.time, 1000 * frame.duration) for frame in video.frames()]
    assert timing == [(0, 40), (40, 360), (400, 100), (500, 100)]


def test_a_folder_is_read_in_natural_order_without_its_strays(tmp_path):
    for i, pixels in enumerate(FRAMES):
        Image.fromarray(pixels).save(tmp_path / f"Frame {i}.{'PNG' if i % 2 else 'bmp'}")
    Image.new("RGB", (5, 5)).save(tmp_path / "cover.jpg")
    for name in (".DS_Store", "._Frame 1.PNG", "notes 1.txt"):
        (tmp_path / name).write_bytes(b"stray")
    np.testing.assert_array_equal(read(tmp_path), FRAMES)
    Image.new("RGB", (5, 5)).save(tmp_path / "Frame 99.png")
    with pytest.raises(tc.InputError, match=r"Frame 99\.png is 5x5"):
        read(tmp_path)


def test_images_are_read_as_they_are_shown(tmp_path):
    grey, exif = FRAMES[0, ..., 0], Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(grey)).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.fromarray(np.stack([0 * grey, 255 - grey], -1)).save(tmp_path / "clear.png")
    for name in ("turned", "deep", "clear"):
        np.testing.assert_array_equal(read(tmp_path / f"{name}.png")[0, ..., 0], grey)


def test_a_gif_keeps_its_delays(tmp_path):
    first, *rest = map(Image.fromarray, FRAMES[:3])
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=[200, 0, 40])
    assert [100 * x.duration for x in open_video(tmp_path / "a.gif").frames()] == [20, 10, 4]
    assert gap(read(tmp_path / "a.gif"), FRAMES[:3]) < 10


@pytest.mark.parametrize("array", [FRAMES, FRAMES / 255, FRAMES[..., 0], FRAMES[0], FRAMES[None]])
def test_arrays_are_frames(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    wanted = array if array.dtype == np.uint8 else FRAMES
    np.testing.assert_array_equal(read(tmp_path / "a.npy").squeeze(), wanted.squeeze())


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi", ".gif", ".png", ".npy"])
@pytest.mark.parametrize("kept", [0, 0.25, 0.5])
def test_a_truncated_file_is_named(tmp_path, suffix, kept):
    path, frames = tmp_path / f"broken{suffix}", scene(30, 96, 96, blur=0.5)
    if suffix == ".npy":
        np.save(path, frames)
    elif suffix in (".gif", ".png"):
        first, *rest = map(Image.fromarray, frames)
        first.save(path, save_all=suffix == ".gif", append_images=rest if suffix == ".gif" else [])
    else:
        save(path, frames)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(tc.InputError, match=f"broken{suffix}"):
        open_video(path)


def test_what_is_no_video_is_named(tmp_path):
    with av.open(tmp_path / "song.mp4", "w") as output:
        stream = output.add_stream("aac", 16000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        frame.sample_rate = 16000
        output.mux([*stream.encode(frame), *stream.encode(None)])
    (tmp_path / "notes.txt").write_text("words " * 999)
    (tmp_path / "empty").mkdir()
    Image.new("1", (9000, 10)).save(tmp_path / "wide.png")
    messages = {
        "song.mp4": "holds no video",
        "notes.txt": "is not a video",
        "empty": "holds no images",
        "gone.mp4": "does not exist",
        "wide.png": "has frames of 9000x10 pixels. The limit",
    }
    for name, message in messages.items():
        with pytest.raises(tc.InputError, match=f"{name} {message}"):
            open_video(tmp_path / name)


def test_videos_are_found_among_strays(tmp_path, caplog):
    wanted = ["a2.MP4", "a10.gif", "deep/er/b.mkv", "frames"]
    strays = [".DS_Store", "._a2.MP4", "a2.srt", "1.jpg", "2.jpg", ".trash/c.mp4", "art/logo.png"]
    for name in [*wanted[:3], "frames/1.png", "frames/2.png", *strays]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    assert find_videos(tmp_path) == sorted(tmp_path / name for name in wanted)
    assert "Passed over, as no videos: 1.jpg, 2.jpg, a2.srt, art/logo.png." in caplog.text
    with pytest.raises(tc.InputError, match="art holds no videos"):
        find_videos(tmp_path / "art")


@pytest.mark.parametrize("speed", [0, 1, 6])
@pytest.mark.parametrize("lengths", [(9,), (1,), (5, 4), (1, 6, 1), (4, 2, 4)])
def test_cuts_are_found_and_steady_motion_is_none(speed, lengths):
    frames = np.concatenate([scene(n, seed=i, speed=speed, blur=10) for i, n in enumerate(lengths)])
    marks = [cut for _, cut in mark_cuts(Frame(x, 0, 0) for x in frames)]
    assert len(marks) == len(frames)
    assert np.flatnonzero(marks).tolist() == np.cumsum(lengths)[:-1].tolist()
