"""Filters and changes of size for images [..., H, W, C]."""

from collections.abc import Iterable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


@jax.jit
def blur(x: Array) -> Array:
    """The filter (1, 2, 1) / 4 along both axes, with the edges repeated.

    The barriers keep XLA from working out each value again for every tap that needs it.
    """
    x = jax.lax.optimization_barrier(x)
    for axis in (x.ndim - 3, x.ndim - 2):
        before, after = (shifted(x, axis, by, x) for by in (1, -1))
        x = jax.lax.optimization_barrier((before + 2 * x + after) / 4)
    return x


def blur_again(x: Array, times: int) -> Array:
    """`blur`, repeated. The loop compiles faster than its passes."""
    return jax.lax.fori_loop(0, times, lambda _, z: blur(z), x)


def slopes(x: Array) -> Array:
    """Central differences down and across, [2, ..., H, W, C]."""
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 3) + [(1, 1), (1, 1), (0, 0)], "edge")
    down = padded[..., 2:, 1:-1, :] - padded[..., :-2, 1:-1, :]
    return jnp.stack([down, padded[..., 1:-1, 2:, :] - padded[..., 1:-1, :-2, :]]) / 2


def halve(x: Array) -> Array:
    """The mean of each 2 x 2 block."""
    rows = x[..., ::2, :, :] + x[..., 1::2, :, :]
    return (rows[..., ::2, :] + rows[..., 1::2, :]) / 4


def double(x: Array) -> Array:
    """Bilinear, at twice the size."""
    return blur(x.repeat(2, -3).repeat(2, -2))


def mean_of(x: Array, axis: int) -> Array:
    """`mean`, along a short axis. As a sum of its parts, it joins the arithmetic around it."""
    return jnp.asarray(sum(jnp.unstack(x, axis=axis))) / x.shape[axis]


def weighted(weights: Iterable[ArrayLike], parts: Iterable[Array]) -> Array:
    """The sum of each part times its weight. Like `mean_of`, it needs no loop of its own."""
    return jnp.asarray(sum(weight * x for weight, x in zip(weights, parts, strict=True)))


def reorient(x: Array, choice: Array, axes: tuple[int, int] = (-3, -2)) -> Array:
    """Flips the first axis, flips the second, and swaps two equal ones, as three booleans say."""
    for flips, axis in zip(choice[:2], axes, strict=True):
        x = jnp.where(flips, jnp.flip(x, axis), x)
    return jnp.where(choice[2], x.swapaxes(*axes), x)


def reorient_flow(flow: Array, choice: Array) -> Array:
    """`reorient` for vectors [..., H, W, 2], which turn with the picture."""
    flow = jnp.where(jnp.broadcast_to(choice[:2], flow.shape), -flow, flow)
    return reorient(jnp.where(choice[2], flow[..., ::-1], flow), choice)


def pad_to_multiple(x: Array, k: int) -> Array:
    """Repeats the last row and column until k divides the height and the width."""
    extra = [(0, -size % k) for size in x.shape[-3:-1]]
    return jnp.pad(x, [(0, 0)] * (x.ndim - 3) + extra + [(0, 0)], "edge")


def shifted(x: Array, axis: int, by: int, edge: Array) -> Array:
    """`x`, moved on by 1 or −1. What comes in is that of `edge`."""
    axis %= x.ndim
    margins = [(by, -by, 0) if i == axis else (0, 0, 0) for i in range(x.ndim)]
    new = jax.lax.broadcasted_iota(int, x.shape, axis) == (0 if by > 0 else x.shape[axis] - 1)
    return jnp.where(new, edge, jax.lax.pad(x, jnp.zeros((), x.dtype), margins))
