"""The optimisers, and the schedule of their learning rate."""

import jax
import jax.numpy as jnp
import optax
from jax import Array

from tcvbm_jax.model.predictors.direct import Params


def learning_rate(peak: float, steps: int, warmup: int, cooldown: float) -> optax.Schedule:
    """Rises over `warmup` steps, holds, then falls to 0 over the last `cooldown` of the run."""

    def rate(step: jax.typing.ArrayLike) -> Array:
        rising = (step + 1) / max(warmup, 1)
        falling = (steps - step) / max(cooldown * steps, 1)
        return peak * jnp.minimum(1.0, jnp.minimum(rising, falling))

    return rate


def adamw(rate: optax.Schedule, weight_decay: float) -> optax.GradientTransformation:
    """As in Appendix B."""
    return optax.adamw(rate, b1=0.9, b2=0.95, weight_decay=weight_decay)


def muon(rate: optax.Schedule, weight_decay: float) -> optax.GradientTransformation:
    """Orthogonalised updates for kernels and Adam for the rest, on a clipped gradient."""

    def matrices(params: Params) -> Params:
        def axes(p: Array) -> optax.contrib.MuonDimensionNumbers | None:
            inputs = tuple(range(p.ndim - 1))
            return optax.contrib.MuonDimensionNumbers(inputs, p.ndim - 1) if inputs else None

        return jax.tree.map(axes, params)

    return optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.contrib.muon(rate, weight_decay=weight_decay, muon_weight_dimension_numbers=matrices),
    )


OPTIMIZERS = {"muon": muon, "adamw": adamw}
