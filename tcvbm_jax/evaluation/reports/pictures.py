"""Samples as a contact sheet and as an animation: input, output and truth."""

import io

import numpy as np
from einops import rearrange
from PIL import Image

from tcvbm_jax.evaluation.scoring import Samples
from tcvbm_jax.support import pixels
from tcvbm_jax.tasks.task import Task

CLIPS = 8
BLANK, BORDER = 0.15, 96  # The greys of a frame that is not given, and of the lines.


def sheet(task: Task, samples: Samples) -> bytes:
    """A PNG with three rows a clip, and time running to the right."""
    tiles = rearrange(_tiles(task, samples), "b kind t h w c -> b (kind h) (t w) c")
    spaced = np.pad(tiles, ((0, 0), (0, 6), (0, 0), (0, 0)), constant_values=255)
    return _encode([np.concatenate(spaced)[:-6]], "PNG")


def animation(task: Task, samples: Samples) -> bytes:
    """A GIF with a column a clip."""
    frames = rearrange(_tiles(task, samples), "b kind t h w c -> t (kind h) (b w) c")
    return _encode(list(frames), "GIF", save_all=True, duration=150, loop=0)


def _tiles(task: Task, samples: Samples) -> np.ndarray:
    given, made, truth = (x[:CLIPS] for x in samples)
    scale = truth.shape[2] // given.shape[2]
    shown = given.repeat(scale, 2).repeat(scale, 3)
    if shown.shape != truth.shape:
        shown = task.assemble(shown, np.full_like(truth[:, task.generated], BLANK))
    tiles = pixels.to_bytes(np.stack([shown, made, truth], 1))
    if tiles.shape[-1] != 3:
        tiles = tiles[..., :1].repeat(3, -1)
    return np.pad(tiles, [(0, 0)] * 3 + [(0, 1), (0, 1), (0, 0)], constant_values=BORDER)


def _encode(frames: list[np.ndarray], kind: str, **options: object) -> bytes:
    first, *rest = map(Image.fromarray, frames)
    file = io.BytesIO()
    first.save(file, kind, append_images=rest, **options)
    return file.getvalue()
