"""Filters and changes of size for images [..., H, W, C]."""

import jax
import jax.numpy as jnp
from einops import reduce
from jax import Array


@jax.jit
def blur(x: Array) -> Array:
    """The filter (1, 2, 1) / 4 along both axes, with the edges repeated."""
    for axis in (x.ndim - 3, x.ndim - 2):
        padded = jnp.pad(x, [(1, 1) if i == axis else (0, 0) for i in range(x.ndim)], "edge")
        before, after = (
            jax.lax.slice_in_dim(padded, i, i + x.shape[axis], 1, axis) for i in (0, 2)
        )
        x = (before + 2 * x + after) / 4
    return x


def blur_again(x: Array, times: int) -> Array:
    """`blur`, repeated. The loop keeps XLA from fusing the passes into one of many taps."""
    return jax.lax.fori_loop(0, times, lambda _, z: blur(z), x)


def slopes(x: Array) -> Array:
    """Central differences down and across, [2, ..., H, W, C]."""
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 3) + [(1, 1), (1, 1), (0, 0)], "edge")
    down = padded[..., 2:, 1:-1, :] - padded[..., :-2, 1:-1, :]
    return jnp.stack([down, padded[..., 1:-1, 2:, :] - padded[..., 1:-1, :-2, :]]) / 2


def halve(x: Array) -> Array:
    """The mean of each 2 x 2 block."""
    return reduce(x, "... (h 2) (w 2) c -> ... h w c", "mean")


def double(x: Array) -> Array:
    """Bilinear, at twice the size."""
    return blur(x.repeat(2, -3).repeat(2, -2))


def pad_to_multiple(x: Array, k: int) -> Array:
    """Repeats the last row and column until k divides the height and the width."""
    extra = [(0, -size % k) for size in x.shape[-3:-1]]
    return jnp.pad(x, [(0, 0)] * (x.ndim - 3) + extra + [(0, 0)], "edge")
