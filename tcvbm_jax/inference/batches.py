"""Several jobs in one command: samples of one input, or the videos in a folder."""

import errno
import logging
from collections.abc import Sequence
from pathlib import Path

from tcvbm_jax.inference.job import Job
from tcvbm_jax.media.folders import frame_files
from tcvbm_jax.media.formats import FORMATS
from tcvbm_jax.media.journal import hidden_beside
from tcvbm_jax.media.reading import find_videos, is_video
from tcvbm_jax.media.writing import check_output
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import append_bytes, reading

log = logging.getLogger(__name__)


def videos_in(folder: Path, output: Path) -> dict[Path, Path]:
    """The path of each video's result, or nothing if `folder` is no folder of videos."""
    if not folder.is_dir() or output.suffix.lower() in FORMATS:
        return {}
    with reading(folder):
        visible = [x for x in folder.iterdir() if not x.name.startswith(".")]
        if not any(map(is_video, visible)) and (frame_files(folder) or not visible):
            return {}
    found = find_videos(folder)
    if folder.resolve() == output.resolve():
        raise InputError(f"The output {output} is the input. Choose another folder.")
    inner = output.resolve().is_relative_to(folder.resolve())
    found = [x for x in found if not (inner and x.resolve().is_relative_to(output.resolve()))]

    def target(source: Path) -> Path:
        same = output / source.relative_to(folder)
        if source.is_dir() or source.suffix.lower() in FORMATS:
            return same
        alike = [x for x in found if x.with_suffix("") == source.with_suffix("")]
        return same.with_name(f"{same.name if len(alike) > 1 else same.stem}.mp4")

    return {source: target(source) for source in found}


def run_all(jobs: Sequence[Job], output: Path, overwrite: bool, tolerant: bool) -> None:
    """If `tolerant`, a result that exists is passed over, and a failure stops no other job.

    A ledger lists the finished jobs until all are, so that a second try does not repeat them.
    """
    ledger, failed = hidden_beside(output.resolve(), ".done"), []
    finished = ledger.read_text(errors="replace").split() if ledger.exists() else []
    jobs = [
        job for job in jobs if not (job.target.exists() and finished and job.name() in finished)
    ]
    for job in () if tolerant else jobs:
        check_output(job.target, overwrite, job.sources)
    for job in jobs:
        if tolerant and job.target.exists() and not overwrite:
            log.warning("%s exists, and is left as it is.", job.target)
            continue
        try:
            job.run(overwrite)
        except InputError as error:
            if not tolerant or getattr(error.__cause__, "errno", None) == errno.ENOSPC:
                raise
            log.error("%s", error)
            failed.append(job.sources[0].name)
        else:
            if job is not jobs[-1]:
                append_bytes(ledger, f"{job.name()}\n".encode())
    ledger.unlink(missing_ok=True)
    if failed:
        raise InputError(f"All else is done, but these failed: {', '.join(failed)}.")
