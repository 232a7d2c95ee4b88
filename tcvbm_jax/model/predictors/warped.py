"""Image-to-video for real scenes: the bridge makes a motion, and the picture is moved along it.

X_0 is the flow from each new frame to the one before, on a coarse grid that spans the picture. So
no pixel is invented, and the weights serve any size.
"""

import jax
import jax.numpy as jnp
from einops import rearrange
from jax import Array

from tcvbm_jax.model.predictors.detail import brightness
from tcvbm_jax.model.predictors.direct import Params, Predictor, Problem, Sampling, Score
from tcvbm_jax.motion.flow import estimate_flow
from tcvbm_jax.motion.warping import CUBIC, targets, warp
from tcvbm_jax.networks.layers import fold_pixels
from tcvbm_jax.tasks.task import Context, beside

SIDE, HALVINGS = 64, 4  # Motion is measured at this size, and in its pixels.
GRID = 4  # Vectors along a side. More would make straight edges wobble.
PATCH = 8  # The network sees this many pixels along each vector's part of the picture.
SLOW, FASTEST = 0.2, 4.0  # Speeds above the first are held as their logarithms.


class WarpedPredictor(Predictor):
    """From several frames, the bridge starts at their last motion."""

    any_channels = whole_frames = True
    frames_onward = 25

    def losses(
        self, params: Params, keys: Array, problem: Problem, x0: Array, t: Array, score: Score
    ) -> dict[str, Array]:
        """The truth is the motion that is measured in the clip."""
        motion = _measured(jnp.concatenate([problem.context.given[:, -1:], x0], 1))
        return super().losses(params, keys, problem, motion, t, score)

    def generate(
        self, params: Params, keys: Array, given: Array, sampling: Sampling, survey: None = None
    ) -> tuple[Array, None]:
        """A motion belongs to the whole picture, so one key of each example serves."""
        keys = keys[(slice(None), *[0] * (keys.ndim - 1))]
        motion, _ = super().generate(params, keys, given, sampling)
        return _moved(given[:, -1], motion), None

    def _context(self, given: Array) -> Context:
        shape = (len(given), self.task.length, GRID, GRID, 2)
        guess = jnp.broadcast_to(_measured(given[:, -2:]) if self.task.lead > 1 else 0.0, shape)
        picture = fold_pixels(_resized(brightness(given[:, -1:]), GRID * PATCH), PATCH)
        return Context(given, given, guess, beside(guess, picture), None)


def _resized(x: Array, side: int) -> Array:
    return jax.image.resize(x, (*x.shape[:-3], side, side, x.shape[-1]), "linear")


def _measured(clips: Array) -> Array:
    """From −1 to 1, [batch, frames − 1, GRID, GRID, 2]."""
    grey = _resized(brightness(clips), SIDE)
    later, earlier = (x.reshape(-1, SIDE, SIDE, 1) for x in (grey[:, 1:], grey[:, :-1]))
    flow = _resized(estimate_flow(later, earlier, HALVINGS), GRID)
    flow = rearrange(flow, "k (b n) h w 1 -> b n h w k", b=len(clips))
    return jnp.clip(jnp.arcsinh(flow / SLOW) / jnp.arcsinh(FASTEST / SLOW), -1, 1)


def _moved(picture: Array, motion: Array) -> Array:
    """What comes in from beyond an edge is the picture's mirror image."""
    flows = SLOW * jnp.sinh(motion * jnp.arcsinh(FASTEST / SLOW))
    sides = jnp.array(picture.shape[1:3]).reshape(2, 1, 1, 1, 1)

    def follow(path: Array, flow: Array) -> tuple[Array, Array]:
        path = flow + warp(path, flow * GRID / SIDE)
        fine = jax.image.resize(path, (2, *picture.shape[:-1], 1), "cubic") * sides / SIDE
        ends = targets(fine)
        mirrored = sides - 1 - abs(sides - 1 - abs(ends))
        return path, warp(picture, fine + mirrored - ends, CUBIC)

    flows = rearrange(flows, "b n h w k -> n k b h w 1")
    return jax.lax.scan(follow, jnp.zeros_like(flows[0]), flows)[1].swapaxes(0, 1)
