"""Pixels: uint8 or float in [0, 1] outside the model, and float in [−1, 1] inside it."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from tcvbm_jax.support.errors import InputError

LUMA = (0.299, 0.587, 0.114)
SLACK = 1e-3  # Rounding may leave floats this far outside [0, 1].


def is_traced(tree: Any) -> bool:
    """Whether any value is still unknown, as under `jit`, `vmap` and `grad`."""
    return any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(tree))


def checked(pixels: Any, what: str) -> np.ndarray:
    """The pixels as uint8 or float32, if they lie in the range of their type or are traced."""
    if is_traced(pixels):
        return pixels.astype(np.uint8 if pixels.dtype.kind in "iu" else np.float32)
    x = np.asarray(pixels)
    if x.dtype == np.uint8:
        return x
    if x.dtype.kind not in "biuf" and x.dtype != jnp.bfloat16:
        raise InputError(f"{what} holds {x.dtype}, not pixels.")
    whole = x.dtype.kind in "iu"
    low, high = float(x.min()), float(x.max())
    if not np.isfinite([low, high]).all():
        raise InputError(f"{what} holds NaN or infinite values.")
    if low < -SLACK or high > (255 if whole else 1) + SLACK:
        raise InputError(
            f"{what} holds {x.dtype} values from {low:g} to {high:g}. "
            "Pixels must be integers in the range 0 to 255, or floats in the range 0 to 1."
        )
    x = x.astype(np.uint8 if whole else np.float32, copy=False)
    return x if whole or (low >= 0 and high <= 1) else np.clip(x, 0, 1)


def checked_clips(
    clips: ArrayLike, what: str, check: Callable[[Any, str], np.ndarray] = checked
) -> np.ndarray:
    """`check`, for an array that must be [batch, frames, H, W, C]."""
    shape = np.shape(clips)
    if len(shape) != 5 or 0 in shape:
        raise InputError(
            f"{what} must have shape [batch, frames, height, width, channels], but has {shape}."
        )
    return check(clips, what)


def to_unit[Pixels: (Array, np.ndarray)](pixels: Pixels) -> Pixels:
    """Checked pixels as float32 in [0, 1]."""
    return pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    """Checked pixels as uint8."""
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels * 255).astype(np.uint8)


def to_signed(pixels: Array) -> Array:
    """Checked pixels as float32 in [−1, 1]. Black and white are exactly −1 and 1."""
    if pixels.dtype == jnp.uint8:
        return jnp.where(pixels == 255, 1, pixels.astype(jnp.float32) / 127.5 - 1)
    return 2 * pixels - 1


def to_channels(pixels: Array, channels: int) -> Array:
    """Grey as colour, or colour as grey, or else the pixels as they are."""
    if pixels.shape[-1] > channels:
        return jnp.matmul(pixels, np.array(LUMA, np.float32)[:, None], precision="highest")
    return jnp.broadcast_to(pixels, (*pixels.shape[:-1], channels))
