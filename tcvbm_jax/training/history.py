"""The training log: metrics.jsonl, and the same figures as TensorBoard events."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tcvbm_jax.support.files import append_bytes, write_bytes, writing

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
    write_bytes(folder / EVENTS, _events(kept))


def append(folder: Path, row: Row) -> None:
    """Adds a row, which has a `step` and a `time`."""
    append_bytes(folder / LINES, _line(row))
    append_bytes(folder / EVENTS, _events([row]))


def _line(row: Row) -> bytes:
    return json.dumps(row, allow_nan=False).encode() + b"\n"


def _events(rows: list[Row]) -> bytes:
    """TensorBoardX's usual writer works in a thread, where a full disk would go unseen."""
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import RecordWriter

    with writing(Path(tempfile.gettempdir())), tempfile.TemporaryDirectory() as scratch:
        with contextlib.closing(RecordWriter(f"{scratch}/events")) as records:
            for row in rows:
                event = Event(step=row["step"], wall_time=row["time"])
                for name, value in row.items():
                    if name not in ("step", "time") and value is not None:
                        event.summary.value.add(tag=name, simple_value=value)
                records.write(event.SerializeToString())
        return Path(scratch, "events").read_bytes()
