"""Reads images and animations through Pillow."""

import contextlib
import dataclasses
import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, ImageSequence

from tcvbm_jax.media.colours import to_srgb
from tcvbm_jax.media.containers import read_container
from tcvbm_jax.media.timeline import Part
from tcvbm_jax.media.video import Colours, Frame, Video, check_size, recast
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import reading

# Pillow only names these, or would run another program on them.
UNREAD = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
EXTENSIONS = Image.registered_extensions()
FORMATS = [name for name in Image.ID if name not in UNREAD]
STILLS = {x for x, name in EXTENSIONS.items() if name in FORMATS} - {".gif"} | {".dpx"}
PAGED = ("AVIF", "FLI", "GIF", "PNG", "TIFF", "WEBP")  # Others' pages are layers or previews.
RATE = Fraction(25)  # Of frames that come without times.
WHITES = (1.0, 255.0, 65535.0)  # Of floats and of 32-bit integers, which do not say.


def read_picture(path: Path, part: Part = Part()) -> Video:  # noqa: B008
    """An image or a video. FFmpeg takes what Pillow cannot read, or would cut to 8 bits."""
    with contextlib.suppress(UnknownFormat), _opened(path) as image:
        if _is_deep(image) or ";16" not in str(image.tile).replace("BGR;16", ""):
            return _read(path, image, part)
    return read_container(path, part)


def listed(
    path: Path,
    read: Callable[[list[int]], Iterator[np.ndarray]],
    shape: tuple[int, int, int],
    times: Sequence[Fraction],
    part: Part,
) -> Video:
    """Frames that `read` gives by their numbers. `times` has their starts, and the end."""
    steps = [later - time for time, later in itertools.pairwise(times)]
    scale = math.lcm(*(time.denominator for time in times))
    tick = Fraction(math.gcd(*(int(time * scale) for time in times)), scale)
    spans = dict(enumerate(map(part.on(tick).of, times[:-1], steps, strict=True)))
    wanted = [index for index, (_, duration) in spans.items() if duration > 0]
    if not wanted:
        raise InputError(f"{path} holds no frames in that part.")

    def frames() -> Iterator[Frame]:
        return (Frame(x, *spans[i]) for i, x in zip(wanted, read(wanted), strict=True))

    return Video(path, frames, shape, len(wanted), 1 / max(tick, min(steps) / 4), tick)


class UnknownFormat(InputError):
    """Pillow does not know the file."""


def _read(path: Path, image: Image.Image, part: Part) -> Video:
    exif, info, size, deep = image.getexif(), dict(image.info), image.size, _is_deep(image)
    turned = image.format != "TIFF" and exif.get(ExifTags.Base.Orientation, 1) in range(5, 9)
    grey = Image.getmodebase(image.mode) == "L" and image.mode != "P"
    profile = b"" if grey or image.mode == "CMYK" else info.get("icc_profile") or b""
    delays, clear, others = [], False, 0
    for page in _pages(image):
        others += page.size != size
        delays += [_delay(page)] * (page.size == size)
        clear = clear or (page.has_transparency_data and _shows_through(page))
    shape = (*(size if turned else size[::-1]), 4 if clear else 1 if grey else 3)

    def read(wanted: list[int]) -> Iterator[np.ndarray]:
        with _opened(path) as again:
            pages = (page for page in _pages(again) if page.size == size)
            for page in itertools.islice(pages, wanted[0], wanted[-1] + 1):
                yield recast(_pixels(page, path), shape[2], deep)

    exif.pop(ExifTags.Base.Orientation, None)
    return dataclasses.replace(
        listed(path, read, shape, list(itertools.accumulate(delays, initial=Fraction(0))), part),
        colours=Colours(profile=profile),
        deep=deep,
        plays=_plays(info, image.format == "GIF") if len(delays) > 1 else 0,
        exif=exif.tobytes() if exif and image.format != "TIFF" else b"",
        left_out=("pages of another size",) * bool(others),
    )


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    with reading(path, Image.DecompressionBombError, SyntaxError, IndexError):
        with warnings.catch_warnings(action="ignore"):
            try:
                image = Image.open(path, formats=FORMATS)
            except Image.UnidentifiedImageError:
                raise UnknownFormat(f"{path} is not an image.") from None
        with image:
            check_size(image.height, image.width, str(path))
            yield image


def _pages(image: Image.Image) -> Iterator[Image.Image]:
    """The frames of an animation are loaded, since only then is each one's delay known."""
    if image.format not in PAGED or not getattr(image, "is_animated", False):
        yield image
        return
    for page in ImageSequence.Iterator(image):
        page.load()
        yield page


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _shows_through(image: Image.Image) -> bool:
    return bool(np.asarray(image.convert("RGBA"))[..., 3].min() < 255)


def _delay(image: Image.Image) -> Fraction:
    """Browsers show a frame of a GIF for 100 ms if it asks for 10 or fewer."""
    asked = Fraction(image.info.get("duration", 1000 / RATE)).limit_denominator(90)
    return Fraction(asked if asked > 10 * (image.format == "GIF") else 100) / 1000


def _plays(info: dict[Any, int], gif: bool) -> int:
    """A GIF counts its repeats."""
    return 1 if gif and "loop" not in info else info.get("loop", 0) and info["loop"] + gif


def _pixels(image: Image.Image, path: Path) -> np.ndarray:
    """Upright, and grey, RGB or RGBA."""
    known, profile = image.format == "PPM" and image.mode == "I", image.info.get("icc_profile")
    image = ImageOps.exif_transpose(image)
    if known or image.mode.startswith("I;16"):
        return np.asarray(image).astype(np.uint16)[..., None]
    if _is_deep(image):
        values = np.asarray(image, np.float32)[..., None]
        low, high = float(values.min()), float(values.max())
        white = max(next((x for x in WHITES if high <= 4 * x), 0.0), high)
        if not -white / 4 <= low <= high < math.inf:
            raise InputError(f"{path} holds values from {low:g} to {high:g}, which are no picture.")
        return np.rint(values.clip(0) / white * 65535).astype(np.uint16)
    if profile and image.mode in ("L", "CMYK"):
        image = to_srgb(image, profile).convert("L" if image.mode == "L" else "RGB")
    usual = "L" if image.mode in ("1", "L") else "RGB"
    return np.atleast_3d(image.convert("RGBA" if image.has_transparency_data else usual))
