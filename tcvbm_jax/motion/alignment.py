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
from tcvbm_jax.motion.warping import inside, pick, polynomial, warp_flow
from tcvbm_jax.processes.gaussian import EXACT
from tcvbm_jax.support.devices import map_frames

REACH = 12  # Neighbours on each side.
BINS = 3  # Along each axis of a pixel.
HALVINGS = 4
DAMPING, OUTLIER = 5e-5, 4e-4  # Of the flow's last refinement.
# A neighbour counts half where its squared mismatch is this share of the frame's fine texture.
# The strict bins suit clean video, and the lenient ones noisy or compressed video.
TOLERANCES = (0.02, 0.3)
FLAT = 2e-4  # The texture that rounding to 8 bits stands for.
RADIUS, DEGREE = 4, 3  # Of the interpolant: a Lanczos filter, as a polynomial in the offset.
WAYS = np.array([1, -1])  # Later and earlier neighbours are handled side by side.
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


def align(frames: Array) -> Alignment:
    """For grey frames [N, H, W, 1] in [−1, 1]. Across a cut or an end, nothing is trusted."""
    count, height, width, _ = frames.shape
    frames = pad_to_multiple(frames, 2**HALVINGS)
    soft = blur(frames)
    steps = map_frames(_both_ways, (soft, jnp.roll(soft, -1, 0)))
    found = map_frames(lambda index: _gather(frames, steps, index), jnp.arange(count))
    return Alignment(*(rearrange(x, "n ... h w -> n h w (...)")[:, :height, :width] for x in found))


def _both_ways(pair: tuple[Array, Array]) -> Array:
    """The flows from each frame of a pair to the other, [2, ways, H, W, 1]."""
    midway = estimate_flow(pair[0][None], pair[1][None], HALVINGS)
    return jnp.concatenate([way * warp_flow(midway, way * midway / 2) for way in WAYS], 1)


def _gather(frames: Array, steps: Array, index: Array) -> tuple[Array, ...]:
    own = jnp.stack([frames[index]] * len(WAYS))
    slope, interpolant = slopes(blur(own)), _interpolant(frames[index])
    texture = blur_again((own - blur(own)) ** 2, 4) + FLAT

    def residual(neighbours: Array, flow: Array) -> tuple[Array, Array]:
        nearest = jnp.round(flow)
        down, across = offset = nearest - flow
        expected = polynomial((polynomial(row, across) for row in interpolant), down)
        return pick(neighbours, nearest) - expected, offset

    def refined(neighbours: Array, flow: Array) -> Array:
        error = blur(residual(neighbours, flow)[0])
        weight = inside(flow) / (1 + blur(error**2) / OUTLIER)
        terms = jnp.stack([halve(weight * x) for x in normal_terms(slope, flow, error)])
        best = double(solve(blur_again(terms, 2), blur(halve(flow)), DAMPING))
        return flow + jnp.clip(best - flow, -1, 1)

    def follow(flow: Array, distance: Array) -> tuple[Array, tuple[Array, ...]]:
        others = index + WAYS * distance
        exists = ((others >= 0) & (others < len(frames))).reshape(-1, 1, 1, 1)
        later, earlier = others = jnp.clip(others, 0, len(frames) - 1)
        step = jnp.stack([steps[later - 1, :, 0], steps[earlier, :, 1]], 1)
        flow = refined(frames[others], flow + warp_flow(step, flow))
        error, offset = residual(frames[others], flow)
        mismatch = blur_again(blur(error) ** 2, 2) / texture
        trust = jnp.stack([(exists & inside(flow)) / (1 + (mismatch / x) ** 2) for x in TOLERANCES])
        return flow, (error[..., 0], offset[..., 0], trust[..., 0], flow[..., 0])

    start, distances = jnp.zeros((2, *own.shape)), jnp.arange(1, REACH + 1)
    errors, offsets, trusts, flows = jax.lax.scan(follow, start, distances)[1]
    sums, weights = _binned(errors, offsets, trusts)
    return sums / (weights + 0.15), weights / (weights + 0.5), flows[0, :, 1], trusts[0, -1:, 1]


def _binned(errors: Array, offsets: Array, trusts: Array) -> Array:
    """The weighted sums and the weights, [2, tolerances, BINS, BINS, H, W]."""
    centres = (np.arange(BINS, dtype=np.float32) - (BINS - 1) / 2).reshape(-1, 1, 1)

    def add(total: Array, seen: tuple[Array, ...]) -> tuple[Array, None]:
        error, offset, trust = seen
        down, across = jnp.exp(-2 * (BINS * offset[:, None] - centres[None]) ** 2)
        values = jnp.stack([trust * error[None], trust])[:, :, None, None]
        return total + values * down[None, None, :, None] * across[None, None, None], None

    seen = (rearrange(x, "k ... ways h w -> (k ways) ... h w") for x in (errors, offsets, trusts))
    empty = jnp.zeros((2, len(TOLERANCES), BINS, BINS, *errors.shape[-2:]))
    return jax.lax.scan(add, empty, tuple(seen))[0]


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
