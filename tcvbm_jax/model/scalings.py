"""How a network's input comes from X_t, and how its output becomes a prediction of X_0."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from tcvbm_jax.processes.gaussian import per_mode, power
from tcvbm_jax.processes.laws import Channel
from tcvbm_jax.tasks.task import Context


class Scaled(NamedTuple):
    """The network sees `x` and `given`. Mode by mode, the prediction is base + gain · output."""

    x: Array
    given: Array
    base: Array
    gain: Array  # [batch, N]


Scaling = Callable[[Channel, Array, Context, float], Scaled]


def preconditioned(channel: Channel, x: Array, context: Context, deviation: float) -> Scaled:
    """Gives the network inputs and targets of unit size in every mode, at every time.

    Less what the trivial answer explains, a mode of X_t is y = c X_0 + s z, where X_0 has
    deviation σ₀. With V = c² σ₀² + s², the input is y / √V, and the prediction is
    (c σ₀² / V) y + (s σ₀ / √V) · output. At the end of a bridge these are 0 and σ₀ · output.
    """
    y = x - channel.given(context.guess).mean
    total = (channel.signal * deviation) ** 2 + channel.variances
    skip = channel.signal * deviation**2 * power(total, -1.0)
    unexplained = jnp.where(total > 0, channel.variances * power(total, -1.0), 1)
    return Scaled(
        per_mode(channel.modes, power(total, -0.5), y),
        context.given,
        context.guess + per_mode(channel.modes, skip, y),
        deviation * power(unexplained, 0.5),
    )


def clean_frames(channel: Channel, x: Array, context: Context, deviation: float) -> Scaled:
    """The paper's bridges: X_t and the known frames go in, and X_0 comes out."""
    return Scaled(x, context.known, jnp.zeros_like(x), jnp.ones_like(channel.signal))


def added_noise(channel: Channel, x: Array, context: Context, deviation: float) -> Scaled:
    """The paper's diffusions: X_t and the given frames go in, and z comes out."""
    base = per_mode(channel.modes, 1 / channel.signal, x)
    return Scaled(x, context.given, base, -power(channel.variances, 0.5) / channel.signal)
