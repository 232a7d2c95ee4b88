"""Image-to-video and prediction: the frames that follow the first few. b = (x⁰, 0, ..., 0)."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.motion.advection import carried_forward
from tcvbm_jax.tasks.task import Context, Task, along_frames, beside


@dataclasses.dataclass(frozen=True)
class ImageToVideo(Task):
    """Each frame is guided by the trivial answer and by its distance from the given frames."""

    given: int = 1

    guess_name, stream = "still", "onward"

    @property
    def lead(self) -> int:  # type: ignore[override]
        """`given`."""
        return self.given

    def guess(self, given: Array) -> Array:
        """One frame is held still. Several show a motion, along which the last goes on."""
        if self.given == 1:
            return jnp.repeat(given, self.length, 1)
        return carried_forward(given, self.length)

    def context(self, given: Array) -> Context:
        """The prior ties the first new frame to the last given one."""
        index, guess = np.arange(self.length), self.guess(given)
        guide = beside(guess, along_frames(index / 4 - 1))
        return Context(given, given, guess, guide, given[:, -1:] * along_frames(index == 0))
