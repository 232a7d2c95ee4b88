"""The pictures of a container as FFmpeg decodes them, with times that always rise."""

import contextlib
import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av

from tcvbm_jax.media.ffmpeg import filtered, fraction, open_container, video_streams
from tcvbm_jax.media.timeline import Timeline
from tcvbm_jax.media.video import check_size
from tcvbm_jax.support.files import reading

WITH_ALPHA = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own decoders drop it.
REORDERED = 2  # No frame is stored more than this many seconds from where it is shown.

type Timed = tuple[Any, Fraction, Fraction]  # A frame, its time and its duration.


class Size(NamedTuple):
    """Of the frames from `time` on."""

    time: float
    width: int
    height: int
    aspect: Fraction


def sizes(timeline: Timeline) -> list[Size]:
    """The first size and each change, from the key frames alone."""
    with reading(timeline.path, av.FFmpegError), open_container(timeline.path) as container:
        stream = video_streams(container)[0]
        decoder, aspect = stream.cctx, fraction(stream.sample_aspect_ratio) or Fraction(1)
        found, coded = [Size(-math.inf, decoder.width, decoder.height, aspect)], None
        decoder.thread_count = 1  # Else it would tell of a change only some frames later.
        for packet in () if decoder.codec.intra_only else _wanted(timeline, container, stream):
            if packet.is_keyframe and packet.pts is not None:
                with contextlib.suppress(av.InvalidDataError):
                    packet.decode()
                check_size(decoder.height, decoder.width, str(timeline.path))
                own = fraction(decoder.sample_aspect_ratio) or Fraction(1)
                coded = coded or own  # The container may overrule the codec's aspect.
                time = float(packet.pts * packet.time_base)
                size = Size(time, decoder.width, decoder.height, aspect * own / coded)
                found += [size] * (size[1:] != found[-1][1:])
    return found


def decoded(timeline: Timeline, rate: Fraction) -> Iterator[Timed]:
    """The frames of the part, deinterlaced. Each lasts until the next."""

    def form(timed: Timed) -> tuple[Any, ...]:
        return timed[0].interlaced_frame, timed[0].width, timed[0].height, timed[0].format.name

    with reading(timeline.path, av.FFmpegError), open_container(timeline.path) as container:
        whole = _timed(timeline, container, video_streams(container)[0], rate)
        within = ((frame, *timeline.part.of(*times)) for frame, *times in whole)
        for (interlaced, *_), run in itertools.groupby((x for x in within if x[2] > 0), form):
            yield from (_deinterlaced if interlaced else iter)(run)


def _timed(timeline: Timeline, container: Any, stream: Any, rate: Fraction) -> Iterator[Timed]:
    tick = fraction(stream.time_base)
    held, since, patched = None, -tick, False
    try:
        for frame in _frames(timeline, container, stream):
            stamp = (
                frame.pts if frame.best_effort_timestamp is None else frame.best_effort_timestamp
            )
            evenly = since + 1 / rate if held else Fraction(0)
            time = max(since + tick, evenly if stamp is None else stamp * tick)
            if held:
                yield held, since, time - since
            if time >= timeline.part.end:
                return
            if frame.decode_error_flags and held and not patched:
                timeline.damaged(float(time), float(time + tick), patched=True)
            held, since, patched = frame, time, patched or bool(frame.decode_error_flags)
    except av.InvalidDataError:
        timeline.damaged(float(since + 1 / rate), math.inf)
    if held:
        # Where frames are stored out of order, a frame's own duration may be another's.
        end = (stream.start_time or 0) + (stream.duration or 0) + round(timeline.shifts[0] / tick)
        left = Fraction(0) if timeline.broadcast else end * tick - since
        yield held, since, left if left > 0 else held.duration * tick or 1 / rate


def _frames(timeline: Timeline, container: Any, stream: Any) -> Iterator[Any]:
    decoder, name = stream.cctx, stream.cctx.codec.canonical_name
    if name in WITH_ALPHA and "alpha_mode" in map(str.lower, stream.metadata):
        decoder = av.CodecContext.create(WITH_ALPHA[name], "r")
    decoder.thread_type, begun = "AUTO", False
    for packet in itertools.chain(_wanted(timeline, container, stream), [None]):
        try:
            for frame in decoder.decode(packet):
                begun = True
                yield frame
        except av.InvalidDataError:
            if begun and not timeline.broadcast:  # A file may start between key frames.
                raise


def _wanted(timeline: Timeline, container: Any, stream: Any) -> Iterator[Any]:
    """The packets from the last key frame before the part, to a little past its end."""
    lead: list[Any] = []
    for packet in timeline.packets(container, stream):
        time = math.nan if packet.pts is None else packet.pts * fraction(packet.time_base)
        if time > timeline.part.end + REORDERED:
            break
        early = time <= timeline.part.start
        lead = [] if early and packet.is_keyframe else lead
        lead.append(packet)
        if not early:
            yield from lead
            lead = []
    yield from lead


def _deinterlaced(run: Iterable[Timed]) -> Iterator[Timed]:
    waiting: deque[Timed] = deque()
    given = (waiting.append(timed) or timed[0] for timed in run)  # type: ignore[func-returns-value]
    for frame in filtered(given, ("bwdif", "mode=send_frame")):
        source, time, duration = waiting.popleft()
        frame.colorspace, frame.color_range = source.colorspace, source.color_range
        yield frame, time, duration
