"""Large frames are interpolated at half the size, where that takes a quarter of the work.

The key frames are then blended along the motion that was found, at both sizes. The large blend
keeps their fine detail, and gains what the model's frame has over the small one.
"""

from collections.abc import Callable

import numpy as np

FINEST = np.float32(2**16 - 1)  # White, in frames that are yet to be rounded.

type Interpolator = Callable[[np.ndarray, np.float32], tuple[np.ndarray, np.ndarray]]


def at_half_size(interpolate: Interpolator, pair: np.ndarray) -> np.ndarray:
    """New frames for `pair`, [2, H, W, C], in its type.

    `interpolate` takes a pair, and the value that white is to have in the new frames. It gives
    those frames and their `candidates.sources`.
    """
    import cv2

    def scaled(x: np.ndarray, times: float, method: int = cv2.INTER_LINEAR) -> np.ndarray:
        return np.atleast_3d(cv2.resize(x, None, fx=times, fy=times, interpolation=method))

    def moved(frame: np.ndarray, source: np.ndarray) -> np.ndarray:
        times, method = len(frame) // len(source), cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP
        flow = scaled(source[..., 1::-1] * (times / 2), times)
        found = cv2.remap(np.float32(frame), flow, None, method, None, cv2.BORDER_REPLICATE)
        return np.atleast_3d(found) * scaled(source[..., 2], times)

    def restored(made: np.ndarray, sources: np.ndarray) -> np.ndarray:
        gained = made * (white / FINEST) - sum(map(moved, small, sources, strict=True))
        frame = scaled(gained + 0.5, 2, cv2.INTER_CUBIC)
        for side, source in zip(large, sources, strict=True):
            frame += moved(side, source)
        return frame.clip(0, white, frame)[:height, :width].astype(pair.dtype)

    (height, width), white = pair.shape[1:3], np.iinfo(pair.dtype).max
    large = np.pad(pair, ((0, 0), (0, -height % 4), (0, -width % 4), (0, 0)), "edge")
    small = np.stack([scaled(np.float32(x), 0.5, cv2.INTER_AREA) for x in large])
    return np.stack(list(map(restored, *interpolate(small, FINEST), strict=True)))
