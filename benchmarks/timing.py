"""The stopwatch and the tables that all parts share."""

import time
from collections.abc import Callable

import jax
import numpy as np
import torch

from tcvbm_jax.data.moving_mnist import digits, render

ON_GPU = jax.default_backend() == "gpu"
AT_LEAST = 1.5  # Seconds of passes. The system needs about one to spread threads over the cores.


def once(function: Callable[[], object]) -> float:
    """The seconds that a call takes, until the device has finished."""
    start = time.perf_counter()
    jax.block_until_ready(function())
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - start


def best(function: Callable[[], object], passes: int = 3) -> float:
    """The shortest of at least so many passes, after one to warm up."""
    once(function)
    times: list[float] = []
    while len(times) < passes or sum(times) < AT_LEAST:
        times.append(once(function))
    return min(times)


def header(*names: str) -> None:
    """Starts a table."""
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    """Prints a row, with numbers to three figures."""
    texts = (f"{float(f'{x:.3g}'):,g}" if isinstance(x, float) else str(x) for x in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def make_clips(count: int, frames: int = 10, size: int = 64, seed: int = 0) -> np.ndarray:
    """Grey uint8 clips of moving digits, enlarged to `size`."""
    return render(digits()[1], seed, 0, count, frames).repeat(size // 64, 2).repeat(size // 64, 3)
