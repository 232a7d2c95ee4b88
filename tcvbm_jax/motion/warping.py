"""Images looked up along a flow.

Images are [batch, H, W, C]. A flow is [2, batch, H, W, 1], down and across, in pixels.
"""

import functools
from collections.abc import Iterable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from tcvbm_jax.motion.images import blur, weighted

Taps = tuple[tuple[float, ...], ...]

# The weight of each tap, as a polynomial in the fraction of a pixel. The cubic is Catmull-Rom.
LINEAR: Taps = ((-1, 1), (1, 0))
CUBIC: Taps = ((-0.5, 1, -0.5, 0), (1.5, -2.5, 0, 1), (-1.5, 2, 0.5, 0), (0.5, -0.5, 0, 0))
# O-MOMS (Blu, Thévenaz and Unser, 2001). On an image's `spline`, it is as sharp as a wide sinc.
SPLINE: Taps = (
    (-1 / 6, 1 / 2, -11 / 21, 4 / 21),
    (1 / 2, -1, 1 / 14, 13 / 21),
    (-1 / 2, 1 / 2, 3 / 7, 4 / 21),
    (1 / 6, 0, 1 / 42, 0),
)
POLE, RADIUS = (105**0.5 - 13) / 8, 9  # Of the filter that undoes (4, 13, 4) / 21.
HOLE = 1e-10  # Less than the weight of anything that lands.


def targets(flow: Array) -> Array:
    """Each pixel's place plus its flow."""
    return flow + jnp.indices(flow.shape[2:4])[:, None, :, :, None]


def inside(flow: Array, sides: Array | None = None) -> Array:
    """Where the flow ends within the frame, [batch, H, W, 1], or within its first `sides`."""
    sides = jnp.array(flow.shape[2:4]) if sides is None else sides
    ends, sizes = targets(flow), sides.reshape(2, 1, 1, 1, 1)
    return ((ends > -0.5) & (ends < sizes - 0.5)).all(0)


def warp(image: Array, flow: Array, taps: Taps = LINEAR) -> Array:
    """The image at each pixel's place plus its `flow`. Its edges go on for ever.

    Any axes before the batch, such as the two of another flow, are moved alike.
    """
    margin = ((len(taps) - 1) // 2, len(taps) // 2)
    padded = jnp.pad(image, [(0, 0)] * (image.ndim - 3) + [margin, margin, (0, 0)], "edge")
    return look_up(padded, targets(flow), taps)


def look_up(image: Array, places: Array, taps: Taps) -> Array:
    """The sum over `taps`, whose first lies at `places`, or as near as keeps all in the image."""
    *planes, batch, tall, wide, channels = image.shape
    y, x = (jnp.clip(z, 0, side - len(taps)) for z, side in zip(places, (tall, wide), strict=True))
    rows = jax.lax.broadcasted_iota(int, y.shape, 0) * tall + y.astype(int)
    corners = rows * wide + x.astype(int)
    downs, acrosses = ([polynomial(tap, z - jnp.floor(z)) for tap in taps] for z in (y, x))
    # Fused with the lookups, the weights would be worked out one by one, and for each channel.
    corners, downs, acrosses = jax.lax.optimization_barrier((corners, downs, acrosses))
    size, flat = batch * tall * wide, image.reshape(-1, channels)

    def tap(start: int) -> Array:
        """With one index into shifted views, XLA checks its bounds once for all taps."""
        view = flat[start:][: size - (len(taps) - 1) * (wide + 1)]
        return view.at[corners[..., 0]].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def line(start: int) -> Array:
        return weighted(acrosses, (tap(start + j) for j in range(len(taps))))

    def moved(start: int) -> Array:
        return weighted(downs, (line(start + i * wide) for i in range(len(taps))))

    made = jnp.stack([moved(start) for start in range(0, len(flat), size)])
    return made.reshape(*planes, *made.shape[1:])


def spline(image: Array) -> Array:
    """What a warp by `SPLINE` must be given, to pass through the image's own pixels."""
    taps = POLE ** abs(np.arange(-RADIUS, RADIUS + 1.0))
    for axis in (1, 2):
        margins = [(RADIUS, RADIUS) if i == axis else (0, 0) for i in range(4)]
        padded = jax.lax.optimization_barrier(jnp.pad(image, margins, "symmetric"))
        parts = (
            jax.lax.slice_in_dim(padded, i, i + image.shape[axis], 1, axis)
            for i in range(len(taps))
        )
        image = weighted(map(float, taps / taps.sum()), parts)
    return jax.lax.optimization_barrier(image)


def pick(image: Array, flow: Array) -> Array:
    """`warp` for a flow of whole pixels."""
    return jax.lax.optimization_barrier(warp(image, flow, ((1,),)))


def splat(values: Array, flow: Array, cost: Array) -> Array:
    """`values`, of the shape of a flow, each sent along `flow`. A hole keeps what it had.

    Where several land together, each counts by exp(−`cost`).
    """
    weight = inside(flow) * jnp.exp(-jnp.minimum(cost, 20))
    y, x = jnp.round(targets(flow)[..., 0]).astype(int)
    sent = jnp.concatenate([*(weight[None] * values), weight], -1)
    index = jnp.arange(len(sent)).reshape(-1, 1, 1)
    sums = blur(jnp.zeros_like(sent).at[index, y, x].add(sent, mode="drop"))
    total, weight = jnp.moveaxis(sums[..., :-1], -1, 0)[..., None], sums[None, ..., -1:]
    return (total + HOLE * values) / (weight + HOLE)


def polynomial(coefficients: Iterable[ArrayLike], x: Array) -> Array:
    """By Horner's rule, from the highest power down."""
    return functools.reduce(lambda total, c: total * x + c, coefficients, jnp.zeros_like(x))
