"""The reverse process: predict X_0, step to an earlier time, repeat.

The steps are those of DBIM (Zheng et al., arXiv 2405.15885), mode by mode. Given the predicted X_0,
let the present state have mean m and variance s², and the next have m′ and s′². Algorithm 2 would
add fresh noise of variance v. For any η from 0 to 1, this step keeps the same marginals:

    X′ = m′ + √(s′² − η² v) (X − m) / s + η √v z
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from tcvbm_jax.processes.gaussian import (
    Gaussian,
    example_keys,
    fold_in_each,
    normal_like,
    per_mode,
    power,
)
from tcvbm_jax.processes.laws import bridge, marginal
from tcvbm_jax.processes.levels import HIGHEST, LOWEST, level_at
from tcvbm_jax.processes.process import Process
from tcvbm_jax.support.errors import InputError


class Sampler(NamedTuple):
    """How much fresh noise a step adds, and the order of its error."""

    eta: float
    order: int


SAMPLERS = {"ancestral": Sampler(1, 1), "implicit": Sampler(0, 1), "multistep": Sampler(0, 2)}


class Path(NamedTuple):
    """What stays fixed while a batch is sampled."""

    process: Process
    x_end: Array
    t_end: ArrayLike
    b: Array | None


def parse_sampler(text: str, what: str = "The sampler") -> Sampler:
    """The sampler that "NAME" or "NAME:ETA" stands for."""
    found = re.fullmatch(r"(\w+)(?::(0?\.\d+|[01]|1\.0+))?", text)
    if not found or found[1] not in SAMPLERS:
        raise InputError(
            f"{what} is {text!r}, but must be one of: {', '.join(SAMPLERS)}. "
            "An η from 0 to 1 may follow, as in implicit:0.5."
        )
    return SAMPLERS[found[1]]._replace(eta=float(found[2])) if found[2] else SAMPLERS[found[1]]


def next_state(path: Path, eta: float, x: Array, x0: Array, t: Array, t_next: Array) -> Gaussian:
    """The law of the state at `t_next`. η = 1 is Algorithm 2 and DDPM, and η = 0 is DDIM.

    The end of a bridge holds no noise to keep, so there all of it is fresh.
    """
    ancestral = bridge(path.process, x0, x, t_next, t, path.b)
    if eta == 1:
        return ancestral
    now, then = (
        marginal(path.process, path.x_end, u, path.b, path.t_end).given(x0) for u in (t, t_next)
    )
    fresh = jnp.where(now.variances > 0, eta**2 * ancestral.variances, then.variances)
    kept = power(then.variances - fresh, 0.5) * power(now.variances, -0.5)
    return Gaussian(then.mean + per_mode(now.modes, kept, x - now.mean), now.modes, fresh)


def extrapolation(path: Path, times: Array) -> Array:
    """For each step, how far past its prediction to go, away from the one before.

    That reaches the middle of the step in log σ. Steps that touch σ = 0 or ∞ stay first order.
    """
    levels = level_at(path.process, times, path.t_end)
    inner = (levels > 1.01 * LOWEST) & (levels < 0.99 * HIGHEST)
    lengths = -jnp.diff(jnp.log(levels))
    usable = inner[:-2] & inner[2:]
    return jnp.pad(jnp.where(usable, lengths[1:] * power(2 * lengths[:-1], -1.0), 0), (1, 0))


def sample(
    key: Array,
    prior: Process,
    predict_x0: Callable[[Array, Array], Array],
    x_end: Array,
    times: ArrayLike,
    b: Array | None = None,
    sampler: str = "ancestral",
    noise: Callable[[Array, Array], Array] = normal_like,
) -> Array:
    """Runs the reverse process from `x_end` in one scan, and returns the state at the last time.

    Args:
        key: One key, or one for each example.
        prior: The process.
        predict_x0: Maps X_t, [batch, N, ...], and t, [batch], to a prediction of X_0.
        x_end: The state at `times[0]`.
        times: Falls from 1 to 0.
        b: The prior's constant drift, of the shape of `x_end`.
        sampler: "ancestral" (Algorithm 2), "implicit" or "multistep" (second order). The last
            two are deterministic after the first step, unless an η follows: "implicit:0.5".
        noise: Draws standard noise, from a step's keys and an array of the shape wanted.
    """
    eta, order = parse_sampler(sampler)
    times = jnp.asarray(times, float)
    if times.ndim != 1 or len(times) < 2:
        raise InputError(f"times must list two or more times, but has shape {times.shape}.")
    falls = (jnp.diff(times) <= 0).all() & (times[0] <= 1) & (times[-1] >= 0)
    if not isinstance(falls, jax.core.Tracer) and not falls:
        raise InputError("times must fall, from at most 1 to at least 0.")
    x_end = jnp.asarray(x_end, jnp.promote_types(x_end.dtype, times.dtype))
    keys, path = example_keys(key, len(x_end)), Path(prior, x_end, times[0], b)
    reach = extrapolation(path, times)

    def step(carry: tuple[Array, Array], index: Array) -> tuple[tuple[Array, Array], None]:
        (x, before), t, t_next = carry, times[index], times[index + 1]
        x0 = jnp.asarray(predict_x0(x, jnp.full(len(x), t)), x.dtype)
        aim = x0 + reach[index] * (x0 - before) if order == 2 else x0
        law = next_state(path, eta, x, aim, t, t_next)

        def draw() -> Array:
            return law.from_noise(noise(fold_in_each(keys, index), x))

        return (jax.lax.cond((law.variances > 0).any(), draw, lambda: law.mean), x0), None

    return jax.lax.scan(step, (x_end, x_end), jnp.arange(len(times) - 1))[0][0]
