"""X_0 as layers of a given frame, moved to where X_t shows them."""

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.model.predictors.direct import Params, Predictor, Problem, Score
from tcvbm_jax.networks.moving.network import Motion

EASY = 0.1  # The loss is linear in the error below this.
PATHS = 0.01  # The weight of the path prior's loss, which shares only the gradient's clipping.


class LayeredPredictor(Predictor):
    """The network only moves what is given, so it needs no preconditioning."""

    any_channels = True
    frames_onward = 37  # Layers stay whole and keep their way within a clip, so it can be long.

    @property
    def most_foreground(self) -> float:
        """A window for each layer."""
        return self.network.layers * self.network.mender.window**2

    def init(self, key: Array, given: Array) -> Params:
        """The weights depend only on the number of key frames."""
        return self.network.init(key, given.shape[1], method="declare")["params"]

    def predict(self, params: Params, problem: Problem, x: Array, t: Array) -> Array:
        """The layers of the last round."""
        return self._move(params, problem, x, t).frames[-1]

    def losses(
        self, params: Params, keys: Array, problem: Problem, x0: Array, t: Array, score: Score
    ) -> dict[str, Array]:
        """Each clip counts by the root of its error, so that unclear ones do not dominate."""
        motion = self._move(params, problem, self._draw(keys, problem, x0, t), t)
        errors = jnp.square(motion.frames - x0[None]).mean((2, 3, 4, 5)) / self.deviation**2
        return {"masks": jnp.sqrt(errors + EASY).mean(), "prior": PATHS * motion.nll.mean()}

    @jax.default_matmul_precision("highest")
    def _move(self, params: Params, problem: Problem, x: Array, t: Array) -> Motion:
        arguments = (problem.context.given, self._channel(problem, t), x, self.dtype)
        return Motion(*self.network.apply({"params": params}, *arguments))
