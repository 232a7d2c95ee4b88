"""PSNR and SSIM, frame by frame, in float64."""

from collections.abc import Iterator

import numpy as np
from jax.typing import ArrayLike
from scipy.ndimage import gaussian_filter

from tcvbm_jax import pixels
from tcvbm_jax.errors import InputError

RADIUS = 5  # Of the SSIM window.


def paired(a: ArrayLike, b: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Two checked batches of clips of one shape."""
    a, b = pixels.checked_clips(a, "The first array"), pixels.checked_clips(b, "The second array")
    if a.shape != b.shape:
        raise InputError(f"The arrays must have one shape, but have {a.shape} and {b.shape}.")
    return a, b


def psnr(a: ArrayLike, b: ArrayLike) -> float:
    """The PSNR of each frame, with peak 1 and at most 100 dB, averaged."""
    return float(_decibels(_frame_errors(a, b)).mean())


def pooled_psnr(a: ArrayLike, b: ArrayLike) -> float:
    """The PSNR of the mean error over all frames."""
    return float(_decibels(_frame_errors(a, b).mean()))


def ssim(a: ArrayLike, b: ArrayLike) -> float:
    """SSIM with an 11x11 Gaussian window of σ = 1.5, where it fits, over frames and channels."""
    return float(np.mean([_clip_ssim(x, y) for x, y in _clips(a, b)]))


def check_ssim(shape: tuple[int, ...]) -> None:
    """The window must fit in a frame."""
    if min(shape[-3:-1]) <= 2 * RADIUS:
        raise InputError(f"SSIM needs frames of at least 11x11 pixels, not {shape[-3:-1]}.")


def _clips(a: ArrayLike, b: ArrayLike) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for x, y in zip(*paired(a, b), strict=True):
        yield pixels.to_unit(x).astype(np.float64), pixels.to_unit(y).astype(np.float64)


def _frame_errors(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    return np.array([np.square(x - y).mean((1, 2, 3)) for x, y in _clips(a, b)])


def _decibels(error: np.ndarray) -> np.ndarray:
    return -10 * np.log10(np.maximum(error, 1e-10))


def _clip_ssim(x: np.ndarray, y: np.ndarray) -> float:
    check_ssim(x.shape)
    blurred = gaussian_filter(
        np.stack([x, y, x * y, x * x + y * y]), 1.5, radius=RADIUS, axes=(2, 3)
    )
    mean_x, mean_y, products, squares = blurred[:, :, RADIUS:-RADIUS, RADIUS:-RADIUS]
    cross, energy = mean_x * mean_y, mean_x**2 + mean_y**2
    luminance = (2 * cross + 0.01**2) / (energy + 0.01**2)
    structure = (2 * (products - cross) + 0.03**2) / (squares - energy + 0.03**2)
    return float((luminance * structure).mean())
