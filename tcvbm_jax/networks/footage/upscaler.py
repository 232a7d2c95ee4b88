"""A draft for super-resolution: the detail that bicubic lacks, worked out at the low resolution."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.motion.images import blur
from tcvbm_jax.networks.layers import Conv, Linear, unfold_pixels, with_neighbours

CONTRAST = 8  # Brings the edges of real footage to about unit size.


class Upscaler(nn.Module):
    """Residual blocks that mix each frame with its neighbours. Untrained, it adds nothing."""

    width: int
    blocks: int

    @nn.compact
    def __call__(self, given: Array, guess: Array, dtype: str) -> Array:
        """`given` is [batch, N, h, w, C], and `guess` is its bicubic upscale."""
        scale = guess.shape[2] // given.shape[2]
        seen = jnp.concatenate([CONTRAST * (given - blur(given)), given / 2], -1)
        h = Conv(self.width)(seen.astype(dtype))
        for _ in range(self.blocks):
            h += Linear(self.width, zero=True)(with_neighbours(nn.relu(Conv(self.width)(h)))) / 3
        detail = Conv(scale**2 * given.shape[-1], zero=True)(h)
        return guess + unfold_pixels(detail, scale).astype(guess.dtype) / (4 * CONTRAST)
