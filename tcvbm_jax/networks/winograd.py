"""Convolutions as matrix products with fewer multiplications, for CPUs.

Along one axis, m outputs of a kernel g of size r are Aᵀ ((G g) ⊙ (Bᵀ d)), where d holds m + r − 1
inputs (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks"). A and G evaluate
polynomials at `POINTS` and at infinity, and B interpolates there.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

POINTS = (0, 1, -1, 2, -0.5, 0.5, -2)
TILE = 4  # m. Along both axes, 36 products make 16 pixels, where the plain form needs 144.
LANES = 8  # Channels that fill a vector register. A remainder would be worked out one by one.


def transforms(tile: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Aᵀ, G and Bᵀ, for m = `tile` and r = `size`."""
    n = tile + size - 1

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(POINTS[: n - 1], count, increasing=True), np.eye(count)[-1]])

    return powers(tile).T, powers(size), np.linalg.inv(powers(n)).T


def _mixed(matrix: np.ndarray, parts: Sequence[Array], axis: int = 0) -> Array:
    """The product with a small sparse matrix. The barrier keeps XLA from repeating it."""
    terms = (
        [float(c) * x for c, x in zip(row, parts, strict=True) if abs(c) > 1e-9] for row in matrix
    )
    return jax.lax.optimization_barrier(jnp.stack([sum(row[1:], row[0]) for row in terms], axis))


@jax.jit
def _by_tiles(x: Array, kernel: Array) -> Array:
    """A 3x3 convolution of [images, H, W, C] that keeps the size."""
    images, height, width, channels = x.shape
    a, g, b = transforms(TILE, 3)
    down, across = -(-height // TILE), -(-width // TILE)
    margins = (1, TILE * down - height + 1), (1, TILE * across - width + 1)
    spare = (0, -channels % LANES)
    x = jax.lax.optimization_barrier(jnp.pad(x, ((0, 0), *margins, spare)))
    kernel, channels = jnp.pad(kernel, ((0, 0), (0, 0), spare, (0, 0))), x.shape[-1]
    for axis, count in ((1, down), (3, across)):
        span = TILE * (count - 1) + 1
        x = _mixed(b, [jax.lax.slice_in_dim(x, i, i + span, TILE, axis) for i in range(len(b))])
    kernels = np.kron(g, g).astype(x.dtype) @ kernel.swapaxes(0, 1).reshape(9, -1)
    y = x.reshape(len(kernels), -1, channels) @ kernels.reshape(len(kernels), channels, -1)
    y = _mixed(a, jnp.unstack(y.reshape(len(b), len(b), -1)))
    y = _mixed(a, jnp.unstack(y, axis=1), 1).reshape(TILE, TILE, images, down, across, -1)
    return rearrange(y, "j i b h w c -> b (h i) (w j) c")[:, :height, :width]


@jax.jit
def _pull_back(saved: tuple[Array, Array], g: Array) -> tuple[Array, Array]:
    """⟨g, x ∗ k⟩ = ⟨x, g ∗ flipped k⟩, so one convolution of g gives both gradients."""
    x, kernel = saved
    for_x, pull = jax.vjp(lambda k: _by_tiles(g, k[::-1, ::-1].swapaxes(2, 3)), kernel)
    return for_x, pull(x)[0]


convolve_by_tiles = jax.custom_vjp(_by_tiles)
convolve_by_tiles.defvjp(lambda x, kernel: (_by_tiles(x, kernel), (x, kernel)), _pull_back)
