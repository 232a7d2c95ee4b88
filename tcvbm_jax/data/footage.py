"""Videos of any sizes and lengths as a source: random crops of windows that lie within a scene."""

import hashlib
import itertools
import logging
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from tcvbm_jax.data.frame_cache import Entry, cached
from tcvbm_jax.data.source import Source
from tcvbm_jax.media.reading import find_videos
from tcvbm_jax.support.errors import InputError

log = logging.getLogger(__name__)

CANDIDATES = 4
MAX_ZOOM = 4  # A crop may be taken from a frame that is reduced this many times.
MAX_PAN = 8  # Pixels a frame by which an augmented crop may drift.
MIXING = 0.5  # How far recolouring mixes the channels, which turns any edge into one of colour.
SCORED_SIDE = 192  # Of the crops that are scored, where the videos are large enough.


class Shot(NamedTuple):
    """Cached frames that follow one another without a cut."""

    entry: Entry
    start: int
    length: int
    side: int  # The shorter side of its frames.
    part: int  # The hash of the video's last tenth if it lies there, or else of the rest.


class Window(NamedTuple):
    """Where a clip lies."""

    shot: Shot
    start: int  # Within the shot.
    side: int
    place: np.ndarray  # From 0 to 1, down and across.
    zoom: int = 1


class Footage(Source):
    """Whole videos are held out, or where none can be spared, the end of each."""

    def __init__(
        self,
        path: str,
        frames: int,
        seed: int,
        crop: int,
        augment: bool,
        recolour: float,
        cache_gb: float,
    ) -> None:
        self.name, self.augment, self._recolour, self._seed = path, augment, recolour, seed
        entries = cached(find_videos(Path(path).expanduser()), cache_gb * 1e9)
        channels = max(entry.video.shape[2] for entry in entries)
        self.shape: tuple[int, ...] = (frames, crop, crop, channels)
        contents = repr([(entry.digest, entry.stretches) for entry in entries])
        self.fingerprint = hashlib.sha256(contents.encode()).hexdigest()
        videos = [_shots(entry, frames) for entry in entries]
        self._shots = list(itertools.chain(*videos))
        held_out = self._held_out(videos)
        self._training = [shot for shot in self._shots if shot.part not in held_out]
        # Long and large videos count for more, but not so much that they drown the others.
        weights = [x.length * x.side / x.entry.video.count**0.5 for x in self._training]
        self._thresholds = np.cumsum(weights) / sum(weights)
        log.info("Found %d video(s) in %s.", len(entries), path)

    def training(self, first: int, count: int) -> np.ndarray:
        """Each clip has a generator of its own."""
        generators = (np.random.default_rng([self._seed, i]) for i in range(first, first + count))
        return np.stack([self._random_clip(rng) for rng in generators])

    def trained_on(self) -> np.ndarray:
        """The hashes of the parts of videos that are not held out."""
        if not self._training:
            raise InputError(f"{self.name} has too few frames: some are held out for validation.")
        return np.unique(np.array([shot.part for shot in self._training], np.uint64))

    def unseen(self, count: int, trained_on: np.ndarray) -> np.ndarray:
        """Crops of windows that are spread evenly over what the model has not seen."""
        return self._scored(count, trained_on, 0)

    def others(self, count: int, trained_on: np.ndarray) -> tuple[np.ndarray, str]:
        """The same windows, cropped elsewhere."""
        return self._scored(count, trained_on, 1), "other crops of the same frames"

    def _held_out(self, videos: list[list[Shot]]) -> set[int]:
        """A tenth of the videos, from those that fill a clip and are not most of the data."""
        frames, side = self.shape[:2]
        sizes = np.array([(sum(x.length for x in shots), shots[0].side) for shots in videos])
        fit = (sizes >= (frames, side)).all(1) & (sizes.prod(1) <= sizes.prod(1).sum() / 2)
        spare = list(itertools.compress(videos, fit))
        order = np.random.default_rng(self._seed).permutation(len(spare))
        chosen = [shot for i in order[: max(1, len(videos) // 10)] for shot in spare[i]]
        return {shot.part for shot in chosen or [shots[-1] for shots in videos]}

    def _random_clip(self, rng: np.random.Generator) -> np.ndarray:
        """Much of a video is flat and teaches little, so the most detailed of a few crops wins."""
        window = max((self._random_window(rng) for _ in range(CANDIDATES)), key=_detail)
        clip = self._augmented(window, rng) if self.augment else self._crop(window)
        return recoloured(clip, rng) if rng.random() < self._recolour else clip

    def _augmented(self, window: Window, rng: np.random.Generator) -> np.ndarray:
        pan = rng.uniform(-MAX_PAN, MAX_PAN, 2) * rng.random() * rng.integers(2)
        clip, flips, swaps = self._crop(window, pan), self._flips(rng), bool(rng.integers(2))
        return np.stack([_turned(x, flips, swaps) for x in clip[:: -1 if 0 in flips else 1]])

    def _flips(self, rng: np.random.Generator) -> tuple[int, ...]:
        return tuple(np.flatnonzero(rng.integers(2, size=4)))

    def _random_window(self, rng: np.random.Generator) -> Window:
        shot = self._training[np.searchsorted(self._thresholds[:-1], rng.random())]
        frames, side = self.shape[:2]
        start = int(rng.integers(max(shot.length - frames, 0) + 1))
        zooms = max(1, min(shot.side // side, MAX_ZOOM if self.augment else 1))
        return Window(shot, start, side, rng.random(2), int(rng.integers(zooms)) + 1)

    def _scored(self, count: int, trained_on: np.ndarray, seed: int) -> np.ndarray:
        seen, frames = set(trained_on.tolist()), self.shape[0]
        shots = [shot for shot in self._shots if shot.part not in seen]
        if not shots:
            raise InputError(
                f"The model has trained on all of {self.name}, so nothing is left to score. "
                "To fine-tune on the same videos, keep the first run's seed."
            )
        shots = [shot for shot in shots if shot.length >= frames] or shots
        starts = [(x, t) for x in shots for t in range(0, max(x.length - frames, 0) + 1, frames)]
        chosen = np.linspace(0, len(starts) - 1, min(count, len(starts))).round().astype(int)
        side = max(self.shape[1], min(SCORED_SIDE, *(shot.side for shot in shots)))
        places = np.random.default_rng(seed).random((len(chosen), 2))
        clips = zip((starts[i] for i in chosen), places, strict=True)
        return np.stack([self._crop(Window(shot, t, side, place)) for (shot, t), place in clips])

    def _crop(self, window: Window, pan: np.ndarray | float = 0.0) -> np.ndarray:
        return self._cut(window, pan, self.shape[3])

    def _cut(self, window: Window, pan: np.ndarray | float, channels: int) -> np.ndarray:
        """The clip, drifting by `pan` pixels a frame. What is too small or short is mirrored."""
        shot, start, side, place, zoom = window
        frames = self.shape[0]
        times = np.pad(np.arange(shot.length), (0, frames), "reflect")[start : start + frames]
        room = np.maximum(np.array(shot.entry.record["pixels"].shape[:2]) - side * zoom, 0)
        speed = np.minimum(abs(pan * zoom), room // max(frames - 1, 1)).astype(int)
        steps = np.outer(np.arange(frames), speed * np.sign(pan)).astype(int)
        corners = steps - steps.min(0) + (place * (room - speed * (frames - 1) + 1)).astype(int)
        tops, lefts = corners.T.tolist()
        bands = shot.entry.bands(zip((shot.start + times).tolist(), tops, strict=True), side * zoom)
        crops = (band[:, x : x + side * zoom] for band, x in zip(bands, lefts, strict=True))
        clip = np.stack([_shrunk(crop, zoom) for crop in crops])
        if clip.shape == (wanted := (frames, side, side, channels)):
            return clip
        return np.pad(clip, [(0, x) for x in np.subtract(wanted, clip.shape)], "symmetric")


def recoloured(clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The uint8 clip with its channels mixed at random."""
    channels = clip.shape[-1]
    mix = np.eye(channels) / 2 + rng.normal(0, MIXING, (channels, channels))
    around_grey = np.column_stack([mix.T, 128 * (1 - mix.sum(0))])
    return cv2.transform(clip.reshape(-1, *clip.shape[2:]), around_grey).reshape(clip.shape)


def _detail(window: Window) -> float:
    """How much neighbouring pixels differ, in a few rows of the window's first frame."""
    shot, start, side, place, zoom = window
    sizes = zip(place.tolist(), shot.entry.record["pixels"].shape, strict=False)
    y, x = (int(share * max(size - side * zoom, 0)) for share, size in sizes)
    (band,) = shot.entry.bands([(shot.start + start, y)], side * zoom)
    rows = band[:: 8 * zoom, x : x + side * zoom : zoom]
    return cv2.norm(rows[:, 1:], rows[:, :-1], cv2.NORM_L2SQR) / rows.size


def _shrunk(pixels: np.ndarray, zoom: int) -> np.ndarray:
    size = (pixels.shape[1] // zoom, pixels.shape[0] // zoom)
    return np.atleast_3d(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def _turned(frame: np.ndarray, flips: tuple[int, ...], swaps: bool) -> np.ndarray:
    """Flips along a clip's axes. OpenCV moves pixels several times as fast as NumPy."""
    if 3 in flips and frame.shape[2] == 3:
        frame = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
    for axis in {1, 2}.intersection(flips):
        frame = cv2.flip(frame, axis - 1)
    return np.atleast_3d(cv2.transpose(frame) if swaps else frame)


def _shots(entry: Entry, frames: int) -> list[Shot]:
    """The video's scenes, split also where frames were left out and where its last tenth starts."""
    count = len(records := entry.records())
    indices, cuts = np.array(records["index"]), np.array(records["cut"])
    late = np.arange(count) >= count - min(max(count // 10, frames), max(count // 2, 1))
    breaks = cuts[1:] | (np.diff(indices) > 1) | (late[1:] != late[:-1])
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), count]
    side, video = min(records["pixels"].shape[1:3]), int(entry.digest[:16], 16)
    spans = itertools.pairwise(edges)
    return [Shot(entry, start, end - start, side, video ^ int(late[start])) for start, end in spans]
