"""Moving MNIST, generated: two digits that glide across a black frame and bounce off its walls."""

import functools
from importlib import resources

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tcvbm_jax.data.source import NO_CLIPS, Source

SIZE, DIGIT = 64, 28
ROOM = SIZE - DIGIT
SPEED = 3.6  # Pixels a frame.
NEAR = 15  # Pixels along each axis, within which two digits mostly touch.
GOLDEN = (5**0.5 - 1) / 2  # Its multiples fall evenly between whole numbers.
HELD_OUT = 500  # Digits that only validation uses, whatever the seed.
VALIDATION_SEED = 2**32  # Beyond the seeds of training.


def digits() -> tuple[np.ndarray, np.ndarray]:
    """The training digits and the validation digits, each uint8 [count, 28, 28]."""
    with (resources.files(__package__) / "digits.npz").open("rb") as file:
        images = np.load(file)["digits"]
    return images[HELD_OUT:], images[:HELD_OUT]


def _reflected(start: np.ndarray, velocity: np.ndarray, frames: int) -> np.ndarray:
    """What is left of a step that meets a wall is made in the other direction."""
    unfolded = start + velocity * np.arange(frames)[:, None]
    return ROOM - abs(unfolded % (2 * ROOM) - ROOM)


def _stopped(place: np.ndarray, velocity: np.ndarray, frames: int) -> np.ndarray:
    """A step that meets a wall ends there, as in the generator of Srivastava et al. (2015)."""
    places = []
    for _ in range(frames):
        place = np.clip(place + velocity, 0, ROOM)
        velocity = np.where(place % ROOM == 0, -velocity, velocity)
        places.append(place)
    return np.concatenate(places, -2)


WALLS = {"reflect": _reflected, "stop": _stopped}


def render(
    images: np.ndarray,
    seed: int,
    first: int,
    count: int,
    frames: int,
    walls: str = "reflect",
    crowding: float = 0.0,
) -> np.ndarray:
    """Clips `first` to `first + count` of the endless series that `seed` names, as uint8.

    In a share `crowding` of them, the second digit starts near the first.
    """
    # A clip takes eight numbers, which are two steps of this counter-based generator.
    draws = np.random.Generator(np.random.Philox(key=seed, counter=2 * first)).random((count, 2, 4))
    chosen = images[(draws[..., 0] * len(images)).astype(int)]
    angle = 2 * np.pi * draws[..., 1, None, None]
    velocity = SPEED * np.concatenate([np.sin(angle), np.cos(angle)], -1)
    start = ROOM * draws[..., None, 2:]
    crowded = np.arange(first, first + count) * GOLDEN % 1 < crowding
    near = start[:, 0] + NEAR * (2 * draws[:, 1, None, 2:] - 1)
    start[crowded, 1] = ROOM - abs(ROOM - abs(near[crowded]))
    corner = WALLS[walls](start, velocity, frames).astype(int)  # [count, 2, frames, 2]
    # A digit in a frame is a window onto that digit with wide margins.
    padded = np.pad(chosen, ((0, 0), (0, 0), (ROOM, ROOM), (ROOM, ROOM)))
    windows = sliding_window_view(padded, (SIZE, SIZE), (2, 3))
    clip, digit = np.arange(count)[:, None, None], np.arange(2)[:, None]
    return windows[clip, digit, ROOM - corner[..., 0], ROOM - corner[..., 1]].max(1)[..., None]


class MovingMnist(Source):
    """The built-in source. Validation clips have their own digits, and are the same in each run."""

    name = "generated Moving MNIST"
    fingerprint = "generated"

    def __init__(
        self, frames: int, seed: int, walls: str = "reflect", crowding: float = 0.0
    ) -> None:
        self.shape: tuple[int, ...] = (frames, SIZE, SIZE, 1)
        self._seed, self._crowding = seed, crowding
        self._render = functools.partial(render, frames=frames, walls=walls)
        self._training, self._validation = digits()

    def training(self, first: int, count: int) -> np.ndarray:
        """New clips at every index."""
        return self._render(self._training, self._seed, first, count, crowding=self._crowding)

    def trained_on(self) -> np.ndarray:
        """Nothing is stored."""
        return NO_CLIPS

    def unseen(self, count: int, trained_on: np.ndarray) -> np.ndarray:
        """The first validation clips."""
        return self._render(self._validation, VALIDATION_SEED, 0, count)

    def others(self, count: int, trained_on: np.ndarray) -> tuple[np.ndarray, str]:
        """The next validation clips."""
        return self._render(self._validation, VALIDATION_SEED, count, count), "other clips"
