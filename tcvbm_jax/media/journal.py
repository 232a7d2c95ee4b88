"""The frames of a long job on the disk, as they are made, so that it can go on after a stop."""

import contextlib
import hashlib
import logging
import shutil
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import filelock
import msgpack

from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import PARTIAL

log = logging.getLogger(__name__)

HEADER = struct.Struct("<QI")  # A record's size and checksum.


class Journal:
    """A file of records, one a frame. Whatever follows the last whole one is dropped."""

    def __init__(self, path: Path) -> None:
        self.path, self.count, end = path, 0, 0
        self.last: list[Any] | None = None
        with path.open("a+b") as file:
            file.seek(0)
            for self.last in _records(file):
                self.count, end = self.count + 1, file.tell()
            file.truncate(end)

    def extend(self, records: Iterable[list[Any]]) -> None:
        """Each record is in the file before the next is asked for."""
        with self.path.open("ab") as file:
            for record in records:
                data = msgpack.packb(record)
                file.write(HEADER.pack(len(data), zlib.crc32(data)) + data)
                file.flush()
                self.count, self.last = self.count + 1, record

    def __iter__(self) -> Iterator[list[Any]]:
        with self.path.open("rb") as file:
            yield from _records(file)


def hidden_beside(path: Path, suffix: str = PARTIAL) -> Path:
    """A name that is always the same for `path`, and short enough for any disk."""
    digest = hashlib.sha256(path.name.encode(errors="surrogateescape")).hexdigest()
    return path.parent / f".{path.name[:40]}.{digest[:8]}{suffix}"


@contextlib.contextmanager
def journal_of(path: Path, job: str) -> Iterator[tuple[Journal, Path]]:
    """The journal of a job that writes `path`, and an empty scratch folder on the same disk.

    After a failure, the journals of jobs with a name are kept. After a success, nothing is.
    """
    folder, finished = hidden_beside(path), False
    scratch, lock = folder / "scratch", filelock.FileLock(folder / "lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another job is writing {path}.") from None
    try:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        journal = Journal(folder / f"{job}.journal")
        try:
            yield journal, scratch
            finished = True
        finally:
            if finished or not (job and journal.count):
                journal.path.unlink()
            else:
                log.warning("%d frames are kept. Run the same command to go on.", journal.count)
    finally:
        lock.release()
        worthless = finished or not any(folder.glob("*.journal"))
        shutil.rmtree(folder if worthless else scratch, ignore_errors=True)


def _records(file: IO[bytes]) -> Iterator[list[Any]]:
    end = Path(file.name).stat().st_size
    while len(header := file.read(HEADER.size)) == HEADER.size:
        size, checksum = HEADER.unpack(header)
        if not 0 < size <= end - file.tell() or zlib.crc32(data := file.read(size)) != checksum:
            return
        yield msgpack.unpackb(data)
