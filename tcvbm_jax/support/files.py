"""Reading files with clear errors, and writing files that are whole or absent."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import platformdirs

from tcvbm_jax.support.errors import InputError

PARTIAL = ".partial"  # The suffix of a file that is still being written.


def cache_folder() -> Path:
    """Where we keep what can be computed or fetched again."""
    return platformdirs.user_cache_path("tcvbm")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failure to write, such as a full disk, into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that replaces `path` in one step, once all that was written is on the disk."""
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    """Replaces `path` in one step."""
    with replacing(path) as file:
        file.write(data)


def append_bytes(path: Path, data: bytes) -> None:
    """Adds all of `data` to the end of `path`, or none of it."""
    with writing(path), path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise


def check_writable(folder: Path, size: int = 1) -> None:
    """Makes `folder` and fails now, not after the work, if it has no room for `size` bytes."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, suffix=PARTIAL) as file:
            file.write(bytes(size))


def write_json(path: Path, value: Any) -> None:
    """Writes `value` as strict JSON."""
    write_bytes(path, (json.dumps(value, indent=2, allow_nan=False) + "\n").encode())


@contextlib.contextmanager
def reading(path: Path, *damage: type[Exception]) -> Iterator[None]:
    """Turns a missing or damaged file into a message that names it."""
    unreadable: tuple[type[Exception], ...] = (OSError, ValueError, EOFError, *damage)
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist.") from error
    except unreadable as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {cause}") from error


def read_json(path: Path) -> Any:
    """The contents of a JSON file."""
    with reading(path):
        return json.loads(path.read_bytes())


def read_array(path: Path) -> np.ndarray:
    """The array in a .npy file. Pickled objects are refused."""
    with reading(path), path.expanduser().open("rb") as file:
        return np.lib.format.read_array(file, allow_pickle=False)
