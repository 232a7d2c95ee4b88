"""Images in blocks of 2 x 2 pixels, held as planes of half the size: [..., 2, 2, h, w, 1].

A CPU works through whole planes fastest, and moves a block at little more than a pixel's cost.
"""

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

from tcvbm_jax.motion.images import shifted
from tcvbm_jax.motion.warping import SPLINE, look_up, spline, targets
from tcvbm_jax.processes.gaussian import EXACT


def every_block(images: Array) -> Array:
    """What `move_blocks` takes of [batch, H, W, C]: each block of their `spline`, as channels."""
    padded = jnp.pad(spline(images), ((0, 0), (2, 3), (2, 3), (0, 0)), "edge")
    padded = jax.lax.optimization_barrier(padded)
    rows = (padded[:, :-1], padded[:, 1:])
    return jnp.concatenate([x for row in rows for x in (row[:, :, :-1], row[:, :, 1:])], -1)


def move_blocks(every: Array, flow: Array) -> Array:
    """The blocks, [C, 2, 2, batch, h, w, 1], along a flow that has one vector for each."""
    found = jax.lax.optimization_barrier(look_up(every, 2 * targets(flow / 2) + 1, SPLINE))
    # A product transposes several times as fast as XLA's own loop.
    order = rearrange(np.eye(found.shape[-1], dtype=np.float32), "(n c) k -> (c n) k", n=4)
    planes = jnp.einsum("pk,nk->pn", order, found.reshape(-1, len(order)), precision=EXACT)
    return planes.reshape(-1, 2, 2, *flow.shape[1:])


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
