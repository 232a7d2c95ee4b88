"""A video at a new frame rate, or slowed down."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tcvbm_jax.inference.painter import Painter, most_frames
from tcvbm_jax.inference.retiming import Move, Pace, moves
from tcvbm_jax.media.video import Frame, Video
from tcvbm_jax.support.devices import side_by_side
from tcvbm_jax.support.errors import InputError

TOGETHER = 8  # New frames between two pictures that are made in one go.
MOST_PARTS = 64  # Into which a model that spaces its frames evenly may divide a move.


class Stretch(NamedTuple):
    """The frames of a move that are made in one go."""

    first: np.ndarray
    last: np.ndarray
    move: Move
    part: slice
    start: int  # The index of its first frame in the result.


def interpolate(
    painter: Painter, source: Video, shown: Callable[[int], Video], pace: Pace, first: int
) -> Video:
    """Its frames start at `first`, and are the same as if all before had been made.

    The `source` says where the cuts and the repeats are. The pictures come from `shown`, which
    gives that video from any frame on, perhaps enlarged.
    """
    video, multiple = shown(0), pace.multiple(source)
    if source.count < 2:
        raise InputError(
            f"{source.path} has one frame. Give a video, or two images as two --input."
        )
    if not painter.model.predictor.any_places:
        painter.for_clips(min(max(multiple.numerator, 2), MOST_PARTS) + 1, video)
    usual, fitted = painter.for_job(video, math.ceil(source.count * max(float(multiple) - 1, 1)))

    def stretches() -> Iterator[Stretch]:
        count, pictures, held = 0, None, dict[int, np.ndarray]()
        for move in moves(source, pace):
            start, count = count, count + len(move.times)
            if count <= first:
                continue
            pictures = pictures or enumerate(shown(move.first).frames(), move.first)
            held = {index: x for index, x in held.items() if index >= move.first}
            while move.last not in held:
                index, frame = next(pictures)
                held |= {index: frame.pixels} if index in (move.first, move.last) else {}
            for part in _parts(painter, move, held[move.first].nbytes):
                yield Stretch(held[move.first], held[move.last], move, part, start + part.start)

    def rough(stretch: Stretch) -> list[Frame]:
        """Each lasts to the end of its move."""
        chosen = fitted if stretch.move.first else usual
        made = zip(_made(chosen, stretch), stretch.move.times[stretch.part], strict=True)
        frames = [Frame(x, time, stretch.move.end - time) for x, time in made]
        return frames[max(first - stretch.start, 0) :]

    def frames() -> Iterator[Frame]:
        made = itertools.chain.from_iterable(side_by_side(rough, stretches(), leads=True))
        for frame, following in itertools.pairwise(itertools.chain(made, [None])):
            assert frame is not None
            yield frame._replace(duration=following.time - frame.time) if following else frame

    return dataclasses.replace(
        video,
        frames=frames,
        count=math.ceil(source.count * multiple),
        rate=pace.rate(source),
        tick=pace.tick(source),
        timeline=video.timeline and dataclasses.replace(video.timeline, slow=pace.slow),
    )


def _parts(painter: Painter, move: Move, frame_bytes: int) -> list[slice]:
    """Frames that show the first picture as it is go with the first new ones."""
    count, size = len(move.places), min(TOGETHER, most_frames(frame_bytes))
    size = size if painter.model.predictor.any_places else count
    edges = [0, *range(move.places.count(Fraction(0)) + size, count, size or 1), count]
    return list(itertools.starmap(slice, itertools.pairwise(edges)))


def _made(painter: Painter, stretch: Stretch) -> Iterator[np.ndarray]:
    first, last, move, part, start = stretch
    kept = move.places[part].count(Fraction(0))
    yield from [first] * kept
    if not (places := np.array(move.places[part][kept:], float)).size:
        return
    pair, most = np.stack([first, last]), most_frames(first.nbytes)
    if painter.model.predictor.any_places:
        yield from painter.paint(pair, start + kept, places=places)
        return
    parts = painter.model.task.frames - 1
    if painter.model.takes_any_length:
        counts = np.arange(2, min(MOST_PARTS, most - 1) + 1)
        exact = np.outer(counts, places)
        misses = abs(exact - np.rint(exact)).max(1) / counts
        parts = int(counts[np.maximum(misses, 0.5 / MOST_PARTS).argmin()])
    clip = [first, *painter.with_frames(parts + 1).paint(pair, start), last]
    yield from (clip[round(place * parts)] for place in places)
