"""Runs a model on frames of any size, a tile at a time."""

import dataclasses

import jax
import numpy as np
from jax import Array

from tcvbm_jax.inference.pieces import Tiling, tiled
from tcvbm_jax.media.video import resized
from tcvbm_jax.model.model import Model
from tcvbm_jax.model.predictors.direct import Sampling
from tcvbm_jax.support import pixels

ACCELERATOR = 4  # It takes tiles of this many times as many pixels as a CPU.
OVERLAP = 64  # In pixels of the output.


@dataclasses.dataclass(frozen=True)
class Painter:
    """Noise belongs to a place in the whole video, so tiles and windows that overlap share it."""

    model: Model
    key: Array
    sampling: Sampling
    tile: int | None

    def folded(self, index: int) -> Painter:
        """The same, with other noise."""
        return dataclasses.replace(self, key=jax.random.fold_in(self.key, index))

    def with_frames(self, frames: int) -> Painter:
        """The same, for clips of another length."""
        return dataclasses.replace(self, model=self.model.with_frames(frames))

    def paint(self, given: np.ndarray, start: int, wanted: int | None = None) -> np.ndarray:
        """The generated frames for `given`, uint8 [K, H, W, C]. The first is frame `start`.

        Each tile is reduced at once if a smaller enlargement than the task's is `wanted`.
        """
        task, (steps, sampler, _, detail) = self.model.task, self.sampling
        budget = self.model.predictor.tile_pixels
        budget *= 1 if jax.default_backend() == "cpu" else ACCELERATOR
        area, scale = self.tile**2 if self.tile else budget // task.frames, task.enlargement
        overlap, wanted = min(OVERLAP, int(area**0.5) // 3), wanted or scale

        def one(tile: np.ndarray, top: int, left: int) -> np.ndarray:
            origin = (start, top * scale, left * scale)
            clips = self.model.generate(self.key, tile[None], steps, sampler, None, origin, detail)
            sides = (wanted * tile.shape[1], wanted * tile.shape[2])
            return np.stack([resized(x, sides) for x in pixels.to_bytes(clips[0, task.generated])])

        tiling = Tiling(max(1, area // scale**2), max(1, overlap // scale), wanted)
        return tiled(one, given, tiling)
