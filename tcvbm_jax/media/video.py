"""A video as the rest of the package sees it: upright frames, made on demand, and their times."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from tcvbm_jax.support.errors import InputError

MAX_PIXELS, MAX_SIDE = 7680 * 4320, 8190
UNSPECIFIED = 2  # FFmpeg's value for a colour tag that is not set.


class Frame(NamedTuple):
    """Times are in seconds."""

    pixels: np.ndarray  # uint8, [H, W, C], RGB or grey
    time: Fraction
    duration: Fraction


class Colours(NamedTuple):
    """FFmpeg's colour tags, which a result takes over from its source."""

    matrix: int = 6  # BT.601
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED


@dataclasses.dataclass(frozen=True)
class Video:
    """Each call of `frames` starts from the beginning."""

    path: Path
    frames: Callable[[], Iterator[Frame]]
    shape: tuple[int, int, int]  # (H, W, C)
    count: int  # A few codecs hide frames, so there may be fewer.
    rate: Fraction  # Frames a second, where they come evenly.
    tick: Fraction  # Every time is a multiple of this.
    aspect: Fraction = Fraction(1)  # The width of a pixel over its height.
    colours: Colours = Colours()  # noqa: RUF009
    sound: bool = False  # Whether `path` has sound that goes with these frames.


def pixels_of(frames: Iterable[Frame], waiting: deque[Frame]) -> Iterator[np.ndarray]:
    """Reads ahead, and queues each frame. `itertools.tee` would hold on to dozens that are done."""
    for frame in frames:
        waiting.append(frame)
        yield frame.pixels


def to_image(pixels: np.ndarray) -> Image.Image:
    """A frame's pixels for Pillow."""
    return Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])


def resized(pixels: np.ndarray, sides: tuple[int, ...]) -> np.ndarray:
    """A frame's pixels at another height and width, through a Lanczos filter."""
    if pixels.shape[:2] == sides:
        return pixels
    return np.atleast_3d(
        np.array(to_image(pixels).resize((sides[1], sides[0]), Image.Resampling.LANCZOS))
    )


def check_size(height: int, width: int, what: str) -> None:
    """Refuses frames larger than 8K."""
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise InputError(
            f"{what} has frames of {width}x{height} pixels. The limit is the area of 7680x4320, "
            f"and {MAX_SIDE} a side."
        )
