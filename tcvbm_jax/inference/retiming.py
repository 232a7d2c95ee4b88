"""Where each frame of a new rate falls, between which pictures of the old video."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tcvbm_jax.media.cuts import mark_cuts
from tcvbm_jax.media.repeats import holds, longest_hold
from tcvbm_jax.media.video import Frame, Video

ROUNDING = Fraction(1, 1000)  # Files round their times by up to this many seconds.
FINEST, USUAL = 2**27, Fraction(1, 90_000)  # Ticks that a file can count a second, and a tick.


class Pace(NamedTuple):
    """With `fps`, frames come evenly. Without, each old frame's time is shared by `factor`."""

    fps: Fraction | None
    factor: Fraction
    slow: Fraction

    def rate(self, video: Video) -> Fraction:
        """Of the result."""
        return self.fps or video.rate * self.factor / self.slow

    def tick(self, video: Video) -> Fraction:
        """Every time of the result is a multiple of this, or is rounded to one."""
        tick = 1 / self.fps if self.fps else video.tick * self.slow / self.factor.numerator
        return tick if tick.denominator <= FINEST else USUAL

    def multiple(self, video: Video) -> Fraction:
        """New frames for each old one."""
        return self.rate(video) * self.slow / video.rate


class Move(NamedTuple):
    """The new frames from one picture up to the next. Pictures are indices of old frames."""

    first: int
    last: int  # At a cut, in a still and at the end, the same as the first.
    times: list[Fraction]  # In the result.
    places: list[Fraction]  # From 0, at the first picture, to under 1.
    end: Fraction  # Of the last of these frames, if no other follows.


def moves(video: Video, pace: Pace) -> Iterator[Move]:
    """All that there are, in order."""
    waiting: deque[list[Frame]] = deque()

    def pictures() -> Iterator[Frame]:
        for hold in holds(video.frames(), video.rate):
            waiting.append([frame._replace(pixels=np.empty(0)) for frame in hold])
            yield hold[0]

    first = 0
    marked = itertools.chain(mark_cuts(pictures()), [(None, True)])
    for (picture, _), (following, cut) in itertools.pairwise(marked):
        assert picture is not None
        hold = waiting.popleft()
        start, end = picture.time, hold[-1].time + hold[-1].duration
        times = [t for i, frame in enumerate(hold, first) for t in _times(i, frame, pace)]
        if end - start > longest_hold(video.rate):
            start = end - 1 / video.rate
        still = cut or following is None or np.array_equal(picture.pixels, following.pixels)
        places = [
            Fraction(0) if still or time - start <= _slack(pace) else (time - start) / (end - start)
            for time in times
        ]
        if times:
            times = [time * pace.slow for time in times]
            close = times[-1] + 1 / pace.fps if pace.fps else end * pace.slow
            yield Move(first, first + len(hold) * any(places), times, places, close)
        first += len(hold)


def _times(index: int, frame: Frame, pace: Pace) -> list[Fraction]:
    """Those of the new frames that fall within an old one, on the old clock."""
    if pace.fps is None:
        counts = range(*(math.ceil(i * pace.factor) for i in (index, index + 1)))
        return [frame.time + (count / pace.factor - index) * frame.duration for count in counts]
    step, span = 1 / (pace.fps * pace.slow), (frame.time, frame.time + frame.duration)
    low, high = (math.ceil((time - _slack(pace)) / step) for time in span)
    if index == 0:  # So that the picture starts when it did, and no video is too short.
        low = round(frame.time / step)
        high = max(high, low + (frame.time == 0))
    return [count * step for count in range(low, high)]


def _slack(pace: Pace) -> Fraction:
    """A new frame that is this close to an old one is that frame."""
    return min(ROUNDING, 1 / (pace.fps * pace.slow) / 8) if pace.fps else Fraction(0)
