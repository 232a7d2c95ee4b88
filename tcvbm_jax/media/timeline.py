"""Puts the packets of a file on one clock that starts at 0, and finds where some are missing."""

import dataclasses
import itertools
import logging
import math
from array import array
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from tcvbm_jax.media.ffmpeg import complaints, fraction, open_container, video_streams
from tcvbm_jax.support.errors import InputError

log = logging.getLogger(__name__)

BACK, AHEAD = 0.1, 10  # A jump of so many seconds starts another recording.
MISSING_SECONDS, MISSING_SHARE = 0.2, 0.02  # A whole file may end this far before its stated end.
HOLE = 1.75  # Times the usual gap between frames.


class Part(NamedTuple):
    """The seconds of a video that are wanted."""

    start: Fraction = Fraction(0)
    end: Fraction | float = math.inf

    def on(self, tick: Fraction) -> Part:
        """The same in whole ticks."""
        end = self.end if self.end == math.inf else round(self.end / tick) * tick
        return Part(round(self.start / tick) * tick, end)

    def of(self, time: Fraction, duration: Fraction) -> tuple[Fraction, Fraction]:
        """The time in the part, and the duration there, which is 0 or less if it lies outside."""
        first = max(time, self.start)
        return first - self.start, Fraction(min(time + duration, self.end)) - first


@dataclasses.dataclass(frozen=True)
class Timeline:
    """A broadcast or a camera's stream may be recordings end to end, each with its own clock."""

    path: Path
    shifts: tuple[Fraction, ...]  # What is added to the times of each recording.
    broadcast: bool  # It has no stated length, and is made to be played through damage.
    part: Part
    slow: Fraction = Fraction(1)

    def packets(self, container: Any, stream: Any) -> Iterator[Any]:
        """Those of one stream, with their times in the whole file."""
        tick, others = fraction(stream.time_base), len(self.shifts) > 1
        for packet, recording in _recordings(container, () if others else (stream,)):
            if packet.stream is stream:
                shift = round(self.shifts[recording] / tick)
                packet.pts, packet.dts = (
                    None if x is None else x + shift for x in (packet.pts, packet.dts)
                )
                yield packet

    def damaged(
        self, start: float, end: float, cause: str = "is damaged", patched: bool = False
    ) -> None:
        """Refuses the file if these seconds are wanted, or warns where it can be played on."""
        if start < self.part.end and end > self.part.start:
            message = f"{self.path} {cause} at {start:.2f} seconds."
            if not (self.broadcast or patched):
                raise InputError(f"{message} --start and --end can take a part that is whole.")
            log.warning("%s The picture is held or patched there.", message)


def scan(path: Path, part: Part) -> tuple[Timeline, int]:
    """The timeline, and the number of frames in the part. Nothing is decoded."""
    times: dict[int, array[float]] = defaultdict(lambda: array("d"))
    starts, ends, corrupt, torn = dict[int, float](), dict[int, float](), False, False
    with complaints() as logged, open_container(path) as container:
        stream = video_streams(container)[0]
        step, time = 1 / (fraction(stream.guessed_rate) or 25), 0.0
        for packet, index in _recordings(container, ()):
            stamp = packet.dts if packet.pts is None else packet.pts
            time = time + step if stamp is None else float(stamp * packet.time_base)
            end = time + float((packet.duration or 0) * packet.time_base)
            if index == 0 or packet.stream.type in ("video", "audio"):
                starts[index] = min(time, starts.get(index, time))
                ends[index] = max(end, ends.get(index, end))
            if packet.stream is stream and not packet.is_discard:
                times[index].append(time)
            corrupt, torn = corrupt or packet.is_corrupt, packet.is_corrupt
        skipped = any(name == container.format.name for _, name, _ in logged)
        first, broadcast = Fraction(container.start_time or 0, av.time_base), _joins(container)
        least = _least_end(container, stream, skipped)
    joins = (Fraction(ends[i] - starts[i + 1]) for i in range(len(ends) - 1))
    shifts = tuple(itertools.accumulate(joins, initial=-first))
    timeline, count, end = Timeline(path, shifts, broadcast, part), 0, ends.get(0, 0)
    if not broadcast and (torn or end < least):
        timeline.damaged(max(end - first, 0), math.inf, "is truncated: it breaks off")
    for index, stamps in times.items():
        shown = np.sort(stamps) + float(shifts[index])
        gaps = np.diff(shown)
        if (skipped or corrupt) and len(gaps):
            for i in np.flatnonzero(gaps > HOLE * np.median(gaps)):
                timeline.damaged(shown[i], shown[i + 1])
        following = np.append(shown[1:], shown[-1] + float(step))
        count += int(((following > part.start + 1e-6) & (shown < part.end - 1e-6)).sum())
    return timeline, count


def _joins(container: Any) -> bool:
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def _least_end(container: Any, stream: Any, skipped: bool) -> float:
    """Where a whole file ends. Most formats may count their duration from 0, and roughly."""
    start, stated = ((x or 0) / av.time_base for x in (container.start_time, container.duration))
    if container.format.name == "avi":  # FFmpeg shortens its duration to fit the file.
        stated = float(stream.frames * stream.time_base)
    if "mp4" in container.format.name:
        return start + stated - np.clip(MISSING_SHARE * stated, MISSING_SECONDS, 1)
    return stated - max(MISSING_SECONDS, MISSING_SHARE * (stated - start) * (not skipped))


def _recordings(container: Any, streams: tuple[Any, ...]) -> Iterator[tuple[Any, int]]:
    """Each packet, and its recording. Streams reach the next recording one after the other."""
    last: dict[int, tuple[int, float]] = {}  # By stream, its recording and its time.
    latest, joins = dict[int, float](), _joins(container)
    for packet in container.demux(*streams):
        if not packet.size:
            continue
        newest = max(len(latest) - 1, 0)
        if not joins or packet.stream.type not in ("video", "audio"):
            yield packet, newest
            continue
        recording, before = last.get(packet.stream.index, (newest, -math.inf))
        if packet.dts is not None:
            time = float(packet.dts * packet.time_base)
            if not before - BACK < time < latest.get(recording, time) + AHEAD:
                recording = newest + (recording == newest)
            if not 0 <= ((packet.pts or packet.dts) - packet.dts) * packet.time_base < AHEAD:
                packet.pts = packet.dts + (packet.duration or 0)  # FFmpeg guessed across a join.
            last[packet.stream.index] = recording, time
            latest[recording] = max(time, latest.get(recording, time))
        yield packet, recording
