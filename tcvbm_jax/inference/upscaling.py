"""A frame for each frame of a video, made in windows that fade into one another."""

import dataclasses
import itertools
import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from tcvbm_jax.inference.painter import Painter
from tcvbm_jax.inference.pieces import stitch, windows
from tcvbm_jax.inference.request import Request
from tcvbm_jax.inference.sizes import enlarged
from tcvbm_jax.media.video import Frame, Video, pixels_of, resized
from tcvbm_jax.support.devices import side_by_side
from tcvbm_jax.support.errors import InputError

SHORTEST = 4  # Frames of a window, however large they are.
FIRST_PIXELS = 0.25e6  # Given pixels of the first window, so that its frames come soon.
WINDOW_BYTES = 400e6  # A window of large frames is shorter, so that it takes no more than this.


def upscale(painter: Painter, video: Video, request: Request, first: int) -> Video:
    """Its frames start at `first`, and are the same as if all before had been made."""
    model = painter.model
    result = enlarged(video, model.task.enlargement, request.scale, request.size)
    scale = min(math.ceil(max(np.divide(result.shape, video.shape))), model.task.enlargement)
    if (outputs := model.task.added_channels) not in (0, model.channels):
        if outputs not in (1, 3):
            raise InputError(f"This model makes {outputs} channels, which is no picture.")
        result = dataclasses.replace(result, shape=(*result.shape[:2], outputs))
    fitting = int(WINDOW_BYTES / (video.frame_bytes * scale**2))
    painter = _with_length(painter, video.count, max(SHORTEST, fitting))
    length = painter.model.task.frames
    overlap = min(model.predictor.window_overlap, length // 3)
    usual, fitted = painter.for_job(video, video.count)

    def spans() -> Iterator[range]:
        return (x for x in _spans(usual, video, overlap) if x.stop > first)

    def paint(window: tuple[range, list[np.ndarray]]) -> np.ndarray:
        span, known = window
        wanted = min(len(span), len(known))
        chosen = (fitted if span.start else usual).for_window(len(known), wanted)
        given = np.stack(known + known[-1:] * (length - len(known)))
        return chosen.paint(given, span.start, scale)[:wanted]

    # Large windows are made one at a time. Their tiles keep the devices busy.
    skipped, together = next(spans()).start, max(1, fitting // (2 * length))

    def frames() -> Iterator[Frame]:
        waiting: deque[Frame] = deque()
        wanted = itertools.islice(video.frames(), skipped, None)
        given = windows(pixels_of(wanted, waiting), spans(), length)
        for made in stitch(side_by_side(paint, given, together, leads=True), overlap, 0):
            for index in range(len(made)):  # A view of the window would keep all of it in memory.
                pixels = resized(made[index].copy(), result.shape[:2])
                yield waiting.popleft()._replace(pixels=pixels)
            del made

    return dataclasses.replace(result, frames=frames).without_first(first - skipped)


def _spans(painter: Painter, video: Video, overlap: int) -> Iterator[range]:
    """The frames that each window makes. If lengths are free, a short one leads to even ones."""
    model = painter.model
    opening = even = length = model.task.frames
    if model.predictor.fits_windows and model.takes_any_length:
        opening = int(FIRST_PIXELS / painter.tiling.covered(*video.shape[:2]))
        opening = min(max(opening, overlap + 1), length)
        rest = max(video.count - opening, length - overlap)
        even = overlap + math.ceil(rest / math.ceil(rest / (length - overlap)))
    yield range(opening)
    yield from (range(x, x + even) for x in itertools.count(opening - overlap, even - overlap))


def _with_length(painter: Painter, count: int, most: int) -> Painter:
    """The painter for windows of up to `most` frames, of a video that has `count`."""
    model = painter.model
    if not model.takes_any_length:
        return painter
    if model.predictor.fits_windows:
        return painter.with_frames(min(model.predictor.window, most) if count > 1 else 1)
    return painter.with_frames(min(model.predictor.window, most, max(count, model.task.frames)))
