"""A loss that sees blur, ghosts and speckle, and needs no weights."""

import jax.numpy as jnp
from jax import Array

from tcvbm_jax.motion.images import blur, halve, pad_to_multiple

SCALES = 3
FAINT = 0.01  # Contrast below this counts for little.


def texture_error(made: Array, truth: Array) -> Array:
    """Between grey images [..., H, W, 1]: the mean log ratio of their local contrasts.

    Where the place of an edge is in doubt, the error of each pixel is least for a blur. Contrast
    is pooled over a few pixels, so here a sharp edge does better, even if it is a little off.
    """
    pair, errors = pad_to_multiple(jnp.stack([made, truth]), 2 ** (SCALES + 1)), []
    for _ in range(SCALES):
        ours, true = jnp.log(blur(halve(halve(_edges(pair) ** 2))) + FAINT**2) / 2
        errors.append(jnp.hypot(ours - true, 0.05).mean())
        pair = halve(pair)
    return jnp.stack(errors).mean()


def _edges(x: Array) -> Array:
    """Differences in four directions, [..., 4, H, W, 1]."""
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 3) + [(0, 1), (0, 1), (0, 0)], "edge")
    right, below = padded[..., :-1, 1:, :], padded[..., 1:, :-1, :]
    return jnp.stack([right - x, below - x, padded[..., 1:, 1:, :] - x, below - right], -4)
