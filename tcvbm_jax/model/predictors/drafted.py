"""A draft of the mean, made once a clip, takes the place of the trivial answer."""

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.model.predictors.direct import Params, Predictor, Problem, Score
from tcvbm_jax.model.scalings import Scaled
from tcvbm_jax.networks.inputs import Inputs
from tcvbm_jax.processes.levels import HIGHEST


class DraftedPredictor(Predictor):
    """The denoiser learns the bridge around the draft, which is also its guide."""

    frames_between = 10

    def init(self, key: Array, given: Array) -> Params:
        """The weights of both parts."""
        context = self.task.context(given)
        drafter = self.network.init(key, given, context.guess, self.dtype, method="draft")
        problem = self._pose(key, context._replace(guide=context.guess))
        inputs, _ = self._inputs(problem, problem.x_end, jnp.ones(len(given)))
        return {**drafter["params"], **self.network.init(key, inputs)["params"]}

    def prepare(self, params: Params, keys: Array, given: Array) -> Problem:
        """X_T stays the trivial answer."""
        problem = self._pose(keys, self.task.context(given))
        arguments = (given, problem.context.guess, self.dtype)
        draft = jnp.asarray(self.network.apply({"params": params}, *arguments, method="draft"))
        return problem._replace(context=problem.context._replace(guess=draft, guide=draft))

    def losses(
        self, params: Params, keys: Array, problem: Problem, x0: Array, t: Array, score: Score
    ) -> dict[str, Array]:
        """The denoiser's loss does not reach the draft."""
        terms = super().losses(params, keys, jax.lax.stop_gradient(problem), x0, t, score)
        return {**terms, "drafter": score(problem.context.guess, x0, self.deviation**2)}

    def _mean(self, params: Params, problem: Problem) -> Array:
        return problem.context.guess

    def _denoise(
        self, params: Params, problem: Problem, inputs: Inputs, scaled: Scaled, **rngs: Array
    ) -> Array:
        """Where X_t says nothing of X_0, there is nothing to add to the draft."""
        gain = jnp.where(inputs.level[:, None] < HIGHEST / 2, scaled.gain, 0)
        return super()._denoise(params, problem, inputs, scaled._replace(gain=gain), **rngs)
