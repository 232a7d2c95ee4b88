"""A finite set of sequences as a source: split by seed, shuffled by epoch, cut into windows."""

import functools
import hashlib
from collections.abc import Iterable

import numpy as np

from tcvbm_jax.data.sequences import Sequences
from tcvbm_jax.data.source import Source
from tcvbm_jax.support import pixels
from tcvbm_jax.support.errors import InputError

HASHED_FRAMES = 10  # A sequence is recognised by its first frames, in whatever file it is kept.


class StoredClips(Source):
    """Reads each sequence once, to check and to hash it, and after that only on demand."""

    def __init__(self, held: Sequences, frames: int, validation: int, seed: int) -> None:
        self.name, self.is_field, self._read, self._seed = held.name, held.is_field, held.read, seed
        self._lengths, count = held.lengths, len(held.lengths)
        self._longest = max(held.lengths)
        self.shape = (frames, *held.read(0, slice(1)).shape[1:])
        if (shortest := min(held.lengths)) < frames:
            raise InputError(
                f"The clips in {held.name} are too short: clip {held.lengths.index(shortest)} has "
                f"{shortest} frames, and data.frames is {frames}. If the axes were misread, set "
                "data.layout."
            )
        self._hashes, self.fingerprint = self._survey(count)
        # The split follows the clips' contents, so it outlasts a change in their order.
        shuffle = np.random.default_rng(seed).integers(2**64, dtype=np.uint64) | np.uint64(1)
        # That of a field follows their places instead, so that it is the same in any units.
        marks = np.arange(1, count + 1, dtype=np.uint64) if self.is_field else self._hashes
        order = np.argsort(marks * shuffle)
        held_out = self._hashes[order[: min(validation, max(1, count // 10))]]
        self._training = np.flatnonzero(~np.isin(self._hashes, held_out))

    def training(self, first: int, count: int) -> np.ndarray:
        """Each epoch takes one random window from every training sequence."""
        size, clips, room = len(self._training), [], self._longest - self.shape[0]
        for index in range(first, first + count):
            order, starts = _epoch(self._seed, index // size, size, room)
            sequence = self._training[order[index % size]]
            spare = self._lengths[sequence] - self.shape[0]
            clips.append(
                self._window(sequence, int(starts[index % size]) * (spare + 1) // (room + 1))
            )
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
        if min(self._lengths) >= 2 * self.shape[0]:
            return self._windows(scored, self.shape[0]), "later frames of the same clips"
        return None

    def _unseen(self, count: int, trained_on: np.ndarray) -> np.ndarray:
        return np.flatnonzero(~np.isin(self._hashes, trained_on))[:count]

    def _windows(self, indices: Iterable[int], start: int) -> np.ndarray:
        return np.stack([self._window(index, start) for index in indices])

    def _window(self, index: int, start: int) -> np.ndarray:
        return self._read(index, slice(start, start + self.shape[0]))

    def _survey(self, count: int) -> tuple[np.ndarray, str]:
        hashes, whole, brightest = np.zeros(count, np.uint64), hashlib.sha256(), 0
        for index in range(count):
            clip = self._read(index, slice(None))
            clip = np.ascontiguousarray(clip if self.is_field else pixels.to_bytes(clip))
            hashes[index] = hash_of(clip, self.is_field)
            whole.update(hashlib.sha256(clip.data).digest())
            brightest = max(brightest, clip.max())
        if brightest == 1 and not self.is_field:
            raise InputError(
                f"{self.name} holds only 0 and 1 on a scale of 255, which is black. "
                "Save it as floats, or multiply it by 255."
            )
        whole.update(repr((self._longest, self.shape[1:])).encode())
        return hashes, whole.hexdigest()


def hash_of(sequence: np.ndarray, is_field: bool) -> int:
    """What a model records of a sequence that it has trained on."""
    start = sequence[:HASHED_FRAMES]
    digest = hashlib.sha256((start if is_field else pixels.to_bytes(start)).tobytes())
    return int.from_bytes(digest.digest()[:8], "little")


@functools.lru_cache(maxsize=2)
def _epoch(seed: int, epoch: int, size: int, last_start: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([seed, epoch + 1])
    return rng.permutation(size), rng.integers(last_start + 1, size=size)
