"""Runs a model on frames of any size, a tile at a time."""

import dataclasses

import jax
import numpy as np
from jax import Array

from tcvbm_jax.inference.pieces import Tiling, tiled
from tcvbm_jax.model.model import Model
from tcvbm_jax.support import pixels

# Output pixels of all frames that are made at once.
CPU_PIXELS, ACCELERATOR_PIXELS = 2**21, 2**23
OVERLAP = 64  # In pixels of the output.


@dataclasses.dataclass(frozen=True)
class Painter:
    """Noise belongs to a place in the whole video, so tiles and windows that overlap share it."""

    model: Model
    key: Array
    steps: int
    sampler: str
    tile: int | None

    def folded(self, index: int) -> Painter:
        """The same, with other noise."""
        return dataclasses.replace(self, key=jax.random.fold_in(self.key, index))

    def with_frames(self, frames: int) -> Painter:
        """The same, for clips of another length."""
        return dataclasses.replace(self, model=self.model.with_frames(frames))

    def paint(self, given: np.ndarray, start: int) -> np.ndarray:
        """The generated frames for `given`, uint8 [K, H, W, C]. The first is frame `start`."""
        task = self.model.task
        budget = CPU_PIXELS if jax.default_backend() == "cpu" else ACCELERATOR_PIXELS
        area, scale = self.tile**2 if self.tile else budget // task.frames, task.enlargement
        overlap = min(OVERLAP, int(area**0.5) // 3)

        def one(tile: np.ndarray, top: int, left: int) -> np.ndarray:
            origin = (start, top * scale, left * scale)
            clips = self.model.generate(
                self.key, tile[None], self.steps, self.sampler, origin=origin
            )
            return pixels.to_bytes(clips[0, task.generated])

        return tiled(one, given, Tiling(max(1, area // scale**2), max(1, overlap // scale), scale))
