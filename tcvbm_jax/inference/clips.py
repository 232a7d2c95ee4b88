"""Clips from images: between two, or onward from one."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from tcvbm_jax.inference.painter import Painter
from tcvbm_jax.inference.request import Request
from tcvbm_jax.media.video import Frame, Video, recast
from tcvbm_jax.support.errors import InputError

RATE = Fraction(10)


def between(painter: Painter, first: Video, last: Video, request: Request) -> Video:
    """Two images, and evenly spaced frames between them."""
    for video in (first, last):
        if video.count > 1:
            raise InputError(
                f"{video.path} has {video.count} frames, but two inputs must be images."
            )
    if first.shape[:2] != last.shape[:2]:
        sizes = [f"{x.path} is {x.shape[1]}x{x.shape[0]}" for x in (first, last)]
        raise InputError(f"The two images must be of one size, but {' and '.join(sizes)}.")
    if request.factor and request.factor.denominator > 1:
        raise InputError("Between two images, --factor must be a whole number.")
    if request.factor and request.frames not in (None, request.factor + 1):
        raise InputError("Give --factor or --frames, not both.")
    model = painter.model
    usual = model.predictor.frames_between or model.task.frames
    count = int(request.factor + 1) if request.factor else request.frames or usual
    shape, deep = max(first.shape, last.shape), first.deep or last.deep
    video = dataclasses.replace(first, shape=shape, deep=deep)
    painter = painter.for_clips(count, video).for_job(video, count - 2)[1]

    def images() -> Iterator[np.ndarray]:
        ends = np.stack([recast(next(x.frames()).pixels, shape[2], deep) for x in (first, last)])
        yield from (ends[0], *painter.paint(ends, 0), ends[1])

    return _evenly(video, images, count, request.fps or RATE)


def animate(painter: Painter, video: Video, request: Request) -> Video:
    """Continues an image, or the first frame of a video. Each clip goes on from the last.

    A model that is given several frames continues the end of the video.
    """
    if request.factor is not None:
        raise InputError("Image-to-video takes --frames, not --factor.")
    task = painter.model.task
    count = request.frames or task.frames
    if video.count < task.lead:
        raise InputError(
            f"This model needs {task.lead} frames, but {video.path} has {video.count}."
        )
    longest = painter.model.predictor.frames_onward if painter.model.takes_any_length else 0
    painter = painter.for_clips(max(task.frames, min(count, longest)), video)

    def images() -> Iterator[np.ndarray]:
        frames = itertools.islice(video.frames(), 1 if task.lead == 1 else None)
        last = deque((frame.pixels for frame in frames), task.lead)
        yield from last
        for start in itertools.count(0, painter.model.task.length):
            made = painter.paint(np.stack(last), start)
            yield from made
            last.extend(made)

    rate = video.rate if video.count > 1 and video.rate <= 120 else RATE
    return _evenly(video, images, count, request.fps or rate)


def _evenly(
    like: Video, images: Callable[[], Iterator[np.ndarray]], count: int, rate: Fraction
) -> Video:
    def frames() -> Iterator[Frame]:
        for index, pixels in enumerate(itertools.islice(images(), count)):
            yield Frame(pixels, index / rate, 1 / rate)

    return dataclasses.replace(
        like, frames=frames, count=count, rate=rate, tick=1 / rate, timeline=None, plays=0
    )
