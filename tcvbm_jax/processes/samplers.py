"""The reverse process: predict X_0, step to an earlier time, repeat."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from tcvbm_jax.errors import InputError, choose
from tcvbm_jax.processes.gaussian import example_keys, fold_in_each, normal_like, per_mode, power
from tcvbm_jax.processes.laws import bridge, marginal
from tcvbm_jax.processes.process import Process


class Path(NamedTuple):
    """What stays fixed while a batch is sampled."""

    process: Process
    x_end: Array
    b: Array | None


def ancestral(keys: Array, path: Path, x: Array, x0: Array, t: Array, t_next: Array) -> Array:
    """Algorithm 2, and DDPM: a draw from the bridge between the predicted X_0 and X_t."""
    return bridge(path.process, x0, x, t_next, t, path.b).sample(keys)


def implicit(keys: Array, path: Path, x: Array, x0: Array, t: Array, t_next: Array) -> Array:
    """DDIM with η = 0: keeps the noise that X_t holds under the predicted X_0.

    A bridge holds no noise at t = 1, so its first step draws some.
    """
    now, then = (marginal(path.process, path.x_end, u, path.b).given(x0) for u in (t, t_next))
    held = per_mode(now.modes, power(now.variances, -0.5), x - now.mean)
    noiseless = (now.variances == 0).all()
    return then.from_noise(jax.lax.cond(noiseless, lambda: normal_like(keys, x), lambda: held))


SAMPLERS = {"ancestral": ancestral, "implicit": implicit}


def sample(
    key: Array,
    prior: Process,
    predict_x0: Callable[[Array, Array], Array],
    x_end: Array,
    times: ArrayLike,
    b: Array | None = None,
    sampler: str = "ancestral",
) -> Array:
    """Runs the reverse process from `x_end` in one scan, and returns the state at the last time.

    Args:
        key: One key, or one for each example.
        prior: The process.
        predict_x0: Maps X_t, [batch, N, ...], and t, [batch], to a prediction of X_0.
        x_end: The state at `times[0]`.
        times: Falls from 1 to 0.
        b: The prior's constant drift, of the shape of `x_end`.
        sampler: "ancestral" (Algorithm 2) or "implicit".
    """
    advance = choose(SAMPLERS, sampler, "The sampler")
    times = jnp.asarray(times, float)
    if times.ndim != 1 or len(times) < 2:
        raise InputError(f"times must list two or more times, but has shape {times.shape}.")
    falls = (jnp.diff(times) <= 0).all() & (times[0] <= 1) & (times[-1] >= 0)
    if not isinstance(falls, jax.core.Tracer) and not falls:
        raise InputError("times must fall, from at most 1 to at least 0.")
    x_end = jnp.asarray(x_end, jnp.result_type(x_end.dtype, prior.modes.dtype))
    keys, path = example_keys(key, len(x_end)), Path(prior, x_end, b)

    def step(x: Array, inputs: tuple[Array, Array, Array]) -> tuple[Array, None]:
        index, t, t_next = inputs
        x0 = predict_x0(x, jnp.full(len(x), t))
        return advance(fold_in_each(keys, index), path, x, x0, t, t_next), None

    return jax.lax.scan(step, x_end, (jnp.arange(len(times) - 1), times[:-1], times[1:]))[0]
