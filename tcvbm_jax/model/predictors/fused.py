"""Super-resolution: a draft from aligned neighbours, and a bridge for the detail that it lacks."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.model.predictors.detail import Detail, DetailPredictor, brightness
from tcvbm_jax.model.predictors.direct import Params, Sampling, Stream
from tcvbm_jax.motion.alignment import CHANNELS, Alignment, align
from tcvbm_jax.motion.images import reorient
from tcvbm_jax.processes.gaussian import fold_in_each
from tcvbm_jax.support.loops import map_frames


class FusedPredictor(DetailPredictor):
    """Its networks work at the size of the given frames."""

    compiler_level = 1  # Its loops over few channels run more slowly at the higher levels.
    fits_windows = True
    window, window_overlap = 32, 0
    tile_pixels, tile_overlap = 2**22, 16
    tile_padding = "symmetric"  # That is how frames are taken to go on when they are shrunk.
    usual_tile = (384, 336)  # It wastes little on 160x90 and its multiples.
    compiling = 1.5e6

    def tile_area(self, budget: float, sampling: Sampling) -> float:
        """The tracks and the noise take half of the memory."""
        return super().tile_area(2 * budget if sampling.is_mean else budget, sampling)

    def analyse(self, given: Array, survey: None = None) -> Array:
        """The frames, and beside them their `Alignment`."""
        seen = map_frames(
            lambda x: align(x, self.known, self.wanted, self.first), brightness(given)
        )
        return jnp.concatenate([self.from_first(given), *seen], -1)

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
        drafted = functools.partial(self._drafted, params)
        drafts = self._by_frame(drafted, frames, seen.residuals, seen.weights)
        return self._detail(keys, *drafts, self.scale * seen.flow, seen.trust)

    def generate(
        self, params: Params, keys: Array, given: Array, sampling: Sampling, survey: None = None
    ) -> tuple[Array, Array | None]:
        """In two steps, the noise does not depend on the draft, so no draft need be kept."""
        if sampling.is_mean or sampling.steps > 2 or not self._ends_at_zero:
            return super().generate(params, keys, given, sampling)
        frames, seen = _parts(self.analyse(given))
        blank = jnp.zeros_like(self.task.guess(frames)[..., :1])
        tracks = self._detail(keys, blank, blank, blank, self.scale * seen.flow, seen.trust)
        t = jnp.full(len(keys), sampling.times(self.process)[1])
        views = self._second_view(fold_in_each(keys, Stream.BRIDGE), tracks, t)

        def made(view: Array, noise: Array, *seen: Array) -> Array:
            draft, context, deviation = self._drafted(params, *seen)
            detail = self._step(params, context, view, noise)
            return self._finished(sampling, draft, deviation, detail)

        return self._by_frame(made, *views, frames, seen.residuals, seen.weights), None

    def _drafted(self, params: Params, frames: Array, *bins: Array) -> tuple[Array, ...]:
        missing, *found = self._read(params, frames, *bins, self.scale)
        return self.task.guess(frames) + jax.lax.optimization_barrier(missing), *found


def _parts(given: Array) -> tuple[Array, Alignment]:
    frames, *parts = jnp.split(given, np.array([-2 * CHANNELS, -CHANNELS, 0, 2]) - 3, -1)
    return frames, Alignment(*parts)
