"""What training and evaluation ask of a source of clips."""

from typing import Protocol

import numpy as np

NO_CLIPS = np.zeros(0, np.uint64)


class Source(Protocol):
    """Clips are [count, frames, H, W, C], as uint8, as floats in [0, 1], or as a field."""

    name: str
    fingerprint: str  # Changes when the clips do.
    shape: tuple[int, ...]  # (frames, H, W, C)
    is_field: bool = False
    outputs: int = 0  # Of pairs: the last so many channels are the target.
    augment: bool = False  # Whether training clips are flipped and turned, where they can be.

    def training(self, first: int, count: int) -> np.ndarray:
        """A stretch of the endless training series. Each clip depends on its index alone."""

    def trained_on(self) -> np.ndarray:
        """A hash of each stored clip that `training` may draw from."""

    def unseen(self, count: int, trained_on: np.ndarray) -> np.ndarray:
        """Up to `count` clips whose hashes are not in `trained_on`, always the same ones."""

    def others(self, count: int, trained_on: np.ndarray) -> tuple[np.ndarray, str] | None:
        """`count` real clips apart from the `unseen` ones, and what they are; or None."""
