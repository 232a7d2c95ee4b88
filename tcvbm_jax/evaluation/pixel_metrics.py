"""PSNR and SSIM, frame by frame."""

from collections.abc import Iterator

import numpy as np
from jax.typing import ArrayLike

from tcvbm_jax import pixels
from tcvbm_jax.errors import InputError

RADIUS = 5  # Of the SSIM window.
BLOCK = 32  # Rows that one matrix product blurs.
_BELL = np.exp(-0.5 * (np.arange(-RADIUS, RADIUS + 1) / 1.5) ** 2)
BANDS = np.array([np.pad(_BELL / _BELL.sum(), (i, BLOCK - 1 - i)) for i in range(BLOCK)], "f4")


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
        yield pixels.to_unit(x), pixels.to_unit(y)


def _frame_errors(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    differences = ((x - y).reshape(*x.shape[:2], -1) for x, y in _clips(a, b))
    return np.array([np.vecdot(d, d).mean(1, np.float64) / d.shape[2] for d in differences])


def _decibels(error: np.ndarray) -> np.ndarray:
    return -10 * np.log10(np.maximum(error, 1e-10))


def _clip_ssim(x: np.ndarray, y: np.ndarray) -> float:
    """From the frames' sum and difference, so that float32 does not cancel where they agree."""
    check_ssim(x.shape)
    parts = 1 + x.size // 2**16  # A few frames at a time stay in the processor's cache.
    total, count = 0.0, 0
    for p, q in zip(*(np.array_split(z, min(parts, len(z))) for z in (x, y)), strict=True):
        plus, minus = (np.moveaxis(z, 3, 1).copy() for z in (p + q - 1, p - q))
        moments = np.stack([plus, minus, plus * plus, minus * minus])
        plus, minus, plus_square, minus_square = _blur_rows(_blur_rows(moments).swapaxes(-1, -2))
        level, gap = (plus + 1) ** 2, minus**2
        spread, noise = plus_square - plus**2, minus_square - gap
        luminance = 1 - 2 * gap / (level + gap + 2 * 0.01**2)
        structure = 1 - 2 * noise / (spread + noise + 2 * 0.03**2)
        total, count = total + (luminance * structure).sum(dtype=np.float64), count + gap.size
    return float(total / count)


def _blur_rows(x: np.ndarray) -> np.ndarray:
    """The Gaussian window along the last axis but one, where it fits."""
    out = np.empty((*x.shape[:-2], x.shape[-2] - 2 * RADIUS, x.shape[-1]), np.float32)
    for start in range(0, out.shape[-2], BLOCK):
        rows = x[..., start : start + BLOCK + 2 * RADIUS, :]
        bands = BANDS[: rows.shape[-2] - 2 * RADIUS, : rows.shape[-2]]
        np.matmul(bands, rows, out=out[..., start : start + BLOCK, :])
    return out
