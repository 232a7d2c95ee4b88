"""Image-to-video: the frames that follow a first one. b = (x⁰, 0, ..., 0)."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.tasks.task import Context, Task, along_frames, beside


class ImageToVideo(Task):
    """Each frame is guided by the first and by its distance from it."""

    lead, guess_name, stream = 1, "still", "onward"

    def guess(self, given: Array) -> Array:
        """The first frame, held still."""
        return jnp.repeat(given, self.length, 1)

    def context(self, given: Array) -> Context:
        """The prior ties the second frame to the first."""
        index, guess = np.arange(self.length), self.guess(given)
        guide = beside(guess, along_frames(index / 4 - 1))
        return Context(given, given, guess, guide, given * along_frames(index == 0))
