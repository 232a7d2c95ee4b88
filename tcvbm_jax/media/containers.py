"""Reads whatever FFmpeg reads, as upright RGB frames of one size."""

import bisect
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from tcvbm_jax.media.decoding import Size, decoded, sizes
from tcvbm_jax.media.ffmpeg import EXACT_COLOURS, fraction, open_container, video_streams
from tcvbm_jax.media.timeline import Part, scan
from tcvbm_jax.media.video import (
    BT601,
    HDR_TRANSFERS,
    PACKED,
    Colours,
    Frame,
    Video,
    check_size,
    usual_matrix,
)
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import reading

MATRICES = (1, 4, 5, 6, 7, 9)  # Those that FFmpeg can convert to.
UNCARRIED = {  # What a frame may hold that no encoder of ours takes.
    "A53_CC": "closed captions",
    "DOVI_METADATA": "Dolby Vision data",
    "DYNAMIC_HDR_PLUS": "HDR10+ data",
    "SPHERICAL": "the 360° projection",
    "STEREO3D": "the 3D layout",
}


def read_container(path: Path, part: Part) -> Video:
    """Checks that the part is whole, and decodes little more than its key frames."""
    with reading(path, av.FFmpegError):
        rate, tick = _clock(path)
        timeline, count = scan(path, part.on(tick))
    first = next(decoded(timeline, rate), [None])[0]
    if first is None:
        raise InputError(f"{path} holds no video frames{' in that part' * (part != Part())}.")
    parts, found = first.format.components, sizes(timeline)
    deep = parts[0].bits > 8 or first.color_trc in HDR_TRANSFERS
    channels = 1 if first.format.name.startswith(("gray", "mono")) else 3
    if len(parts) in (2, 4) and any(_shows_through(x) for x, *_ in decoded(timeline, rate)):
        channels = 4
    whole = max(found, key=lambda size: size.width * size.height)
    a, b, _, c, d = _side_data(first, "DISPLAYMATRIX")[:5] or (1, 0, 0, 0, 1)
    turned = abs(b) > abs(a)  # The pixel (x, y) is shown at (a x + c y, b x + d y).
    down, across = (-1 if x < 0 else 1 for x in ((b, c) if turned else (d, a)))

    def frames() -> Iterator[Frame]:
        reformatter, form = VideoReformatter(), PACKED[channels][deep]
        for frame, time, duration in decoded(timeline, rate):
            now = float(time + timeline.part.start)
            size = found[bisect.bisect(found, now + 1e-6, key=lambda size: size.time) - 1]
            frame.colorspace = frame.colorspace if frame.format.is_rgb else _matrix(frame)
            made = reformatter.reformat(
                frame, *_within(size, whole), form, interpolation=EXACT_COLOURS
            )
            pixels = _centred(np.atleast_3d(made.to_ndarray()), whole)
            upright = (pixels.swapaxes(0, 1) if turned else pixels)[::down, ::across]
            yield Frame(np.ascontiguousarray(upright), time, duration)

    height, width = (whole.width, whole.height) if turned else (whole.height, whole.width)
    shape, aspect = (height, width, channels), 1 / whole.aspect if turned else whole.aspect
    lost = tuple(name for key, name in UNCARRIED.items() if first.side_data.get(key))
    colours = _colours(first)
    return Video(
        path, frames, shape, count, rate, tick, aspect, colours, deep, timeline, left_out=lost
    )


def _clock(path: Path) -> tuple[Fraction, Fraction]:
    """The rate and the tick, if the file has video that we take."""
    with open_container(path) as container:
        if not (streams := video_streams(container)):
            raise InputError(f"{path} holds no video.")
        if (stream := streams[0]).cctx is None:
            raise InputError(f"{path} holds video in a codec that FFmpeg cannot decode.")
        check_size(stream.cctx.height, stream.cctx.width, str(path))
        rate = fraction(stream.guessed_rate) or fraction(stream.average_rate) or Fraction(25)
        return rate, fraction(stream.time_base)


def _shows_through(frame: Any) -> bool:
    return bool(frame.to_ndarray(format="rgba")[..., 3].min() < 255)


def _within(size: Size, whole: Size) -> tuple[int, int]:
    """The largest width and height in `whole` that have the shape of `size`."""
    if not size.width * size.height:  # The file starts between key frames.
        return whole.width, whole.height
    wider = float(
        size.width * size.aspect * whole.height / (size.height * whole.width * whole.aspect)
    )
    return round(whole.width * min(wider, 1.0)) or 1, round(whole.height / max(wider, 1.0)) or 1


def _centred(pixels: np.ndarray, whole: Size) -> np.ndarray:
    spare = (whole.height - pixels.shape[0], whole.width - pixels.shape[1], 0)
    return np.pad(pixels, [(x // 2, x - x // 2) for x in spare]) if any(spare) else pixels


def _matrix(frame: Any) -> int:
    if frame.colorspace in MATRICES:
        return frame.colorspace
    return BT601 if frame.format.is_rgb else usual_matrix(frame.height, frame.width)


def _colours(frame: Any) -> Colours:
    ratios = _side_data(frame, "MASTERING_DISPLAY_METADATA")[:20]
    display = tuple(x / (y or 1) for x, y in zip(ratios[::2], ratios[1::2], strict=True))
    light, profile = _side_data(frame, "CONTENT_LIGHT_LEVEL"), frame.side_data.get("ICC_PROFILE")
    tags = (_matrix(frame), frame.color_primaries, frame.color_trc)
    return Colours(*tags, display, light, bytes(profile or b""))


def _side_data(frame: Any, name: str) -> tuple[int, ...]:
    return tuple(np.frombuffer(frame.side_data.get(name) or b"", np.int32).tolist())
