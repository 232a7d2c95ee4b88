"""The traced program behind `Model.generate`: from given frames to generated ones."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.model.predictors.direct import Params, Predictor, Sampling
from tcvbm_jax.processes.gaussian import place_keys
from tcvbm_jax.support import pixels
from tcvbm_jax.support.programs import remembered


@jax.default_matmul_precision("highest")
def generate(
    static: tuple[Sampling, int],
    shared: tuple[Predictor, Params, Array | None, Any],
    key_data: Array,
    given: Array,
    survey: Any = None,
) -> tuple[tuple[Array, Array | None], Array]:
    """The frames and their sources, and for each example a sum that is finite if its frames are."""
    (sampling, channels), (predictor, params, origin, white) = static, shared
    keys, given = jax.random.wrap_key_data(key_data), predictor.filled(given)[0]
    guess = predictor.task.guess(predictor.from_first(given))
    if origin is not None:
        block = np.array([1, predictor.noise_block, predictor.noise_block])
        origins = jnp.tile((origin // block)[None], (len(keys), 1))
        keys = place_keys(keys, origins, tuple(guess.shape[1:4] // block))
    seen = pixels.to_channels(given, channels)
    made, sources = predictor.generate(params, keys, seen, sampling, survey)
    total = made.reshape(len(made), -1).sum(1)
    if predictor.units or predictor.task.added_channels not in (0, channels):
        made = predictor.bounded(made) / 2 + 0.5
    else:
        if channels < given.shape[-1]:  # A grey model leaves the colours to the trivial answer.
            made += guess - pixels.to_channels(guess, channels)
        made = jnp.clip(pixels.to_channels(made, given.shape[-1]) / 2 + 0.5, 0, 1)
    return (made if white is None else jnp.rint(white * made).astype(jnp.uint16), sources), total


remembering = remembered(generate)
