"""Super-resolution: a draft from aligned neighbours, and a bridge for the detail that it lacks."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.model.predictors.detail import Detail, DetailPredictor, brightness
from tcvbm_jax.model.predictors.direct import Params, Sampling
from tcvbm_jax.motion.alignment import CHANNELS, Alignment, align
from tcvbm_jax.motion.images import reorient
from tcvbm_jax.support.loops import map_frames


class FusedPredictor(DetailPredictor):
    """Its networks work at the size of the given frames."""

    fits_windows = True
    window, window_overlap = 32, 2
    tile_pixels, tile_overlap = 2**22, 16
    tile_padding = "symmetric"  # That is how frames are taken to go on when they are shrunk.
    usual_tile = (384, 336)  # It wastes little on 160x90 and its multiples.
    compiling = 1.5e6

    def tile_area(self, budget: float, sampling: Sampling) -> float:
        """The tracks and the noise take half of the memory."""
        return super().tile_area(2 * budget if sampling.is_mean else budget, sampling)

    def analyse(self, given: Array, survey: None = None) -> Array:
        """The frames, and beside them their `Alignment`."""
        seen = map_frames(lambda x: align(x, self.known, self.wanted), brightness(given))
        return jnp.concatenate([given, *seen], -1)

    def reoriented(self, given: Array, choice: Array) -> Array:
        """The bins and the flow turn with the picture."""
        frames, seen = _parts(given)
        return jnp.concatenate([reorient(frames, choice), *seen.reoriented(choice)], -1)

    def init(self, key: Array, given: Array) -> Params:
        """The weights of all parts."""
        frames = given[:, :1, :1, :1]
        bins = jnp.zeros((*frames.shape[:-1], CHANNELS))
        return self._init(key, frames, bins, bins, self.scale)

    def prepare(self, params: Params, keys: Array, given: Array) -> Detail:
        """The draft, the deviation of what it lacks, and the tracks."""
        frames, seen = _parts(given)

        def read(frames: Array, residuals: Array, weights: Array) -> tuple[Array, ...]:
            missing, *found = self._read(params, frames, residuals, weights, self.scale)
            return self.task.guess(frames) + missing, *found

        drafts = self._by_frame(read, frames, seen.residuals, seen.weights)
        return self._detail(keys, *drafts, self.scale * seen.flow, seen.trust)


def _parts(given: Array) -> tuple[Array, Alignment]:
    frames, *parts = jnp.split(given, np.array([-2 * CHANNELS, -CHANNELS, 0, 2]) - 3, -1)
    return frames, Alignment(*parts)
