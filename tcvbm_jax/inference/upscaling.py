"""A frame for each frame of a video, made in windows that fade into one another."""

import dataclasses
import itertools
import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from tcvbm_jax.inference.painter import Painter
from tcvbm_jax.inference.pieces import covered, stitch, windows
from tcvbm_jax.inference.request import Request
from tcvbm_jax.inference.sizes import enlarged
from tcvbm_jax.media.video import Frame, Video, pixels_of, resized
from tcvbm_jax.model.model import Model
from tcvbm_jax.support.devices import side_by_side
from tcvbm_jax.support.errors import InputError

SHORTEST = 4  # Frames of a window, however large they are.
COMPILING = 1.5e6  # Given pixels. Enlarging them takes about half as long as compiling.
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
    painter = _for_video(painter, video, max(SHORTEST, fitting))
    length, overlap = painter.model.task.frames, _overlap(painter.model)
    # Large windows are made one at a time. Their tiles keep the devices busy.
    stride, together = length - overlap, max(1, fitting // (2 * length))
    skipped = max(0, math.ceil((first - length + 1) / stride)) * stride

    def paint(numbered: tuple[int, list[np.ndarray]]) -> np.ndarray:
        start, window = skipped + stride * numbered[0], numbered[1]
        given = np.stack(window + window[-1:] * (length - len(window)))
        return painter.paint(given, start, scale)[: len(window)]

    def frames() -> Iterator[Frame]:
        waiting: deque[Frame] = deque()
        wanted = itertools.islice(video.frames(), skipped, None)
        given = windows(pixels_of(wanted, waiting), length, overlap)
        for made in stitch(side_by_side(paint, enumerate(given), together), overlap, 0):
            for index in range(len(made)):  # A view of the window would keep all of it in memory.
                pixels = resized(made[index].copy(), result.shape[:2])
                yield waiting.popleft()._replace(pixels=pixels)
            del made

    return dataclasses.replace(result, frames=frames).without_first(first - skipped)


def _for_video(painter: Painter, video: Video, most: int) -> Painter:
    """The painter for windows of up to `most` frames.

    Each shape of a tile must be compiled. So a small job takes the usual shape, and only a large
    one gains by a shape that fits it.
    """
    model, predictor, count = painter.model, painter.model.predictor, video.count
    if not model.takes_any_length:
        return painter
    if not predictor.fits_windows:
        return painter.with_frames(min(predictor.window, most, max(count, model.task.frames)))
    longest = painter.with_frames(min(predictor.window, most) if count > 1 else 1)
    overlap = _overlap(longest.model)
    even = overlap + math.ceil((count - overlap) / _windows(longest.model, count))
    fitted, usual = painter.with_frames(even), dataclasses.replace(longest, usual=True)

    def work(x: Painter) -> int:
        frames = _windows(x.model, count) * x.model.task.frames
        return frames * covered(x.tiling.layout(*video.shape[:2]))

    return fitted if painter.tile or work(usual) > work(fitted) + COMPILING else usual


def _overlap(model: Model) -> int:
    """The frames that two windows share."""
    return min(model.predictor.window_overlap, model.task.frames // 3)


def _windows(model: Model, count: int) -> int:
    """How many it takes to cover `count` frames."""
    overlap = _overlap(model)
    return max(1, math.ceil((count - overlap) / (model.task.frames - overlap)))
