"""Interpolation from candidates: a network weighs them, pixel by pixel, and adds the rest."""

from typing import ClassVar

import flax.linen as nn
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
LEVELS = (1.5, 2.0)  # The widths at a quarter and at an eighth of the size, over that at a half.


class Blender(nn.Module):
    """It sees brightness alone, so it serves any channels. Untrained, it goes by their odds."""

    width: int
    blocks: int

    @nn.compact
    def __call__(self, seen: Candidates, dtype: str) -> tuple[Array, Array]:
        """The frames, [batch, H, W, C], and the features that they were made from."""
        planes = rearrange(seen.images, "b k (h i) (w j) c -> c b k (i j) h w", i=2, j=2)
        odds = seen.odds + self._judge(seen.cues.astype(dtype))
        odds, grey = (
            rearrange(odds, "b h w k -> b k 1 h w"),
            sum(planes[1:], planes[0]) / len(planes),
        )
        likely = jnp.asarray(sum(jnp.unstack(nn.softmax(odds, 1) * grey, axis=1)))[:, None]
        picture = rearrange(likely, "b 1 (i j) h w -> b (h i) (w j) 1", i=2)
        parts = [
            rearrange(nn.soft_sign(CONTRAST / 2 * (grey - likely)) * 2, "b k s h w -> b h w (k s)"),
            nn.soft_sign(CONTRAST * fold_pixels(picture - blur(picture), 2)) * 2,
            seen.cues,
        ]
        h = self._unet(Linear(self.width)(jnp.concatenate(parts, -1).astype(dtype)))
        out = Linear(odds.shape[1] + 5, zero=True)(h).astype(planes.dtype)
        logits, sharpen, rest = jnp.split(out, [odds.shape[1], -4], -1)
        weights = nn.softmax(odds + 2 * rearrange(logits, "b h w k -> b k 1 h w"), 1)
        weights = rearrange(double(weights[:, :, 0, ..., None]), "b k h w 1 -> k b h w 1")
        blend = sum(weight * seen.images[:, k] for k, weight in enumerate(weights))
        change = double(sharpen) * (blend - blur(blend)) + unfold_pixels(rest, 2) / (2 * CONTRAST)
        return blend + double(seen.doubt) * change, h

    @nn.nowrap
    def _judge(self, cues: Array) -> Array:
        """The same few weights rate both sides of every flow, so they are learned quickly."""
        own = self.param("flows", nn.initializers.zeros, (FLOWS * JUDGE,)).astype(cues.dtype)
        hidden = Linear(JUDGE)(cues.reshape(-1, CUES)).reshape(-1, FLOWS * JUDGE) + own[None]
        rating = Linear(2, zero=True)(nn.relu(hidden).reshape(-1, JUDGE))
        return 4 * rating.reshape(*cues.shape[:-1], -1)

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


class Blend(nn.Module):
    """Its predictor calls each part on its own."""

    drafter: Blender
    denoiser: Denoiser

    kind: ClassVar[str] = "blended"


def blend(keys: ConfigDict) -> Blend:
    """The first width and number of blocks are the drafter's, and the last the denoiser's."""
    return Blend(Blender(keys.widths[0], keys.blocks[0]), denoiser(keys))
