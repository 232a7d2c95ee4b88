"""Reads video containers, such as MP4, through PyAV."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from tcvbm_jax.media.video import UNSPECIFIED, Colours, Frame, Video, check_size
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import reading

EXACT_COLOURS = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
MATRICES = (1, 4, 5, 6, 7, 9)  # Those that FFmpeg can convert to.
MISSING_SECONDS, MISSING_SHARE = 0.2, 0.02  # A whole file may end this far before its stated end.


def open_container(path: Path) -> Any:
    """A playlist that poses as a video cannot reach the network."""
    try:
        return av.open(path, options={"protocol_whitelist": "file"})
    except (av.InvalidDataError, av.EOFError) as error:
        raise InputError(f"{path} is truncated, damaged or not a video.") from error


def start_of(container: Any) -> Fraction:
    """The time at which the first of a container's streams starts, which we take as 0."""
    return Fraction(container.start_time or 0, av.time_base)


def fraction(ratio: Any) -> Fraction:
    """One of PyAV's ratios, which is 0 if it is not known."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)


def read_container(path: Path) -> Video:
    """Checks that the file is whole, without decoding more than its first frame."""
    with reading(path, av.FFmpegError):
        with open_container(path) as container:
            stream = _video_stream(container, path)
            check_size(stream.cctx.height, stream.cctx.width, str(path))
            count = _count_frames(container, stream, path)
        with open_container(path) as container:
            stream = _video_stream(container, path)
            first = next(container.decode(stream), None)
            if first is None:
                raise InputError(f"{path} holds no video frames.")
            rate = fraction(stream.guessed_rate) or fraction(stream.average_rate) or Fraction(25)
            tick, sound = fraction(stream.time_base), bool(container.streams.audio)
            aspect = fraction(stream.sample_aspect_ratio) or Fraction(1)
    grey, size = first.format.name.startswith("gray"), (first.width, first.height)
    a, b, _, c, d = _display_matrix(first)[:5]
    turned = abs(b) > abs(a)
    down, across = (-1 if x < 0 else 1 for x in ((b, c) if turned else (d, a)))

    def frames() -> Iterator[Frame]:
        reformatter, form = VideoReformatter(), "gray" if grey else "rgb24"
        for frame, time, duration in _decode(path, rate, tick):
            image = reformatter.reformat(frame, *size, form, interpolation=EXACT_COLOURS)
            pixels = np.atleast_3d(image.to_ndarray())
            upright = (pixels.swapaxes(0, 1) if turned else pixels)[::down, ::across]
            yield Frame(np.ascontiguousarray(upright), time, duration)

    height, width = size if turned else size[::-1]
    shape, aspect = (height, width, 1 if grey else 3), 1 / aspect if turned else aspect
    return Video(path, frames, shape, count, rate, tick, aspect, _colours(first), sound)


def _video_stream(container: Any, path: Path) -> Any:
    cover = av.stream.Disposition.attached_pic
    streams = [stream for stream in container.streams.video if not stream.disposition & cover]
    if not streams:
        raise InputError(f"{path} holds no video.")
    if streams[0].cctx is None:
        raise InputError(f"{path} holds video in a codec that FFmpeg cannot decode.")
    return streams[0]


def _count_frames(container: Any, stream: Any, path: Path) -> int:
    count, end, torn = 0, 0.0, False
    for packet in container.demux():
        if packet.size:
            count += packet.stream.index == stream.index and not packet.is_discard
            stop = (packet.pts or packet.dts or 0) + (packet.duration or 0)
            end, torn = max(end, float(stop * packet.time_base)), packet.is_corrupt
    stated = (container.duration or 0) / av.time_base
    if container.format.name == "avi":  # FFmpeg shortens its duration to fit the file.
        stated = float(stream.frames * stream.time_base)
    if torn or stated - end > max(MISSING_SECONDS, MISSING_SHARE * stated):
        raise InputError(f"{path} is truncated: it breaks off after {end:.1f} seconds.")
    return count


def _decode(path: Path, rate: Fraction, tick: Fraction) -> Iterator[tuple[Any, Fraction, Fraction]]:
    """Each frame, its time and its duration. It lasts until the next, and times always rise."""
    with reading(path, av.FFmpegError), open_container(path) as container:
        stream, start = _video_stream(container, path), round(start_of(container) / tick) * tick
        stream.cctx.thread_type = "AUTO"
        held, since = None, -tick
        for frame in container.decode(stream):
            stamp = frame.best_effort_timestamp
            evenly = since + 1 / rate if held else Fraction(0)
            time = max(since + tick, evenly if stamp is None else stamp * tick - start)
            if held:
                yield held, since, time - since
            held, since = frame, time
        if held:
            # Where frames are stored out of order, a frame's own duration may be another's.
            left = ((stream.start_time or 0) + (stream.duration or 0)) * tick - start - since
            yield held, since, left if left > 0 else held.duration * tick or 1 / rate


def _display_matrix(frame: Any) -> list[int]:
    """It starts (a, b, _, c, d), and shows the pixel (x, y) at (a x + c y, b x + d y)."""
    data = frame.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(data, np.int32).tolist() if data else [1, 0, 0, 0, 1]


def _colours(frame: Any) -> Colours:
    """Players guess a missing matrix from the frame's size, which we may change.

    So small frames are tagged as BT.601, and large ones stay untagged and keep their numbers.
    """
    matrix = frame.colorspace if frame.colorspace in MATRICES else Colours().matrix
    if frame.colorspace == UNSPECIFIED and min(frame.height, frame.width) > 576:
        matrix = UNSPECIFIED
    return Colours(matrix, frame.color_primaries, frame.color_trc)
