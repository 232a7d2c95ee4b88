"""Convolution and pooling for the metrics' fixed networks, on arrays [H, W, images, C].

On a CPU, a convolution of stride 1 takes Winograd's form along both axes, which needs a quarter of
the multiplications or fewer.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from flax import struct
from jax import Array

from tcvbm_jax.networks.winograd import transforms
from tcvbm_jax.processes.gaussian import EXACT


class Convolution(struct.PyTreeNode):
    """A convolution with an odd, square kernel that keeps the size, then a ReLU."""

    kernel: Array  # [r, r, in, out], or G g Gᵀ if there is a tile. Frames are folded into `in`.
    bias: Array
    tile: int = struct.field(pytree_node=False)  # m, or 0 for a plain convolution.

    @classmethod
    def of(cls, kernel: np.ndarray, bias: np.ndarray, tile: int = 4) -> Convolution:
        """From a kernel [r, r, in, out], or [frames, r, r, in, out] to span neighbouring images."""
        if kernel.ndim == 5:
            kernel = rearrange(kernel, "t h w i o -> h w (t i) o")
        if len(kernel) == 1 or kernel.shape[2] < 16 or jax.default_backend() != "cpu":
            return cls(jnp.asarray(kernel), jnp.asarray(bias), 0)
        g = transforms(tile, len(kernel))[1]
        spread = np.einsum("ai,bj,ijco->abco", g, g, kernel, optimize=True)
        return cls(jnp.asarray(spread, jnp.float32), jnp.asarray(bias), tile)

    def __call__(self, x: Array) -> Array:
        """[H, W, images, in] to [H, W, images, out]."""
        if self.tile:
            y = self._winograd(x)
        elif len(self.kernel) == 1:
            y = jnp.matmul(x.reshape(-1, x.shape[-1]), self.kernel[0, 0], precision=EXACT)
        else:
            y = convolve(self._with_neighbours(x), self.kernel, 1, "SAME")
        return jax.nn.relu(y.reshape(*x.shape[:3], -1) + self.bias[None, None, None])

    def _winograd(self, x: Array) -> Array:
        m, n = self.tile, len(self.kernel)
        a, _, b = transforms(m, n - m + 1)
        margin, counts = (n - m) // 2, [-(-size // m) for size in x.shape[:2]]
        pads = [(margin, margin + -size % m) for size in x.shape[:2]]
        rows, columns = (np.arange(n)[:, None] + m * np.arange(count) for count in counts)
        tiles = jnp.pad(x, [*pads, (0, 0), (0, 0)])[rows[:, None, :, None], columns[None, :, None]]
        spread = (jnp.asarray(np.kron(b, b), x.dtype) @ tiles.reshape(n * n, -1)).reshape(
            tiles.shape
        )
        spread = rearrange(self._with_neighbours(spread), "a b h w i c -> (a b) (h w i) c")
        products = spread @ rearrange(self.kernel, "a b c o -> (a b) c o")
        y = jnp.asarray(np.kron(a, a), x.dtype) @ products.reshape(n * n, -1)
        y = rearrange(y.reshape(m, m, *counts, x.shape[2], -1), "a b h w i o -> (h a) (w b) i o")
        return y[: x.shape[0], : x.shape[1]]

    def _with_neighbours(self, x: Array) -> Array:
        """Joins to each image the one before and the one after, if the kernel spans them."""
        if self.kernel.shape[2] == x.shape[-1]:
            return x
        padded = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(1, 1), (0, 0)])
        return jnp.concatenate([padded[..., i : i + x.shape[-2], :] for i in range(3)], -1)


def convolve(x: Array, kernel: Array, stride: int, padding: str | list[tuple[int, int]]) -> Array:
    """A plain convolution at full precision."""
    layout = ("HWNC", "HWIO", "HWNC")
    return jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), padding, dimension_numbers=layout, precision=EXACT
    )


def max_pool(x: Array, window: tuple[int, ...], strides: tuple[int, ...], padding: str) -> Array:
    """Pools the leading axes one at a time, as maxima of slices. `x` must not be negative."""
    pads = jax.lax.padtype_to_pads(x.shape[: len(window)], window, strides, padding)
    for axis, (size, stride) in enumerate(zip(window, strides, strict=True)):
        x = jnp.pad(x, [pads[axis] if i == axis else (0, 0) for i in range(x.ndim)])
        reach = x.shape[axis] - size + 1
        shifted = (jax.lax.slice_in_dim(x, i, i + reach, stride, axis) for i in range(size))
        x = functools.reduce(jnp.maximum, shifted)
    return x
