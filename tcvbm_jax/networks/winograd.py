"""Convolutions as matrix products with fewer multiplications, for CPUs.

Along one axis, m outputs of a kernel g of size r are Aᵀ ((G g) ⊙ (Bᵀ d)), where d holds m + r − 1
inputs (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks"). A and G evaluate
polynomials at `POINTS` and at infinity, and B interpolates there.
"""

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

POINTS = (0, 1, -1, 2, -0.5, 0.5, -2)
ROWS = 4  # m: six products make four rows, where the plain form needs twelve.


def transforms(tile: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Aᵀ, G and Bᵀ, for m = `tile` and r = `size`."""
    n = tile + size - 1

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS[: n - 1], count, increasing=True), np.eye(count)[-1]])

    return powers(tile).T, powers(size), np.linalg.inv(powers(n)).T


@jax.jit
def _by_rows(x: Array, kernel: Array) -> Array:
    """A 3x3 convolution of [images, H, W, C] that keeps the size, in Winograd's form along H."""
    images, height, width, channels = x.shape
    a, g, b = (matrix.astype(x.dtype) for matrix in transforms(ROWS, 3))
    tall = height + -height % ROWS
    padded = jnp.pad(x, ((0, 0), (1, 1 + tall - height), (1, 1), (0, 0)))
    rows = (jax.lax.slice_in_dim(padded, i, i + tall - ROWS + 1, ROWS, 1) for i in range(len(b)))
    spread = jnp.asarray(
        sum(b[:, i].reshape(-1, 1, 1, 1, 1) * row[None] for i, row in enumerate(rows))
    )
    columns = jnp.stack([jax.lax.slice_in_dim(spread, j, j + width, 1, 3) for j in range(3)], 4)
    kernels = (g @ kernel.reshape(3, -1)).reshape(len(g), 3 * channels, -1)
    products = columns.reshape(len(g), -1, 3 * channels) @ kernels
    y = (a @ products.reshape(len(g), -1)).reshape(ROWS, images, tall // ROWS, width, -1)
    return rearrange(y, "r b h w c -> b (h r) w c")[:, :height]


@jax.jit
def _pull_back(saved: tuple[Array, Array], g: Array) -> tuple[Array, Array]:
    """⟨g, x ∗ k⟩ = ⟨x, g ∗ flipped k⟩, so one convolution of g gives both gradients."""
    x, kernel = saved
    for_x, pull = jax.vjp(lambda k: _by_rows(g, k[::-1, ::-1].swapaxes(2, 3)), kernel)
    return for_x, pull(x)[0]


convolve_by_rows = jax.custom_vjp(_by_rows)
convolve_by_rows.defvjp(lambda x, kernel: (_by_rows(x, kernel), (x, kernel)), _pull_back)
