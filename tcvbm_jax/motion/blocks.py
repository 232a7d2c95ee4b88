"""Images in blocks of 2 x 2 pixels, held as planes of half the size: [..., 2, 2, h, w, 1].

A CPU works through whole planes fastest, and moves a block at little more than a pixel's cost.
"""

import jax
import jax.numpy as jnp
from einops import rearrange
from jax import Array

from tcvbm_jax.motion.images import shifted
from tcvbm_jax.motion.warping import SPLINE, look_up, spline, targets
from tcvbm_jax.support.loops import map_rows


def move_blocks(images: Array, flows: Array) -> Array:
    """[batch, H, W, C] as [K, C, 2, 2, batch, h, w, 1], along K flows with a vector for each block.

    All flows go through one row at a time, so that what they look up stays in the cache.
    """
    every = _every_block(images)

    def row(places: Array) -> Array:
        found = jax.lax.optimization_barrier(look_up(every, places, SPLINE))
        return rearrange(found, "b k w (i j c) -> k c i j b w", i=2, j=2)

    places = rearrange(2 * jax.vmap(targets)(flows / 2) + 1, "k axes b h w 1 -> h axes b k w 1")
    return map_rows(row, places)[..., None]


def blur_blocks(x: Array) -> Array:
    """`blur`. Blocks of one value, [..., 1, 1, h, w, 1], come back as from `double`."""
    x = jax.lax.optimization_barrier(x)
    for axis in (-5, -4):
        first, last = (jax.lax.index_in_dim(x, i, axis) for i in (0, -1))
        before, after = shifted(last, axis + 2, 1, first), shifted(first, axis + 2, -1, last)
        sums = [before + 2 * first + last, first + 2 * last + after]
        x = jax.lax.optimization_barrier(jnp.concatenate([z / 4 for z in sums], axis))
    return x


def double_to_blocks(x: Array) -> Array:
    """`double`, for planes [..., h, w, 1]."""
    return blur_blocks(jnp.expand_dims(x, (-5, -4)))


def _every_block(images: Array) -> Array:
    """The block of their `spline` that starts at each pixel, as channels.

    XLA adds padded parts twice as fast as it joins them.
    """
    padded = jnp.pad(spline(images), ((0, 0), (2, 3), (2, 3), (0, 0)), "edge")
    padded, channels = jax.lax.optimization_barrier(padded), images.shape[-1]
    rows = (padded[:, :-1], padded[:, 1:])
    corners = [x for row in rows for x in (row[:, :, :-1], row[:, :, 1:])]
    margins = [[(0, 0)] * 3 + [(i * channels, (3 - i) * channels)] for i in range(4)]
    return jnp.asarray(sum(map(jnp.pad, corners, margins, strict=True)))
