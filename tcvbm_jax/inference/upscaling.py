"""A frame for each frame of a video, made in windows."""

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
from tcvbm_jax.model.model import Model
from tcvbm_jax.support.devices import side_by_side
from tcvbm_jax.support.errors import InputError

SHORTEST = 4  # Frames of a window, however large they are.
SPARE = 8  # At least one in so many frames of a window is only looked at.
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

    def spans() -> Iterator[tuple[range, int]]:
        return (x for x in _spans(painter.model, video.count, overlap) if x[0].stop > first)

    def paint(window: tuple[tuple[range, list[np.ndarray]], tuple[range, int]]) -> np.ndarray:
        (span, known), (_, lead) = window
        wanted = min(len(span), len(known)) - lead
        chosen = (fitted if span[lead] else usual).for_window(len(known), lead, wanted)
        given = np.stack(known + known[-1:] * (length - len(known)))
        return chosen.paint(given, span[lead], scale)[:wanted]

    def final(frame: np.ndarray) -> np.ndarray:
        """A view of the window would keep all of it in memory."""
        return resized(frame.copy(), result.shape[:2])

    # Large windows are made one at a time. Their tiles keep the devices busy.
    (opening, lead), together = next(spans()), max(1, fitting // (2 * length))

    def frames() -> Iterator[Frame]:
        waiting: deque[Frame] = deque()
        read = pixels_of(itertools.islice(video.frames(), opening.start, None), waiting)
        given = zip(windows(read, (x for x, _ in spans()), length), spans(), strict=False)
        shown = itertools.islice(iter(waiting.popleft, None), lead, None)
        for made in stitch(side_by_side(paint, given, together, leads=True), overlap, 0):
            for pixels in side_by_side(final, made):
                yield next(shown)._replace(pixels=pixels)
            del made

    return dataclasses.replace(result, frames=frames).without_first(first - opening[lead])


def _spans(model: Model, count: int, overlap: int) -> Iterator[tuple[range, int]]:
    """The frames of each window, and how many of them only lead up to those that it makes.

    If lengths are free, the first frame comes alone, and soon. Even windows follow, each with
    frames to look at on both sides.
    """
    length = model.task.frames
    if not (model.predictor.fits_windows and model.takes_any_length):
        yield from ((range(x, x + length), 0) for x in itertools.count(0, length - overlap))
        return
    most = length - length // SPARE
    rest = max(count - 1, most)
    even = math.ceil(rest / math.ceil(rest / most))
    yield range(1), 0
    for start in itertools.count(1, even):
        lead = min(start, (length - even) // 2)
        yield range(start - lead, start + even), lead


def _with_length(painter: Painter, count: int, most: int) -> Painter:
    """The painter for windows of up to `most` frames, of a video that has `count`."""
    model = painter.model
    if not model.takes_any_length:
        return painter
    if model.predictor.fits_windows:
        return painter.with_frames(min(model.predictor.window, most) if count > 1 else 1)
    return painter.with_frames(min(model.predictor.window, most, max(count, model.task.frames)))
