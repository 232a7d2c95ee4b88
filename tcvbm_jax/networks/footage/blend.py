"""Interpolation from candidates: a network weighs them, pixel by pixel, and adds the rest."""

import functools
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from einops import rearrange
from jax import Array
from ml_collections import ConfigDict

from tcvbm_jax.motion.blocks import blur_blocks, double_to_blocks
from tcvbm_jax.motion.candidates import CUES, FLOWS, Candidates
from tcvbm_jax.motion.images import mean_of, pad_to_multiple, weighted
from tcvbm_jax.networks.footage.fusion import Denoiser, GatedBlock, denoiser
from tcvbm_jax.networks.layers import Linear, fold_pixels, unfold_pixels

CONTRAST = 16  # Brings differences between candidates to about unit size.
JUDGE = 16  # The width of the part that rates each flow alone.
LEVELS = (1.5, 2.0)  # The widths at a quarter and at an eighth of the size, over that at a half.


class Blender(nn.Module):
    """It sees brightness alone, so it serves any channels. Untrained, it goes by their odds."""

    width: int
    blocks: int

    @nn.compact
    def __call__(self, seen: Candidates, dtype: str) -> tuple[tuple[Array, Array], Array]:
        """The frames, [batch, H, W, C], with each image's chances, and the features behind both."""
        cues = jax.lax.optimization_barrier(seen.cues.astype(dtype))
        odds, cues = (rearrange(x, "b k h w 1 -> k b h w") for x in (seen.odds, cues))
        odds += self._judge(cues)
        flows = jnp.unstack(seen.images, axis=1)
        images = [side for flow in flows for side in jnp.unstack(flow, axis=-4)]
        planes = (x.astype(dtype) for x in _contrasts(seen.images, _softmax(odds)))
        h = self._unet(Linear(self.width, planar=(True, False))(*planes, cues))
        out = Linear(len(odds) + 5, zero=True, planar=(False, True))(h)
        logits, sharpen, rest = jnp.split(out.astype(odds.dtype), [len(odds), -4])
        chances = _softmax(odds + 2 * logits)
        blend = weighted(double_to_blocks(chances[..., None])[:, :, None], images)
        sharpen, doubt = (double_to_blocks(x)[:, None] for x in (sharpen[0, ..., None], seen.doubt))
        rest = rearrange(rest, "(i j) b h w -> b 1 i j h w 1", i=2) / (2 * CONTRAST)
        change = sharpen * (blend - blur_blocks(blend)) + rest
        made = jax.lax.optimization_barrier(blend + doubt * change)
        return (rearrange(made, "b c i j h w 1 -> b (h i) (w j) c"), chances), h

    @nn.nowrap
    def _judge(self, cues: Array) -> Array:
        """The same few weights rate both sides of every flow, so they are learned quickly."""
        own = self.param("flows", nn.initializers.zeros, (FLOWS * JUDGE,)).astype(cues.dtype)
        first = Linear(JUDGE, planar=(True, True))
        second = Linear(2, zero=True, planar=(True, True))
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
    """As planes: how each image differs from the likely picture, and that picture's edges."""
    grey = rearrange(mean_of(images, 2), "b k i j s h w 1 -> b (k s) i j h w 1")
    grey, chances = jax.lax.optimization_barrier((grey, chances))
    likely = weighted(chances[:, :, None, None, ..., None], jnp.unstack(grey, axis=1))
    likely = jax.lax.optimization_barrier(likely)[:, None]
    parts = ((grey - likely) / 2, likely - blur_blocks(likely))
    planes = jax.lax.optimization_barrier([2 * nn.soft_sign(CONTRAST * x) for x in parts])
    return [rearrange(x, "b k i j h w 1 -> (k i j) b h w") for x in planes]


def _softmax(planes: Array) -> Array:
    """Along the first axis, which XLA's own reductions go through slowly."""
    top = jax.lax.optimization_barrier(functools.reduce(jnp.maximum, planes))
    powers = jax.lax.optimization_barrier(jnp.exp(planes - jax.lax.stop_gradient(top)[None]))
    return powers * jax.lax.optimization_barrier(1 / sum(powers))[None]


class Blend(nn.Module):
    """Its predictor calls each part on its own."""

    drafter: Blender
    denoiser: Denoiser

    kind: ClassVar[str] = "blended"


def blend(keys: ConfigDict) -> Blend:
    """The first width and number of blocks are the drafter's, and the last the denoiser's."""
    return Blend(Blender(keys.widths[0], keys.blocks[0]), denoiser(keys))
