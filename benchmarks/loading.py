"""Making batches: from the generator, an array file and a video, beside PyTorch's DataLoader."""

import argparse
import functools
import itertools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import av
import cv2
import jax
import numpy as np
from timing import best, header, make_clips, once, row
from torch.utils.data import DataLoader

from tcvbm_jax.commands.check import stepper, untrained
from tcvbm_jax.data import open_source
from tcvbm_jax.data.source import Source
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.media.writing import write_video
from tcvbm_jax.training import workers
from tcvbm_jax.training.examples import Examples, examples_of

STEPS, BATCH, TURNS = 30, 32, 9


def loading(args: argparse.Namespace) -> None:
    """The peer indexes a mapped array, or seeks in the video and decodes a window."""
    args.output.mkdir(parents=True, exist_ok=True)
    array, frames, video = (args.output / name for name in ("clips.npy", "frames.npy", "video.mp4"))
    np.save(array, make_clips(1000, 20))
    np.save(frames, np.concatenate([make_clips(1, 200, 256, seed)[0] for seed in range(3)], -1))
    write_video(open_video(frames), video, overwrite=True)
    mapped = np.load(array, "r")
    peers = {
        "": None,
        str(array): lambda index: np.array(mapped[index, :10]),
        str(video): functools.partial(_decode, video),
    }
    header("Source", "Ours, clips/s", "Peer, clips/s", "Ratio", "Making / step", "Waiting / step")
    for path, read in peers.items():
        model = untrained(
            "vsr", {"data.path": path, "recipe": "general"}, 3 if path == str(video) else 1
        )
        source, batch = (
            open_source(**model.config.data.to_dict(), seed=0),
            model.config.train.batch_size,
        )
        starts = itertools.count(0, batch)
        ours = best(lambda s=source, b=batch, n=starts: [s.training(next(n), b) for _ in range(10)])
        cells: tuple[object, ...] = ("", "")
        if read:
            loader = DataLoader(_Clips(read, 10 * batch), batch, shuffle=True)
            theirs = best(functools.partial(list, loader))
            cells = (10 * batch / theirs, theirs / ours)
        step, waiting = _loop(stepper(model), source, batch)
        shares = (f"{x / step:.1%}" for x in (ours / 10, waiting))
        row(Path(path).suffix or "Generator", 10 * batch / ours, *cells, *shares)


def cores(args: argparse.Namespace) -> None:
    """Batches of 32 augmented clips from real video, taken as fast as they come.

    One core and all take turns, since a shared machine has slow spells. The figures are medians.
    """
    every = os.sched_getaffinity(0)
    header("Batch", "One core, ms", f"{len(every)} cores, ms", "Ratio")
    for name, keys in (("i2v", {}), ("vsr:full", {"network.name": "upscaler"})):
        keys |= {"data.path": str(args.video), "train.batch_size": BATCH}
        model = untrained(name, keys, 3)
        source = open_source(**model.config.data.to_dict(), seed=0)
        sides = (
            _turns(examples_of(source, model.predictor, model.config), allowed)
            for allowed in ({min(every)}, every)
        )
        one, many = np.transpose(list(zip(*sides, strict=True)))
        row("x".join(map(str, source.shape)), *np.median([one, many, one / many], 1))


def _turns(make: Examples, allowed: set[int]) -> Iterator[float]:
    """Milliseconds a batch on these cores, once those that were made ahead are used up."""
    starts = itertools.count(0, BATCH)

    def take(count: int) -> None:
        for first in itertools.islice(starts, count):
            make(first, BATCH)

    for _ in range(TURNS):
        os.sched_setaffinity(0, allowed)  # New threads and processes inherit it.
        cv2.setNumThreads(len(allowed))
        with mock.patch.multiple(workers, CORES=len(allowed), PATIENCE=0):
            take(3 * len(allowed))
            seconds = once(functools.partial(take, STEPS))
        yield 1000 * seconds / STEPS


class _Clips:
    def __init__(self, read: Callable[[int], np.ndarray], count: int) -> None:
        self.read, self.count = read, count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> np.ndarray:
        return self.read(index)


def _decode(path: Path, index: int) -> np.ndarray:
    with av.open(path) as container:
        start = index % 190 / 25
        container.seek(int(start * av.time_base))
        wanted = (frame for frame in container.decode(video=0) if frame.time >= start)
        return np.stack(
            [x.to_ndarray(format="rgb24")[:64, :64] for x in itertools.islice(wanted, 3)]
        )


def _loop(
    run: Callable[[np.ndarray], jax.Array], source: Source, batch: int
) -> tuple[float, float]:
    """The seconds of a step, and of waiting. A batch that comes late counts in full."""
    clips, waiting = source.training(0, batch), 0.0
    run(clips).block_until_ready()
    begun = time.perf_counter()
    for index in range(STEPS):
        loss, start = run(clips), time.perf_counter()
        clips = source.training(index * batch, batch)
        waiting += (time.perf_counter() - start) * loss.is_ready()
        loss.block_until_ready()
    return (time.perf_counter() - begun) / STEPS, waiting / STEPS
