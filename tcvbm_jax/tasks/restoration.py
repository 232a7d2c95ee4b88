"""Restoration: any mapping from a clip to another of its size, learned from pairs. b = 0."""

import dataclasses

import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.support import pixels
from tcvbm_jax.tasks.task import Context, Task


@dataclasses.dataclass(frozen=True)
class Restoration(Task):
    """A clip holds a pair: first the channels that are given, and then the target's."""

    outputs: int = 1

    guess_name = "input"

    @property
    def added_channels(self) -> int:
        """`outputs`."""
        return self.outputs

    def observe(self, clips: Array) -> Array:
        """The first channels."""
        return clips[..., : -self.outputs]

    def target[Clips: (Array, np.ndarray)](self, clips: Clips) -> Clips:
        """The last channels."""
        return clips[..., -self.outputs :]

    def guess(self, given: Array) -> Array:
        """The input, in grey or in colour as the target is. With other channels, mid-range."""
        if given.shape[-1] == self.outputs or {given.shape[-1], self.outputs} == {1, 3}:
            return pixels.to_channels(given, self.outputs)
        return jnp.zeros((*given.shape[:-1], self.outputs))

    def context(self, given: Array) -> Context:
        """Each frame is guided by its own input."""
        return Context(given, given[:, :0], self.guess(given), given, None)
