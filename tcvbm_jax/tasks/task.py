"""What a task is. Clips are [batch, frames, H, W, C], and pixels are in [−1, 1]."""

import abc
import dataclasses
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.support.errors import InputError


class Context(NamedTuple):
    """All that follows from the given frames, at the size of the output."""

    given: Array  # [batch, K, H, W, C]
    known: Array  # Those of the given frames that are also frames of the clip.
    guess: Array  # The trivial answer, [batch, N, H, W, C]
    guide: Array  # The given frames, laid out beside each generated one, [batch, N, H, W, G]
    b: Array | None
    flow: Array | None = None  # For `prior.tracks`: to the frame before, [batch, N, H, W, 2]


@dataclasses.dataclass(frozen=True)
class Task(abc.ABC):
    """A clip has `frames` frames. The first `lead` and the last `trail` are known.

    With none known, each frame is made from an observation of itself.
    """

    frames: int = dataclasses.field(default=10, kw_only=True)

    lead: ClassVar[int] = 0
    trail: ClassVar[int] = 0
    guess_name: ClassVar[str] = "guess"
    # How a long video is worked through: in overlapping `windows`, `between` each pair of frames,
    # or `onward` from the first.
    stream: ClassVar[str] = "windows"

    @property
    def generated(self) -> slice:
        """The frames that the model makes."""
        return slice(self.lead, self.frames - self.trail)

    @property
    def known_frames(self) -> np.ndarray:
        """The indices of those that are given as they are."""
        return np.delete(np.arange(self.frames), self.generated)

    @property
    def known(self) -> int:
        """How many of the clip's frames are given as they are."""
        return self.lead + self.trail

    @property
    def length(self) -> int:
        """N, the number of frames that the prior couples."""
        return self.frames - self.known

    @property
    def open_ended(self) -> bool:
        """Whether it continues a clip, so that no one answer is right."""
        return self.stream == "onward"

    @property
    def enlargement(self) -> int:
        """The side of a generated frame over that of a given one."""
        return 1

    @property
    def added_channels(self) -> int:
        """Where a clip holds a pair, the channels of the target, which follow the given ones."""
        return 0

    @abc.abstractmethod
    def guess(self, given: Array) -> Array:
        """The trivial answer. The bridge starts there, and the scores stand beside it."""

    def context(self, given: Array) -> Context:
        """What the process and the network take from the given frames."""
        guess = self.guess(given)
        return Context(guess, guess[:, :0], guess, guess, None)

    def trim[Clips: (Array, np.ndarray)](self, clips: Clips) -> Clips:
        """The part of each frame that the task can use."""
        return clips

    def observe(self, clips: Array) -> Array:
        """The given frames of whole clips."""
        return clips[:, self.known_frames]

    def target[Clips: (Array, np.ndarray)](self, clips: Clips) -> Clips:
        """Whole clips as a perfect model would return them."""
        return clips

    def observe_varied(self, keys: Array, clips: Array) -> Array:
        """The given frames that training shows, with one key a clip."""
        return self.observe(clips)

    def frames_for(self, count: int, wanted: int | None) -> int:
        """The length of the clip to make from `count` given frames."""
        known = self.known
        if not known and wanted not in (None, count):
            raise InputError(f"This task cannot make {wanted} frames from {count}.")
        if known and count != known:
            raise InputError(f"This task takes {known} given frame(s) a clip, but got {count}.")
        return (self.frames if known else count) if wanted is None else wanted

    def assemble[Clips: (Array, np.ndarray)](self, given: Clips, x0: Clips) -> Clips:
        """Whole clips: the generated frames between the known ones."""
        if not self.known:
            return x0
        parts = [given[:, : self.lead], x0, given[:, self.lead :]]
        return x0.__array_namespace__().concatenate(parts, 1)


def along_frames(values: np.ndarray) -> Array:
    """One number a frame, shaped to broadcast over clips."""
    return jnp.asarray(values, jnp.float32).reshape(1, -1, 1, 1, 1)


def beside(*parts: Array) -> Array:
    """Joins the parts along channels, each broadcast over the other axes of the first."""
    shape = parts[0].shape[:-1]
    return jnp.concatenate([jnp.broadcast_to(x, (*shape, x.shape[-1])) for x in parts], -1)
