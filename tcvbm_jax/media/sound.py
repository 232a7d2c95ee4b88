"""Carries a sound track over: as it is where that can be done, and else encoded again."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av

from tcvbm_jax.media.ffmpeg import filtered, fraction, open_container
from tcvbm_jax.media.formats import Format
from tcvbm_jax.media.timeline import Timeline

RATE, BITS = 48_000, 96_000  # For an encoder that lacks the track's own rate; a second, a channel.
LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")  # Every encoder has these.


def add_sound(
    output: Any, kind: Format, timeline: Timeline, source: Any
) -> tuple[Any, Iterator[Any]]:
    """The track's stream in `output`, and its packets."""
    forms = {(source.cctx.channels, source.cctx.layout.name, source.cctx.sample_rate)}
    if timeline.broadcast:  # There, a track may change between programmes.
        with open_container(timeline.path) as container:
            frames = _decoded(timeline, container.streams[source.index])
            forms = {(x.layout.nb_channels, x.layout.name, x.rate) for x in frames} or forms
    steady = len(forms) == len(timeline.shifts) == timeline.slow == 1
    if steady and source.cctx.codec.canonical_name in kind.copied:
        return output.add_stream_from_template(source), _within(timeline, source)
    channels, name, rate = max(forms)
    rates = av.Codec(kind.sound, "w").audio_rates or [rate]
    target = output.add_stream(
        kind.sound, rate if rate in rates else RATE, layout=_layout(channels, name)
    )
    target.cctx.bit_rate = BITS * target.cctx.channels
    if kind.sound == "flac" and not source.cctx.format.name.startswith("s16"):
        target.cctx.format = "s32"
    return target, _encoded(timeline, source, target)


def _layout(channels: int, name: str) -> str:
    """The track's own, or else one with room for all of its speakers."""
    if (name := name.removesuffix("(side)")) in LAYOUTS:
        return name
    return LAYOUTS[channels - 1] if channels < 3 else "5.1" if channels <= 6 else "7.1"


def _within(timeline: Timeline, source: Any) -> Iterator[Any]:
    """The packets of the part, and the one before it, which primes a decoder."""
    tick, (start, end) = fraction(source.time_base), timeline.part
    for packet in timeline.packets(source.container, source):
        if packet.pts is not None and (packet.pts + (packet.duration or 0)) * tick >= start:
            if packet.pts * tick >= end:
                return
            packet.pts = packet.dts = packet.pts - round(start / tick)
            yield packet


def _decoded(timeline: Timeline, source: Any) -> Iterator[Any]:
    for packet in _within(timeline, source):
        with contextlib.suppress(av.FFmpegError):  # Players skip a bad packet too.
            for frame in packet.decode():
                # The file's own ticks may be longer than a packet of the new codec.
                frame.pts = None if frame.time is None else round(frame.time * frame.sample_rate)
                frame.time_base = Fraction(1, frame.sample_rate)
                yield frame


def _encoded(timeline: Timeline, source: Any, target: Any) -> Iterator[Any]:
    """Silence fills any gap, and the time before a late start, since an AVI keeps no times."""
    context, (start, end) = target.cctx, timeline.part

    def alike() -> Iterator[Any]:
        frames = _decoded(timeline, source)
        for _, run in itertools.groupby(frames, lambda x: (x.format.name, x.layout.name, x.rate)):
            resampler = av.AudioResampler(context.format, context.layout, context.sample_rate)
            for frame in itertools.chain(run, [None]):
                yield from resampler.resample(frame)

    chain = [("aresample", "async=1:first_pts=0:min_hard_comp=0.02")]
    chain += [("atrim", f"end={float(end - start)}")] * (end < math.inf)
    if timeline.slow != 1:  # One such filter halves the tempo at most.
        times = math.ceil(math.log2(timeline.slow))
        chain += [("atempo", f"{max(timeline.slow ** (-1 / times), 0.5)}")] * times
    for frame in itertools.chain(filtered(alike(), *chain), [None]):
        yield from target.encode(frame)
