"""Algorithm 1: draw t, draw X_t from the bridge, and regress on X_0 (Proposition 3)."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.predictor import Params, Predictor
from tcvbm_jax.processes.gaussian import fold_in_each
from tcvbm_jax.processes.levels import time_at
from tcvbm_jax.processes.process import Process

EARLIEST = 1e-5  # Before this time X_t is X_0, and there is nothing to learn.


@dataclasses.dataclass(frozen=True)
class Objective:
    """The squared error of the network's output, at times drawn by noise level or uniformly."""

    uniform: bool  # t is uniform. Otherwise the noise level is log-normal:
    level_median: float
    level_spread: float
    end_share: float  # The share of examples at t = 1, where sampling starts.
    forgive_overshoot: bool  # No loss for passing a saturated pixel, since clipping mends that.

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
        problem = predictor.pose(keys, predictor.task.observe(clips))
        x = predictor.channel(problem, t).given(x0).sample(fold_in_each(keys, 2))
        prediction, gain = predictor.predict(params, problem, x, t)
        error = prediction - x0
        if self.forgive_overshoot:
            error = jnp.where((abs(x0) == 1) & (error * x0 > 0), 0, error)
        return (jnp.square(error).mean((1, 2, 3, 4)) / jnp.square(gain).mean(1)).mean()
