"""Decoded frames on disk, so that training can crop anywhere. The cache has a bounded size.

An entry is named after the contents of its video, so a changed file gets a new one.
"""

import contextlib
import dataclasses
import functools
import hashlib
import io
import itertools
import logging
import math
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from tcvbm_jax.media.colours import Holds, fitted
from tcvbm_jax.media.cuts import mark_cuts
from tcvbm_jax.media.folders import frame_files
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.media.video import Video, to_image
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import PARTIAL, cache_folder, reading, replacing, writing

log = logging.getLogger(__name__)

VERSION = 2  # Raise it when frames are decoded, or cuts are found, in another way.
LARGEST = 720  # Frames whose shorter side is longer are stored at a half, a third and so on.
STRETCH = 32  # Frames that are kept or left out together, when not all fit.
ABANDONED = 3600  # Seconds after which nobody is still writing an unfinished entry.


@dataclasses.dataclass(frozen=True)
class Entry:
    """A file of records, one for each frame that is kept."""

    video: Video
    digest: str  # Of the video's file or files.
    stretches: tuple[int, ...]  # Those that are kept.

    @functools.cached_property
    def path(self) -> Path:
        """Where the records are."""
        name = hashlib.sha256(repr((VERSION, self.digest, self.stretches, self.record)).encode())
        return cache_folder() / "frames" / name.hexdigest()[:32]

    @property
    def size(self) -> int:
        """The bytes that the file takes, at most."""
        counts = (min(STRETCH, self.video.count - i * STRETCH) for i in self.stretches)
        return sum(counts) * self.record.itemsize

    @functools.cached_property
    def record(self) -> np.dtype:
        """That of one frame."""
        return _record(self.video)

    def records(self) -> np.ndarray:
        """A fresh mapping, whose pages leave our memory when it is dropped."""
        with self._opened() as file:
            return np.asarray(np.memmap(file, self.record, "r"))

    def bands(self, starts: Iterable[tuple[int, int]], rows: int) -> Iterator[np.ndarray]:
        """So many rows of pixels, from each frame and row. Threads read faster than they map."""
        height, width, channels = self.record["pixels"].shape
        with self._opened() as file:
            for frame, top in starts:
                band = np.empty((min(rows, height - top), width, channels), np.uint8)
                file.seek((frame + 1) * self.record.itemsize - (height - top) * width * channels)
                if file.readinto(band.data) < band.size:
                    raise InputError(f"{self.path} is cut short. Delete it, and try again.")
                yield band

    @contextlib.contextmanager
    def _opened(self) -> Iterator[io.FileIO]:
        if not self.path.exists():
            self._decode()
        with reading(self.path), io.FileIO(self.path) as file:
            yield file

    def _decode(self) -> None:
        kept, record = set(self.stretches), np.zeros((), self.record)
        frames = itertools.islice(mark_cuts(self.video.frames()), (max(kept) + 1) * STRETCH)
        with replacing(self.path) as file:
            for index, (frame, cut) in enumerate(frames):
                if index // STRETCH in kept:
                    record["index"], record["cut"] = index, cut
                    record["pixels"] = reduced(frame.pixels, _reduction(self.video))
                    file.write(record.tobytes())


def cached(paths: Sequence[Path], limit: float) -> list[Entry]:
    """Decodes the videos, or an even share of their stretches that fits in `limit` bytes."""
    # Copies count once.
    videos = {digest_of(path): fitted(open_video(path), Holds()) for path in paths}
    whole = [
        Entry(video, digest, tuple(range(-(-video.count // STRETCH))))
        for digest, video in sorted(videos.items())
    ]
    needed = sum(entry.size for entry in whole)
    entries = list(_fitting(whole, min(1, limit / needed)))
    if not entries:
        raise InputError(f"data.cache_gb is too small for {STRETCH} frames of {paths[0]}.")
    if needed > limit:
        log.warning(
            "data.cache_gb=%g holds %.0f%% of the frames, evenly spread. All would take %.3g GB.",
            limit / 1e9, 100 * sum(entry.size for entry in entries) / needed, needed / 1e9,
        )  # fmt: skip
    _make_room(entries, limit)
    missing = [entry for entry in entries if not entry.path.exists()]
    for entry in tqdm(missing, "Decoding", unit="video", disable=not missing, leave=False, delay=1):
        entry.records()
    return entries


def reduced(pixels: np.ndarray, factor: int) -> np.ndarray:
    """[H, W, C] with each block of `factor` by `factor` pixels averaged."""
    return pixels if factor == 1 else np.atleast_3d(np.asarray(to_image(pixels).reduce(factor)))


def _reduction(video: Video) -> int:
    return math.ceil(min(video.shape[:2]) / LARGEST)


def _record(video: Video) -> np.dtype:
    """A frame's place in its video, whether a scene starts with it, and its pixels."""
    shape = (*(math.ceil(side / _reduction(video)) for side in video.shape[:2]), video.shape[2])
    return np.dtype([("index", "<i4"), ("cut", "?"), ("pixels", "u1", shape)])


def digest_of(path: Path) -> str:
    """A hash of a file, or of the frames in a folder."""
    digest = hashlib.sha256()
    with reading(path):
        for part in frame_files(path) if path.is_dir() else [path]:
            with part.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _fitting(entries: list[Entry], share: float) -> Iterator[Entry]:
    """Each stretch earns its share of room, and is kept once enough has been earned."""
    room = 0.0
    for entry in entries:
        kept = []
        for stretch in entry.stretches:
            size = dataclasses.replace(entry, stretches=(stretch,)).size
            room += share * size
            if room >= size:
                room -= size
                kept.append(stretch)
        if kept:
            yield dataclasses.replace(entry, stretches=tuple(kept))


def _make_room(entries: list[Entry], limit: float) -> None:
    """Deletes other entries, those unused for longest first, until ours fit beside the rest."""
    ours, room = {entry.path for entry in entries}, limit - sum(entry.size for entry in entries)
    folder, others = entries[0].path.parent, []
    with writing(folder):
        for path in folder.glob("*"):
            with contextlib.suppress(FileNotFoundError):  # Another run may be tidying too.
                if path in ours:
                    os.utime(path)
                else:
                    others.append((path.stat(), path))
        for status, path in sorted(others, key=lambda other: -other[0].st_mtime):
            room -= status.st_size
            if room < 0 and (path.suffix != PARTIAL or time.time() - status.st_mtime > ABANDONED):
                path.unlink(missing_ok=True)
