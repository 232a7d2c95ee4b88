"""Splits a frame into layers: first by position, then as a network sees fit.

A layer is the frame's intensity times a mask. Masks are held as logits, [batch, layers, H, W].
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

from tcvbm_jax.networks.inputs import Inputs
from tcvbm_jax.processes.gaussian import EXACT

SURE = 5.0  # The largest logit of the first split.


def centres(mass: Array) -> Array:
    """The centre of each [..., H, W], as [..., 2]. That of an empty one is the frame's."""
    mass += 1e-9
    sums = mass.sum(-1), mass.sum(-2)
    moments = [jnp.dot(x, np.arange(x.shape[-1], dtype=np.float32), precision=EXACT) for x in sums]
    return jnp.stack(moments, -1) / sums[0].sum(-1, keepdims=True)


def scatter(mass: Array) -> Array:
    """The covariance of position in each [H, W], [2, 2]."""
    offsets = _places(mass.shape) - centres(mass)[:, None]
    return offsets * mass.reshape(1, -1) @ offsets.T / (mass.sum() + 1e-6)


def split_by_position(mass: Array, count: int) -> Array:
    """Logits, [count, H, W], from k-means that starts along the longest axis of one frame."""
    (yy, xy), (_, xx) = scatter(mass)
    angle, places = jnp.arctan2(2 * xy, yy - xx) / 2, _places(mass.shape)
    axis = jnp.sqrt(yy + xx) * jnp.stack([jnp.cos(angle), jnp.sin(angle)])
    start = centres(mass)[None] + np.linspace(-1, 1, count, dtype=np.float32)[:, None] * axis[None]

    def logits(means: Array) -> Array:
        nearness = (means @ places - (means**2).sum(1, keepdims=True) / 2) / 16
        rivals = jnp.where(np.eye(count, dtype=bool)[..., None], -jnp.inf, nearness[None]).max(1)
        return jnp.clip(nearness - rivals, -SURE, SURE).reshape(count, *mass.shape)

    def recentre(_: int, means: Array) -> Array:
        return centres(mass[None] * nn.sigmoid(logits(means)))

    return logits(jax.lax.fori_loop(0, 3, recentre, start))


class MaskRefiner(nn.Module):
    """Changes each mask in a window around its layer, where all layers look alike to a network."""

    network: nn.Module
    window: int

    def __call__(self, middles: Array, clues: Array, level: Array, dtype: str) -> Array:
        """The change in the logits, from `clues`, [batch, layers, clues, H, W]."""
        corner = jnp.round(middles).astype(int) - self.window // 2
        rows, columns = (
            nn.one_hot(corner[..., axis, None] + np.arange(self.window)[None, None], size)
            for axis, size in enumerate(clues.shape[-2:])
        )
        seen = jnp.einsum("bliy,blcyx,bljx->blijc", rows, clues, columns)
        x, none = seen.astype(dtype), seen[..., :0].astype(dtype)
        gates = self.network(Inputs(x, level, level, none, none, none)).astype(seen.dtype)
        # A sum of the clues, each with its gate, is as sharp as they are. The first gate is a bias.
        change = 4 * (gates[..., 0] + (gates * seen)[..., 1:].sum(-1))
        return rows.mT @ change @ columns


def _places(shape: tuple[int, ...]) -> np.ndarray:
    return rearrange(np.indices(shape, np.float32), "two h w -> two (h w)")
