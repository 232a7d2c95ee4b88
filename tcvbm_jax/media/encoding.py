"""Encodes frames into containers through PyAV, as they come."""

import contextlib
import logging
import warnings
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter
from PIL import Image

from tcvbm_jax.media.containers import EXACT_COLOURS
from tcvbm_jax.media.sound import add_sound, time_of
from tcvbm_jax.media.video import UNSPECIFIED, Colours, Frame, Video, to_image

log = logging.getLogger(__name__)


class Codec(NamedTuple):
    """None of these looks ahead, so an encoder holds few frames and keeps their times exact."""

    name: str
    options: Mapping[str, str]
    pixel_format: str = "yuv420p"
    even_ticks: bool = False  # It counts time in whole frames.


H264 = Codec("libx264", {"crf": "16", "preset": "veryfast", "tune": "zerolatency"})
VP9 = Codec(
    "libvpx-vp9",
    {"crf": "16", "b": "0", "deadline": "realtime", "cpu-used": "6", "lag-in-frames": "0"},
)
MPEG4 = Codec("mpeg4", {"qmin": "2", "qmax": "2"}, even_ticks=True)
GIF, APNG = Codec("gif", {}, "pal8"), Codec("apng", {}, "rgb24")
GIF_TICK = Fraction(1, 100)


class Container(NamedTuple):
    """A file format, and what goes into it."""

    name: str
    options: Mapping[str, str]
    codec: Codec
    odd_codec: Codec  # For an odd width or height, which H.264 cannot hold in a playable form.
    sound: str | None = None  # The encoder. With none, any sound is copied.
    picture: bool = False  # It has square pixels and no sound.


CONTAINERS = {
    ".mp4": Container("mp4", {"movflags": "+faststart"}, H264, VP9, "aac"),
    ".mov": Container("mov", {"movflags": "+faststart"}, H264, MPEG4, "aac"),
    ".mkv": Container("matroska", {}, H264, VP9),
    ".webm": Container("webm", {}, VP9, VP9, "libopus"),
    ".avi": Container("avi", {}, MPEG4, MPEG4, "pcm_s16le"),
    ".gif": Container("gif", {}, GIF, GIF, picture=True),
    ".png": Container("apng", {"plays": "0"}, APNG, APNG, picture=True),
}


def encode(kind: Container, video: Video, path: Path) -> None:
    """Writes the frames and the sound of `video` to `path`."""
    height, width, _ = video.shape
    codec = kind.odd_codec if height % 2 or width % 2 else kind.codec
    tick = (1 / video.rate).limit_denominator(2**16 - 1) if codec.even_ticks else video.tick
    frames, tick = (_gif_frames(video), GIF_TICK) if codec is GIF else (video.frames(), tick)
    colours = Colours() if codec is MPEG4 else video.colours  # It has no tags, so it is BT.601.
    with contextlib.ExitStack() as held:
        output = held.enter_context(av.open(path, "w", kind.name, container_options=kind.options))
        stream = _add_stream(output, codec, video, tick, colours)
        audible = video.sound and not kind.picture
        sound = add_sound(output, video.path, kind.sound, held) if audible else iter(())
        waiting, reformatter = next(sound, None), VideoReformatter()
        last = -1
        lengths: dict[int, int] = {}

        def mux(packets: list[Any]) -> None:
            for packet in packets:
                packet.duration = lengths.pop(packet.pts, 1)
                output.mux(packet)

        for frame in frames:
            image = picture(frame.pixels, video.aspect) if kind.picture else frame.pixels
            coded = _convert(reformatter, np.asarray(image), codec, colours)
            # An AVI cannot start late, so its first frame is held from the start of the sound.
            last = 0 if last < 0 and kind.name == "avi" else max(last + 1, round(frame.time / tick))
            coded.pts, coded.time_base = last, tick
            lengths[last] = max(1, round((frame.time + frame.duration) / tick) - last)
            mux(stream.encode(coded))
            while waiting is not None and time_of(waiting) <= frame.time:
                output.mux(waiting)
                waiting = next(sound, None)
        mux(stream.encode(None))
        while waiting is not None:
            output.mux(waiting)
            waiting = next(sound, None)


def picture(pixels: np.ndarray, aspect: Fraction) -> Image.Image:
    """The frame with square pixels."""
    image = to_image(pixels)
    return image.resize((_square_width(image.width, aspect), image.height))


def _square_width(width: int, aspect: Fraction) -> int:
    return max(1, round(width * aspect))


def _add_stream(output: Any, codec: Codec, video: Video, tick: Fraction, colours: Colours) -> Any:
    stream = output.add_stream(codec.name, video.rate, codec.options, time_base=tick)
    context = stream.cctx
    context.height, context.width, _ = video.shape
    context.pix_fmt, context.time_base = codec.pixel_format, tick
    if codec.pixel_format != "yuv420p":
        context.width = _square_width(context.width, video.aspect)
        return stream
    aspect = video.aspect.limit_denominator(255)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # We do set both.
        stream.sample_aspect_ratio = context.sample_aspect_ratio = aspect
    context.colorspace, context.color_primaries, context.color_trc = colours
    context.color_range = ColorRange.MPEG
    return stream


def _convert(reformatter: Any, pixels: np.ndarray, codec: Codec, colours: Colours) -> Any:
    rgb = np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3))
    if codec is GIF:
        image = Image.fromarray(rgb).quantize(255)
        palette = np.full((256, 4), 255, np.uint8)  # Alpha comes first.
        entries = np.reshape(image.getpalette() or [], (-1, 3))
        palette[: len(entries), 1:] = entries
        return av.VideoFrame.from_ndarray((np.asarray(image), palette), "pal8")
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
    if codec is APNG:
        return frame
    return reformatter.reformat(
        frame,
        format=codec.pixel_format,
        dst_colorspace=Colours().matrix if colours.matrix == UNSPECIFIED else colours.matrix,
        dst_color_range=ColorRange.MPEG,
        interpolation=EXACT_COLOURS,
    )


def _gif_frames(video: Video) -> Iterator[Frame]:
    """Players slow down a GIF of over 50 frames a second, so we keep its speed and drop frames."""
    shown, dropped = -2, 0
    for frame in video.frames():
        if frame.time + frame.duration > (shown + 2) * GIF_TICK:
            shown = max(shown + 2, round(frame.time / GIF_TICK))
            end = max(frame.time + frame.duration, (shown + 2) * GIF_TICK)
            yield Frame(frame.pixels, shown * GIF_TICK, end - shown * GIF_TICK)
        else:
            dropped += 1
    if dropped:
        log.warning("A GIF plays at most 50 frames a second, so %d frames were left out.", dropped)
