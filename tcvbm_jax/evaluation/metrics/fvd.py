"""Fréchet Video Distance: between Gaussians fitted to the I3D logits of two sets of clips.

FVD = |μ₁ − μ₂|² + tr Σ₁ + tr Σ₂ − 2 tr (Σ₁ Σ₂)^½, with covariances over n − 1.
"""

import contextlib
import hashlib
import io

import numpy as np
from jax.typing import ArrayLike

from tcvbm_jax.evaluation.metrics import i3d
from tcvbm_jax.support import pixels, weights
from tcvbm_jax.support.devices import map_examples, on_first_host
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import cache_folder, read_array, write_bytes

MIN_FRAMES = 9  # I3D halves time three times, and then averages pairs.


def fvd(a: ArrayLike, b: ArrayLike) -> float:
    """The FVD between two sets of clips. Values compare only at equal numbers of clips."""
    a, b = pixels.checked_clips(a, "The first array"), pixels.checked_clips(b, "The second array")
    for clips in (a, b):
        check_fvd(clips.shape)
    layers = weights.load("i3d")
    return frechet(features(layers, a), features(layers, b))


def cached_fvd(a: np.ndarray, b: np.ndarray) -> float:
    """As `fvd`, keeping the logits on disk: real clips and baselines recur from run to run."""
    return frechet(_cached_features(a), _cached_features(b))


def check_fvd(shape: tuple[int, ...]) -> None:
    """FVD needs a covariance, enough frames for I3D, and grey or colour."""
    if shape[0] < 2:
        raise InputError(f"FVD needs at least 2 clips, but has {shape[0]}.")
    if shape[1] < MIN_FRAMES:
        raise InputError(f"FVD needs clips of at least {MIN_FRAMES} frames, not {shape[1]}.")
    if shape[-1] not in (1, 3):
        raise InputError(f"FVD needs 1 or 3 channels, not {shape[-1]}.")


def frechet(a: np.ndarray, b: np.ndarray) -> float:
    """The distance between two sets of rows.

    With Σ = RᵀR, tr (Σ₁ Σ₂)^½ is the sum of the singular values of R₁ R₂ᵀ. That stays real and
    accurate when there are fewer rows than columns, where a matrix square root does not.
    """
    a, b = a.astype(np.float64), b.astype(np.float64)
    ra, rb = (np.linalg.qr((x - x.mean(0)) / np.sqrt(len(x) - 1)).R for x in (a, b))
    spread = np.square(ra).sum() + np.square(rb).sum() - 2 * np.linalg.norm(ra @ rb.T, "nuc")
    return float(np.square(a.mean(0) - b.mean(0)).sum() + max(spread, 0))


def features(layers: weights.Layers, clips: np.ndarray) -> np.ndarray:
    """The 400 logits of each clip."""
    return map_examples(i3d.logits, None, i3d.prepare(layers), (clips,), per_device=1)


def _cached_features(clips: np.ndarray) -> np.ndarray:
    layers = weights.load("i3d")
    digest = hashlib.sha256(repr((clips.shape, clips.dtype)).encode())
    for array in (clips, *(bias for _, bias in layers)):
        digest.update(np.ascontiguousarray(array).data)
    path = cache_folder() / "features" / f"{digest.hexdigest()}.npy"

    def read() -> np.ndarray | None:
        with contextlib.suppress(InputError):
            return read_array(path)
        return None

    logits = on_first_host(read)
    if logits is None:
        logits, file = features(layers, clips), io.BytesIO()
        np.save(file, logits)
        with contextlib.suppress(InputError):  # The score does not depend on the cache.
            on_first_host(lambda: write_bytes(path, file.getvalue()))
    return logits
