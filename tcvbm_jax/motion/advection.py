"""Carries a frame forward along the motion of the frames before it."""

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.motion.flow import estimate_flow
from tcvbm_jax.motion.images import blur_again, double, halve, pad_to_multiple
from tcvbm_jax.motion.warping import warp

HALVINGS = 4
SMOOTHING = 12  # Blurs at a quarter of the size. Only the broad motion lasts.


def steady_flow(given: Array) -> Array:
    """The mean motion from one frame to the next, in clips [batch, K, H, W, C]."""
    batch, known, height, width, _ = given.shape
    grey = pad_to_multiple(given, 2**HALVINGS).mean(-1, keepdims=True)
    earlier, later = (x.reshape(-1, *grey.shape[2:]) for x in (grey[:, :-1], grey[:, 1:]))
    flow = estimate_flow(earlier, later, HALVINGS)
    # Where nothing changes, nothing shows the motion, so that of the surroundings counts.
    weight = blur_again(abs(later - earlier), 2)[None] + 1e-6
    sums = jnp.concatenate([weight * flow, weight]).reshape(3, batch, known - 1, *grey.shape[2:])
    sums = blur_again(halve(halve(sums.sum(2))), SMOOTHING)
    return double(double(sums[:2] / sums[2:]))[:, :, :height, :width]


def paths_back(flow: Array, count: int) -> Array:
    """The flows to where each pixel was 1 to `count` frames ago, [count, 2, batch, H, W, 1]."""

    def back(path: Array, _: None) -> tuple[Array, Array]:
        path -= warp(flow, path)
        return path, path

    return jax.lax.scan(back, jnp.zeros_like(flow), length=count)[1]


def carried(image: Array, paths: Array) -> Array:
    """The image as each of `paths` finds it, [batch, count, H, W, C]."""
    return jax.vmap(warp, (None, 0), 1)(image, paths)
