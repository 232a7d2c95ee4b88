"""The laws of X_t: given X_0 (Proposition 1), and given both ends (Proposition 2).

The bridge is that of Appendix A, since Eq. 10-11 are misprinted. Mode by mode, with T = `t_end`:

    w = v(t,T) / v(0,T)        g = φ(t,T) v(0,t) / v(0,T)
    mean     = w (φ(0,t) X_0 + d(0,t) b) + g (X_T − d(t,T) b)
    variance = w v(0,t)
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from tcvbm_jax.processes.gaussian import Gaussian, per_mode
from tcvbm_jax.processes.process import Process
from tcvbm_jax.support.errors import InputError


class Channel(NamedTuple):
    """How X_t depends on X_0: mode by mode, X_t = known + signal X_0 + √variances z."""

    modes: Array  # [N, N]
    signal: Array  # [batch, N]
    variances: Array  # [batch, N]
    known: Array  # The terms in X_T and b, [batch, N, ...]

    def given(self, x0: Array) -> Gaussian:
        """The law of X_t for this X_0."""
        mean = per_mode(self.modes, self.signal, x0) + self.known
        return Gaussian(mean, self.modes, self.variances)


def transition(prior: Process, x0: Array, t: ArrayLike, b: Array | None = None) -> Gaussian:
    """Proposition 1: the law of X_t given X_0.

    `x0` and `b` are [batch, N, ...]. `t` is a scalar or [batch].
    """
    _check_shapes(prior, x0=x0, b=b)
    _check_times(len(x0), t, 1.0)
    return _free(prior, x0, t, b).given(x0)


def bridge(
    prior: Process,
    x0: Array,
    x_end: Array,
    t: ArrayLike,
    t_end: ArrayLike = 1.0,
    b: Array | None = None,
) -> Gaussian:
    """Proposition 2: the law of X_t given X_0 and X_{t_end}, for 0 ≤ t ≤ t_end ≤ 1.

    `x0`, `x_end` and `b` are [batch, N, ...]. `t` and `t_end` are scalars or [batch].
    """
    _check_shapes(prior, x0=x0, x_end=x_end, b=b)
    _check_times(len(x0), t, t_end)
    return _pinned(prior, x_end, t, t_end, b).given(x0)


def marginal(
    process: Process,
    x_end: Array | None,
    t: ArrayLike,
    b: Array | None = None,
    t_end: ArrayLike = 1.0,
) -> Channel:
    """What a model is trained on: the bridge to `x_end`, or a diffusion's free path.

    Without `x_end`, the law has only its signal and its variances, for each of the times `t`.
    """
    return _pinned(process, x_end, t, t_end, b) if process.pinned else _free(process, x_end, t, b)


def _free(process: Process, like: Array | None, t: ArrayLike, b: Array | None) -> Channel:
    t = _per_example(t, np.size(t) if like is None else len(like))
    step = process.coefficients(jnp.zeros_like(t), t)
    known = jnp.zeros(()) if b is None else per_mode(process.modes, step.drift, b)
    return Channel(process.modes, step.decay, step.variance, known)


def _pinned(
    process: Process, x_end: Array | None, t: ArrayLike, t_end: ArrayLike, b: Array | None
) -> Channel:
    batch = np.size(t) if x_end is None else len(x_end)
    t, t_end = _per_example(t, batch), _per_example(t_end, batch)
    before, after = process.coefficients(jnp.zeros_like(t), t), process.coefficients(t, t_end)
    carried = after.decay * before.variance
    total = after.decay * carried + after.variance  # v(0,T)
    empty = total == 0
    total = jnp.where(empty, 1, total)
    w, g = jnp.where(empty, 1, after.variance / total), carried / total
    known = jnp.zeros(()) if x_end is None else per_mode(process.modes, g, x_end)
    if b is not None:
        known += per_mode(process.modes, w * before.drift - g * after.drift, b)
    return Channel(process.modes, w * before.decay, w * before.variance, known)


def _per_example(t: ArrayLike, batch: int) -> Array:
    t = jnp.asarray(t, float)
    if t.shape not in ((), (1,), (batch,)):
        raise InputError(f"A time must be a scalar or have shape ({batch},), but has {t.shape}.")
    return jnp.broadcast_to(t, (batch,))


def _check_times(batch: int, t: ArrayLike, t_end: ArrayLike) -> None:
    """Under `jit` the values are not known, and go unchecked."""
    t, t_end = _per_example(t, batch), _per_example(t_end, batch)
    ordered = ((t >= 0) & (t <= t_end) & (t_end <= 1)).all()
    if not isinstance(ordered, jax.core.Tracer) and not ordered:
        raise InputError(f"Times must satisfy 0 ≤ t ≤ t_end ≤ 1, but t is {t} and t_end {t_end}.")


def _check_shapes(process: Process, x0: Array, **others: Array | None) -> None:
    if x0.shape[1:2] != (len(process.modes),):
        raise InputError(
            f"The prior couples {len(process.modes)} frames, so sequences must be "
            f"[batch, {len(process.modes)}, ...], but x0 has shape {x0.shape}."
        )
    for name, x in others.items():
        if x is not None and x.shape != x0.shape:
            raise InputError(f"{name} has shape {x.shape}, but x0 has shape {x0.shape}.")
