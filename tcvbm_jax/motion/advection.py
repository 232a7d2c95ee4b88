"""Carries a frame forward along the motion of the frames before it."""

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.motion.flow import estimate_flow
from tcvbm_jax.motion.images import blur_again, double, halve, pad_to_multiple
from tcvbm_jax.motion.warping import warp, warp_flow

HALVINGS = 4
SMOOTHING = 12  # Blurs at a quarter of the size. Only the broad motion lasts.


def carried_forward(given: Array, count: int) -> Array:
    """The next `count` frames of clips [batch, K, H, W, C], if the mean flow stays as it is."""
    batch, known, height, width, _ = given.shape
    padded = pad_to_multiple(given, 2**HALVINGS)
    grey = padded.mean(-1, keepdims=True)
    earlier, later = (x.reshape(-1, *grey.shape[2:]) for x in (grey[:, :-1], grey[:, 1:]))
    flow = estimate_flow(earlier, later, HALVINGS)
    # Where nothing changes, nothing shows the motion, so that of the surroundings counts.
    weight = blur_again(abs(later - earlier), 2)[None] + 1e-6
    sums = jnp.concatenate([weight * flow, weight]).reshape(3, batch, known - 1, *grey.shape[2:])
    sums = blur_again(halve(halve(sums.sum(2))), SMOOTHING)
    step = double(double(sums[:2] / sums[2:]))

    def back(path: Array, _: None) -> tuple[Array, Array]:
        path -= warp_flow(step, path)
        return path, warp(padded[:, -1], path)

    frames = jax.lax.scan(back, jnp.zeros_like(step), length=count)[1]
    return frames.swapaxes(0, 1)[:, :, :height, :width]
