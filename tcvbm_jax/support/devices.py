"""Spreading work over devices and hosts, so that results do not depend on how many there are."""

import contextlib
import functools
import itertools
import operator
import pickle
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.precision import Options, pmap

# Calls that one device takes at once. Alone, a call leaves it idle while the host works, and a
# CPU's cores wait for one another after each small operation.
TOGETHER = 2
FEEDERS = 8  # Threads that search and resize beside an accelerator, which outruns them.

_BUSY, _RETURNED = Counter[Any](), threading.Condition()


def is_first_host() -> bool:
    """Whether this is the one process that writes and reports."""
    return jax.process_index() == 0


def on_first_host[T](action: Callable[[], T]) -> T:
    """Runs `action` on the first host alone. Every host gets its result, or its `InputError`."""
    if jax.process_count() == 1:
        return action()
    message = b""
    if is_first_host():
        try:
            message = pickle.dumps(action())
        except InputError as error:
            message = pickle.dumps(error)
    size = int(multihost_utils.broadcast_one_to_all(np.int32(len(message))))
    data = multihost_utils.broadcast_one_to_all(np.frombuffer(message.ljust(size), np.uint8))
    result = pickle.loads(np.asarray(data, np.uint8).tobytes())
    if isinstance(result, InputError):
        raise result
    return result


def host_share(total: int) -> tuple[int, int]:
    """The first index and the count of this host's part of a global batch."""
    count = total // jax.process_count()
    return jax.process_index() * count, count


def map_examples(
    function: Callable[..., Any],
    static: Hashable,
    shared: Any,
    arrays: tuple[Any, ...],
    per_device: int,
    options: Options = (),
    alone: bool = False,
) -> Any:
    """`function(static, shared, *arrays)`, an example to a row, in chunks over all devices.

    Every host passes the same arguments and gets the whole result. Chunks have one shape, the
    last being padded, so that the function compiles once. A call that is `alone` waits for
    room on one device instead, and leaves the others to other threads. The result may be read-only.
    """
    with _borrowed() if alone else contextlib.nullcontext() as device:
        total, mapped = len(arrays[0]), _mapped(function, static, options, device)
        devices = 1 if alone else jax.device_count()
        per_device = min(per_device, -(-total // devices))
        chunk, results = per_device * devices, []
        first, count = (0, chunk) if alone else host_share(chunk)
        for start in range(0, total, chunk):
            rows = np.minimum(start + first + np.arange(count), total - 1).reshape(-1, per_device)
            part = jax.tree.map(operator.itemgetter(rows), arrays)
            results.append(jax.tree.map(_fetched, mapped(shared, part)))
    return jax.tree.map(lambda *x: (np.concatenate(x) if x[1:] else x[0])[:total], *results)


def side_by_side[T, R](
    function: Callable[[T], R], items: Iterable[T], most: int = sys.maxsize, leads: bool = False
) -> Iterator[R]:
    """`map`, with threads enough for each device, up to `most`. They work ahead of the caller.

    If the first item `leads`, no other starts until it is done.
    """
    hosts = 0 if jax.default_backend() == "cpu" else FEEDERS
    threads = min(max(TOGETHER * jax.local_device_count(), hosts), most)
    pool = ThreadPoolExecutor(threads)
    try:
        items = iter(items)
        done = deque(map(function, itertools.islice(items, int(leads))))
        rest = pool.map(function, items, buffersize=threads)
        if done:
            yield done.pop()  # A name for it would keep it in memory.
        yield from rest
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _fetched(x: Any) -> np.ndarray:
    """A GPU copies ten times as fast into memory that is pinned."""
    if jax.default_backend() == "gpu" and x.is_fully_addressable:
        x = jax.device_put(x, x.sharding.with_memory_kind("pinned_host"))
    return np.asarray(x)


@contextlib.contextmanager
def _borrowed() -> Iterator[Any]:
    """The first of the least busy, so that a small job compiles for one alone."""
    with _RETURNED:
        _RETURNED.wait_for(lambda: _BUSY.total() < TOGETHER * jax.local_device_count())
        device = min(jax.local_devices(), key=_BUSY.__getitem__)
        _BUSY[device] += 1
    try:
        yield device
    finally:
        with _RETURNED:
            _BUSY[device] -= 1
            _RETURNED.notify_all()


@functools.lru_cache(maxsize=256)
def _mapped(
    function: Callable[..., Any], static: Hashable, options: Options, device: Any
) -> Callable[..., Any]:
    def gathered(shared: Any, arrays: tuple[jax.Array, ...]) -> Any:
        made = function(static, shared, *arrays)
        return made if device else jax.lax.all_gather(made, "batch", tiled=True)

    return pmap(gathered, options, in_axes=(None, 0), devices=device and [device])
