"""The default network: a U-Net on patches, shared across frames, for any frame count and size."""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

from tcvbm_jax.motion.images import pad_to_multiple
from tcvbm_jax.networks.inputs import Inputs
from tcvbm_jax.networks.layers import (
    Conv,
    Linear,
    fold_pixels,
    sinusoids,
    unfold_pixels,
    with_neighbours,
)

HEAD_WIDTH = 32
WINDOW = 4  # The side of an attention window. With the shipped configs, that is 64 pixels.


class Block(nn.Module):
    """A convolution within each frame, then a mix of each frame with its two neighbours."""

    @nn.compact
    def __call__(self, h: Array, code: Array) -> Array:
        """`h` is [batch, N, H, W, C], and `code` is [batch, D]."""
        width = h.shape[-1]
        scale, shift = jnp.split(Linear(2 * width, zero=True)(code)[:, None, None, None], 2, -1)
        inner = nn.silu(Conv(width)(_normalise(h)) * (1 + scale) + shift)
        return h + Linear(width, zero=True)(with_neighbours(inner))


class Attention(nn.Module):
    """Self-attention across all frames, within square windows, so its cost is linear in area."""

    @nn.compact
    def __call__(self, h: Array) -> Array:
        """`h` is [batch, N, H, W, C]."""
        _, frames, height, width, channels = h.shape
        heads, side = max(1, channels // HEAD_WIDTH), min(WINDOW, max(height, width))
        qkv = pad_to_multiple(Linear(3 * heads * HEAD_WIDTH)(_normalise(h)), side)
        sizes = {"n": frames, "y": side, "x": side, "i": heads}
        q, k, v = rearrange(qkv, "b n (h y) (w x) (s i d) -> s b h w (n y x) i d", s=3, **sizes)
        mixed = nn.dot_product_attention(q, k, v)
        mixed = rearrange(mixed, "b h w (n y x) i d -> b n (h y) (w x) (i d)", **sizes)
        return h + Linear(channels, zero=True)(mixed[:, :, :height, :width])


class VideoUNet(nn.Module):
    """Level i has `widths[i]` channels and `blocks[i]` blocks, at half the size of the one above.

    Levels above the last run their blocks twice, on the way down and on the way up.
    """

    widths: tuple[int, ...]
    blocks: tuple[int, ...]
    patch: int
    attention: bool

    @nn.compact
    def __call__(self, inputs: Inputs) -> Array:
        """An array of the shape of `inputs.x`; zero before training."""
        height, width, channels = inputs.x.shape[2:]
        code = sinusoids(jnp.log(inputs.level), np.geomspace(0.15, 2.4, 8)).astype(inputs.x.dtype)
        code = nn.silu(Linear(64)(code))
        pixels = jnp.concatenate([inputs.x, inputs.guide, inputs.noise], -1)
        pixels = pad_to_multiple(pixels, self.patch * 2 ** (len(self.widths) - 1))
        patches = fold_pixels(pixels, self.patch)
        h = self._level(Linear(self.widths[0])(patches), code, 0)
        h = nn.silu(Linear(2 * self.widths[0])(jnp.concatenate([h, patches], -1)))
        out = unfold_pixels(Linear(self.patch**2 * channels, zero=True)(h), self.patch)
        return out[:, :, :height, :width]

    @nn.nowrap
    def _level(self, h: Array, code: Array, depth: int) -> Array:
        last = depth == len(self.widths) - 1
        for _ in range(self.blocks[depth]):
            h = Block()(h, code)
            if last and self.attention:
                h = Attention()(h)
        if last:
            return h
        below = self._level(Linear(self.widths[depth + 1])(fold_pixels(h, 2)), code, depth + 1)
        h += unfold_pixels(Linear(4 * h.shape[-1])(below), 2)
        for _ in range(self.blocks[depth]):
            h = Block()(h, code)
        return h


class MotionUNet(VideoUNet):
    """The same network, for a bridge on the picture's motion."""

    kind: ClassVar[str] = "warped"


def _normalise(h: Array) -> Array:
    """Unit root mean square at each place, so that no place depends on the size of the frame."""
    square = jnp.square(h.astype(jnp.float32)).mean(-1, keepdims=True)
    return h * ((square + 1e-6) ** -0.5).astype(h.dtype)
