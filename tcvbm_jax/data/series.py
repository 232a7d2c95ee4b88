"""One long series as a source: random crops of it, with its end held out."""

import hashlib

import numpy as np

from tcvbm_jax.data.sequences import Sequences
from tcvbm_jax.data.source import Source
from tcvbm_jax.data.stored import HASHED_FRAMES, hash_of
from tcvbm_jax.support.errors import InputError

CANDIDATES = 4  # Much of a field may be empty, so the most varied of this many crops is taken.


class Series(Source):
    """A clip is known by the hash of all its frames, wherever it starts."""

    def __init__(self, held: Sequences, frames: int, seed: int, crop: int, augment: bool) -> None:
        self.name, self.is_field, (length,) = held.name, held.is_field, held.lengths
        self._held, self._seed, self.augment = held, seed, augment
        if length < frames:
            raise InputError(f"{held.name} has {length} frames, but data.frames is {frames}.")
        height, width, channels = self._clip(0, 1).shape[1:]
        self.shape = (frames, min(crop, height), min(crop, width), channels)
        digests = [hashlib.sha256(self._clip(t, 1).tobytes()).digest() for t in range(length)]
        self.fingerprint = hashlib.sha256(b"".join(digests) + bytes([self.is_field])).hexdigest()
        joined = (b"".join(digests[t : t + frames]) for t in range(length - frames + 1))
        self._hashes = np.frombuffer(
            b"".join(hashlib.sha256(x).digest()[:8] for x in joined), "<u8"
        )
        self._starts = length - max(frames, length // 10) - frames + 1  # Of training clips.

    def training(self, first: int, count: int) -> np.ndarray:
        """Each clip has a generator of its own."""
        generators = (np.random.default_rng([self._seed, i]) for i in range(first, first + count))
        return np.stack([self._random_clip(rng) for rng in generators])

    def trained_on(self) -> np.ndarray:
        """The hashes of all clips that share a frame with one of training."""
        if self._starts < 1:
            raise InputError(
                f"{self.name} needs two different clips, or a series of twice data.frames: "
                "the last is held out for validation."
            )
        return self._hashes[: self._starts + self.shape[0] - 1]

    def unseen(self, count: int, trained_on: np.ndarray) -> np.ndarray:
        """Whole frames, in clips that follow one another."""
        starts: list[int] = []
        for start in np.flatnonzero(~np.isin(self._hashes, trained_on)).tolist():
            starts += [start] * (not starts or start >= starts[-1] + self.shape[0])
        if (
            not starts
            or hash_of(self._clip(0, HASHED_FRAMES), self.is_field) in trained_on.tolist()
        ):
            raise InputError(f"The model has trained on all of {self.name}: none is left to score.")
        return np.stack([self._clip(start, self.shape[0]) for start in starts[:count]])

    def others(self, count: int, trained_on: np.ndarray) -> None:
        """There is no second set."""

    def _clip(self, start: int, frames: int) -> np.ndarray:
        return self._held.read(0, slice(start, start + frames))

    def _random_clip(self, rng: np.random.Generator) -> np.ndarray:
        frames, height, width, _ = self.shape
        whole = self._clip(int(rng.integers(self._starts)), frames)
        corners = rng.integers(
            np.subtract(whole.shape[1:3], (height, width)) + 1, size=(CANDIDATES, 2)
        )
        crops = (whole[:, y : y + height, x : x + width] for y, x in corners)
        clip = max(crops, key=lambda x: np.nansum(abs(np.diff(x[0, ..., 0].astype(float), axis=0))))
        if not self.augment:
            return clip
        clip = np.flip(clip, tuple(1 + np.flatnonzero(rng.integers(2, size=2))))
        return clip.swapaxes(1, 2) if height == width and rng.integers(2) else clip
