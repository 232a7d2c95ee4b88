"""What the neighbouring frames saw between a frame's own pixels.

A small frame is aliased, and its neighbours sample the scene at other fractions of a pixel. Each
neighbour's nearest pixel is taken as it is, since interpolating would erase its aliasing. What it
adds to the frame's own interpolant is averaged in bins, by where it falls within the pixel.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

from tcvbm_jax.motion.flow import estimate_flow, normal_terms, solve
from tcvbm_jax.motion.images import (
    blur,
    blur_again,
    double,
    halve,
    pad_to_multiple,
    reorient,
    reorient_flow,
    slopes,
)
from tcvbm_jax.motion.warping import inside, pick, polynomial, warp
from tcvbm_jax.processes.gaussian import EXACT
from tcvbm_jax.support.loops import Count, map_frames

NEIGHBOURS = 16  # The nearest frames, on whichever side they lie.
BINS = 3  # Along each axis of a pixel.
HALVINGS = 4
DAMPING, OUTLIER = 5e-5, 4e-4  # Of the flow's last refinement.
# A neighbour counts half where its squared mismatch is this share of the frame's fine texture.
# The strict bins suit clean video, and the lenient ones noisy or compressed video.
TOLERANCES = (0.02, 0.3)
FLAT = 2e-4  # The texture that rounding to 8 bits stands for.
RADIUS, DEGREE = 4, 3  # Of the interpolant: a Lanczos filter, as a polynomial in the offset.
CHANNELS = len(TOLERANCES) * BINS**2  # Of the residuals, and of the weights.


class Alignment(NamedTuple):
    """Each is [frames, H, W, channels]."""

    residuals: Array  # The mean in each bin, which shrinks to 0 where there is little to average.
    weights: Array  # How well each bin is filled, from 0 to 1.
    flow: Array  # To the frame before, down and across.
    trust: Array  # How well that frame matches there, from 0 to 1.

    def reoriented(self, choice: Array) -> Alignment:
        """That of the frames after `reorient`, without aligning them again."""
        residuals, weights = (
            reorient(x.reshape(*x.shape[:-1], -1, BINS, BINS), choice, (-2, -1)).reshape(x.shape)
            for x in (self.residuals, self.weights)
        )
        residuals, weights, trust = (reorient(x, choice) for x in (residuals, weights, self.trust))
        return Alignment(residuals, weights, reorient_flow(self.flow, choice), trust)


def align(
    frames: Array, known: Count = None, wanted: Count = None, first: Count = None
) -> Alignment:
    """For grey frames [N, H, W, 1] in [−1, 1]. Across a cut, nothing is trusted.

    So many as are `wanted`, from the `first` on, are aligned with all that are `known`.
    """
    count, height, width, _ = frames.shape
    if count == 1:
        sizes = (CHANNELS, CHANNELS, 2, 1)
        return Alignment(*(jnp.zeros((1, height, width, size)) for size in sizes))
    soft, frames = blur(pad_to_multiple(frames, 2**HALVINGS)), pad_to_multiple(frames, 2)
    end, start = count if known is None else known, 0 if first is None else first
    pairs = None if wanted is None else jnp.minimum(end, start + wanted + NEIGHBOURS) - 1
    steps = map_frames(_both_ways, (soft[:-1], soft[1:]), pairs)
    steps = steps[..., : frames.shape[1] // 2, : frames.shape[2] // 2, :]
    indices = jnp.minimum(start + jnp.arange(count), count - 1)
    found = map_frames(lambda index: _gather(frames, steps, index, end), indices, wanted)
    return Alignment(*(x[:, :height, :width] for x in found))


def _both_ways(pair: tuple[Array, Array]) -> Array:
    """The flows from each frame of a pair to the other, [ways, 2, 1, H / 2, W / 2, 1]."""
    midway = halve(estimate_flow(pair[0][None], pair[1][None], HALVINGS))
    both = jnp.concatenate([midway, -midway], 1)
    return warp(both, both / 4).swapaxes(0, 1)[:, :, None]


def _gather(frames: Array, steps: Array, index: Array, end: Array | int) -> Alignment:
    """Follows the later neighbours and then the earlier ones, with a flow at half the size."""
    own = jax.lax.optimization_barrier(frames[index][None])
    # Only a loop whose length is a plain number has a gradient.
    count = min(NEIGHBOURS, end - 1) if isinstance(end, int) else jnp.minimum(NEIGHBOURS, end - 1)
    later = jnp.clip(count // 2, count - index, end - 1 - index)
    slope, interpolant = slopes(blur(own)), _interpolant(own[0])
    texture = blur_again((own - blur(own)) ** 2, 4) + FLAT

    def residual(neighbour: Array, flow: Array) -> tuple[Array, Array]:
        nearest = jnp.round(flow)
        down, across = offset = nearest - flow
        expected = polynomial((polynomial(row, across) for row in interpolant), down)
        return pick(neighbour, nearest) - expected, offset

    def refined(neighbour: Array, coarse: Array) -> Array:
        flow = double(coarse)
        error = blur(residual(neighbour, flow)[0])
        weight = inside(flow) / (1 + blur(error**2) / OUTLIER)
        terms = weight[None] * jnp.stack(normal_terms(slope, flow, error))
        sums = blur_again(halve(jax.lax.optimization_barrier(terms)), 2)
        best = solve(sums, blur(blur(coarse)), DAMPING)
        return coarse + jnp.clip(best - coarse, -1, 1)

    def follow(turn: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        (coarse, bins, before), earlier = carry, turn >= later
        other = jnp.where(earlier, index + later - turn - 1, index + turn + 1)
        step = steps[other - 1 + earlier, earlier.astype(int)]
        neighbour, step = jax.lax.optimization_barrier((frames[other][None], step))
        coarse = jnp.where(turn == later, 0, coarse)
        coarse = refined(neighbour, coarse + warp(step, coarse / 2))
        flow = double(coarse)
        error, offset = residual(neighbour, flow)
        mismatch = blur_again(blur(error) ** 2, 2) / texture
        trust = jnp.stack([inside(flow) / (1 + (mismatch / x) ** 2) for x in TOLERANCES])
        before = jnp.where(turn == later, jnp.concatenate([flow, trust[-1:]]), before)
        return coarse, bins + _binned(error, offset, trust), before

    bins = jnp.zeros((2, len(TOLERANCES), BINS, BINS, *own.shape[1:3]))
    start: tuple[Array, ...] = (jnp.zeros_like(steps[0, 0]), bins, jnp.zeros((3, *own.shape)))
    _, (sums, weights), before = jax.lax.fori_loop(0, count, follow, start)
    parts = (sums / (weights + 0.15), weights / (weights + 0.5), *jnp.split(before[..., 0], [2]))
    return Alignment(*(rearrange(x, "... h w -> h w (...)") for x in parts))


def _binned(error: Array, offset: Array, trust: Array) -> Array:
    """A neighbour's weighted residuals and their weights, [2, tolerances, BINS, BINS, H, W]."""
    centres = (np.arange(BINS, dtype=np.float32) - (BINS - 1) / 2).reshape(1, -1, 1, 1)
    down, across = jnp.exp(-2 * (BINS * offset[..., 0] - centres) ** 2)
    values = jax.lax.optimization_barrier(jnp.stack([trust * error[None], trust]))
    return values[..., None, :, :, 0] * down[None, None, :, None] * across[None, None, None]


def _interpolant(frame: Array) -> Array:
    """The frame near each pixel, as coefficients of the offsets down and across, highest first."""
    offsets = np.linspace(-0.5, 0.5, 17)
    distances = offsets[:, None] - np.arange(-RADIUS, RADIUS + 1)
    taps = np.sinc(distances) * np.sinc(distances / (RADIUS + 0.5))
    powers = offsets[:, None] ** np.arange(DEGREE, 0, -1)
    centre = taps[len(offsets) // 2]  # At offset 0 the pixel itself comes back.
    fitted = np.linalg.lstsq(powers, taps / taps.sum(1, keepdims=True) - centre)[0]
    filters, x = np.vstack([fitted, centre]).astype(np.float32), frame
    for axis in (-2, -3):
        size = x.shape[axis]
        places = np.clip(np.arange(size) + np.arange(-RADIUS, RADIUS + 1)[:, None], 0, size - 1)
        shifted = jnp.stack([jnp.take(x, row, axis, mode="clip") for row in places])
        x = jnp.tensordot(filters, shifted, 1, precision=EXACT)
    return x[:, :, None]
