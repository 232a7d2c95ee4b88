"""A loss under which a network learns to draw X_0, where the squared error would teach its mean.

Then even a long step of the sampler keeps the spread (De Bortoli et al., arXiv 2502.02483).
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.motion.images import halve, pad_to_multiple

FAIR = 0.975  # At 1, one of two samples could stray at no cost (Lang et al., arXiv 2412.15832).
POOLINGS = 2  # Each is of 4 x 4 pixels.


def crps(
    bounded: Callable[[Array], Array],
    known: Array | bool,
    samples: Array,
    x0: Array,
    unit: Array | float,
) -> Array:
    """Of two samples, [2, batch, N, H, W, C], and of their means over areas and over frames.

    Pixel by pixel, white noise of the right size would do as well as a likely field. Samples are
    scored as they will be bounded, but the gradient reaches those that are out of bounds.
    """
    samples = jax.lax.stop_gradient(bounded(samples)) + (samples - jax.lax.stop_gradient(samples))
    errors = jnp.where(jnp.broadcast_to(known, samples.shape), samples - x0[None], 0)
    pooled, total = errors, _score(errors)
    for _ in range(POOLINGS):
        pooled = halve(halve(pad_to_multiple(pooled, 4)))
        total += (_score(pooled) + _score(pooled.mean(2, keepdims=True))) / 2
    return (total / unit**0.5).mean()


def _score(errors: Array) -> Array:
    first, second = errors
    return (_size(first) + _size(second) - FAIR * _size(first - second)).mean((1, 2, 3, 4)) / 2


def _size(x: Array) -> Array:
    """Its slope at 0 is 0, where that of `abs` is 1."""
    return x * jnp.sign(x)
