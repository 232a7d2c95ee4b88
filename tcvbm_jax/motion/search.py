"""Large motion between two frames, by OpenCV's dense inverse search (Kroeger et al., 2016)."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.support.pixels import is_traced

# A patch's side and stride, the rounds of smoothing, and whether brightness may change. The first
# search holds together where motion is smooth, and the second keeps the edges of what moves fast.
SEARCHES = ((8, 4, 4, True), (3, 2, 1, False))
DESCENTS = 12
SMALLEST = 32  # The side that the search needs.


def search(pairs: Array | np.ndarray) -> Array | np.ndarray:
    """For frames [batch, 2, H, W, C] in [−1, 1], flows [batch, searches, 2, H / 2, W / 2, 2].

    Each is the motion from the first frame to the last, down and across, in pixels of the frames.
    One is held at the first frame's pixels, and one at the last's.
    """
    batch, _, height, width, _ = pairs.shape
    shape = (batch, len(SEARCHES), 2, -(-height // 2), -(-width // 2), 2)
    if not is_traced(pairs):
        return _search_each(pairs)
    result, pairs = jax.ShapeDtypeStruct(shape, jnp.float32), jax.lax.stop_gradient(pairs)
    return jax.pure_callback(_search_each, result, pairs, vmap_method="sequential")


def _search_each(pairs: Array | np.ndarray) -> np.ndarray:
    return np.stack([_search(*map(_small_grey, pair)) for pair in np.asarray(pairs, np.float32)])


def _small_grey(frame: np.ndarray) -> np.ndarray:
    import cv2

    even = np.pad(frame, [(0, size % 2) for size in frame.shape[:2]] + [(0, 0)], "edge")
    small = np.atleast_3d(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    weights = np.full(frame.shape[2], 127.5 / frame.shape[2], np.float32)
    return (small @ weights + 128).astype(np.uint8)


def _search(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    import cv2

    height, width = first.shape
    extra = [(0, max(SMALLEST - size, 0)) for size in first.shape]
    first, last, flows = np.pad(first, extra, "edge"), np.pad(last, extra, "edge"), []
    for side, stride, rounds, lenient in SEARCHES:
        dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        dis.setFinestScale(0)
        dis.setPatchSize(side)
        dis.setPatchStride(stride)
        dis.setVariationalRefinementIterations(rounds)
        dis.setUseMeanNormalization(lenient)
        dis.setGradientDescentIterations(DESCENTS)
        onward, back = (dis.calc(*x, None) for x in ((first, last), (last, first)))  # type: ignore[call-overload]
        flows.append([2 * onward, -2 * back])
    return np.stack(flows)[:, :, :height, :width, ::-1]
