"""Algorithm 1: draw t, draw X_t from the bridge, and regress on X_0 (Proposition 3)."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.model.predictors.direct import Params, Predictor, Stream
from tcvbm_jax.processes.gaussian import fold_in_each
from tcvbm_jax.processes.levels import time_at
from tcvbm_jax.processes.process import Process

EARLIEST = 1e-5  # Before this time X_t is X_0, and there is nothing to learn.
EASY = 0.1  # The logarithmic loss is linear below this error, so that flat clips do not dominate.


@dataclasses.dataclass(frozen=True)
class Objective:
    """The squared error of the network's output, at times drawn by noise level or uniformly."""

    uniform: bool  # t is uniform. Otherwise the noise level is log-normal:
    level_median: float
    level_spread: float
    end_share: float  # The share of examples at t = 1, where sampling starts.
    forgive_overshoot: bool  # No loss for passing a saturated pixel, since clipping mends that.
    logarithmic: bool = False  # Each clip counts by the log of its error, as it does in PSNR.

    def times(self, process: Process, quantiles: Array) -> Array:
        """Maps uniform draws to times."""
        inner = jnp.clip(quantiles / (1 - self.end_share), EARLIEST, 1 - EARLIEST)
        if not self.uniform:
            normal = jax.scipy.special.ndtri(inner)
            inner = time_at(process, self.level_median * jnp.exp(self.level_spread * normal))
        return jnp.where(quantiles < 1 - self.end_share, inner, 1)

    def loss(
        self, params: Params, predictor: Predictor, keys: Array, quantiles: Array, clips: Array
    ) -> Array:
        """The mean over `clips`, [batch, frames, H, W, C] in [−1, 1]."""
        clips = predictor.task.trim(clips)
        x0, t = clips[:, predictor.task.generated], self.times(predictor.process, quantiles)
        given = predictor.task.observe_varied(fold_in_each(keys, Stream.OBSERVATION), clips)
        problem = predictor.prepare(params, keys, given)
        return jnp.asarray(
            sum(predictor.losses(params, keys, problem, x0, t, self._score).values())
        )

    def _score(self, prediction: Array, x0: Array, unit: Array | float) -> Array:
        error = prediction - x0
        if self.forgive_overshoot:
            error = jnp.where((abs(x0) == 1) & (error * x0 > 0), 0, error)
        errors = jnp.square(error).mean((1, 2, 3, 4)) / unit
        return (jnp.log1p(errors / EASY) if self.logarithmic else errors).mean()
