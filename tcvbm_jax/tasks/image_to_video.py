"""Image-to-video and prediction: the frames that follow the first few. b = (x⁰, 0, ..., 0)."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

from tcvbm_jax.motion.advection import carried, paths_back, steady_flow
from tcvbm_jax.motion.warping import inside, warp
from tcvbm_jax.tasks.task import Context, Task, along_frames, beside

GROWTH = 2  # Brings the change along a track to about unit size.


@dataclasses.dataclass(frozen=True)
class ImageToVideo(Task):
    """Each frame is guided by the trivial answer and by its distance from the given frames.

    From several, it also sees how each point has changed on its way, and which come from outside.
    """

    given: int = 1

    guess_name, stream = "still", "onward"

    @property
    def lead(self) -> int:  # type: ignore[override]
        """`given`."""
        return self.given

    def guess(self, given: Array) -> Array:
        """One frame is held still. Several show a motion, along which the last goes on."""
        return self.context(given).guess

    def context(self, given: Array) -> Context:
        """The prior ties the first new frame to the last given one."""
        index, last = np.arange(self.length), given[:, -1:]
        distance, b = along_frames(index / 4 - 1), last * along_frames(index == 0)
        if self.given == 1:
            still = jnp.repeat(last, self.length, 1)
            return Context(given, given, still, beside(still, distance), b)
        flow = steady_flow(given)
        paths = paths_back(flow, max(self.length, self.given - 1))
        ages = range(1, self.given)
        earlier = jnp.stack([warp(given[:, -1 - age], paths[age - 1]) for age in ages]).mean(0)
        paths = paths[: self.length]
        guess, before = jnp.split(carried(beside(last[:, 0], earlier), paths), 2, -1)
        guide = beside(guess, GROWTH * (guess - before), jax.vmap(inside, 0, 1)(paths), distance)
        # Tracks hold whole pixels, so their steps vary, to keep up with the paths.
        steps = jnp.diff(jnp.round(paths), axis=0, prepend=0)
        return Context(given, given, guess, guide, b, rearrange(steps, "n k b h w 1 -> b n h w k"))
