"""The tasks of Section 4.3: what is given, what is generated, the drift b and the start X_T.

Clips are [batch, frames, H, W, C]. Pixels are in [−1, 1].
"""

import abc
import dataclasses
from typing import ClassVar, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax import degradation
from tcvbm_jax.errors import InputError

Clips = TypeVar("Clips", Array, np.ndarray)

KERNELS = ("linear", "cubic", "lanczos3", "nearest")


class Context(NamedTuple):
    """All that follows from the given frames, at the size of the output."""

    given: Array  # [batch, K, H, W, C]
    known: Array  # Those of the given frames that are also frames of the clip.
    guess: Array  # The trivial answer, [batch, N, H, W, C]
    guide: Array  # The given frames, laid out beside each generated one, [batch, N, H, W, G]
    b: Array | None


@dataclasses.dataclass(frozen=True)
class Task(abc.ABC):
    """A clip has `frames` frames. The first `lead` and the last `trail` are known."""

    frames: int
    scale: int
    kernel: str
    degrade: bool = False

    lead: ClassVar[int]
    trail: ClassVar[int]
    guess_name: ClassVar[str]

    @property
    def generated(self) -> slice:
        """The frames that the model makes."""
        return slice(self.lead, self.frames - self.trail)

    @property
    def length(self) -> int:
        """N, the number of frames that the prior couples."""
        return self.frames - self.lead - self.trail

    @property
    def enlargement(self) -> int:
        """The side of a generated frame over that of a given one."""
        return 1

    @abc.abstractmethod
    def context(self, given: Array) -> Context:
        """What the process and the network take from the given frames."""

    def trim(self, clips: Clips) -> Clips:
        """The part of each frame that the task can use."""
        return clips

    def observe(self, clips: Array) -> Array:
        """The given frames of whole clips."""
        return jnp.concatenate([clips[:, : self.lead], clips[:, self.generated.stop :]], 1)

    def observe_varied(self, keys: Array, clips: Array) -> Array:
        """The given frames that training shows, with one key a clip."""
        return self.observe(clips)

    def frames_for(self, count: int, wanted: int | None) -> int:
        """The length of the clip to make from `count` given frames."""
        if count != self.lead + self.trail:
            raise InputError(
                f"This task takes {self.lead + self.trail} given frame(s) a clip, but got {count}."
            )
        return self.frames if wanted is None else wanted

    def assemble(self, given: np.ndarray, x0: np.ndarray) -> np.ndarray:
        """Whole clips: the generated frames between the known ones."""
        if not self.lead + self.trail:
            return x0
        return np.concatenate([given[:, : self.lead], x0, given[:, self.lead :]], 1)

    def _along_frames(self, values: np.ndarray) -> Array:
        return jnp.asarray(values, jnp.float32).reshape(1, self.length, 1, 1, 1)


class Interpolation(Task):
    """Fills in between two key frames. b = (x⁰, 0, ..., 0, xᴺ⁺¹)."""

    lead, trail, guess_name = 1, 1, "crossfade"

    def context(self, given: Array) -> Context:
        """Each frame is guided by both key frames and by its place between them."""
        first, last, index = given[:, :1], given[:, 1:], np.arange(self.length)
        place = self._along_frames((index + 1) / (self.length + 1))
        guess = first + place * (last - first)
        b = first * self._along_frames(index == 0) + last * self._along_frames(index == index[-1])
        guide = _beside(guess, first, last, 2 * place - 1)
        return Context(given, given, guess, guide, b)


class ImageToVideo(Task):
    """Continues a first frame. b = (x⁰, 0, ..., 0)."""

    lead, trail, guess_name = 1, 0, "still"

    def context(self, given: Array) -> Context:
        """Each frame is guided by the first and by its distance from it."""
        index = np.arange(self.length)
        guess = jnp.repeat(given, self.length, 1)
        guide = _beside(guess, self._along_frames(index / 4 - 1))
        return Context(given, given, guess, guide, given * self._along_frames(index == 0))


class SuperResolution(Task):
    """Enlarges every frame `scale` times. b = 0."""

    lead, trail, guess_name = 0, 0, "bicubic"

    @property
    def enlargement(self) -> int:
        """`scale`."""
        return self.scale

    def context(self, given: Array) -> Context:
        """Each frame is guided by its own bicubic upscale."""
        height, width = given.shape[2:4]
        guess = _resize(given, height * self.scale, width * self.scale, "cubic")
        return Context(guess, guess[:, :0], guess, guess, None)

    def trim(self, clips: Clips) -> Clips:
        """Drops the last rows and columns, down to a multiple of `scale`."""
        height, width = (size - size % self.scale for size in clips.shape[2:4])
        if not height or not width:
            raise InputError(f"Frames of {clips.shape[2:4]} are smaller than task.scale.")
        return clips[:, :, :height, :width]

    def observe(self, clips: Array) -> Array:
        """The antialiased downscale, held to the pixel range as a stored video is."""
        height, width = (size // self.scale for size in clips.shape[2:4])
        return jnp.clip(_resize(clips, height, width, self.kernel), -1, 1)

    def observe_varied(self, keys: Array, clips: Array) -> Array:
        """With `degrade`, each clip has a blur and a compression of its own."""
        if not self.degrade:
            return self.observe(clips)
        return jax.vmap(degradation.degrade, (0, 0, None))(keys, clips, self.scale)

    def frames_for(self, count: int, wanted: int | None) -> int:
        """As many frames come out as go in."""
        if wanted not in (None, count):
            raise InputError(f"Super-resolution cannot make {wanted} frames from {count}.")
        return count


TASKS: dict[str, type[Task]] = {
    "interp": Interpolation,
    "i2v": ImageToVideo,
    "vsr": SuperResolution,
}


def _resize(clips: Array, height: int, width: int, kernel: str) -> Array:
    return jax.image.resize(clips, (*clips.shape[:2], height, width, clips.shape[-1]), kernel)


def _beside(*parts: Array) -> Array:
    """Joins the parts along channels, each broadcast over the other axes of the first."""
    shape = parts[0].shape[:-1]
    return jnp.concatenate([jnp.broadcast_to(x, (*shape, x.shape[-1])) for x in parts], -1)
