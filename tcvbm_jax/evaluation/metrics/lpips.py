"""LPIPS v0.1 (Zhang et al., 2018): a weighted distance between unit-length features."""

import functools
from collections.abc import Iterator
from importlib import resources
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array
from jax.typing import ArrayLike

from tcvbm_jax.evaluation.metrics.convolution import Convolution, convolve, max_pool
from tcvbm_jax.evaluation.metrics.pixelwise import paired
from tcvbm_jax.support import pixels, weights
from tcvbm_jax.support.devices import map_examples
from tcvbm_jax.support.errors import InputError, choose


class Backbone(NamedTuple):
    """How a network is laid out. LPIPS reads the end of each of its five stages."""

    stride: int  # Of the first convolution.
    margin: int
    stages: tuple[tuple[int, int], ...]  # The pooling window (1 for none), then the convolutions.
    smallest: int  # The smallest frame that it takes.
    chunk: int  # Pixels that a device scores at a time.


BACKBONES = {
    "alex": Backbone(4, 2, ((1, 0), (3, 1), (3, 1), (1, 1), (1, 1)), 31, 2**19),
    "vgg": Backbone(1, 1, ((1, 1), (2, 2), (2, 3), (2, 3), (2, 3)), 16, 2**15),
}


class Network(NamedTuple):
    """The first layer, the others in order, and the five learned weightings."""

    stem: tuple[Array, Array]
    hidden: list[Convolution]
    heads: list[Array]


def lpips(a: ArrayLike, b: ArrayLike, network: str = "alex") -> float:
    """The mean distance between frames, at their own size, on "alex" or "vgg"."""
    a, b = paired(a, b)
    check_lpips(a.shape, network)
    backbone, (height, width) = BACKBONES[network], a.shape[2:4]
    # AlexNet ends on 3x3 maps for frames of 64x64, and one tile of that size covers them.
    prepared = _prepare(
        weights.load(network), network, small=network == "alex" and height * width <= 64**2
    )
    frames = tuple(x.reshape(-1, *x.shape[2:]) for x in (a, b))
    per_device = max(1, backbone.chunk // (height * width))
    return float(map_examples(_distances, backbone, prepared, frames, per_device).mean())


def check_lpips(shape: tuple[int, ...], network: str) -> None:
    """Frames must be grey or colour, and outlast the network's pooling."""
    smallest = choose(BACKBONES, network, "The LPIPS network").smallest
    if min(shape[-3:-1]) < smallest or shape[-1] not in (1, 3):
        raise InputError(
            f"LPIPS needs frames of at least {smallest}x{smallest} pixels with 1 or 3 channels, "
            f"not {shape[-3:]}."
        )


@functools.lru_cache(maxsize=2)
def _prepare(layers: weights.Layers, network: str, small: bool) -> Network:
    stem, *rest = layers
    hidden = [Convolution.of(k, bias, 3 if small and len(k) == 3 else 4) for k, bias in rest]
    with (resources.files(__package__) / "lpips_heads.npz").open("rb") as file:
        stored = np.load(file)
        heads = [jnp.asarray(stored[f"{network}{i}"]) for i in range(5)]
    return Network(jax.device_put(stem), hidden, heads)


def _distances(backbone: Backbone, network: Network, a: Array, b: Array) -> Array:
    images = jnp.concatenate([pixels.to_signed(a), pixels.to_signed(b)])
    total = jnp.zeros(len(a))
    for x, head in zip(_features(backbone, network, images), network.heads, strict=True):
        unit = x / (jnp.sqrt(jnp.square(x).sum(-1, keepdims=True)) + 1e-10)
        squares = jnp.square(unit[:, :, : len(a)] - unit[:, :, len(a) :])
        total += (squares * head[None, None, None]).sum(-1).mean((0, 1))
    return total


def _features(backbone: Backbone, network: Network, images: Array) -> Iterator[Array]:
    (kernel, bias), layers = network.stem, iter(network.hidden)
    padding = [(backbone.margin, backbone.margin)] * 2
    # The input is standardised by channel. That is linear, so it moves into the kernel and the
    # bias, and a grey image then needs one channel's work.
    kernel = kernel / weights.SCALE[None, None, :, None]
    shift = jnp.broadcast_to(weights.SHIFT, (*images.shape[1:3], 1, 3))
    offset = bias[None, None, None] - convolve(shift, kernel, backbone.stride, padding)
    if images.shape[-1] == 1:
        kernel = kernel.sum(2, keepdims=True)
    x = convolve(rearrange(images, "n h w c -> h w n c"), kernel, backbone.stride, padding)
    x = jax.nn.relu(x + offset)
    for window, convolutions in backbone.stages:
        if window > 1:
            x = max_pool(x, (window, window), (2, 2), "VALID")
        for _ in range(convolutions):
            x = next(layers)(x)
        yield x
