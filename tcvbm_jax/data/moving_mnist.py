"""Moving MNIST, generated: two digits that glide across a black frame and bounce off its walls."""

from importlib import resources

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tcvbm_jax.data.source import NO_CLIPS

SIZE, DIGIT = 64, 28
ROOM = SIZE - DIGIT
SPEED = 3.6  # Pixels a frame.
HELD_OUT = 500  # Digits that only validation uses, whatever the seed.
VALIDATION_SEED = 2**32  # Beyond the seeds of training.


def digits() -> tuple[np.ndarray, np.ndarray]:
    """The training digits and the validation digits, each uint8 [count, 28, 28]."""
    with (resources.files(__package__) / "digits.npz").open("rb") as file:
        images = np.load(file)["digits"]
    return images[HELD_OUT:], images[:HELD_OUT]


def render(images: np.ndarray, seed: int, first: int, count: int, frames: int) -> np.ndarray:
    """Clips `first` to `first + count` of the endless series that `seed` names, as uint8."""
    # A clip takes eight numbers, which are two steps of this counter-based generator.
    draws = np.random.Generator(np.random.Philox(key=seed, counter=2 * first)).random((count, 2, 4))
    chosen = images[(draws[..., 0] * len(images)).astype(int)]
    angle = 2 * np.pi * draws[..., 1, None, None]
    velocity = SPEED * np.concatenate([np.sin(angle), np.cos(angle)], -1)
    unfolded = ROOM * draws[..., None, 2:] + velocity * np.arange(frames)[:, None]
    corner = (ROOM - abs(unfolded % (2 * ROOM) - ROOM)).astype(int)  # [count, 2, frames, 2]
    # A digit in a frame is a window onto that digit with wide margins.
    padded = np.pad(chosen, ((0, 0), (0, 0), (ROOM, ROOM), (ROOM, ROOM)))
    windows = sliding_window_view(padded, (SIZE, SIZE), (2, 3))
    clip, digit = np.arange(count)[:, None, None], np.arange(2)[:, None]
    return windows[clip, digit, ROOM - corner[..., 0], ROOM - corner[..., 1]].max(1)[..., None]


class MovingMnist:
    """The built-in source. Validation clips have their own digits, and are the same in each run."""

    name = "generated Moving MNIST"
    fingerprint = "generated"

    def __init__(self, frames: int, seed: int) -> None:
        self.shape: tuple[int, ...] = (frames, SIZE, SIZE, 1)
        self._seed = seed
        self._training, self._validation = digits()

    def training(self, first: int, count: int) -> np.ndarray:
        """New clips at every index."""
        return render(self._training, self._seed, first, count, self.shape[0])

    def trained_on(self) -> np.ndarray:
        """Nothing is stored."""
        return NO_CLIPS

    def unseen(self, count: int, trained_on: np.ndarray) -> np.ndarray:
        """The first validation clips."""
        return render(self._validation, VALIDATION_SEED, 0, count, self.shape[0])

    def others(self, count: int, trained_on: np.ndarray) -> tuple[np.ndarray, str]:
        """The next validation clips."""
        return render(self._validation, VALIDATION_SEED, count, count, self.shape[0]), "other clips"
