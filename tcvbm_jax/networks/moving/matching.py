"""Finds where each layer is in noisy frames, and moves it there. Nothing here is learned.

Pictures hold intensity: half their difference from the background, as [..., C, H, W]. A layer's
shift in a frame has a law over the H x W shifts, which wrap round the frame. Functions take one
clip.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.numpy.fft import irfft2, rfft2

from tcvbm_jax.networks.moving.paths import Paths


class Evidence(NamedTuple):
    """Frames x have log-likelihood ⟨pull, x⟩ − ⟨x, precision x⟩ / 2."""

    pull: Array  # [frames, C, H, W]
    precision: Array  # [frames, frames]

    def unexplained(self, frames: Array) -> Array:
        """The gradient of the log-likelihood at these frames."""
        return self.pull - jnp.tensordot(self.precision, frames, 1)


class Tracks(NamedTuple):
    """Where the layers are thought to be."""

    scores: Array  # The log-likelihood of each shift, [layers, frames, H, W]
    spectra: Array  # The Fourier transform of each posterior, [layers, frames, H, W / 2 + 1]
    moved: Array  # [layers, frames, C, H, W]


def overlay(moved: Array) -> Array:
    """Lays the pictures on the first axis over each other. Intensity adds up, and saturates."""
    return functools.reduce(lambda a, b: a + b - (a * abs(b) + b * abs(a)) / 2, list(moved))


def move(layers: Array, spectra: Array) -> Array:
    """The mean of each layer under each frame's law: [..., C, H, W] to [..., frames, C, H, W]."""
    return irfft2(rfft2(layers)[..., None, :, :, :] * spectra[..., None, :, :], layers.shape[-2:])


def move_back(frames: Array, spectra: Array) -> Array:
    """The adjoint of `move`: the sum of the frames, each shifted to where its layer started."""
    return irfft2((rfft2(frames) * spectra[..., None, :, :].conj()).sum(-4), frames.shape[-2:])


def covered(moved: Array, layer: Array | int) -> Array:
    """The intensity of all layers but one."""
    return overlay(moved * (jnp.arange(len(moved)) != layer).reshape(-1, 1, 1, 1, 1))


def track(layers: Array, paths: Paths, evidence: Evidence, moved: Array) -> Tracks:
    """Matches each layer in turn to what the other layers and the other frames leave unexplained.

    `moved` is where the layers were last thought to be, or zeros.
    """
    own = jnp.diag(evidence.precision).reshape(-1, 1, 1, 1)

    def update(moved: Array, item: tuple[Array, Array, Paths]) -> tuple[Array, tuple[Array, Array]]:
        index, layer, prior = item
        others = covered(moved, index)
        free = 1 - abs(others)
        left = free * evidence.unexplained(others + free * moved[index])
        # A layer's square is taken as its intensity times its mean strength.
        strength = (layer * abs(layer)).sum((1, 2)) / (abs(layer).sum((1, 2)) + 1e-6)
        left += own * free**2 * (moved[index] - strength.reshape(1, -1, 1, 1) / 2)
        scores = irfft2((rfft2(left) * rfft2(layer)[None].conj()).sum(1), layer.shape[-2:])
        spectra = rfft2(prior.posterior(scores))
        return moved.at[index].set(move(layer, spectra)), (scores, spectra)

    moved, found = jax.lax.scan(update, moved, (jnp.arange(len(layers)), layers, paths))
    return Tracks(*found, moved)
