"""Super-resolution: every frame, `scale` times as large. b = 0."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.motion.images import weighted
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.tasks import degradation
from tcvbm_jax.tasks.task import Task

KERNELS = ("linear", "cubic", "lanczos3", "nearest")


@dataclasses.dataclass(frozen=True)
class SuperResolution(Task):
    """Each frame is guided by its own bicubic upscale."""

    scale: int = 4
    kernel: str = "linear"
    degrade: bool = False
    bounded: bool = True  # Pixels are, and fields are not.

    guess_name = "bicubic"

    @property
    def enlargement(self) -> int:
        """`scale`."""
        return self.scale

    def guess(self, given: Array) -> Array:
        """The bicubic upscale. Each new row takes five old ones, where `resize` would take all."""
        height, width = given.shape[2:4]
        wide = _resize(given, height, self.scale * width, kernel="cubic")
        lines = jnp.pad(
            wide.reshape(-1, height, 1, wide[0, 0, 0].size), ((0, 0), (2, 2), (0, 0), (0, 0))
        )
        matrix = jax.image.resize(np.eye(height), (self.scale * height, height), "cubic")
        rows, matrix = np.arange(self.scale * height), jnp.pad(matrix, ((0, 0), (2, 2)))
        taps = [matrix[rows, rows // self.scale + i].reshape(1, height, -1, 1) for i in range(5)]
        lines, taps = jax.lax.optimization_barrier((lines, taps))
        made = weighted(taps, (lines[:, i : i + height] for i in range(5)))
        return made.reshape(*wide.shape[:2], -1, *wide.shape[3:])

    def trim[Clips: (Array, np.ndarray)](self, clips: Clips) -> Clips:
        """Drops the last rows and columns, down to a multiple of `scale`."""
        height, width = (size - size % self.scale for size in clips.shape[2:4])
        if not height or not width:
            raise InputError(f"Frames of {clips.shape[2:4]} are smaller than task.scale.")
        return clips[:, :, :height, :width]

    def observe(self, clips: Array) -> Array:
        """The antialiased downscale, held to the pixel range as a stored video is."""
        sizes = (size // self.scale for size in clips.shape[2:4])
        small = _resize(clips, *sizes, kernel=self.kernel)
        return jnp.clip(small, -1, 1) if self.bounded else small

    def observe_varied(self, keys: Array, clips: Array) -> Array:
        """With `degrade`, each clip has a blur and a compression of its own."""
        if not self.degrade:
            return self.observe(clips)
        return jax.vmap(degradation.degrade, (0, 0, None))(keys, clips, self.scale)


def _resize(clips: Array, *sizes: int, kernel: str) -> Array:
    return jax.image.resize(clips, (*clips.shape[:2], *sizes, clips.shape[-1]), kernel)
