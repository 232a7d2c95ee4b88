"""Whole-pixel tracks through a clip, packed into lanes.

Every pixel of every frame lies on exactly one track. A lane holds one pixel of each frame: a track
keeps its lane, and when it ends, a track that starts takes that lane over.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.processes.gaussian import EXACT, looked_up
from tcvbm_jax.processes.lanes import Lanes
from tcvbm_jax.support.loops import Count, scan

ROW = 32  # Values that are counted by one matrix product.


def follow(flow: Array, linked: Array, sides: tuple[int, ...] = (), wanted: Count = None) -> Lanes:
    """The tracks of one clip, whose frames have these `sides` if they are larger than the flow.

    A track goes on from the nearest pixel along `flow`, [N, H, W, 2], which points to the frame
    before. It starts anew where `linked`, [N, H, W], is false, where the flow leaves the frame,
    and where another pixel has taken that predecessor. All tracks end with the `wanted` frames.
    """
    height, width = sides or linked.shape[1:]
    size, pixels = height * width, jnp.arange(height * width)
    if len(linked) == 1:
        return Lanes.of(pixels[None], pixels[None], jnp.zeros((1, size), bool))
    down, across = jnp.moveaxis(jnp.round(flow).astype(int), 3, 0)
    down = jnp.where(linked.at[0].set(False), down, height)

    def advance(lanes: Array, steps: Array) -> tuple[Array, tuple[Array, Array, Array]]:
        for axis, side in ((2, width), (1, height)):
            times = -(-side // steps.shape[axis])
            steps = jax.lax.optimization_barrier(steps.repeat(times, axis))
        y, x = steps[:, :height, :width] + jnp.indices((height, width))
        parent = jnp.where((y >= 0) & (y < height) & (x >= 0) & (x < width), y * width + x, size)
        parent = jax.lax.optimization_barrier(parent).ravel()
        child = _sent(pixels, parent)
        goes_on = (looked_up(child[None], parent) == pixels) & (parent < size)
        free = _sent(lanes, _ranks(child[:size] < 0))
        sources = jnp.where(goes_on, parent, size + _ranks(~goes_on))
        lanes = looked_up(jnp.concatenate([lanes, free])[None], sources)
        places = _sent(pixels, lanes)[:size]
        return lanes, (lanes, places, looked_up(goes_on[None], places))

    return Lanes.of(*scan(advance, pixels, jnp.stack([down, across], 1), wanted))


def _sent(values: Array, places: Array) -> Array:
    """The largest value that is sent to each place, or −1. One more place takes what is spare."""
    slots = jnp.full(len(values) + 1, -1).at[jax.lax.optimization_barrier(places)]
    return slots.max(values, mode="promise_in_bounds", wrap_negative_indices=False)


def _ranks(chosen: Array) -> Array:
    """The place of each chosen value among those chosen, and for the others one past the end.

    A CPU counts within short rows much faster by a matrix product than by `cumsum`.
    """
    rows = jnp.pad(chosen, (0, -len(chosen) % ROW)).reshape(-1, ROW).astype(jnp.float32)
    counts = jnp.matmul(rows, np.tri(ROW, dtype=np.float32).T, precision=EXACT).astype(int)
    before = jax.lax.optimization_barrier(jnp.cumsum(counts[:, -1]) - counts[:, -1] - 1)
    ranks = jnp.where(rows > 0, counts + before[:, None], len(chosen))
    return jax.lax.optimization_barrier(ranks).ravel()[: len(chosen)]
