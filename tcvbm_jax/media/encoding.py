"""Encodes frames into containers through PyAV, as they come."""

import contextlib
import itertools
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.packet import PacketSideData, packet_sidedata_type_from_literal
from av.video.reformatter import ColorRange, VideoReformatter

from tcvbm_jax.media.ffmpeg import EXACT_COLOURS, LEFT, fraction
from tcvbm_jax.media.formats import AV1, GIF, HEVC, MPEG4, Codec, Format
from tcvbm_jax.media.journal import Journal
from tcvbm_jax.media.tracks import add_tracks, time_of
from tcvbm_jax.media.video import PACKED, Colours, Frame, Video, recast, to_image, usual_matrix

log = logging.getLogger(__name__)

GIF_TICK = Fraction(1, 100)


def encode(kind: Format, video: Video, path: Path, journal: Journal | None = None) -> None:
    """Writes the frames of `video`, which `kind` can hold, and the tracks that go with them.

    With a `journal`, they follow the frames that it holds, and join those before any is written.
    """
    codec = kind.codec(video)
    tick = (1 / video.rate).limit_denominator(2**16 - 1) if codec is MPEG4 else video.tick
    frames, tick = (_gif_frames(video), GIF_TICK) if codec is GIF else (video.frames(), tick)
    colours = video.colours if codec.holds.tags else Colours(usual_matrix(*video.shape[:2]))
    options = {
        "gif": {"loop": str(video.plays and (video.plays - 1 or -1))},
        "apng": {"plays": str(video.plays)},
        **{name: {"movflags": "+faststart"} for name in ("mp4", "mov")},
    }.get(kind.name, {})
    with contextlib.ExitStack() as held:
        output = held.enter_context(av.open(path, "w", kind.name, container_options=options))
        stream = _add_stream(output, kind, video, tick, colours)
        timeline = video.timeline if kind.sound else None
        others = add_tracks(output, stream, kind, timeline, held) if timeline else iter(())
        with _same_priority():
            output.start_encoding()
        waiting = next(others, None)
        last = journal.last[0] if journal and journal.last else -1
        packets = _packets(stream, kind, codec, frames, colours, last)
        if journal:
            journal.extend(map(_to_record, packets))
            packets = (_from_record(stream, tick, *record) for record in journal)
        for packet in packets:
            time = time_of(packet)
            output.mux(packet)
            while waiting is not None and time_of(waiting) <= time:
                output.mux(waiting)
                waiting = next(others, None)
        while waiting is not None:
            output.mux(waiting)
            waiting = next(others, None)


@contextlib.contextmanager
def _same_priority() -> Iterator[None]:
    """Under root, SVT-AV1 makes its caller a real-time thread, which would starve the machine."""
    if sys.platform != "linux":
        yield
        return
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        yield
    finally:
        os.sched_setscheduler(0, policy, priority)


def _packets(
    stream: Any, kind: Format, codec: Codec, frames: Iterator[Frame], colours: Colours, last: int
) -> Iterator[Any]:
    """One a frame, in the order of showing, so that those up to any point make a whole video."""
    tick, reformatter, lengths = (
        fraction(stream.cctx.time_base),
        VideoReformatter(),
        dict[int, int](),
    )
    for frame in itertools.chain(frames, [None]):
        coded = None
        if frame is not None:
            coded = _convert(reformatter, frame.pixels, codec, colours)
            # An AVI cannot start late, so its first frame is held from the start of the sound.
            last = 0 if last < 0 and kind.name == "avi" else max(last + 1, round(frame.time / tick))
            coded.pts, coded.time_base = last, tick
            lengths[last] = max(1, round((frame.time + frame.duration) / tick) - last)
        for packet in stream.encode(coded):
            packet.duration = lengths.pop(packet.pts, 1)
            yield packet


def _to_record(packet: Any) -> list[Any]:
    extras = {x.data_type: bytes(x) for x in packet.iter_sidedata()}  # Such as VP9's alpha.
    return [packet.pts, packet.duration, packet.is_keyframe, bytes(packet), extras]


def _from_record(stream: Any, tick: Fraction, *record: Any) -> Any:
    time, duration, key, data, extras = record
    packet = av.Packet(data)
    packet.stream, packet.time_base, packet.is_keyframe = stream, tick, key
    packet.pts, packet.dts, packet.duration = time, time, duration
    for name, content in extras.items():
        extra = PacketSideData(packet_sidedata_type_from_literal(name), len(content))  # type: ignore[call-arg]
        extra.update(content)
        packet.set_sidedata(extra)
    return packet


def _add_stream(output: Any, kind: Format, video: Video, tick: Fraction, colours: Colours) -> Any:
    codec = kind.codec(video)
    options = {**codec.options, **_hdr_options(codec, colours)}
    stream = output.add_stream(codec.name, video.rate, options, time_base=tick)
    context = stream.cctx
    context.height, context.width, channels = video.shape
    context.pix_fmt = codec.pixel_format or PACKED[channels][video.deep].replace("le", "be")
    context.time_base = tick
    if codec.holds.tags:
        context.color_primaries, context.color_trc = colours.primaries, colours.transfer
    if codec.name == HEVC.name and kind.name != "matroska":
        context.codec_tag = "hvc1"  # Apple's players take no other.
    if codec.pixel_format.startswith("yuv"):
        aspect = video.aspect.limit_denominator(255)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # We do set both.
            stream.sample_aspect_ratio = context.sample_aspect_ratio = aspect
        context.colorspace, context.color_range = colours.matrix, ColorRange.MPEG
        context.chroma_sample_location = LEFT
    return stream


def _hdr_options(codec: Codec, colours: Colours) -> dict[str, str]:
    """x265 counts colours in 50,000ths and light in 10,000ths of a nit."""
    if codec.name not in (HEVC.name, AV1.name):
        return {}
    name, display, light = ("svtav1-params", "mastering-display", "content-light")
    values, params = list(colours.display), []
    if codec.name == HEVC.name:
        name, display, light = ("x265-params", "master-display", "max-cll")
        values = [round(x * (50_000 if i < 8 else 10_000)) for i, x in enumerate(values)]
        params.append("log-level=none")
    if values:
        form = "{0}=G({3},{4})B({5},{6})R({1},{2})WP({7},{8})L({10},{9})"
        params.append(form.format(display, *values))
    if colours.light:
        params.append(f"{light}={colours.light[0]},{colours.light[1]}")
    return {name: ":".join(params)} if params else {}


def _convert(reformatter: Any, pixels: np.ndarray, codec: Codec, colours: Colours) -> Any:
    channels, deep = pixels.shape[2], pixels.dtype == np.uint16
    if codec is GIF:
        image = to_image(recast(pixels[..., :3], 3, False)).quantize(255)
        palette = np.full((256, 4), 255, np.uint8)  # Alpha comes first.
        entries = np.reshape(image.getpalette() or [], (-1, 3))
        palette[: len(entries), 1:], palette[255, 0] = entries, 255 * (channels < 4)
        indices = np.where((pixels[..., 3:] < 128).any(2), np.uint8(255), np.asarray(image))
        return av.VideoFrame.from_ndarray((indices, palette), "pal8")
    if not codec.pixel_format:
        form = PACKED[channels][deep].replace("le", "be")
        return av.VideoFrame.from_ndarray(pixels if channels > 1 else pixels[..., 0], form)
    rgb = np.ascontiguousarray(recast(pixels, max(channels, 3), deep))
    frame = av.VideoFrame.from_ndarray(rgb, PACKED[rgb.shape[2]][deep])
    frame.chroma_location = LEFT
    return reformatter.reformat(
        frame,
        format=codec.pixel_format,
        dst_colorspace=colours.matrix,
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
