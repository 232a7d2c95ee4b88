"""Whole-pixel tracks through a clip, packed into lanes.

Every pixel of every frame lies on exactly one track. A lane holds one pixel of each frame: a track
keeps its lane, and when it ends, a track that starts takes that lane over.
"""

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.processes.lanes import Lanes


def follow(flow: Array, linked: Array) -> Lanes:
    """The tracks of one clip.

    A track goes on from the nearest pixel along `flow`, [N, H, W, 2], which points to the frame
    before. It starts anew where `linked`, [N, H, W], is false, where the flow leaves the frame,
    and where another pixel has taken that predecessor.
    """
    count, height, width = linked.shape
    pixels = jnp.arange(height * width)
    if count == 1:
        return Lanes.of(pixels[None], pixels[None], jnp.zeros((1, len(pixels)), bool))
    down, across = jnp.moveaxis(jnp.round(flow).astype(int), 3, 0)
    y, x = jnp.arange(height)[None, :, None] + down, jnp.arange(width)[None, None] + across
    linked = linked.at[0].set(False) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
    parents = jnp.where(linked, y * width + x, len(pixels)).reshape(count, -1)

    def advance(lanes: Array, parent: Array) -> tuple[Array, tuple[Array, Array, Array]]:
        child = jnp.full_like(pixels, -1).at[parent].max(pixels, mode="drop")
        goes_on = child.at[parent].get(mode="fill", fill_value=-1) == pixels
        (ended,) = jnp.nonzero(child < 0, size=len(pixels))
        lanes = lanes[jnp.where(goes_on, parent, ended[jnp.cumsum(~goes_on) - 1])]
        places = pixels.at[lanes].set(pixels, unique_indices=True)
        return lanes, (lanes, places, goes_on[places])

    return Lanes.of(*jax.lax.scan(advance, pixels, parents)[1])
