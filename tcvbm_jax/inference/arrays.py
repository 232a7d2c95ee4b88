"""A model of a physical field, applied to an array file at full precision."""

from fractions import Fraction
from pathlib import Path

import numpy as np

from tcvbm_jax.data.array_file import ArrayFile
from tcvbm_jax.inference.painter import Painter
from tcvbm_jax.inference.request import Request
from tcvbm_jax.media.formats import Format
from tcvbm_jax.media.images import RATE, listed
from tcvbm_jax.media.timeline import Part
from tcvbm_jax.media.writing import write_video
from tcvbm_jax.support import fields
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import replacing

MOST_VALUES = 2**25  # Of one clip, since fields are not cut into tiles.


def made_from(painter: Painter, source: Path, request: Request) -> np.ndarray:
    """The result for the one series in `source`, [frames, H, W, C]."""
    model, task, sampling = painter.model, painter.model.task, painter.sampling
    between = task.stream == "between"
    if request.resizes or request.fps or request.slow or (request.factor and not between):
        raise InputError("A model of a field takes --frames, or to interpolate a whole --factor.")
    if (request.factor or Fraction(2)).denominator > 1:
        raise InputError("For a field, --factor must be a whole number.")
    if source.suffix.lower() not in (".npy", ".npz"):
        raise InputError(f"This model is for a field, in a .npy or .npz file, not for {source}.")
    file = ArrayFile(source, "", 1, channels=model.channels)
    series = file.read(0, slice(-task.lead, None) if task.open_ended else slice(None))
    given = np.stack([series[:-1], series[1:]], 1) if between else series[None]
    frames = int(request.factor + 1) if request.factor else request.frames
    if not len(given):
        raise InputError(f"{source} has one frame, but interpolation needs two or more.")
    size = task.frames_for(given.shape[1], frames) * series[0].size * task.enlargement**2
    if size > MOST_VALUES:
        raise InputError(
            f"A clip from {source} would hold {size} values. The limit is {MOST_VALUES}."
        )
    made = model.generate(
        painter.key, given, sampling.steps, sampling.sampler, frames, detail=sampling.detail
    )
    return np.concatenate([*made[:, :-1], made[-1, -1:]])


def write_field(field: np.ndarray, path: Path, overwrite: bool, kind: Format) -> None:
    """As it is in a .npy file, and in any other through a colour map over its whole range."""
    if kind.name == "npy":
        with replacing(path) as file:
            np.save(file, field)
        return
    picture = fields.coloured(field, np.nanmin(field[..., 0]), np.nanmax(field[..., 0]))
    times = [index / RATE for index in range(len(field) + 1)]
    video = listed(path, lambda wanted: iter(picture[wanted]), picture.shape[1:], times, Part())
    write_video(video, path, overwrite, kind)
