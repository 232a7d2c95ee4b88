"""Noise levels, which mean the same for every process, and the times at which they occur.

Less its known terms, a mode of X_t is c X_0 + s z. The noise level is σ = s / c of the clearest
mode: 0 at t = 0, and infinite at the end of a bridge.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from tcvbm_jax.processes.laws import Channel, marginal
from tcvbm_jax.processes.process import Process

LOWEST, HIGHEST = 1e-4, 1e4


def noise_level(channel: Channel) -> Array:
    """σ of each example, [batch], clipped to [LOWEST, HIGHEST]."""
    clarity = channel.signal**2 / jnp.maximum(channel.variances, 1e-30)
    return jnp.clip(clarity.max(-1), HIGHEST**-2, LOWEST**-2) ** -0.5


def level_at(process: Process, times: Array, t_end: ArrayLike = 1.0) -> Array:
    """σ at each of `times`."""
    return noise_level(marginal(process, None, times, t_end=t_end))


def time_at(process: Process, levels: Array) -> Array:
    """The times at which the process has these noise levels; 1 for those that it never reaches."""
    times = np.append(1 / (1 + np.exp(-np.linspace(-16, 16, 255))), 1).astype(np.float32)
    table = level_at(process, jnp.asarray(times))
    return jnp.interp(jnp.log(levels), jnp.log(table), times)


def level_grid(process: Process, steps: int, high: float, low: float) -> Array:
    """`steps` + 1 times: 1, then noise levels from `high` to `low` in equal ratios, then 0."""
    levels = np.geomspace(low, high, steps - 1)[::-1]
    return jnp.concatenate([jnp.ones(1), time_at(process, jnp.asarray(levels)), jnp.zeros(1)])


def spread(process: Process, times: Array) -> Array:
    """The deviation that implicit steps through `times` give a standard normal X_0.

    It nears 1 as the steps grow many. With σ = tan θ, each step keeps the cosine of its angle.
    """
    return jnp.cos(jnp.diff(jnp.arctan(level_at(process, times)))).prod()
