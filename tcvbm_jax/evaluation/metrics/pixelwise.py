"""PSNR and SSIM, frame by frame. Each gives a float, or an array under `jit`, `vmap` and `grad`."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from tcvbm_jax.support import pixels
from tcvbm_jax.support.errors import InputError

RADIUS = 5  # Of the SSIM window.
BELL = np.exp(-0.5 * (np.arange(-RADIUS, RADIUS + 1) / 1.5) ** 2)


def paired(a: ArrayLike, b: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Two checked batches of clips of one shape."""
    a, b = pixels.checked_clips(a, "The first array"), pixels.checked_clips(b, "The second array")
    if a.shape != b.shape:
        raise InputError(f"The arrays must have one shape, but have {a.shape} and {b.shape}.")
    return a, b


def psnr(a: ArrayLike, b: ArrayLike) -> float:
    """The PSNR of each frame, with peak 1 and at most 100 dB, averaged.

    >>> round(psnr(np.zeros((1, 2, 4, 4, 1)), np.full((1, 2, 4, 4, 1), 0.1)))
    20
    """
    return _number(_decibels(_frame_errors(*paired(a, b))).mean())


def pooled_psnr(a: ArrayLike, b: ArrayLike) -> float:
    """The PSNR of the mean error over all frames, which a few exact frames cannot lift."""
    return _number(_decibels(_frame_errors(*paired(a, b)).mean()))


def ssim(a: ArrayLike, b: ArrayLike) -> float:
    """SSIM with an 11x11 Gaussian window of σ = 1.5, where it fits, over frames and channels."""
    a, b = paired(a, b)
    check_ssim(a.shape)
    return _number(_ssim(a, b))


def check_ssim(shape: tuple[int, ...]) -> None:
    """The window must fit in a frame."""
    if min(shape[-3:-1]) <= 2 * RADIUS:
        raise InputError(f"SSIM needs frames of at least 11x11 pixels, not {shape[-3:-1]}.")


def _number(x: Array) -> float:
    return x if pixels.is_traced(x) else float(x)  # type: ignore[return-value]


def _frames(*clips: Array) -> list[Array]:
    return [x.reshape(-1, *x.shape[2:]) for x in clips]


@jax.jit
def _frame_errors(a: Array, b: Array) -> Array:
    def error(pair: list[Array]) -> Array:
        return jnp.square(pixels.to_unit(pair[0]) - pixels.to_unit(pair[1])).mean()

    return jax.lax.map(error, _frames(a, b))


def _decibels(error: Array) -> Array:
    return jnp.where(error > 1e-10, -10 * jnp.log10(jnp.maximum(error, 1e-10)), 100)


@jax.jit
def _ssim(a: Array, b: Array) -> Array:
    def frame(pair: list[Array]) -> Array:
        """From the sum and the difference, so that float32 does not cancel where they agree."""
        p, q = (jnp.moveaxis(pixels.to_unit(x), 2, 0) for x in pair)
        plus, minus = p + q - 1, p - q
        moments = _windowed(_windowed(jnp.stack([plus, minus, plus**2, minus**2]), 2), 3)
        plus, minus, plus_square, minus_square = moments
        level, gap = (plus + 1) ** 2, minus**2
        spread, noise = plus_square - plus**2, minus_square - gap
        luminance = 1 - 2 * gap / (level + gap + 2 * 0.01**2)
        return (luminance * (1 - 2 * noise / (spread + noise + 2 * 0.03**2))).mean()

    return jax.lax.map(frame, _frames(a, b)).mean()


def _windowed(x: Array, axis: int) -> Array:
    size, weights = x.shape[axis] - 2 * RADIUS, (BELL / BELL.sum()).tolist()
    taps = (w * jax.lax.slice_in_dim(x, i, i + size, 1, axis) for i, w in enumerate(weights))
    return jnp.asarray(sum(taps))
