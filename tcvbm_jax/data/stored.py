"""A finite set of sequences as a source: split by seed, shuffled by epoch, cut into windows."""

import functools
import hashlib
from collections.abc import Callable, Iterable

import numpy as np

from tcvbm_jax.support import pixels
from tcvbm_jax.support.errors import InputError

HASHED_FRAMES = 10  # A sequence is recognised by its first frames, in whatever file it is kept.

# Maps a sequence's index and a range of frames to [frames, H, W, C].
Reader = Callable[[int, slice], np.ndarray]


class StoredClips:
    """Reads each sequence once, to check and to hash it, and after that only on demand."""

    def __init__(
        self, name: str, read: Reader, count: int, frames: int, validation: int, seed: int
    ) -> None:
        self.name, self._read, self._seed = name, read, seed
        self._length, *frame_shape = read(0, slice(None)).shape
        self.shape = (frames, *frame_shape)
        if self._length < frames:
            raise InputError(
                f"The clips in {name} are too short: they have {self._length} frames, and "
                f"data.frames is {frames}. If the axes were misread, set data.layout."
            )
        self._hashes, self.fingerprint = self._survey(count)
        # The split follows the clips' contents, so it outlasts a change in their order.
        shuffle = np.random.default_rng(seed).integers(2**64, dtype=np.uint64) | np.uint64(1)
        order = np.argsort(self._hashes * shuffle)
        held_out = self._hashes[order[: min(validation, max(1, count // 10))]]
        self._training = np.flatnonzero(~np.isin(self._hashes, held_out))

    def training(self, first: int, count: int) -> np.ndarray:
        """Each epoch takes one random window from every training sequence."""
        size, clips = len(self._training), []
        for index in range(first, first + count):
            order, starts = _epoch(self._seed, index // size, size, self._length - self.shape[0])
            clips.append(self._window(self._training[order[index % size]], starts[index % size]))
        return np.stack(clips)

    def trained_on(self) -> np.ndarray:
        """The hashes of all sequences but those held out."""
        if not len(self._training):
            raise InputError(
                f"{self.name} needs at least two different clips: one is held out for validation."
            )
        return self._hashes[self._training]

    def unseen(self, count: int, trained_on: np.ndarray) -> np.ndarray:
        """The first frames of the first sequences that the model has not seen."""
        indices = self._unseen(count, trained_on)
        if not len(indices):
            raise InputError(
                f"The model has trained on every clip in {self.name}, so none is left to score. "
                "To fine-tune on the same clips, keep the first run's seed."
            )
        return self._windows(indices, 0)

    def others(self, count: int, trained_on: np.ndarray) -> tuple[np.ndarray, str] | None:
        """Other sequences if there are enough, or else the next frames of the same ones."""
        scored = self._unseen(count, trained_on)
        rest = np.setdiff1d(np.arange(len(self._hashes)), scored)
        if len(rest) >= count:
            return self._windows(rest[:count], 0), "other clips"
        if self._length >= 2 * self.shape[0]:
            return self._windows(scored, self.shape[0]), "later frames of the same clips"
        return None

    def _unseen(self, count: int, trained_on: np.ndarray) -> np.ndarray:
        return np.flatnonzero(~np.isin(self._hashes, trained_on))[:count]

    def _windows(self, indices: Iterable[int], start: int) -> np.ndarray:
        return np.stack([self._window(index, start) for index in indices])

    def _window(self, index: int, start: int) -> np.ndarray:
        return self._checked(index, slice(start, start + self.shape[0]))

    def _checked(self, index: int, frames: slice) -> np.ndarray:
        return pixels.checked(self._read(int(index), frames), f"Clip {index} of {self.name}")

    def _survey(self, count: int) -> tuple[np.ndarray, str]:
        hashes, whole, brightest = np.zeros(count, np.uint64), hashlib.sha256(), 0
        for index in range(count):
            clip = np.ascontiguousarray(pixels.to_bytes(self._checked(index, slice(None))))
            digest = hashlib.sha256(clip[:HASHED_FRAMES].data)
            hashes[index] = int.from_bytes(digest.digest()[:8], "little")
            digest.update(clip[HASHED_FRAMES:].tobytes())
            whole.update(digest.digest())
            brightest = max(brightest, clip.max())
        if brightest == 1:
            raise InputError(
                f"{self.name} holds only 0 and 1 on a scale of 255, which is black. "
                "Save it as floats, or multiply it by 255."
            )
        whole.update(repr((self._length, self.shape[1:])).encode())
        return hashes, whole.hexdigest()


@functools.lru_cache(maxsize=2)
def _epoch(seed: int, epoch: int, size: int, last_start: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([seed, epoch + 1])
    return rng.permutation(size), rng.integers(last_start + 1, size=size)
