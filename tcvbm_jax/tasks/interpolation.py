"""Interpolation: the frames between two key frames. b = (x⁰, 0, ..., 0, xᴺ⁺¹)."""

import numpy as np
from jax import Array

from tcvbm_jax.tasks.task import Context, Task, along_frames, beside


class Interpolation(Task):
    """Each frame is guided by both key frames and by its place between them."""

    lead, trail, guess_name, stream = 1, 1, "crossfade", "between"

    def guess(self, given: Array) -> Array:
        """The cross-fade."""
        return given[:, :1] + self._places() * (given[:, 1:] - given[:, :1])

    def context(self, given: Array) -> Context:
        """The prior ties each end to its key frame."""
        first, last, index = given[:, :1], given[:, 1:], np.arange(self.length)
        guess = self.guess(given)
        b = first * along_frames(index == 0) + last * along_frames(index == index[-1])
        return Context(given, given, guess, beside(guess, first, last, 2 * self._places() - 1), b)

    def _places(self) -> Array:
        return along_frames(np.arange(1, self.length + 1) / (self.length + 1))
