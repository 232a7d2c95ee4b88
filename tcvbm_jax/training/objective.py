"""Algorithm 1: draw t, draw X_t from the bridge, and regress on X_0 (Proposition 3)."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.model.predictors.direct import Params, Predictor, Stream
from tcvbm_jax.processes.gaussian import fold_in_each
from tcvbm_jax.processes.levels import time_at
from tcvbm_jax.processes.process import Process
from tcvbm_jax.training.crps import crps
from tcvbm_jax.training.examples import Example
from tcvbm_jax.training.perceptual import perceptual_distance

EARLIEST = 1e-5  # Before this time X_t is X_0, and there is nothing to learn.
EASY = 0.1  # The logarithmic loss is linear below this error, so that flat clips do not dominate.
FAINT = 0.002  # The absolute loss is squared below this error.


@dataclasses.dataclass(frozen=True)
class Objective:
    """The squared error of the network's output, at times drawn by noise level or uniformly."""

    uniform: bool  # t is uniform. Otherwise the noise level is log-normal:
    level_median: float
    level_spread: float
    end_share: float  # The share of examples at t = 1, where sampling starts.
    forgive_overshoot: bool  # No loss for passing a saturated pixel, since clipping undoes that.
    error: str = "squared"  # Or "log", by which a clip counts as in PSNR, "absolute" or "crps".
    only: str = ""  # The one part of the network whose loss counts, if not all.
    perceptual: float = 0.0  # The weight of `perceptual_distance` beside the error.

    def times(self, process: Process, quantiles: Array) -> Array:
        """Maps uniform draws to times."""
        inner = jnp.clip(quantiles / (1 - self.end_share), EARLIEST, 1 - EARLIEST)
        if not self.uniform:
            normal = jax.scipy.special.ndtri(inner)
            inner = time_at(process, self.level_median * jnp.exp(self.level_spread * normal))
        return jnp.where(quantiles < 1 - self.end_share, inner, 1)

    def loss(
        self, params: Params, predictor: Predictor, keys: Array, quantiles: Array, example: Example
    ) -> Array:
        """The mean over a batch."""
        task, t = predictor.task, self.times(predictor.process, quantiles)
        clips, known = predictor.filled(task.trim(jnp.asarray(example.target)))
        if example.given is None:
            with jax.default_matmul_precision("highest"):
                seen = task.observe_varied(fold_in_each(keys, Stream.OBSERVATION), clips)
            given = predictor.analyse(seen)
            clips, known = (task.target(x)[:, task.generated] for x in (clips, known))
        else:
            given = jnp.asarray(example.given, jnp.float32)
        problem = predictor.prepare(params, keys, given)
        scorer = functools.partial(crps, predictor.bounded) if predictor.samples else self._score
        score = functools.partial(scorer, known if predictor.units else True)
        terms = predictor.losses(params, keys, problem, clips, t, score)
        return terms[self.only] if self.only else jnp.asarray(sum(terms.values()))

    def _score(
        self, known: Array | bool, prediction: Array, x0: Array, unit: Array | float
    ) -> Array:
        error = jnp.where(known, prediction - x0, 0)
        if self.forgive_overshoot:
            error = jnp.where((abs(x0) == 1) & (error * x0 > 0), 0, error)
        look = self.perceptual and self.perceptual * perceptual_distance(x0 + error, x0)
        if self.error == "absolute":
            return look + (jnp.hypot(error, FAINT).mean((1, 2, 3, 4)) / unit**0.5).mean()
        errors = jnp.square(error).mean((1, 2, 3, 4)) / unit
        return look + (jnp.log1p(errors / EASY) if self.error == "log" else errors).mean()
