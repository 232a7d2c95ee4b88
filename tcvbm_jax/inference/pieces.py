"""Cuts what is too long or too large into overlapping pieces, and joins the results unseen."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tcvbm_jax.model.predictors.direct import Padding
from tcvbm_jax.support.devices import side_by_side

ALIGN = 16  # In pixels of a network's output. At its multiples, grids fall as in a whole frame.

type Spans = tuple[int, list[int]]


class Tiling(NamedTuple):
    """In pixels of the input. The output is `scale` times as large."""

    area: int  # The most that a tile may cover.
    overlap: int
    scale: int
    align: int = ALIGN  # Tiles start at multiples of this.
    sides: tuple[int, ...] = ()  # Of every tile, if they are not to be fitted to the frame.
    padding: Padding = "edge"  # What a tile holds past the frame, as in `np.pad`.

    def layout(self, height: int, width: int) -> tuple[Spans, Spans]:
        """The rows and the columns: of `sides`, or else those that repeat the fewest pixels."""
        if self.sides:
            rows, columns = map(self._spread, (height, width), self.sides, strict=True)
            return rows, columns
        if height * width <= self.area:
            return (height, [0]), (width, [0])
        side = int(self.area**0.5)
        heights = (
            max(side, self.area // width),
            *range(side - side // 3, 3 * side // 2, self.align),
        )
        tries = (_spans(height, most, self) for most in heights)
        return min(((x, _spans(width, self.area // x[0], self)) for x in tries), key=_covered)

    def doubled(self) -> Tiling:
        """The same cuts, for frames of twice the height and the width."""
        sides = tuple(2 * side for side in self.sides)
        return self._replace(
            area=4 * self.area, overlap=2 * self.overlap, align=2 * self.align, sides=sides
        )

    def covered(self, height: int, width: int) -> int:
        """The pixels of all the tiles of a frame."""
        return _covered(self.layout(height, width))

    def _spread(self, length: int, side: int) -> Spans:
        """From edge to edge, since a network takes padding for part of the picture."""
        spare = max(length - side, 0)
        steps = -(-spare // (side - self.overlap))
        return side, [spare * i // max(steps, 1) for i in range(steps + 1)]


def _covered(layout: tuple[Spans, Spans]) -> int:
    return math.prod(size * len(starts) for size, starts in layout)


def windows[T](
    items: Iterable[T], spans: Iterable[range], length: int
) -> Iterator[tuple[range, list[T]]]:
    """Each of the rising `spans`, with up to `length` items from its start, until all are covered.

    The items start where the first span does.
    """
    items, held, covered = iter(items), list[T](), 0
    for span, following in itertools.pairwise(spans):
        held += itertools.islice(items, length - len(held))
        if len(held) <= covered:
            return
        yield span, held
        held, covered = held[following.start - span.start :], span.stop - following.start


def stitch(pieces: Iterable[np.ndarray], overlap: int, axis: int) -> Iterator[np.ndarray]:
    """Fades each piece of whole numbers into the next along `axis`, and yields what is final.

    The fade is smooth at its ends, where one piece or the other is short of context.
    """
    ramp = np.clip(1.5 * (np.arange(overlap) + 0.5) / max(overlap, 1) - 0.25, 0, 1)
    tail = None
    for whole in pieces:
        piece = np.moveaxis(whole, axis, 0)
        if tail is not None:
            for i, weight in enumerate((ramp**2 * (3 - 2 * ramp)).astype(np.float32)):
                piece[i] = np.rint(tail[i] + weight * (piece[i].astype(np.float32) - tail[i]))
        end = max(len(piece) - overlap, 0)
        tail = piece[end:].copy()
        yield np.moveaxis(piece[:end], 0, axis)
        del whole, piece  # Else they would be held while the next is made.
    if tail is not None:
        yield np.moveaxis(tail, 0, axis)


def tiled(
    function: Callable[[np.ndarray, int, int], np.ndarray], frames: np.ndarray, tiling: Tiling
) -> np.ndarray:
    """`function(tile, top, left)` over tiles of one size that cover `frames`, [N, H, W, C]."""
    height, width = frames.shape[1:3]
    (tall, tops), (wide, lefts) = tiling.layout(height, width)
    if (tall, wide) == (height, width):
        return function(frames, 0, 0)
    extra = ((0, 0), (0, tops[-1] + tall - height), (0, lefts[-1] + wide - width), (0, 0))
    padded, overlap = np.pad(frames, extra, tiling.padding), tiling.overlap * tiling.scale
    downs, acrosses = _kept(tall, tops, tiling), _kept(wide, lefts, tiling)

    def tile(corner: tuple[int, int]) -> np.ndarray:
        top, left = corner
        made = function(padded[:, top : top + tall, left : left + wide], top, left)
        return made[:, downs[top], acrosses[left]]

    made = side_by_side(tile, itertools.product(tops, lefts))
    strips = (stitch(itertools.islice(made, len(lefts)), overlap, 2) for _ in tops)
    rows = (_gather(strip, 2, width * tiling.scale) for strip in strips)
    return _gather(stitch(rows, overlap, 1), 1, height * tiling.scale)


def _kept(size: int, starts: list[int], tiling: Tiling) -> dict[int, slice]:
    """What is kept of each span's output, so that each fade lies in the middle of an overlap."""
    fades = [(a + size + b - tiling.overlap) // 2 for a, b in itertools.pairwise(starts)]
    ends = [*(x + tiling.overlap for x in fades), starts[-1] + size]
    return {
        start: slice((first - start) * tiling.scale, (end - start) * tiling.scale)
        for start, first, end in zip(starts, [0, *fades], ends, strict=True)
    }


def _spans(length: int, most: int, tiling: Tiling) -> Spans:
    """The size and the starts of the fewest equal spans, of about `most`, that cover `length`."""
    overlap, align = tiling.overlap, tiling.align
    most = max(most, 3 * overlap)
    if length <= most:
        return length, [0]
    count = -(-(length - overlap) // (most - overlap))
    stride = align * -(-(length - overlap) // (count * align))
    return stride + overlap, list(range(0, length - overlap, stride))


def _gather(parts: Iterator[np.ndarray], axis: int, length: int) -> np.ndarray:
    """Joins the parts up to `length`, without holding them all beside the result."""
    first, start = next(parts), 0
    whole = np.empty((*first.shape[:axis], length, *first.shape[axis + 1 :]), first.dtype)
    for part in itertools.chain([first], parts):
        room = np.moveaxis(whole, axis, 0)[start : start + part.shape[axis]]
        room[:] = np.moveaxis(part, axis, 0)[: len(room)]
        start += part.shape[axis]
    return whole
