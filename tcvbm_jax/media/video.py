"""A video as the rest of the package sees it: upright frames, made on demand, and their times."""

import dataclasses
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from PIL import Image

from tcvbm_jax.media.ffmpeg import LANCZOS
from tcvbm_jax.media.timeline import Timeline
from tcvbm_jax.support.errors import InputError

MAX_PIXELS, MAX_SIDE = 7680 * 4320, 8190
BT709, UNSPECIFIED, BT601 = 1, 2, 6  # FFmpeg's values for colour tags.
HDR_TRANSFERS, WIDE_PRIMARIES = (16, 18), (9, 11, 12)  # PQ and HLG; BT.2020 and P3.
# FFmpeg's names, by channels and by whether there are 16 bits.
PACKED = {1: ("gray", "gray16le"), 3: ("rgb24", "rgb48le"), 4: ("rgba", "rgba64le")}


class Frame(NamedTuple):
    """Times are in seconds."""

    pixels: np.ndarray  # uint8 or uint16, [H, W, C]: grey, RGB or RGBA.
    time: Fraction
    duration: Fraction


class Colours(NamedTuple):
    """What the numbers of a pixel mean, which a result takes over from its source."""

    matrix: int = BT601
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED
    display: tuple[float, ...] = ()  # Of HDR: x and y of R, G, B and white, least and most nits.
    light: tuple[int, ...] = ()  # Of HDR: the brightest pixel and the brightest frame, in nits.
    profile: bytes = b""  # ICC.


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
    deep: bool = False  # Whether pixels are uint16.
    timeline: Timeline | None = None  # Of the sound and other tracks that go with these frames.
    plays: int = 0  # How often an animation plays. 0 is for ever.
    exif: bytes = b""
    left_out: tuple[str, ...] = ()  # What the file had, and this lacks.

    @property
    def frame_bytes(self) -> int:
        """What one frame's pixels take."""
        return math.prod(self.shape) * (1 + self.deep)

    def without_first(self, count: int) -> Video:
        """The same, but its frames start later. Its `count` stays that of the whole."""
        return dataclasses.replace(
            self, frames=lambda: itertools.islice(self.frames(), count, None)
        )

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> Video:
        """The same, with each frame's pixels changed."""
        return dataclasses.replace(
            self, frames=lambda: (x._replace(pixels=change(x.pixels)) for x in self.frames())
        )


def pixels_of(frames: Iterable[Frame], waiting: deque[Frame]) -> Iterator[np.ndarray]:
    """Reads ahead, and queues each frame. `itertools.tee` would hold on to dozens that are done."""
    for frame in frames:
        waiting.append(frame)
        yield frame.pixels


def recast(pixels: np.ndarray, channels: int, deep: bool) -> np.ndarray:
    """Pixels at another depth. Grey may become colour, and alpha is added or laid over white."""
    white = np.iinfo(pixels.dtype).max
    if pixels.shape[2] == 4 and channels < 4:
        shade = (white - pixels[..., :channels]) * (pixels[..., 3:] / np.float32(white))
        pixels = white - np.rint(shade).astype(pixels.dtype)
    if pixels.shape[2] < channels:
        pixels = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
        pixels = np.pad(pixels, ((0, 0), (0, 0), (0, channels - 3)), constant_values=white)
    if deep == (pixels.dtype == np.uint16):
        return pixels
    return pixels * np.uint16(257) if deep else np.rint(pixels / np.float32(257)).astype(np.uint8)


def plain(pixels: np.ndarray) -> np.ndarray:
    """Pixels as they look in 8 bits, with no transparency."""
    return recast(pixels, min(pixels.shape[2], 3), False)


def to_image(pixels: np.ndarray) -> Image.Image:
    """A frame's pixels for Pillow, which holds 16 bits in grey alone."""
    return Image.fromarray(pixels if pixels.shape[2] > 1 else pixels[..., 0])


def resized(pixels: np.ndarray, sides: tuple[int, ...]) -> np.ndarray:
    """A frame's pixels at another height and width, through a Lanczos filter."""
    if pixels.shape[:2] == sides:
        return pixels
    import cv2

    def plane(x: np.ndarray) -> np.ndarray:
        """FFmpeg would take colours through YUV."""
        frame = av.VideoFrame.from_ndarray(x, PACKED[1][pixels.dtype == np.uint16])
        return frame.reformat(sides[1], sides[0], interpolation=LANCZOS).to_ndarray()

    return np.atleast_3d(cv2.merge([plane(x) for x in cv2.split(pixels)]))


def usual_matrix(height: int, width: int) -> int:
    """What players take an untagged video of this size to have."""
    return BT709 if width >= 1280 or height > 576 else BT601


def check_size(height: int, width: int, what: str) -> None:
    """Refuses frames larger than 8K."""
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise InputError(
            f"{what} has frames of {width}x{height} pixels. The limit is the area of 7680x4320, "
            f"and {MAX_SIDE} a side."
        )
