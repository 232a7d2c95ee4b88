"""Spreading work over devices and hosts, so that results do not depend on how many there are."""

import functools
import operator
import pickle
from collections.abc import Callable, Hashable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.precision import pmap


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


def map_frames(function: Callable[[Any], Any], frames: Any) -> Any:
    """`function` along the first axis: in turn on a CPU, whose caches are small, else at once."""
    if jax.default_backend() == "cpu":
        return jax.lax.map(function, frames)
    return jax.vmap(function)(frames)


def map_examples(
    function: Callable[..., jax.Array],
    static: Hashable,
    shared: Any,
    arrays: tuple[Any, ...],
    per_device: int,
    dtype: str = "float32",
) -> np.ndarray:
    """`function(static, shared, *arrays)`, an example to a row, in chunks over all devices.

    Every host passes the same arguments and gets the whole result. Chunks have one shape, the
    last being padded, so that the function compiles once.
    """
    total, mapped = len(arrays[0]), _mapped(function, static, dtype)
    per_device = min(per_device, -(-total // jax.device_count()))
    chunk = per_device * jax.device_count()
    first, count = host_share(chunk)
    results = []
    for start in range(0, total, chunk):
        rows = np.minimum(start + first + np.arange(count), total - 1).reshape(-1, per_device)
        results.append(np.asarray(mapped(shared, jax.tree.map(operator.itemgetter(rows), arrays))))
    return np.concatenate(results)[:total]


@functools.lru_cache(maxsize=32)
def _mapped(
    function: Callable[..., jax.Array], static: Hashable, dtype: str
) -> Callable[..., jax.Array]:
    def gathered(shared: Any, arrays: tuple[jax.Array, ...]) -> jax.Array:
        return jax.lax.all_gather(function(static, shared, *arrays), "batch", tiled=True)

    return pmap(gathered, dtype, in_axes=(None, 0))
