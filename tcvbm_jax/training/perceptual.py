"""A perceptual loss: the distance between unit-length features of VGG-16, at half the size.

It makes a network that cannot be right choose what looks whole, and not a speckled mixture.
"""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.motion.images import halve, pad_to_multiple
from tcvbm_jax.networks.layers import convolve
from tcvbm_jax.support import pixels, weights
from tcvbm_jax.support.errors import InputError

STAGES = (2, 2, 3, 3)  # The convolutions in each of those that count.


def perceptual_distance(made: Array, truth: Array) -> Array:
    """The mean over frames [..., H, W, C] in [−1, 1], in grey or in colour."""
    pairs = zip(_features(made), _features(truth), strict=True)
    return jnp.asarray(sum(jnp.square(a - b).sum(-1).mean() for a, b in pairs))


def check_perceptual(channels: int, is_field: bool) -> None:
    """Fails now if the data is no picture, or if the weights are missing."""
    if is_field or channels not in (1, 3):
        raise InputError("train.perceptual is for pictures, in grey or in colour.")
    weights.load("vgg", "train.perceptual")


def _features(frames: Array) -> Iterator[Array]:
    x = pixels.to_channels(frames.reshape(-1, *frames.shape[-3:]), 3)
    x = (x - weights.SHIFT[None, None, None]) / weights.SCALE[None, None, None]
    layers = iter(weights.load("vgg"))
    for count in STAGES:
        x = halve(pad_to_multiple(x, 2))
        for _ in range(count):
            kernel, bias = next(layers)
            x = jax.nn.relu(convolve(x, jnp.asarray(kernel)) + bias[None, None, None])
        yield x * jax.lax.rsqrt(jnp.square(x).sum(-1, keepdims=True) + 1e-6)
