"""From files to a finished file: what `tcvbm generate` does."""

import dataclasses
import logging
import math
import os
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import jax
import numpy as np
from tqdm import tqdm

from tcvbm_jax.inference.painter import Painter
from tcvbm_jax.inference.streams import STREAMS, Request
from tcvbm_jax.media.colours import Holds, fitted
from tcvbm_jax.media.formats import format_of
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.media.timeline import Part
from tcvbm_jax.media.video import Frame, Video, recast
from tcvbm_jax.media.writing import check_output, write_video
from tcvbm_jax.model.model import Model
from tcvbm_jax.model.storage import load
from tcvbm_jax.support.errors import InputError

log = logging.getLogger(__name__)

type File = str | os.PathLike[str]

UPSCALER = "video-vsr"
RANGES = {
    "factor": (2, 64),
    "frames": (2, 100_000),
    "samples": (1, 1000),
    "seed": (0, 2**32 - 1),
    "slow": (1, 64),
    "tile": (64, 8192),
}


def generate(
    model: Model | File | None,
    inputs: File | Sequence[File],
    output: File,
    *,
    scale: float | None = None,
    size: str | None = None,
    detail: float | None = None,
    factor: int | None = None,
    slow: float | None = None,
    start: float | str | None = None,
    end: float | str | None = None,
    frames: int | None = None,
    samples: int = 1,
    steps: int | None = None,
    sampler: str | None = None,
    seed: int = 0,
    tile: int | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Applies a model to a file of any length and size, and returns the paths that it wrote.

    Args:
        model: A model, or what `tc.load` takes. Its task says what is done. With None, `scale`
            or `size` picks video-vsr.
        inputs: A video, an image or a folder of frames; or two images to fill in between.
        output: Its extension picks the format. Without one, it is a folder of PNG frames.
        scale: Super-resolution enlarges this many times: from 1 up to the model's own factor.
        size: Or it fits the picture within "1920x1080", or to a shorter side such as "1080p".
        detail: From 0, the mean, to 1, a full sample.
        factor: Interpolation multiplies the frame rate by this.
        slow: Interpolation makes the video this many times as long, with its sound.
        start: Where the part that is wanted starts, in seconds or as "1:23".
        end: Where it ends.
        frames: The length of the clip that is made from one image or from two.
        samples: How many results to draw. Several are numbered: out-1.mp4, out-2.mp4.
        steps: The number of sampling steps.
        sampler: As in `tc.sample`.
        seed: Of the sampling noise.
        tile: The side of the tiles, in pixels of the output, if not what suits the device.
        overwrite: Whether an existing output may be replaced.
    """
    numbers = dict(factor=factor, frames=frames, samples=samples, seed=seed, slow=slow, tile=tile)  # noqa: C408
    for name, (low, high) in RANGES.items():
        if (value := numbers[name]) is not None and not low <= value <= high:
            raise InputError(f"--{name} must be from {low} to {high}, but is {value}.")
    model = _chosen(model, scale is not None or size is not None)
    files = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    sources, path = [Path(file).expanduser() for file in files], Path(output).expanduser()
    if slow is not None and (model.task.stream != "between" or len(sources) != 1):
        raise InputError("--slow needs one video, and a --model for interpolation.")
    part = _part(start, end)
    videos = [_prepared(open_video(source, part), model, path) for source in sources]
    paths = (
        [path.parent / f"{path.stem}-{i + 1}{path.suffix}" for i in range(samples)]
        if samples > 1
        else [path]
    )
    painter = Painter(model, jax.random.key(seed), model.sampling(steps, sampler, detail), tile)
    stream, pace = STREAMS[model.task.stream], Fraction(slow or 1).limit_denominator(100)
    request = Request(videos, factor, frames, scale, size, pace)
    stream(painter, request)  # It makes no frame yet, but refuses what cannot be done.
    for target in paths:
        check_output(target, overwrite, sources)
    if samples > 1 and painter.sampling.is_mean:
        log.warning("One step, or no detail, gives the mean, so the samples will be alike.")
    for index, target in enumerate(paths):
        video = stream(painter.folded(index), request)
        with tqdm(desc=target.name, total=video.count, unit="frame", delay=0.5) as bar:
            write_video(_counted(video, bar), target, overwrite)
    return paths


def _chosen(model: Model | File | None, resizing: bool) -> Model:
    if model is None and not resizing:
        raise InputError("Give --scale or --size to upscale, or a --model for any other job.")
    model = model if isinstance(model, Model) else load(UPSCALER if model is None else model)
    if resizing and model.task.stream != "windows":
        raise InputError(f"A model for {model.config.task.name} takes no --scale or --size.")
    return model


def _part(start: float | str | None, end: float | str | None) -> Part:
    def seconds(name: str, value: float | str) -> Fraction:
        text = value if isinstance(value, str) else f"{value:f}"
        if not re.fullmatch(r"(\d{1,9}:){,2}(\d{1,9}\.?\d*|\.\d+)", text):
            raise InputError(f"--{name} must be seconds, or a time such as 1:23, but is {value}.")
        return sum((Fraction(x) * 60**i for i, x in enumerate(text.split(":")[::-1])), Fraction())

    part = Part(seconds("start", start or 0), math.inf if end is None else seconds("end", end))
    if part.end <= part.start:
        raise InputError("--end must be later than --start.")
    return part


def _prepared(video: Video, model: Model, output: Path) -> Video:
    """The model sees the picture as it will be shown. A new scene has no known transparency."""
    codecs = format_of(output).codecs
    holds = Holds(*map(any, zip(*(codec.holds for codec in codecs), strict=True)))

    def checked(pixels: np.ndarray) -> np.ndarray:
        model.check_picture(recast(pixels, min(pixels.shape[2], 3), False))
        return pixels

    video = fitted(video, holds._replace(alpha=holds.alpha and model.task.stream != "onward"))
    return video.mapped(checked)


def _counted(video: Video, bar: tqdm) -> Video:
    def frames() -> Iterator[Frame]:
        for frame in video.frames():
            yield frame
            bar.update()
        bar.total = bar.n

    return dataclasses.replace(video, frames=frames)
