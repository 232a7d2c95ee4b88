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
from tcvbm_jax.model.model import Model
from tcvbm_jax.support.devices import side_by_side
from tcvbm_jax.support.errors import InputError

SHORTEST = 4  # Frames of a window, however large they are.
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
    length, overlap = _window(model, video.count, video.frame_bytes * scale**2)
    painter, stride = painter.with_frames(length), length - overlap
    # Large windows are made one at a time. Their tiles keep the devices busy.
    together = max(1, int(WINDOW_BYTES / (2 * length * video.frame_bytes * scale**2)))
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


def _window(model: Model, count: int, frame_bytes: int) -> tuple[int, int]:
    """How many of a video's `count` frames are made together, and how many two windows share."""
    predictor, length = model.predictor, model.task.frames
    if model.takes_any_length:
        fitting = max(SHORTEST, int(WINDOW_BYTES / frame_bytes))
        length = min(
            predictor.window, fitting, count if predictor.fits_windows else max(count, length)
        )
    overlap = min(predictor.window_overlap, length // 3)
    if predictor.fits_windows and count > length:
        length = overlap + math.ceil(
            (count - overlap) / math.ceil((count - overlap) / (length - overlap))
        )
    return length, min(overlap, length // 2)
