"""Traced programs, kept on disk. JAX's own cache saves only the compiling."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable, Hashable
from importlib import metadata
from pathlib import Path
from typing import Any

import jax

from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import cache_folder, write_bytes

LIBRARIES = ("jax", "jaxlib", "flax", "einops", "numpy")


def programs_folder() -> Path:
    """Where traced and compiled programs are kept."""
    return cache_folder() / "compiled"


def remembered(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(static, *trees)`, traced once in all runs that compile into `programs_folder`.

    It may run no code but ours and that of `LIBRARIES`, and all that is static must show in `repr`.
    """

    def call(static: Hashable, *trees: Any) -> Any:
        if jax.config.jax_compilation_cache_dir != str(programs_folder()):
            return function(static, *trees)
        leaves, tree = jax.tree.flatten(trees)
        shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in leaves]
        facts = (function, static, tree, shapes, jax.default_backend(), jax.config.values, _code())
        name = _digest(re.sub(r" at 0x\w+", "", repr(facts)).encode()).hex()
        path = programs_folder() / f"traced-{name}"
        if not (program := _read(path)):
            flat = jax.jit(lambda *leaves: function(static, *jax.tree.unflatten(tree, leaves)))
            program = bytes(jax.export.export(flat)(*shapes).serialize())
            with contextlib.suppress(InputError):
                write_bytes(path, _digest(program) + program)
        return jax.export.deserialize(bytearray(program)).call(*leaves)

    return call


def _read(path: Path) -> bytes | None:
    """A file that is missing or damaged costs only a tracing."""
    with contextlib.suppress(OSError):
        data = path.read_bytes()
        if _digest(data[32:]) == data[:32]:
            return data[32:]
    return None


@functools.cache
def _code() -> tuple[object, ...]:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return _digest(b"".join(map(Path.read_bytes, files))), *map(metadata.version, LIBRARIES)


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
