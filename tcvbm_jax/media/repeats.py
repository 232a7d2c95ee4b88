"""Finds repeated frames: animation and screen recordings hold each picture for two or three."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from tcvbm_jax.media.video import Frame, plain, to_image

BLOCKS = 90  # Along the shorter side. Their means are compared, which hides a codec's noise.
MOVE = 0.05  # A block that changes by this much of the pixel range has moved.
FAINTER = 3  # A repeat differs this many times less than the moves before and after it.
MOST = 12  # The frames of one hold.


def longest_hold(rate: Fraction) -> Fraction:
    """A picture that lasts longer, in seconds, is meant to stand still."""
    return max(Fraction(9, 2) / rate, Fraction(21, 100))


def holds(frames: Iterable[Frame], rate: Fraction) -> Iterator[list[Frame]]:
    """The frames in order, with those that hold one picture between two moves in one list."""
    run: list[Frame] = []  # Since the last move.
    entry, within = math.inf, 0.0  # The size of that move, and of the largest change since.
    for frame, change in _changes(frames):
        if change > MOVE:
            alike = run and FAINTER * within < min(entry, change)
            yield from [run] if alike else ([x] for x in run)
            run, entry, within = [], change, 0.0
        else:
            within = max(within, change)
        run.append(frame)
        if len(run) > MOST or frame.time + frame.duration - run[0].time > longest_hold(rate):
            yield from ([x] for x in run)
            run, entry = [], 0.0
    yield from ([x] for x in run)


def _changes(frames: Iterable[Frame]) -> Iterator[tuple[Frame, float]]:
    before = None
    for frame in frames:
        image = to_image(plain(frame.pixels))
        blocks = np.asarray(image.reduce(max(4, min(image.size) // BLOCKS)), np.int16)
        yield frame, 0.0 if before is None else abs(blocks - before).max() / 255
        before = blocks
