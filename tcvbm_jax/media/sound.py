"""Carries the sound of a video over to another file, at the times that it had."""

import contextlib
import heapq
import itertools
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from tcvbm_jax.media.containers import fraction, open_container, start_of
from tcvbm_jax.support.files import reading

RATE = 48_000
COPIED = {"aac": "aac", "libopus": "opus"}  # By encoder, the codec that needs no encoding again.


def add_sound(
    output: Any, path: Path, encoder: str | None, held: contextlib.ExitStack
) -> Iterator[Any]:
    """Adds each track of `path` to `output`, and returns their packets in the order of time.

    With no `encoder`, every track is copied.
    """
    tracks = []
    for index in range(len(held.enter_context(open_container(path)).streams.audio)):
        container = held.enter_context(open_container(path))
        source = container.streams.audio[index]
        if source.cctx is None:
            continue
        if encoder is None or source.cctx.codec.canonical_name == COPIED.get(encoder):
            target = output.add_stream_from_template(source)
            tracks.append(_copied(container, source, target, path))
        else:
            layout = "mono" if source.cctx.channels == 1 else "stereo"
            target = output.add_stream(encoder, RATE, layout=layout)
            target.cctx.bit_rate = 96_000 * target.cctx.channels
            tracks.append(_encoded(container, source, target, path))
    return heapq.merge(*tracks, key=time_of)


def time_of(packet: Any) -> float:
    """When a packet starts, in seconds."""
    return float(packet.pts * packet.time_base)


def _shifted(container: Any, source: Any) -> Iterator[Any]:
    shift = round(start_of(container) / fraction(source.time_base))
    for packet in container.demux(source):
        if packet.pts is not None:
            packet.pts = packet.dts = packet.pts - shift
            yield packet


def _copied(container: Any, source: Any, target: Any, path: Path) -> Iterator[Any]:
    with reading(path, av.FFmpegError):
        for packet in _shifted(container, source):
            packet.stream = target
            yield packet


def _encoded(container: Any, source: Any, target: Any, path: Path) -> Iterator[Any]:
    """Silence fills any gap, and the time before a late start, since an AVI keeps no times."""
    filling = {"async": "1", "first_pts": "0", "min_hard_comp": "0.02"}
    resampler = av.AudioResampler(target.cctx.format, target.cctx.layout, RATE, options=filling)
    with reading(path, av.FFmpegError):
        for frame in itertools.chain(_decoded(container, source), [None]):
            for even in resampler.resample(frame):
                yield from target.encode(even)
        yield from target.encode(None)


def _decoded(container: Any, source: Any) -> Iterator[Any]:
    for packet in _shifted(container, source):
        with contextlib.suppress(av.InvalidDataError):  # Players skip a bad packet too.
            for frame in packet.decode():
                # The file's own ticks may be longer than a packet of the new codec.
                frame.pts = round(frame.time * frame.sample_rate)
                frame.time_base = Fraction(1, frame.sample_rate)
                yield frame
