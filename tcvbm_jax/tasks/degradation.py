"""Low-resolution video as it really comes: shrunk by an unknown filter, and compressed."""

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange, reduce
from jax import Array
from jax.scipy import fft

from tcvbm_jax.support import pixels

SOFTEST = 1.2  # How far the filter may go from cubic to linear, and past it.
COMPRESSED = 0.5  # The share of clips.
STEPS = (0.004, 0.06)  # The range of the quantiser's finest step, on a pixel range of 2.
BLOCK = 8
YCBCR = np.array([pixels.LUMA, (-0.1687, -0.3313, 0.5), (0.5, -0.4187, -0.0813)], np.float32)


def degrade(key: Array, clip: Array, scale: int) -> Array:
    """One clip, [frames, H, W, C] in [−1, 1], at 1 / `scale` of its size."""
    frames, height, width, channels = clip.shape
    softness, boxy, compressed, coarseness = jax.random.uniform(key, (4,))
    shape = (frames, height // scale, width // scale, channels)
    linear, cubic = (jax.image.resize(clip, shape, kernel) for kernel in ("linear", "cubic"))
    box = reduce(clip, "n (h i) (w j) c -> n h w c", "mean", i=scale, j=scale)
    small = cubic + (softness * (SOFTEST + 0.3) - 0.3) * (linear - cubic)  # Below 0 it is sharper.
    small = jnp.where(boxy < 0.2, box, small)
    step = STEPS[0] * (STEPS[1] / STEPS[0]) ** coarseness
    small = jnp.where(compressed < COMPRESSED, _compress(small, step), small)
    return jnp.round((jnp.clip(small, -1, 1) + 1) * 127.5) / 127.5 - 1


def _compress(clip: Array, step: Array) -> Array:
    """What codecs share: colour at half the resolution, and rounded cosine transforms of blocks."""
    height, width, channels = clip.shape[1:]
    extra = ((0, 0), (0, -height % BLOCK), (0, -width % BLOCK), (0, 0))
    x = jnp.pad(clip, extra, "edge")
    if channels == 3:
        x = x @ YCBCR.T
        chroma = reduce(x[..., 1:], "n (h i) (w j) c -> n h w c", "mean", i=2, j=2)
        x = x.at[..., 1:].set(jax.image.resize(chroma, x[..., 1:].shape, "cubic"))
    blocks = rearrange(x, "n (h i) (w j) c -> (n h w c) i j", i=BLOCK, j=BLOCK)
    steps = step * (1 + np.indices((1, BLOCK, BLOCK)).sum(0) / 8)
    spectrum = fft.dctn(blocks, axes=(1, 2), norm="ortho")
    blocks = fft.idctn(jnp.round(spectrum / steps) * steps, axes=(1, 2), norm="ortho")
    sizes = {"h": x.shape[1] // BLOCK, "w": x.shape[2] // BLOCK, "c": channels}
    x = rearrange(blocks, "(n h w c) i j -> n (h i) (w j) c", **sizes)[:, :height, :width]
    return x @ np.linalg.inv(YCBCR).T if channels == 3 else x
