"""I3D (Carreira and Zisserman, 2017), trained on Kinetics-400, with its batch norms folded in."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
from einops import rearrange
from jax import Array

from tcvbm_jax.evaluation.metrics.convolution import Convolution, convolve, max_pool
from tcvbm_jax.processes.gaussian import EXACT
from tcvbm_jax.support import pixels
from tcvbm_jax.support.weights import Layers

SIZE = 224


class I3D(NamedTuple):
    """The first layer, the 56 hidden ones in order, and the last."""

    stem: tuple[Array, Array]
    hidden: list[Convolution]
    head: tuple[Array, Array]


@functools.lru_cache(maxsize=1)
def prepare(layers: Layers) -> I3D:
    """The weights in the form that `logits` takes."""
    stem, *hidden, head = layers
    return I3D(jax.device_put(stem), [Convolution.of(*x) for x in hidden], jax.device_put(head))


def logits(_: None, network: I3D, clips: Array) -> Array:
    """The 400 logits of a batch of one clip, which is first resized to 224x224."""
    (clip,), layers = pixels.to_signed(clips), iter(network.hidden)
    x = _stem(*network.stem, clip)  # From here on, [H, W, time, C].
    narrow, wide = next(layers), next(layers)
    x = wide(narrow(max_pool(x, (3, 3), (2, 2), "SAME")))
    for window, strides, blocks in (
        ((3, 3), (2, 2), 2),
        ((3,) * 3, (2,) * 3, 5),
        ((2,) * 3, (2,) * 3, 2),
    ):
        x = max_pool(x, window, strides, "SAME")
        for _block in range(blocks):
            x = _inception(layers, x)
    means = x.mean((0, 1))
    pooled = (means[1:] + means[:-1]).mean(0) / 2
    kernel, bias = network.head
    return (jnp.matmul(pooled, kernel[0, 0, 0], precision=EXACT) + bias)[None]


def _stem(kernel: Array, bias: Array, clip: Array) -> Array:
    """The 7x7x7 convolution of stride 2, as a 2D one on stacks of seven frames."""
    if clip.shape[-1] == 1:  # Grey stands for three equal channels.
        kernel = kernel.sum(3, keepdims=True)
    frames, shape = len(clip), (len(clip), SIZE, SIZE, clip.shape[-1])
    clip = jax.image.resize(clip, shape, "bilinear", antialias=False)
    (pad,) = jax.lax.padtype_to_pads((frames,), (7,), (2,), "SAME")
    padded = jnp.pad(clip, [pad, (0, 0), (0, 0), (0, 0)])
    stacks = jnp.stack([padded[i : i + frames : 2] for i in range(7)])
    stacks = rearrange(stacks, "k t h w c -> h w t (k c)")
    x = convolve(stacks, rearrange(kernel, "k h w c o -> h w (k c) o"), 2, "SAME")
    return jax.nn.relu(x + bias[None, None, None])


def _inception(layers: Iterator[Convolution], x: Array) -> Array:
    direct, narrow1, wide1, narrow2, wide2, after_pool = (next(layers) for _ in range(6))
    pooled = max_pool(x, (3, 3, 3), (1, 1, 1), "SAME")
    return jnp.concatenate(
        [direct(x), wide1(narrow1(x)), wide2(narrow2(x)), after_pool(pooled)], -1
    )
