"""Runs a model on frames of any size, a tile at a time."""

import dataclasses
import math
import sys
from typing import Any

import jax
import numpy as np
from jax import Array

from tcvbm_jax.inference.halving import at_half_size
from tcvbm_jax.inference.pieces import ALIGN, Tiling, tiled
from tcvbm_jax.media.video import Video, resized
from tcvbm_jax.model.model import Model, Tile
from tcvbm_jax.model.predictors.direct import Sampling
from tcvbm_jax.support.errors import InputError

ACCELERATOR = 4  # It takes tiles of this many times as many pixels as a CPU.
CLIP_BYTES = 1e9  # The most that the frames made from one pair or one image may take,
CLIP_FRAMES = 256  # and how many there may be.


def most_frames(frame_bytes: int) -> int:
    """Of one clip."""
    return min(CLIP_FRAMES, int(CLIP_BYTES / frame_bytes))


@dataclasses.dataclass(frozen=True)
class Painter:
    """Noise belongs to a place in the whole video, so tiles and windows that overlap share it."""

    model: Model
    key: Array
    sampling: Sampling
    tile: int | None
    usual: bool = False  # Whether it takes the predictor's `usual_tile`.
    halves: bool = False  # Whether the model sees each tile at half its size.

    def folded(self, index: int) -> Painter:
        """The same, with other noise."""
        return dataclasses.replace(self, key=jax.random.fold_in(self.key, index))

    def with_frames(self, frames: int) -> Painter:
        """The same, for clips of another length."""
        return dataclasses.replace(self, model=self.model.with_frames(frames))

    def for_clips(self, frames: int, video: Video) -> Painter:
        """`with_frames`, if so many frames of `video` fit in memory."""
        if frames > (most := most_frames(video.frame_bytes)):
            raise InputError(
                f"At the size of {video.path}, the limit is {most} frames at a time, not {frames}."
            )
        return self.with_frames(frames)

    def for_job(self, video: Video, frames: int) -> tuple[Painter, Painter]:
        """The painters of a job's first piece and of the others, which hold so many `frames`.

        Each shape of a tile must be compiled. So a job starts in the usual shape, and only a large
        one goes on in a shape that fits it.
        """
        predictor, sides = self.model.predictor, video.shape[:2]
        halves = self.sampling.is_mean and math.prod(sides) > predictor.halved_above
        fitted = dataclasses.replace(self, halves=halves and not self.tile)
        usual = dataclasses.replace(fitted, usual=not self.tile)
        waste = (usual.tiling.covered(*sides) - fitted.tiling.covered(*sides)) / 4**fitted.halves
        return usual, fitted if frames * waste > predictor.compiling else usual

    def for_window(self, known: int, first: int, wanted: int) -> Painter:
        """The same, to make `wanted` of the `known` frames, from the `first` on."""
        if not self.model.predictor.fits_windows:
            return self
        return self._told(known=np.int32(known), first=np.int32(first), wanted=np.int32(wanted))

    @property
    def tiling(self) -> Tiling:
        """How its frames are cut up."""
        predictor, scale = self.model.predictor, self.model.task.enlargement
        budget = 1 if jax.default_backend() == "cpu" else ACCELERATOR
        area = self.tile**2 if self.tile else int(predictor.tile_area(budget, self.sampling))
        area = sys.maxsize if predictor.whole_frames else area
        overlap = max(1, min(predictor.tile_overlap, int(area**0.5) // 3) // scale)
        align = ALIGN // math.gcd(ALIGN, scale)
        sides = tuple(side // scale for side in predictor.usual_tile or () if self.usual)
        area = max(1, area // scale**2)
        tiling = Tiling(area, overlap, scale, align, sides, predictor.tile_padding)
        return tiling.doubled() if self.halves else tiling

    def paint(
        self,
        given: np.ndarray,
        start: int,
        reduced: int | None = None,
        places: np.ndarray | None = None,
    ) -> np.ndarray:
        """The generated frames for `given`, [K, H, W, C], in its type. The first is frame `start`.

        Each tile is `reduced` at once to that enlargement, if it is less than the task's.
        """
        task, white = self.model.task, np.float32(np.iinfo(given.dtype).max)
        scale, tiling = task.enlargement, self.tiling._replace(scale=reduced or task.enlargement)

        def one(tile: np.ndarray, top: int, left: int) -> np.ndarray:
            origin = (start, top * scale, left * scale)
            picture = np.minimum(tile.shape[1:3], np.subtract(given.shape[1:3], (top, left)))
            model = self._told(sides=(picture + 1) // 2 if self.halves else picture).model

            def run(frames: np.ndarray, most: np.float32) -> tuple[np.ndarray, Any]:
                where = Tile(origin, most)
                return model.paint(self.key, frames / white, self.sampling, where, places)

            if self.halves:
                return at_half_size(run, tile)
            made = run(tile, white)[0].astype(tile.dtype)
            sides = (tiling.scale * tile.shape[1], tiling.scale * tile.shape[2])
            return made if tiling.scale == scale else np.stack([resized(x, sides) for x in made])

        made = tiled(one, given[..., :3], tiling)
        if given.shape[3] < 4:
            return made
        alpha = given[..., 3:]  # A model would add texture to it, but must move it.
        if task.stream == "windows":
            first = self.model.predictor.first
            enlarged = [resized(x, made.shape[1:3]) for x in alpha[first:][: len(made)]]
            return np.concatenate([made, enlarged], 3)
        return np.concatenate([made, tiled(one, alpha, tiling)], 3)

    def _told(self, **facts: object) -> Painter:
        model = dataclasses.replace(self.model, predictor=self.model.predictor.replace(**facts))
        return dataclasses.replace(self, model=model)
