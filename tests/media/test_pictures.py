"""Depth, HDR, transparency, colours and fields come through."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms

import tcvbm_jax as tc
from tcvbm_jax.media.folders import frame_files
from tcvbm_jax.media.reading import open_video
from tests.commands.test_generate import model_for
from tests.media import oracle
from tests.media.files import gap, scene
from tests.media.oracle import each_container, make, picture, through

pytestmark = oracle.needs_ffmpeg

RAMP = "-f lavfi -i nullsrc=s=256x72:d=0.3:r=10,format=yuv420p10le,geq=400+X/4:512:512"
HDR = (
    "-c:v libx265 -color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc -x265-params "
    "'lossless=1:log-level=none:max-cll=1000,400:"
    "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)'"
)
SHAPES = "geq=r='200*lt(X,24)':g=0:b=0:a='255*lt(X,8+4*N)'"
CLEAR = f'-f lavfi -i "color=s=32x24:d=0.3:r=10,format=rgba,{SHAPES}"'


def first(path):
    return next(open_video(path).frames()).pixels


@each_container
def test_hdr_keeps_its_depth_and_its_data(tmp_path, suffix):
    source = make(tmp_path / "in.mp4", f"{RAMP} {HDR}")
    made = through(source, suffix)
    assert gap(*(oracle.frames(x, "gray16le") for x in (made, source))) < 50  # Under one level.
    stream = oracle.probe(made)["streams"][0]
    tags = [stream[x] for x in ("pix_fmt", "color_space", "color_primaries", "color_transfer")]
    assert tags == ["yuv420p10le", "bt2020nc", "bt2020", "smpte2084"]
    kept, given = open_video(made).colours, open_video(source).colours
    assert kept.light == (1000, 400) and given.display[::9] == (0.68, 1000)
    np.testing.assert_allclose(kept.display, given.display, atol=1e-4)
    assert suffix == ".webm" or "34000/50000" in str(oracle.probe(made, "-show_frames"))


def test_hdr_is_tone_mapped_for_a_gif(tmp_path, caplog):
    """In PQ, a quarter of the range is 5 nits, and three quarters are 1,000."""
    steps = RAMP.replace("400+X/4", "64+219*floor(X/52)")
    made = oracle.frames(through(make(tmp_path / "in.mp4", f"{steps} {HDR}"), ".gif"))
    black, dim, _, bright, white = made[0, 8, 26::52, 0]
    assert black < 3 and 25 < dim < 55 and 205 < bright < white and "out.gif: HDR" in caplog.text


@pytest.mark.parametrize("suffix", [".png", ""])
@pytest.mark.parametrize("form", ["rgb48be", "gray16be", "rgba64be"])
def test_an_image_keeps_its_16_bits(tmp_path, form, suffix):
    source = make(tmp_path / "in.png", f"{RAMP} -frames 1 -pix_fmt {form}")
    made = through(through(source, suffix).rename(tmp_path / f"between{suffix}"), ".png")
    wanted = oracle.frames(source, "gray16le")
    assert len(np.unique(wanted)) == 64 and gap(oracle.frames(made, "gray16le"), wanted) < 4


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".mov", ".gif", ".png"])
@pytest.mark.parametrize(("name", "codec"), [("in.mov", "qtrle"), ("in.webm", "libvpx-vp9")])
def test_transparency_is_kept_or_laid_over_white(tmp_path, name, codec, suffix, caplog):
    made = through(make(tmp_path / name, f"{CLEAR} -c:v {codec}"), suffix)
    frames = oracle.frames(made, "rgba", "-c:v libvpx-vp9" * (suffix in (".mkv", ".webm")))
    assert (
        gap(frames[:, :, 2], [200, 0, 0, 255]) < 4 and gap(frames[2, :, 12], [200, 0, 0, 255]) < 6
    )
    assert ("transparency" in caplog.text) == (suffix == ".mp4")
    assert gap(frames[:, :, 20:], 255) < 2 if suffix == ".mp4" else frames[:, :, 20:, 3].max() < 4


@pytest.mark.parametrize(("task", "shape"), [("vsr", (3, 96, 128, 4)), ("interp", (6, 24, 32, 4))])
@pytest.mark.usefixtures("small_tiles")
def test_a_model_keeps_depth_and_transparency(tmp_path, task, shape):
    shades = "geq=r=30000+40*X:g=9000:b=9000:a='65535*lt(X,16)'"
    options = f'-f lavfi -i "color=s=32x24:d=0.3:r=10,format=gbrap16le,{shades}" -c:v ffv1'
    [made] = tc.generate(
        model_for(task), make(tmp_path / "in.mkv", options), tmp_path / "a.mkv", steps=1
    )
    frames, scale = oracle.frames(made, "rgba64le"), shape[1] // 24
    ramp = 30000 + 40 * ((np.arange(shape[2]) + 0.5) / scale - 0.5)
    assert frames.shape == shape and gap(frames[..., 0], ramp) < 40
    assert (frames[:, :, : 12 * scale, 3] > 65400).all() and not frames[:, :, 20 * scale :, 3].any()


@each_container
def test_fields_are_deinterlaced(tmp_path, suffix):
    def combs(path):
        return abs(np.diff(oracle.frames(path, "gray") / 1, 2, axis=1)).mean()

    moving = "-f lavfi -i \"nullsrc=s=64x48:d=1:r=50,geq='128+90*sin(X/4+N)':128:128\""
    source = make(
        tmp_path / "in.mpg",
        f"{moving} -c:v mpeg2video -vf interlace -flags +ildct+ilme -top 1 -q 2",
    )
    made = through(source, suffix)
    assert combs(made) < 0.1 * combs(source) and len(oracle.times(made)) == 25


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".avi"])
def test_untagged_hd_is_bt709(tmp_path, suffix):
    green = "-f lavfi -i color=0x20C040:s=1280x720:d=0.04,format=rgb24"
    source = make(tmp_path / "in.y4m", f"{green} -vf scale=out_color_matrix=bt709 -pix_fmt yuv420p")
    made = through(source, suffix)
    assert gap(first(source), [32, 192, 64]) < 1.5 and gap(first(made), [32, 192, 64]) < 1.5
    assert suffix == ".avi" or gap(oracle.frames(made), [32, 192, 64]) < 1.5


@pytest.mark.parametrize("white", [1, 255, 65535])
def test_a_tiff_may_hold_floats_and_a_thumbnail(tmp_path, white):
    grey = scene(1)[0, ..., 0]
    image = Image.fromarray(np.float32(grey / 255 * white))
    image.save(tmp_path / "in.tif", save_all=True, append_images=[image.resize((8, 8))])
    np.testing.assert_array_equal(np.load(through(tmp_path / "in.tif", ".npy"))[..., 0], [grey])


@pytest.mark.parametrize("suffix", [".jpg", ".png", "", ".mp4"])
@pytest.mark.parametrize("name", ["in.jpg", "in.avif"])
def test_a_profile_is_kept_or_applied(tmp_path, name, suffix):
    """This profile has red and green swapped."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"tXYZ").replace(b"gXYZ", b"rXYZ").replace(b"tXYZ", b"gXYZ")
    exif = Image.Exif()
    exif[0x0132], exif[0x0112] = "2001:02:03 04:05:06", 6
    Image.new("RGB", (32, 24), (200, 40, 90)).save(tmp_path / name, icc_profile=swapped, exif=exif)
    made = through(tmp_path / name, suffix)
    if suffix == ".mp4":
        shown = oracle.frames(made)[0]
    else:
        image = Image.open(made if suffix else made / "000000.png")
        assert dict(image.getexif()) == {0x0132: "2001:02:03 04:05:06"}
        shown = ImageCms.profileToProfile(
            image, io.BytesIO(image.info["icc_profile"]), io.BytesIO(srgb)
        )
    assert np.shape(shown) == (32, 24, 3) and gap(shown, [40, 200, 90]) < 3


@pytest.mark.parametrize(
    "names",
    [
        ["frame", "frame (1)", "frame (2)", "frame (10)"],
        ["frame", "frame copy", "frame copy 2"],
        ["t0", "t0.125", "t0.25", "t0.5", "t1.0", "t10"],
        ["take1.1", "take1.2", "take1.9", "take1.10", "take2.1"],
        ["9", "10"],
    ],
)
def test_frames_are_in_the_order_that_a_person_means(tmp_path, names):
    for name in [*names, "cover"]:
        (tmp_path / f"{name}.png").touch()
    assert [x.stem for x in frame_files(tmp_path)] == names


@pytest.mark.parametrize(("repeats", "plays"), [(-1, 1), (0, 0), (2, 3)])
def test_an_animation_plays_as_often_as_it_did(tmp_path, repeats, plays):
    source = make(tmp_path / "in.gif", f"{picture(rate=5)} -loop {repeats}")
    assert Image.open(through(source, ".gif")).info.get("loop", -1) == repeats
    assert Image.open(through(source, ".png")).info["loop"] == plays
