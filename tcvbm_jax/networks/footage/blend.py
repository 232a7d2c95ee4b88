"""Interpolation from candidates: a network weighs them, pixel by pixel, and adds the rest."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from einops import rearrange
from jax import Array
from ml_collections import ConfigDict

from tcvbm_jax.motion.candidates import CUES, FLOWS, Candidates
from tcvbm_jax.motion.images import blur, double, pad_to_multiple
from tcvbm_jax.networks.footage.fusion import Denoiser, GatedBlock, denoiser
from tcvbm_jax.networks.layers import Linear, fold_pixels, unfold_pixels

CONTRAST = 16  # Brings differences between candidates to about unit size.
JUDGE = 16  # The width of the part that rates each flow alone.
FOLD = "b k (h i) (w j) -> k (i j) b h w"  # Whole planes, which a CPU works through fastest.
LEVELS = (1.5, 2.0)  # The widths at a quarter and at an eighth of the size, over that at a half.


class Blender(nn.Module):
    """It sees brightness alone, so it serves any channels. Untrained, it goes by their odds."""

    width: int
    blocks: int

    @nn.compact
    def __call__(self, seen: Candidates, dtype: str) -> tuple[Array, Array]:
        """The frames, [batch, H, W, C], and the features that they were made from."""
        odds, cues = (rearrange(x, "b k h w 1 -> k b h w") for x in (seen.odds, seen.cues))
        cues = jax.lax.optimization_barrier(cues.astype(dtype))
        odds += self._judge(cues)
        planes = (x.astype(dtype) for x in _contrasts(seen.images, nn.softmax(odds, 0)))
        h = Linear(self.width, planar=True)(jnp.concatenate([*planes, cues]))
        h = self._unet(rearrange(h, "k b h w -> b h w k"))
        out = Linear(len(odds) + 5, zero=True, planar=True)(rearrange(h, "b h w k -> k b h w"))
        logits, sharpen, rest = jnp.split(out.astype(odds.dtype), [len(odds), -4])
        sharpen, rest = (rearrange(x, "k b h w -> b h w k") for x in (sharpen, rest))
        weights = double(nn.softmax(odds + 2 * logits, 0)[..., None])
        blend = sum(weight * seen.images[:, k] for k, weight in enumerate(weights))
        change = double(sharpen) * (blend - blur(blend)) + unfold_pixels(rest, 2) / (2 * CONTRAST)
        return blend + double(seen.doubt) * change, h

    @nn.nowrap
    def _judge(self, cues: Array) -> Array:
        """The same few weights rate both sides of every flow, so they are learned quickly."""
        own = self.param("flows", nn.initializers.zeros, (FLOWS * JUDGE,)).astype(cues.dtype)
        first, second = Linear(JUDGE, planar=True), Linear(2, zero=True, planar=True)
        pairs = zip(cues.reshape(FLOWS, CUES, -1), own.reshape(FLOWS, -1, 1), strict=True)
        ratings = [second(nn.relu(first(seen) + bias)) for seen, bias in pairs]
        return 4 * jnp.stack(ratings).reshape(-1, *cues.shape[1:])

    @nn.nowrap
    def _unet(self, h: Array, levels: tuple[float, ...] = LEVELS) -> Array:
        """Most blocks work where they see far at little cost."""
        h = GatedBlock()(h)
        if not levels:
            for _ in range(self.blocks):
                h = GatedBlock()(h)
            return h
        coarse = Linear(round(levels[0] * self.width))(fold_pixels(pad_to_multiple(h, 2), 2))
        fine = Linear(4 * h.shape[-1], zero=True)(self._unet(coarse, levels[1:]))
        return GatedBlock()(h + unfold_pixels(fine, 2)[:, : h.shape[1], : h.shape[2]])


def _contrasts(images: Array, chances: Array) -> list[Array]:
    """As planes: how each image differs from the likely picture, and that picture's edges.

    The barriers keep XLA from fusing arithmetic with a transposition, which it cannot vectorise.
    """
    apart = jax.lax.optimization_barrier
    grey = apart(sum(jnp.unstack(images, axis=-1)) / images.shape[-1])
    grey, chances = apart((rearrange(grey, FOLD, i=2, j=2), chances))
    likely = jnp.asarray(sum(chance[None] * x for chance, x in zip(chances, grey, strict=True)))
    picture = rearrange(likely, "(i j) b h w -> b 1 (h i) (w j)", i=2)
    edges = rearrange(picture - blur(picture[..., None])[..., 0], FOLD, i=2, j=2)
    likely, edges = apart((likely, edges))
    planes = apart([2 * nn.soft_sign(CONTRAST * x) for x in ((grey - likely[None]) / 2, edges)])
    return [x.reshape(-1, *chances.shape[1:]) for x in planes]


class Blend(nn.Module):
    """Its predictor calls each part on its own."""

    drafter: Blender
    denoiser: Denoiser

    kind: ClassVar[str] = "blended"


def blend(keys: ConfigDict) -> Blend:
    """The first width and number of blocks are the drafter's, and the last the denoiser's."""
    return Blend(Blender(keys.widths[0], keys.blocks[0]), denoiser(keys))
