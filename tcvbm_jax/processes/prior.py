"""The time-correlated prior dX = α f(t) (A X + b) dt + √ε dW, on t in [0, 1].

With A = U diag(λ) Uᵀ and F(t) = α ∫₀ᵗ f, each mode goes from time s to time t with

    decay     φ(s,t) = exp(λ (F(t) − F(s)))
    drift     d(s,t) = (φ(s,t) − 1) / λ
    variance  v(s,t) = ε ∫ₛᵗ φ(u,t)² du

f is held as a step function, on which these have closed forms at any α. A constant f is one step.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from tcvbm_jax.processes.process import Coefficients
from tcvbm_jax.support.errors import InputError

PANELS = 2048  # Steps of a varying f.
MAX_GROWTH = 30.0  # The log of the largest growth of a mode. Its square must fit in float32.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Prior:
    """The prior in the eigenbasis of A. Build it with `make_prior`."""

    eigenvalues: Array  # λ, [N]
    modes: Array  # U, [N, N]
    speeds: Array  # α f on equal panels of [0, 1]
    epsilon: Array

    pinned: ClassVar[bool] = True

    def coefficients(self, s: Array, t: Array) -> Coefficients:
        """Proposition 1 and Appendix G, summed over the part of each panel that lies in [s, t]."""
        edges = np.arange(1, len(self.speeds))[None] / len(self.speeds)
        s, t = s[:, None], t[:, None]
        inner = jnp.where(edges <= s, s, jnp.where(edges >= t, t, edges))
        lengths = jnp.diff(jnp.concatenate([s, inner, t], 1))[..., None]  # [batch, panels, 1]
        travel = self.speeds[None, :, None] * lengths
        to_go = jax.lax.cumsum(travel, axis=1, reverse=True)
        after = jnp.pad(to_go[:, 1:], ((0, 0), (0, 1), (0, 0)))
        rates = self.eigenvalues[None, None]
        spread = lengths * _exprel(2 * rates * travel) * jnp.exp(2 * rates * after)
        total = to_go[:, 0]
        return Coefficients(
            decay=jnp.exp(rates[0] * total),
            drift=total * _exprel(rates[0] * total),
            variance=self.epsilon * spread.sum(1),
        )

    def with_basis(self, eigenvalues: Array, modes: Array) -> Prior:
        """The same ε, α and f, for another decomposed matrix."""
        return dataclasses.replace(self, eigenvalues=eigenvalues, modes=modes)


def laplacian(n: int) -> np.ndarray:
    """The paper's n x n matrix: −2 on the diagonal and 1 beside it (Section 4.3)."""
    return np.eye(n, k=-1) - 2 * np.eye(n) + np.eye(n, k=1)


def free_laplacian(n: int) -> np.ndarray:
    """The same with free ends: each row sums to 0, so what all frames share never fades."""
    return laplacian(n) - np.diag(laplacian(n).sum(1))


def make_prior(
    A: ArrayLike,
    epsilon: float = 0.1,
    alpha: float = 1.0,
    f: Callable[[float], Any] | None = None,
) -> Prior:
    """Decomposes `A` once, in float64, and returns the prior as a pytree.

    Args:
        A: Any symmetric matrix, singular ones included.
        epsilon: The variance of the noise per unit of time.
        alpha: The strength of the coupling. It scales b too. 0 is plain bridge matching.
        f: A function of t that scales the drift, or None for 1. It is tabulated here.

    >>> make_prior(laplacian(2)).eigenvalues.tolist()
    [-3.0, -1.0]
    """
    if not 0 < epsilon < np.inf:
        raise InputError(f"epsilon must be positive and finite, but is {epsilon}.")
    if not 0 <= alpha < np.inf:
        raise InputError(f"alpha must be finite and at least 0, but is {alpha}.")
    eigenvalues, modes = np.linalg.eigh(_symmetric(A))
    values = np.array([1.0] if f is None else [float(f((k + 0.5) / PANELS)) for k in range(PANELS)])
    if not np.isfinite(values).all():
        raise InputError("f(t) must be finite on [0, 1].")
    speeds = alpha * values
    _check_growth(eigenvalues, speeds)
    return Prior(*(jnp.asarray(x, float) for x in (eigenvalues, modes, speeds, epsilon)))


def _symmetric(A: ArrayLike) -> np.ndarray:
    matrix = np.asarray(A)
    if matrix.ndim != 2 or not 0 < matrix.shape[0] == matrix.shape[1]:
        raise InputError(f"A must be a square matrix, but has shape {matrix.shape}.")
    if matrix.dtype.kind not in "biuf" or not np.isfinite(matrix).all():
        raise InputError("A must hold finite real numbers.")
    matrix = matrix.astype(np.float64)
    gap = abs(matrix - matrix.T)
    if gap.max() > 1e-5 * abs(matrix).max():
        i, j = np.unravel_index(gap.argmax(), gap.shape)
        raise InputError(
            f"A must be symmetric, but A[{i}, {j}] is {matrix[i, j]:g} "
            f"and A[{j}, {i}] is {matrix[j, i]:g}."
        )
    return (matrix + matrix.T) / 2


def _check_growth(eigenvalues: np.ndarray, speeds: np.ndarray) -> None:
    log_decay = np.outer(eigenvalues[[0, -1]], np.cumsum([0, *speeds]) / len(speeds))
    growth = (log_decay - np.minimum.accumulate(log_decay, axis=1)).max()
    if growth > MAX_GROWTH:
        raise InputError(
            f"With this A, alpha and f(t), a mode grows by a factor of exp({growth:.0f}); "
            f"the limit is exp({MAX_GROWTH:.0f}). Lower alpha."
        )


def _exprel(x: Array) -> Array:
    """(eˣ − 1) / x, by its series near 0, where the quotient's gradient would cancel."""
    small = abs(x) < 0.01
    near, far = jnp.where(small, x, 0), jnp.where(small, 1, x)
    series = 1 + near / 2 * (1 + near / 3 * (1 + near / 4 * (1 + near / 5)))
    return jnp.where(small, series, jnp.expm1(far) / far)
