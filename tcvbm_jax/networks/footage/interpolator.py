"""A draft for interpolation: both key frames, moved along their motion, blended and refined."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.motion.flow import HALVINGS, estimate_flow
from tcvbm_jax.motion.images import blur, pad_to_multiple
from tcvbm_jax.motion.warping import CUBIC, warp
from tcvbm_jax.networks.layers import Conv, Linear, fold_pixels, unfold_pixels

CONTRAST = 8  # Brings differences in real footage to about unit size.
STILL = 0.004  # Key frames that differ by much less than this are left as they are.


class Interpolator(nn.Module):
    """Motion is taken as steady, so it serves any number of frames.

    The network learns which of the moved and the unmoved key frames to trust, and adds the rest.
    """

    width: int
    blocks: int

    @nn.compact
    def __call__(self, given: Array, guess: Array, dtype: str) -> Array:
        """`given` is [batch, 2, H, W, C], and `guess` is the cross-fade, [batch, N, H, W, C]."""
        frames, height, width, channels = guess.shape[1:]
        first, last = pad_to_multiple(given, 2**HALVINGS).swapaxes(0, 1)
        flow = estimate_flow(first.mean(-1, keepdims=True), last.mean(-1, keepdims=True))
        place = np.arange(1, frames + 1, dtype=np.float32) / (frames + 1)
        before, after = jax.lax.map(
            lambda t: (warp(first, -t * flow, CUBIC), warp(last, (1 - t) * flow, CUBIC)), place
        )
        place, change = place.reshape(-1, 1, 1, 1, 1), (last - first)[None]
        blend, mismatch = before + place * (after - before), after - before
        unmoved = first[None] + place * change - blend
        detail = blend - blur(blend)
        differences = jnp.broadcast_arrays(mismatch, unmoved, detail, change)
        motion = jnp.broadcast_to(jnp.concatenate(flow, -1)[None], (*blend.shape[:-1], 2))
        seen = [jnp.arcsinh(CONTRAST * x) for x in differences[:3]]
        seen += [jnp.log(blur(abs(x).mean(-1, keepdims=True)) + STILL) + 4 for x in differences]
        seen += [jnp.arcsinh(motion) / 4, jnp.tanh(2 * (motion - blur(motion)))]
        out = self._refine(jnp.concatenate(seen, -1).astype(dtype), channels + 3)
        side, doubt, sharpen, rest = jnp.split(out.astype(blend.dtype) / 2, [1, 2, 3], -1)
        correction = (
            jnp.tanh(side) * mismatch / 2 + jnp.tanh(sharpen) * detail + rest / (8 * CONTRAST)
        )
        # Next to a key frame, there is little to correct.
        away = 4 * place * (1 - place) * correction - nn.sigmoid(2 - 2 * doubt) * unmoved
        moving = jnp.tanh(blur(abs(change).mean(-1, keepdims=True)) / STILL)
        return guess + (moving * away).swapaxes(0, 1)[:, :, :height, :width]

    @nn.nowrap
    def _refine(self, seen: Array, outputs: int) -> Array:
        """Most blocks work at a quarter of the size, where they see far at little cost."""
        h = Linear(self.width)(fold_pixels(seen, 2))
        h += Conv(self.width)(nn.relu(h)) / 2
        coarse = Linear(self.width)(fold_pixels(h, 2))
        for _ in range(self.blocks):
            coarse += Conv(self.width)(nn.relu(coarse)) / 2
        h += unfold_pixels(Linear(4 * self.width)(nn.relu(coarse)), 2) / 2
        h += Conv(self.width)(nn.relu(h)) / 2
        return unfold_pixels(Linear(4 * outputs, zero=True)(nn.relu(h)), 2)
