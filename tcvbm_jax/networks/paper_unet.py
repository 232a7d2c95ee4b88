"""The network of Appendix B: a 2D residual U-Net on frames stacked as channels."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

from tcvbm_jax.motion.images import pad_to_multiple
from tcvbm_jax.networks.inputs import Inputs
from tcvbm_jax.networks.layers import Conv, Linear, sinusoids


class ResidualBlock(nn.Module):
    """Two convolutions, with the time added between them."""

    width: int

    @nn.compact
    def __call__(self, h: Array, code: Array) -> Array:
        """`h` is [batch, H, W, C], and `code` is [batch, D]."""
        inner = Conv(self.width)(_activate(h)) + Linear(self.width)(code)[:, None, None]
        skip = h if h.shape[-1] == self.width else Linear(self.width)(h)
        return skip + Conv(self.width, zero=True)(_activate(inner))


class PaperUNet(nn.Module):
    """Level i has `widths[i]` channels, and `blocks[i]` blocks down and one more up."""

    widths: tuple[int, ...]
    blocks: tuple[int, ...]

    @nn.compact
    def __call__(self, inputs: Inputs) -> Array:
        """An array of the shape of `inputs.x`."""
        frames, height, width, channels = inputs.x.shape[1:]
        code = sinusoids(1000 * inputs.t, np.geomspace(1, 1e-4, 32)).astype(inputs.x.dtype)
        for _ in range(2):
            code = nn.silu(Linear(4 * self.widths[0])(code))
        parts = (inputs.x, inputs.given, inputs.noise)
        stack = jnp.concatenate([rearrange(x, "b n h w c -> b h w (n c)") for x in parts], -1)
        h = Conv(self.widths[0])(pad_to_multiple(stack, 2 ** (len(self.widths) - 1)))
        skips, levels = [h], list(enumerate(zip(self.widths, self.blocks, strict=True)))
        for depth, (features, blocks) in levels:
            if depth:
                # A stride of 2. Asked for as such, its gradient takes half of a CPU's step.
                h = Conv(h.shape[-1])(h)[:, 1::2, 1::2]
                skips.append(h)
            for _ in range(blocks):
                h = ResidualBlock(features)(h, code)
                skips.append(h)
        for _ in range(2):
            h = ResidualBlock(self.widths[-1])(h, code)
        for depth, (features, blocks) in reversed(levels):
            for _ in range(blocks + 1):
                h = ResidualBlock(features)(jnp.concatenate([h, skips.pop()], -1), code)
            if depth:
                h = Conv(features)(h.repeat(2, 1).repeat(2, 2))
        out = Conv(frames * channels, zero=True)(_activate(h))[:, :height, :width]
        return rearrange(out, "b h w (n c) -> b n h w c", n=frames)


def _activate(h: Array) -> Array:
    return nn.silu(nn.GroupNorm(int(np.gcd(32, h.shape[-1])), dtype=h.dtype)(h))
