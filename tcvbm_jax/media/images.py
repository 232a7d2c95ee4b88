"""Reads images, animations and folders of frames through Pillow, and frames in .npy files."""

import contextlib
import itertools
import math
import re
import warnings
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from tcvbm_jax.media.video import Frame, Video, check_size
from tcvbm_jax.support import pixels
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import reading

STILLS = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
RATE = Fraction(25)  # Of frames that come without times.
GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B")


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """The sort key that puts frame2 before frame10."""
    parts = re.split(r"(\d+)", str(path).lower())
    return [int(x) if i % 2 else x for i, x in enumerate(parts)], str(path)


def frame_files(folder: Path) -> list[Path]:
    """The images in a folder, in order. Beside numbered ones, such as a cover.jpg is left out."""
    files = (x for x in folder.iterdir() if x.suffix.lower() in STILLS and x.is_file())
    visible = [x for x in files if not x.name.startswith(".")]
    return sorted([x for x in visible if re.search(r"\d", x.stem)] or visible, key=natural_order)


def read_image(path: Path) -> Video:
    """A still image, as a video of one frame, or an animation such as a GIF."""
    with _opened(path) as image:
        shape, delays = _pixels(image).shape, [_delay(x) for x in _pages(image)]
    times = list(itertools.accumulate(delays, initial=Fraction(0)))

    def frames() -> Iterator[Frame]:
        with _opened(path) as image:
            for page, time, delay in zip(_pages(image), times, delays, strict=False):
                yield Frame(_pixels(page, shape[2]), time, delay)

    tick = Fraction(math.gcd(*(int(1000 * delay) for delay in delays)), 1000)
    return Video(path, frames, shape, len(delays), 1 / tick, tick)


def read_folder(folder: Path) -> Video:
    """The images in a folder, as the frames of one video."""
    with reading(folder):
        files = frame_files(folder)
    if not files:
        raise InputError(f"The folder {folder} holds no images.")
    sizes, channels = [], 1
    for file in files:
        with _opened(file) as image:
            sizes.append(image.size)
            channels = channels if image.mode in GREY_MODES else 3

    def read(index: int) -> np.ndarray:
        with _opened(files[index]) as image:
            return _pixels(image, channels)

    for file, size in zip(files, sizes, strict=True):
        if sorted(size) != sorted(sizes[0]):
            raise InputError(
                f"{file} is {size[0]}x{size[1]}, but {files[0].name} is "
                f"{sizes[0][0]}x{sizes[0][1]}. The frames of a video must be of one size."
            )
    return _untimed(folder, read, len(files))


def read_npy(path: Path) -> Video:
    """An array [frames, H, W] or [frames, H, W, C], or one image, [H, W] or [H, W, C]."""

    def mapped() -> np.ndarray:  # A fresh mapping's pages leave our memory when it is dropped.
        with reading(path):
            array: np.ndarray = np.lib.format.open_memmap(path, "r")
        whole = array if array.shape[-1:] in ((1,), (3,)) else array[..., None]
        whole = whole[None] if whole.ndim == 3 else whole
        whole = whole[0] if whole.ndim == 5 and len(whole) == 1 else whole
        if whole.ndim != 4 or not whole.size:
            raise InputError(
                f"{path} must have shape [frames, height, width], with or without 1 or 3 "
                f"channels at the end, but has {array.shape}."
            )
        return whole

    def read(index: int) -> np.ndarray:
        return pixels.to_bytes(pixels.checked(np.array(mapped()[index]), str(path)))

    count, height, width, _ = mapped().shape
    check_size(height, width, str(path))
    return _untimed(path, read, count)


def _untimed(path: Path, read: Callable[[int], np.ndarray], count: int) -> Video:
    shape = read(0).shape

    def frames() -> Iterator[Frame]:
        for index in range(count):
            image = read(index)
            if image.shape != shape:
                raise InputError(f"Frame {index + 1} of {path} is not of the size of the first.")
            yield Frame(image, index / RATE, 1 / RATE)

    return Video(path, frames, shape, count, RATE, 1 / RATE)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    with reading(path, Image.DecompressionBombError, SyntaxError, IndexError):
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        with image:
            check_size(image.height, image.width, str(path))
            yield image


def _pages(image: Image.Image) -> Iterator[Image.Image]:
    """The frames, each loaded. A camera's JPEG may hold previews too, which are none."""
    for page in [image] if image.format == "MPO" else ImageSequence.Iterator(image):
        page.load()
        yield page


def _delay(image: Image.Image) -> Fraction:
    """Browsers show a frame for 100 ms if it asks for 10 or fewer."""
    asked = round(image.info.get("duration", 1000 / RATE))
    return Fraction(asked if asked > 10 else 100, 1000)


def _pixels(image: Image.Image, channels: int | None = None) -> np.ndarray:
    """Upright, in 8 bits, and laid over white where it is transparent."""
    channels = channels or (1 if image.mode in GREY_MODES else 3)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.atleast_3d(np.asarray(image.convert("L" if channels == 1 else "RGB")))
