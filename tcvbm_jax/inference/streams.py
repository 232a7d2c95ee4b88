"""From videos to a video whose frames are made on demand, so that memory does not grow."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from tcvbm_jax.inference.clips import animate, between
from tcvbm_jax.inference.interpolation import interpolate
from tcvbm_jax.inference.painter import Painter
from tcvbm_jax.inference.request import Request
from tcvbm_jax.inference.upscaling import upscale
from tcvbm_jax.media.video import Frame, Video, check_size, recast, resized
from tcvbm_jax.support.errors import InputError

type Painters = Mapping[str, Painter]  # By their task's `stream`.


def stream(painters: Painters, videos: Sequence[Video], request: Request, first: int = 0) -> Video:
    """The result, from frame `first` on. It makes no frame yet, but refuses what cannot be done."""
    from_two = list(painters) == ["between"] and len(videos) == 2
    if len(videos) != 1 and not from_two:
        raise InputError(f"This job takes 1 --input, but got {len(videos)}.")
    if from_two or "onward" in painters:
        if request.slow is not None:
            raise InputError("--slow needs one video, and a model for interpolation.")
        if from_two:
            return between(painters["between"], videos[0], videos[1], request).without_first(first)
        return animate(painters["onward"], videos[0], request).without_first(first)
    shown = videos[0].without_first
    if "windows" in painters:  # It comes first, since new frames lack the aliasing that it uses.
        shown = functools.partial(upscale, painters["windows"], videos[0], request)
    if "between" not in painters:
        if request.frames is not None:
            raise InputError("This model keeps the number of frames, so it takes no --frames.")
        return shown(first)
    if request.frames is not None:
        raise InputError("For a video, give --factor. --frames is for a clip between two images.")
    return interpolate(painters["between"], videos[0], shown, request.pace, first)


def beside_source(result: Video, source: Video, slow: Fraction) -> Video:
    """On the left of each frame, what the source shows at that time, at the same size."""
    height, width, channels = result.shape
    check_size(height, 2 * width, f"{source.path}, before and after,")

    def frames() -> Iterator[Frame]:
        old = source.frames()
        shown, following = next(old), next(old, None)
        for frame in result.frames():
            while following and following.time * slow <= frame.time + frame.duration / 8:
                shown, following = following, next(old, None)
            left = resized(recast(shown.pixels, channels, result.deep), (height, width))
            yield frame._replace(pixels=np.concatenate([left, frame.pixels], 1))

    return dataclasses.replace(result, frames=frames, shape=(height, 2 * width, channels))
