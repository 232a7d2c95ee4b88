"""Finds scene cuts: a change that motion does not explain, and that is sudden."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from einops import reduce
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from tcvbm_jax.media.video import Frame, pixels_of, plain, to_image

THUMBNAIL, BLOCK, REACH = 32, 8, 3  # Each block of a thumbnail may move this far.
LARGE = 0.04  # Of the pixel range, on average over a thumbnail.
SUDDEN = 2.5  # Times the changes around it.
AROUND = 2  # The changes on each side that it is compared with.


def mark_cuts(frames: Iterable[Frame]) -> Iterator[tuple[Frame, bool]]:
    """Each frame, and whether a new scene starts with it. Reads a few frames ahead."""
    waiting: deque[Frame] = deque()
    pairs = itertools.pairwise(map(_thumbnail, pixels_of(frames, waiting)))
    changes = itertools.starmap(_change, pairs)
    padded = itertools.chain([np.nan] * (AROUND + 1), changes, [np.nan] * AROUND)
    window = list(itertools.islice(padded, 2 * AROUND))
    for change in padded:
        window = [*window[-2 * AROUND :], change]
        others = [x for i, x in enumerate(window) if i != AROUND and not np.isnan(x)]
        # The second largest, so that two cuts close together do not hide each other.
        usual = sorted(others)[-2:][0] if others else LARGE
        yield waiting.popleft(), window[AROUND] > max(LARGE, SUDDEN * usual)


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    image = to_image(plain(pixels))
    small = image.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR, reducing_gap=2)
    return np.atleast_3d(np.asarray(small, np.float32) / 255).transpose(2, 0, 1)


def _change(before: np.ndarray, after: np.ndarray) -> float:
    """The mean difference that is left when each block is moved to where it matches best."""
    padded = np.pad(before, ((0, 0), (REACH, REACH), (REACH, REACH)), "edge")
    moved = sliding_window_view(padded, (THUMBNAIL, THUMBNAIL), (1, 2))
    errors = abs(moved - after[:, None, None]).mean(0)
    blocks = reduce(errors, "y x (h i) (w j) -> (y x) h w", "mean", i=BLOCK, j=BLOCK)
    return float(blocks.min(0).mean())
