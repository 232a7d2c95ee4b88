"""Layers that the networks share. All take [..., H, W, C]."""

import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

from tcvbm_jax.networks.winograd import convolve_by_tiles

WIDE = 16  # With fewer channels, Winograd's form saves little, and takes longer to compile.


class Linear(nn.Module):
    """A dense layer, as one plain matrix product: CPUs differentiate that best."""

    features: int
    zero: bool = False
    planar: tuple[bool, bool] = (False, False)  # Whether channels come, and go, as the first axis.

    @nn.compact
    def __call__(self, x: Array, *more: Array) -> Array:
        """The channels of all inputs to `features`, in the precision of `x`. None is copied."""
        comes, goes = self.planar
        sides, axis = (x.shape[1:], 0) if comes else (x.shape[:-1], 1)
        flats = [z.reshape((len(z), -1) if comes else (-1, z.shape[-1])) for z in (x, *more)]
        *ends, channels = itertools.accumulate(z.shape[axis] for z in flats)
        kernel, bias = _weights(self, (channels, self.features), self.zero, x)
        pairs = zip(flats, jnp.split(kernel, ends), strict=True)
        if goes:
            planes = sum((jnp.tensordot(k, z, (0, axis)) for z, k in pairs), bias[:, None])
            return planes.reshape(-1, *sides)
        rows = sum((jnp.tensordot(z, k, (axis, 0)) for z, k in pairs), bias[None])
        return rows.reshape(*sides, -1)


class Conv(nn.Module):
    """A 3x3 convolution with zero padding."""

    features: int
    zero: bool = False

    @nn.compact
    def __call__(self, x: Array) -> Array:
        """[..., H, W, C] to [..., H, W, features], in the precision of `x`."""
        kernel, bias = _weights(self, (3, 3, x.shape[-1], self.features), self.zero, x)
        y = convolve(x.reshape(-1, *x.shape[-3:]), kernel)
        return (y + bias[None, None, None]).reshape(*x.shape[:-1], -1)


def convolve(images: Array, kernel: Array) -> Array:
    """[batch, H, W, C] by a kernel [3, 3, C, features], in the form that suits the device."""
    if jax.default_backend() != "cpu":
        return _convolve(images, kernel)
    gains = images.dtype == jnp.float32 and min(kernel.shape[2:]) >= WIDE
    return (convolve_by_tiles if gains else _convolve_on_cpu)(images, kernel)


def fold_pixels(x: Array, k: int) -> Array:
    """Moves each k x k block of pixels into the channels."""
    return rearrange(x, "... (h i) (w j) c -> ... h w (i j c)", i=k, j=k)


def unfold_pixels(x: Array, k: int) -> Array:
    """The inverse of `fold_pixels`."""
    return rearrange(x, "... h w (i j c) -> ... (h i) (w j) c", i=k, j=k)


def with_neighbours(h: Array) -> Array:
    """Joins to each frame of [batch, N, H, W, C] the one before and the one after, or zeros."""
    padded = jnp.pad(h, ((0, 0), (1, 1), (0, 0), (0, 0), (0, 0)))
    return jnp.concatenate([padded[:, i : i + h.shape[1]] for i in range(3)], -1)


def sinusoids(x: Array, frequencies: np.ndarray) -> Array:
    """[batch] to [batch, 2 x frequencies]."""
    angles = x[:, None] * frequencies[None]
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1)


def _weights(
    module: nn.Module, shape: tuple[int, ...], zero: bool, like: Array
) -> tuple[Array, Array]:
    init = nn.initializers.zeros if zero else nn.initializers.lecun_normal()
    kernel = module.param("kernel", init, shape)
    bias = module.param("bias", nn.initializers.zeros, shape[-1:])
    return kernel.astype(like.dtype), bias.astype(like.dtype)


def _convolve(x: Array, kernel: Array) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)


def _pull_back(saved: tuple[Array, Array], g: Array) -> tuple[Array, Array]:
    """OneDNN runs neither gradient as JAX writes it, but runs a convolution and a product."""
    x, kernel = saved
    padded = jnp.pad(g, ((0, 0), (1, 1), (1, 1), (0, 0)))
    shifts = [
        padded[:, i:, j:][:, : g.shape[1], : g.shape[2]] for i in (2, 1, 0) for j in (2, 1, 0)
    ]
    columns = jnp.concatenate(shifts, -1).reshape(-1, 9 * g.shape[-1])
    for_kernel = rearrange(
        x.reshape(len(columns), -1).T @ columns, "c (i j d) -> i j c d", i=3, j=3
    )
    return _convolve(g, kernel[::-1, ::-1].swapaxes(2, 3)), for_kernel


_convolve_on_cpu = jax.custom_vjp(_convolve)
_convolve_on_cpu.defvjp(lambda x, kernel: (_convolve(x, kernel), (x, kernel)), _pull_back)
