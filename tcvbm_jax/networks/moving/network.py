"""A network for things that move whole: it splits a known frame into layers, and moves them."""

from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array
from jax.lax import stop_gradient
from ml_collections import ConfigDict

from tcvbm_jax.networks.moving import matching, splitting
from tcvbm_jax.networks.moving.matching import Evidence, Tracks
from tcvbm_jax.networks.moving.paths import SPAN, PathPrior, Paths
from tcvbm_jax.networks.video_unet import VideoUNet
from tcvbm_jax.processes.gaussian import fold, per_mode, power
from tcvbm_jax.processes.laws import Channel
from tcvbm_jax.processes.levels import HIGHEST, noise_level

ROUNDS = 2
SLACK = 0.7  # A variance of intensity that stands for the faults of the layers themselves.
DOUBT = 0.1  # The variance of a layer's intensity, before the frames have their say.
CLUES = 3  # What the mask refiner sees of the first key frame. Each key frame adds two.


class Motion(NamedTuple):
    """Predictions of X_0, of which the last is the best."""

    frames: Array  # With the layers of each round, [rounds, batch, N, H, W, C]
    nll: Array  # The prior's negative log-likelihood of the paths that X_t shows, [batch]


class Layered(nn.Module):
    """Each round refines the layers, then finds them in X_t.

    The weights serve any size, any length and any number of channels.
    """

    mender: splitting.MaskRefiner  # Stored weights go by this name.
    prior: PathPrior
    layers: int

    kind: ClassVar[str] = "layered"

    def __call__(self, given: Array, channel: Channel, x: Array, dtype: str) -> Motion:
        """From one or two key frames, [batch, K, H, W, C], and X_t with its law."""
        background = jnp.median(given[:, :, ::4, ::4], (1, 2, 3), keepdims=True)
        keys, frames = _to_intensity(given - background), x.shape[1]
        # The layers come from the key frame in which they lie further apart.
        spreads = jnp.trace(jax.vmap(jax.vmap(splitting.scatter))(abs(keys).max(2)), 0, 2, 3)
        backward = spreads[:, -1] > spreads[:, 0]
        keys = _reversed(keys, backward)
        signal = _to_intensity(x - channel.given(jnp.broadcast_to(background, x.shape)).mean)
        evidence = evidence_of(channel, signal, keys[:, 1:], backward)
        steps = np.arange(1, evidence.pull.shape[1] + 1, dtype=np.float32)
        if keys.shape[1] > 1:  # More frames between two key frames show the same motion, slower.
            steps = steps * SPAN / steps[-1]
        intensity, mass = keys[:, 0], abs(keys[:, 0]).max(1)
        logits = jax.vmap(splitting.split_by_position, (0, None))(mass, self.layers)
        level, tracks, rounds = jnp.full(len(x), HIGHEST), None, []
        moved = jnp.zeros((len(x), self.layers, *evidence.pull.shape[1:]))
        for _ in range(ROUNDS):
            masks = nn.sigmoid(stop_gradient(logits))
            clues = jax.vmap(_clues)(keys, masks, evidence, tracks)
            logits += self.mender(splitting.centres(mass[:, None] * masks), clues, level, dtype)
            rounds.append(intensity[:, None] * nn.sigmoid(logits)[:, :, None])
            layers = stop_gradient(rounds[-1])
            paths = self.prior(splitting.centres(abs(layers).max(2)), backward, steps, x.shape[2:4])
            tracks = _track(layers, stop_gradient(paths), evidence, moved)
            level, moved = noise_level(channel), tracks.moved
        assert tracks is not None
        placed = matching.move(jnp.stack(rounds, 2), tracks.spectra[:, :, None, :frames])
        made = _reversed(jax.vmap(matching.overlay)(placed).swapaxes(1, 2), backward)
        made = background[None] + 2 * rearrange(made, "b n r c h w -> r b n h w c")
        return Motion(made, jax.vmap(jax.vmap(Paths.nll))(paths, tracks.scores).mean(1))

    def declare(self, keys: int) -> None:
        """Makes the weights for this many key frames, without the cost of tracing a call."""
        middles, clues = jnp.zeros((1, self.layers, 2)), CLUES + 2 * keys
        self.mender(middles, jnp.zeros((1, self.layers, clues, 1, 1)), jnp.ones(1), "float32")
        self.prior(middles, jnp.zeros(1), np.ones(1), (1, 1))


def layered(keys: ConfigDict) -> Layered:
    """From the config's `network` keys."""
    unet = VideoUNet(keys.widths, keys.blocks, keys.patch, keys.attention)
    return Layered(splitting.MaskRefiner(unet, keys.window), PathPrior(), keys.layers)


_track = jax.jit(jax.vmap(matching.track))


def evidence_of(channel: Channel, signal: Array, keys: Array, backward: Array) -> Evidence:
    """`signal` is c · intensity + s z / 2 in each mode. A second key frame has no noise."""
    gain = channel.signal * power(channel.variances / 4 + SLACK * channel.signal**2, -1.0)
    pull = _reversed(per_mode(channel.modes, gain, signal), backward)
    precision = _reversed(fold(channel.modes, gain * channel.signal), backward)
    precision = jnp.pad(_reversed(precision.mT, backward), [(0, 0), *[(0, keys.shape[1])] * 2])
    is_key = np.arange(precision.shape[1]) >= pull.shape[1]
    return Evidence(
        jnp.concatenate([pull, keys / SLACK], 1), precision + np.diag(is_key)[None] / SLACK
    )


def _clues(keys: Array, masks: Array, evidence: Evidence, tracks: Tracks | None) -> Array:
    """What the mask refiner sees of one clip, [layers, clues, H, W], lined up with each layer."""
    mass = abs(keys[0]).max(0, keepdims=True)
    peak = mass.max() + 1e-3
    own = mass * masks / peak
    clues = [2 * mass / peak, 2 * own, 2 * (own.sum(0, keepdims=True) - own), masks - 0.5]
    if tracks is None:
        clues += [0 * mass] * (2 * len(keys) - 1)
        return jnp.stack(jnp.broadcast_arrays(*clues), 1)
    others = jax.vmap(matching.covered, (None, 0))(tracks.moved, jnp.arange(len(masks)))
    left = (1 - abs(others)) * evidence.unexplained(matching.overlay(tracks.moved))[None]
    wanted = (matching.move_back(left, tracks.spectra) * keys[:1] / (mass[None] + 1e-6)).mean(1)
    certainty = jnp.trace(evidence.precision)
    clues.append(wanted * power(certainty * (1 + DOUBT * certainty), -0.5))
    if len(keys) > 1:  # The other key frame, and what covers the layer there.
        for frame in (keys[None, -1:], others[:, -1:]):
            clues.append(2 * matching.move_back(abs(frame), tracks.spectra[:, -1:]).max(1) / peak)
    return jnp.stack(jnp.broadcast_arrays(*clues), 1)


def _to_intensity(difference: Array) -> Array:
    return rearrange(difference, "b n h w c -> b n c h w") / 2


def _reversed(x: Array, backward: Array) -> Array:
    """Reverses the second axis of the examples that run backward."""
    return jnp.where(backward.reshape(-1, *[1] * (x.ndim - 1)), x[:, ::-1], x)
