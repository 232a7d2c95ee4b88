"""The training log: metrics.jsonl, and the same figures as TensorBoard events."""

import contextlib
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tcvbm_jax.files import append_bytes, write_bytes

LINES, EVENTS = "metrics.jsonl", "events.out.tfevents.tcvbm"

Row = dict[str, Any]


def rows(folder: Path) -> Iterator[Row]:
    """The rows of a run's log, less any that a power cut has torn."""
    if (folder / LINES).exists():
        for line in (folder / LINES).read_bytes().splitlines():
            with contextlib.suppress(ValueError):
                yield json.loads(line)


def rewind(folder: Path, step: int) -> None:
    """Drops the rows after `step`, which a resumed run is about to write again."""
    kept = [row for row in rows(folder) if row["step"] <= step]
    write_bytes(folder / LINES, b"".join(map(_line, kept)))
    write_bytes(folder / EVENTS, b"".join(map(_event, kept)))


def append(folder: Path, row: Row) -> None:
    """Adds a row, which has a `step` and a `time`."""
    append_bytes(folder / LINES, _line(row))
    append_bytes(folder / EVENTS, _event(row))


def _line(row: Row) -> bytes:
    return json.dumps(row, allow_nan=False).encode() + b"\n"


def _event(row: Row) -> bytes:
    """One record. TensorBoardX's own writer works in a thread, where a full disk goes unseen."""
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    event = Event(step=row["step"], wall_time=row["time"])
    for name, value in row.items():
        if name not in ("step", "time") and value is not None:
            event.summary.value.add(tag=name, simple_value=value)
    data = event.SerializeToString()
    parts = (struct.pack("<Q", len(data)), data)
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)
