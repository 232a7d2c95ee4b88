"""A change of brightness over the whole picture, as in a fade or when a camera adapts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.motion.images import mean_of
from tcvbm_jax.motion.warping import inside, warp

STRIDE = 4  # Between the pixels that are compared.
OUTLIERS = (1.0, 0.1, 0.03, 0.01, 0.01)  # In each round, a point this far off counts a quarter.
DAMPING = 1e-4  # A picture with less variance than this changes by an offset, not by a gain.


class Fade(NamedTuple):
    """From the first key frame to the last, what is x halfway changes by gain · x + offset."""

    gain: Array
    offset: Array

    def at(self, place: Array, frames: Array) -> Array:
        """Both key frames, [2, H, W, C], as bright as they would be at that time."""
        ends = jnp.array([-0.5, 0.5]).reshape(2, 1, 1, 1)
        gain = (1 + (place - 0.5) * self.gain) / (1 + ends * self.gain)
        return gain * frames + (place - 0.5 - gain * ends) * self.offset


def fade_of(pair: Array, flow: Array, sides: Array | None) -> Fade:
    """The one that most points follow, for frames [2, H, W, C] and a `flow` from the first."""
    first, last = mean_of(pair, -1)[:, None, ..., None]
    seen = inside(flow, sides) & inside(0 * flow, sides)
    first, last, seen = (x[0, ::STRIDE, ::STRIDE] for x in (first, warp(last, flow), seen))
    level, change = (first + last) / 2, last - first

    def refit(fade: Fade, outlier: Array) -> tuple[Fade, None]:
        miss = (change - fade.gain * level - fade.offset) / outlier
        weight = seen / (1 + miss**2) ** 2
        terms = jnp.stack([level**0, level, change, level**2, level * change])
        total, x, y, xx, xy = (weight[None] * terms).sum((1, 2, 3))
        x, y, xx, xy = (z / (total + 1e-9) for z in (x, y, xx, xy))
        gain = jnp.clip((xy - x * y) / (xx - x * x + DAMPING), -1, 1)
        return Fade(gain, y - gain * x), None

    return jax.lax.scan(refit, Fade(*jnp.zeros(2)), jnp.array(OUTLIERS))[0]
