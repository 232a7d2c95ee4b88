"""Super-resolution from aligned neighbours: a draft of the mean, and a denoiser for its detail.

Both work on single frames at the low resolution. What joins the frames is the alignment, for the
draft, and the prior, for the detail.
"""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from tcvbm_jax.motion.images import blur, pad_to_multiple
from tcvbm_jax.networks.layers import Conv, Linear, fold_pixels, unfold_pixels

# These bring the edges, the neighbours' residuals and the missing detail to about unit size.
EDGES, RESIDUALS, DETAIL = 8, 16, 16
SMALLEST, TYPICAL = 0.004, 0.04  # Deviations of the detail.


class GatedBlock(nn.Module):
    """A convolution, scaled by a gate of its own, so that a weight can multiply what it weighs."""

    @nn.compact
    def __call__(self, h: Array) -> Array:
        """`h` is [..., H, W, C]."""
        inner = Conv(h.shape[-1])(h)
        gate = nn.hard_sigmoid(3 * Linear(h.shape[-1])(nn.relu(inner)))
        return h + Linear(h.shape[-1], zero=True)(inner * gate)


class Drafter(nn.Module):
    """Untrained, it adds nothing to bicubic."""

    width: int
    blocks: int

    @nn.compact
    def __call__(
        self, frames: Array, residuals: Array, weights: Array, scale: int, dtype: str
    ) -> tuple[Array, Array]:
        """What bicubic lacks, and the features that it was made from."""
        seen = [EDGES * (frames - blur(frames)), frames / 2, RESIDUALS * residuals, weights - 0.5]
        h = Conv(self.width)(jnp.concatenate(seen, -1).astype(dtype))
        for _ in range(self.blocks):
            h = GatedBlock()(h)
        missing = Conv(scale**2 * frames.shape[-1], zero=True)(h).astype(frames.dtype)
        return unfold_pixels(missing, scale) / DETAIL, h


class Reader(nn.Module):
    """What the denoiser needs of the draft's features. It runs once a clip."""

    width: int

    @nn.compact
    def __call__(self, features: Array, scale: int) -> tuple[Array, Array]:
        """A context for `Stepper`, and the deviation of the detail at each pixel."""
        h = GatedBlock()(Linear(self.width)(features))
        logs = Linear(scale**2, zero=True)(nn.relu(Linear(2 * self.width)(h)))
        deviation = TYPICAL * jnp.exp(jnp.minimum(logs.astype(jnp.float32), 3))
        return h, unfold_pixels(jax.lax.optimization_barrier(SMALLEST + deviation), scale)


class Stepper(nn.Module):
    """Predicts the brightness that the draft lacks, in units of its deviation."""

    blocks: int

    @nn.compact
    def __call__(self, context: Array, x: Array, doubt: Array, scale: int) -> Array:
        """From `x`, a noisy view of that detail, and `doubt`, the share of noise in it."""
        width, sides = context.shape[-1], x.shape[-3:-1]
        view, doubt = (fold_pixels(pad_to_multiple(z, scale), scale) for z in (x, doubt))
        seen = jnp.concatenate([view, 4 * doubt.mean(-1, keepdims=True) - 2], -1)
        seen = seen.astype(context.dtype)
        h = Conv(width)(seen) + Linear(width)(context)
        for _ in range(self.blocks):
            h = GatedBlock()(h)
        out = Conv(scale**2, zero=True)(jnp.concatenate([h, seen], -1))
        return unfold_pixels(out, scale)[..., : sides[0], : sides[1], :].astype(x.dtype)


class Denoiser(nn.Module):
    """The two parts that sample detail."""

    reader: Reader
    stepper: Stepper


class Fusion(nn.Module):
    """Its predictor calls each part on its own."""

    drafter: Drafter
    denoiser: Denoiser

    kind: ClassVar[str] = "fused"


def denoiser(keys: ConfigDict) -> Denoiser:
    """Of the last width and the last number of blocks."""
    return Denoiser(Reader(keys.widths[-1]), Stepper(keys.blocks[-1]))


def fusion(keys: ConfigDict) -> Fusion:
    """The first width and number of blocks are the drafter's, and the last the denoiser's."""
    return Fusion(Drafter(keys.widths[0], keys.blocks[0]), denoiser(keys))
