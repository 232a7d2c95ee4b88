"""Each task as a stream from videos to a video, whose memory does not grow with its length."""

import dataclasses
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tcvbm_jax.inference.painter import Painter
from tcvbm_jax.inference.pieces import stitch, windows
from tcvbm_jax.inference.sizes import enlarged
from tcvbm_jax.media.cuts import mark_cuts
from tcvbm_jax.media.video import Frame, Video, pixels_of, recast, resized
from tcvbm_jax.model.model import Model
from tcvbm_jax.support.errors import InputError

SHORTEST = 4  # Frames of a window, however large they are.
WINDOW_BYTES = 400e6  # A window of large frames is shorter, so that it takes no more than this.
CLIP_BYTES = 1e9  # The most that the frames made from one pair or one image may take.
CLIP_FRAMES = 256  # The most frames between two images.
CLIP_RATE = Fraction(10)  # Of a clip that is made from images.


class Request(NamedTuple):
    """What the user asked for."""

    videos: list[Video]
    factor: int | None
    frames: int | None
    scale: float | None
    size: str | None
    slow: Fraction


def upscale(painter: Painter, request: Request) -> Video:
    """A frame for each frame, in windows that fade into one another."""
    video, model = _only(request, "This model", 1)[0], painter.model
    if request.frames is not None or request.factor not in (None, model.task.enlargement):
        raise InputError(
            "This model keeps the number of frames, so it takes no --frames or --factor. "
            "For another size, give --scale."
        )
    result = enlarged(video, model.task.enlargement, request.scale, request.size)
    scale = min(math.ceil(max(np.divide(result.shape, video.shape))), model.task.enlargement)
    length, overlap = _window(model, video.count, _bytes(video) * scale**2)
    painter = painter.with_frames(length)

    def paint(index: int, window: list[np.ndarray]) -> np.ndarray:
        given = np.stack(window + window[-1:] * (length - len(window)))
        return painter.paint(given, index * (length - overlap), scale)[: len(window)]

    def frames() -> Iterator[Frame]:
        waiting: deque[Frame] = deque()
        given = windows(pixels_of(video.frames(), waiting), length, overlap)
        for made in stitch(map(paint, itertools.count(), given), overlap, 0):
            for index in range(len(made)):  # A view of the window would keep all of it in memory.
                pixels = resized(made[index].copy(), result.shape[:2])
                yield waiting.popleft()._replace(pixels=pixels)
            del made

    return dataclasses.replace(result, frames=frames)


def interpolate(painter: Painter, request: Request) -> Video:
    """Multiplies the frame rate of a video, or fills in between two images."""
    if len(request.videos) != 1:
        return _between(painter, request)
    video, factor = request.videos[0], request.factor or max(2, round(request.slow))
    if video.count < 2:
        raise InputError(f"{video.path} has one frame. Give a video, or two images as two --input.")
    if request.frames is not None:
        raise InputError("For a video, give --factor. --frames is for a clip between two images.")
    painter, pace = _for_clips(painter, factor + 1, video), request.slow / factor

    def frames() -> Iterator[Frame]:
        marked = itertools.chain(mark_cuts(video.frames()), [(None, True)])
        for index, ((frame, _), (following, cut)) in enumerate(itertools.pairwise(marked)):
            assert frame is not None
            made = np.broadcast_to(frame.pixels, (factor - 1, *video.shape))  # Held up to a cut.
            if following is not None and not cut:
                made = painter.paint(np.stack([frame.pixels, following.pixels]), index * factor)
            for i, pixels in enumerate([frame.pixels, *made]):
                step = frame.duration * pace
                yield Frame(pixels, frame.time * request.slow + i * step, step)

    timeline = video.timeline and dataclasses.replace(video.timeline, slow=request.slow)
    count, rate, tick = video.count * factor, video.rate / pace, video.tick * pace
    return dataclasses.replace(
        video, frames=frames, count=count, rate=rate, tick=tick, timeline=timeline
    )


def animate(painter: Painter, request: Request) -> Video:
    """Continues an image, or the first frame of a video. Each clip goes on from the last."""
    video, task = _only(request, "Image-to-video", 1)[0], painter.model.task
    if request.factor is not None:
        raise InputError("Image-to-video takes --frames, not --factor.")
    count = request.frames or task.frames
    longest = painter.model.predictor.frames_onward if painter.model.takes_any_length else 0
    painter = _for_clips(painter, max(task.frames, min(count, longest)), video)

    def images() -> Iterator[np.ndarray]:
        last = next(video.frames()).pixels
        yield last
        for start in itertools.count(0, painter.model.task.length):
            made = painter.paint(last[None], start)
            yield from made
            last = made[-1]

    rate = video.rate if video.count > 1 and video.rate <= 120 else CLIP_RATE
    return _evenly(video, images, count, rate)


# By a task's `stream`.
STREAMS: dict[str, Callable[[Painter, Request], Video]] = {
    "windows": upscale,
    "between": interpolate,
    "onward": animate,
}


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


def _between(painter: Painter, request: Request) -> Video:
    first, last = _only(request, "Interpolation between images", 2)
    for video in (first, last):
        if video.count > 1:
            raise InputError(
                f"{video.path} has {video.count} frames, but two inputs must be images."
            )
    if first.shape[:2] != last.shape[:2]:
        sizes = [f"{x.path} is {x.shape[1]}x{x.shape[0]}" for x in (first, last)]
        raise InputError(f"The two images must be of one size, but {' and '.join(sizes)}.")
    if request.factor and request.frames not in (None, request.factor + 1):
        raise InputError("Give --factor or --frames, not both.")
    model = painter.model
    usual = model.predictor.frames_between or model.task.frames
    count = request.factor + 1 if request.factor else request.frames or usual
    shape, deep = max(first.shape, last.shape), first.deep or last.deep
    video = dataclasses.replace(first, shape=shape, deep=deep)
    painter = _for_clips(painter, count, video)

    def images() -> Iterator[np.ndarray]:
        ends = np.stack([recast(next(x.frames()).pixels, shape[2], deep) for x in (first, last)])
        yield from (ends[0], *painter.paint(ends, 0), ends[1])

    return _evenly(video, images, count, CLIP_RATE)


def _only(request: Request, task: str, count: int) -> list[Video]:
    if len(request.videos) != count:
        raise InputError(f"{task} takes {count} --input, but got {len(request.videos)}.")
    return request.videos


def _for_clips(painter: Painter, frames: int, video: Video) -> Painter:
    most = min(CLIP_FRAMES, int(CLIP_BYTES / _bytes(video)))
    if frames > most:
        raise InputError(
            f"At the size of {video.path}, the limit is {most} frames at a time, not {frames}."
        )
    return painter.with_frames(frames)


def _bytes(video: Video) -> int:
    return math.prod(video.shape) * (1 + video.deep)


def _evenly(
    like: Video, images: Callable[[], Iterator[np.ndarray]], count: int, rate: Fraction
) -> Video:
    def frames() -> Iterator[Frame]:
        for index, pixels in enumerate(itertools.islice(images(), count)):
            yield Frame(pixels, index / rate, 1 / rate)

    return dataclasses.replace(
        like, frames=frames, count=count, rate=rate, tick=1 / rate, timeline=None, plays=0
    )
