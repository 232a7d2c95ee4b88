"""Data that is made ahead of its use: on a thread, or on every core if training has to wait."""

import dataclasses
import functools
import itertools
import math
import multiprocessing
import os
import signal
import tempfile
import time
import weakref
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import loky
import numpy as np

from tcvbm_jax.data.source import Source
from tcvbm_jax.support.files import writing
from tcvbm_jax.support.runtime import keep_freed_memory
from tcvbm_jax.training.signals import SIGNALS

CORES = os.process_cpu_count() or 1
PATIENCE = 3.0  # Seconds of waiting, in all, that starting the processes is worth.
IDLE = 60  # Seconds after which a process without work ends, as when training was killed.

_make: Callable[[int], Any]  # In a process, what it was started for.


class Ahead[T]:
    """`make`, which depends on its index alone. Threads would queue for Python's lock."""

    def __init__(self, make: Callable[[int], T], portable: bool) -> None:
        """Only a `portable` function is sent to other processes."""
        self._make, self._job, self._waited = make, make, 0.0
        self._may_spread = portable and CORES > 1 and not multiprocessing.current_process().daemon
        self._workers: Executor = ThreadPoolExecutor(1)
        self._ahead, self._coming = 1, dict[int, Future[T]]()

    def __call__(self, index: int, stride: int = 1) -> T:
        """`make(index)`. The next calls are taken to follow at this `stride`."""
        if self._may_spread and self._waited > PATIENCE:
            self._spread()
        wanted, start = range(index, index + (self._ahead + 1) * stride, stride), time.monotonic()
        wait(x for i, x in self._coming.items() if i not in wanted)  # They may fill the same slots.
        try:
            submit = self._workers.submit
            self._coming = {i: self._coming.get(i) or submit(self._job, i) for i in wanted}
            return self._coming.pop(index).result()
        except BrokenExecutor:  # A signal came before a process could ignore it.
            return self._make(index)
        finally:
            self._waited += time.monotonic() - start

    def _spread(self) -> None:
        self._workers = loky.ProcessPoolExecutor(
            CORES, timeout=IDLE, initializer=_start, initargs=(self._make,),
            env={"JAX_PLATFORMS": "cpu", "OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"},
        )  # fmt: skip
        self._job, self._ahead, self._may_spread = _made, CORES + 1, False


def batches(source: Source, count: int, stride: int) -> Callable[[int], np.ndarray]:
    """`count` uint8 clips from any index, where indices are to follow at this `stride`.

    They come through a mapped file, since a pipe or a copy can take as long as their making. So a
    batch lasts only until the call after next.
    """
    folder, shape = tempfile.TemporaryDirectory(), (CORES + 3, count, *source.shape)
    path = Path(folder.name, "slots")
    with writing(path), path.open("wb") as file:  # Not sparse: a full disk must show now.
        file.writelines(itertools.repeat(bytes(math.prod(shape[2:])), math.prod(shape[:2])))
    fill = Ahead(_Slots(source, path, shape, stride), portable=True)
    slots = np.memmap(path, np.uint8, "r", shape=shape)
    weakref.finalize(slots, folder.cleanup)
    return lambda first: np.asarray(slots[fill(first, stride)])


@dataclasses.dataclass
class _Slots:
    source: Source
    path: Path
    shape: tuple[int, ...]
    stride: int

    def __call__(self, first: int) -> int:
        slot = first // self.stride % self.shape[0]
        for index, clip in enumerate(_mapped(self.path, self.shape)[slot], first):
            clip[:] = self.source.training(index, 1)[0]
        return slot


@functools.lru_cache(maxsize=1)
def _mapped(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(np.memmap(path, np.uint8, "r+", shape=shape))


def _start(make: Callable[[int], Any]) -> None:
    """Training needs its data until it has saved, so a signal is left to it."""
    global _make
    _make = make
    keep_freed_memory()
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _made(index: int) -> Any:
    return _make(index)
