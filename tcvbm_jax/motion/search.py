"""Large motion between two frames, by OpenCV's dense inverse search (Kroeger et al., 2016)."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.support.pixels import is_traced

# A patch's side, the rounds of smoothing, and whether brightness may change. The first search is
# exact where motion is smooth, and the second keeps the edges of what moves fast.
SEARCHES = ((4, 4, True), (3, 0, False))
STRIDE, DESCENTS, SMOOTHNESS = 2, 12, 40
# Every shift of up to REACH is tried on frames that are reduced COARSE times more, over a WINDOW.
COARSE, REACH, WINDOW = 4, 8, 7
FAR = 0.2  # What each step of a shift costs, in levels of 8 bits.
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
    for side, rounds, lenient in SEARCHES:
        dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        dis.setFinestScale(0)
        dis.setPatchSize(side)
        dis.setPatchStride(STRIDE)
        dis.setVariationalRefinementIterations(rounds)
        dis.setVariationalRefinementAlpha(SMOOTHNESS)
        dis.setUseMeanNormalization(lenient)
        dis.setGradientDescentIterations(DESCENTS)
        onward, back = (
            dis.calc(*x, None if lenient else _best_shifts(*x))  # type: ignore[arg-type]
            for x in ((first, last), (last, first))
        )
        flows.append([2 * onward, -2 * back])
    return np.stack(flows)[:, :, :height, :width, ::-1]


def _best_shifts(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """A lead for the search, which by itself loses what moves farther than it is large."""
    import cv2

    height, width = (size // COARSE for size in first.shape)
    one, other = (
        cv2.resize(x, (width, height), interpolation=cv2.INTER_AREA) for x in (first, last)
    )
    other, shifts = np.pad(other, REACH, "edge"), np.indices((2 * REACH + 1,) * 2).reshape(2, -1).T
    errors = (cv2.absdiff(one, other[y : y + height, x : x + width]) for x, y in shifts)
    costs = np.stack([cv2.boxFilter(x, cv2.CV_32F, (WINDOW, WINDOW)) for x in errors], -1)
    flows = (shifts - REACH).astype(np.float32)
    best = cv2.medianBlur(flows[(costs + FAR * np.hypot(*flows.T)).argmin(-1)], 3)
    return cv2.resize(COARSE * best, first.shape[::-1], interpolation=cv2.INTER_NEAREST)
