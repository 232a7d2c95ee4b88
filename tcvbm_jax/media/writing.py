"""Writes a video in the format that its name asks for, whole or not at all."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import re
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from compression import zstd
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from PIL import PngImagePlugin

from tcvbm_jax.media.colours import fitted
from tcvbm_jax.media.encoding import encode
from tcvbm_jax.media.folders import TIMES, TIMES_HEADER
from tcvbm_jax.media.formats import FORMATS, JPEG, Format, format_of
from tcvbm_jax.media.images import RATE
from tcvbm_jax.media.journal import Journal, journal_of
from tcvbm_jax.media.tracks import uncarried
from tcvbm_jax.media.video import Frame, Video, resized, to_image
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import PARTIAL, check_writable, writing

log = logging.getLogger(__name__)

FRAME_NAME = re.compile(rf"\d{{6,}}\.png|{TIMES}|\.DS_Store|Thumbs\.db")
PNG_HEADER = 33  # The bytes of the signature and the first chunk.


class Resumable(NamedTuple):
    """What lets the writing of a video go on after a stop."""

    name: str  # The same only for the same frames.
    rest: Callable[[int], Iterator[Frame]]  # The frames from any one on.


def check_output(path: Path, overwrite: bool, inputs: Sequence[Path] = ()) -> None:
    """Fails now if `path` cannot be written, or if writing it would lose something."""
    format_of(path)
    with writing(path):
        if path.exists() and any(path.samefile(x) or path.samefile(x.parent) for x in inputs):
            raise InputError(f"The output {path} is, or holds, an input. Choose another name.")
        if path.exists() and path.is_dir() == bool(path.suffix):
            kinds = ("folder", "file") if path.is_dir() else ("file", "folder of frames")
            raise InputError(f"{path} is a {kinds[0]}, but that name asks for a {kinds[1]}.")
        contents = [x.name for x in path.iterdir()] if path.is_dir() else []
    if other := next((x for x in contents if not FRAME_NAME.fullmatch(x)), None):
        raise InputError(f"The folder {path} holds {other}, which is no frame of ours.")
    if (contents or path.is_file()) and not overwrite:
        raise InputError(f"{path} exists. Pass --overwrite to replace it.")
    check_writable(path.parent)


def write_video(
    video: Video,
    path: Path,
    overwrite: bool = False,
    kind: Format | None = None,
    job: Resumable | None = None,
) -> None:
    """Writes beside `path`, and moves the result there once it is complete."""
    check_output(path, overwrite)
    kind, target = kind or format_of(path), path.resolve()
    if kind.name == JPEG.name and video.count > 1:
        raise InputError(
            f"A JPEG holds one frame, but the result has {video.count}. For a folder of frames, "
            "give an output without an extension."
        )
    with writing(path), journal_of(target, job.name if job else "") as (journal, scratch):
        if job:
            video = dataclasses.replace(video, frames=functools.partial(job.rest, journal.count))
        video = _fitting(video, kind, path)
        new, old = scratch / f"new{path.suffix}", scratch / "old"
        try:
            if kind.sound:
                encode(kind, video, new, journal)
            else:
                WRITERS.get(kind.name, encode)(kind, _through(journal, video), new)
        except av.FFmpegError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        check_output(path, overwrite)  # It may have appeared meanwhile.
        if target.is_dir():
            target.rename(old)
        try:
            new.replace(target)
        except BaseException:
            with contextlib.suppress(FileNotFoundError):
                old.rename(target)
            raise


def _fitting(video: Video, kind: Format, path: Path) -> Video:
    """The video as `kind` can hold it. What it loses is named."""
    video = fitted(video, kind.codec(video).holds)
    if not kind.sound and kind.name != "npy":
        video = _with_square_pixels(video)
    lost = [*video.left_out, *(uncarried(video.timeline, kind) if video.timeline else ())]
    lost += ["EXIF data"] * bool(video.exif and not kind.codec(video).holds.profile)
    if lost:
        log.warning("Left out of %s: %s.", path, ", ".join(dict.fromkeys(lost)))
    return video


def _through(journal: Journal, video: Video) -> Video:
    """Adds the frames to those in the journal, without loss, and gives them all."""

    def frame(time: str, duration: str, data: bytes) -> Frame:
        pixels = np.frombuffer(zstd.decompress(data), np.uint16 if video.deep else np.uint8)
        return Frame(pixels.reshape(video.shape), Fraction(time), Fraction(duration))

    def record(frame: Frame) -> list[Any]:
        return [str(frame.time), str(frame.duration), zstd.compress(frame.pixels.tobytes(), 1)]

    journal.extend(map(record, video.frames()))
    return dataclasses.replace(video, frames=lambda: itertools.starmap(frame, journal))


def _with_square_pixels(video: Video) -> Video:
    height, width, channels = video.shape
    width = max(1, round(width * video.aspect))
    video = video.mapped(lambda pixels: resized(pixels, (height, width)))
    return dataclasses.replace(video, shape=(height, width, channels), aspect=Fraction(1))


def _write_png(kind: Format, video: Video, path: Path) -> None:
    """Pillow writes no colour in 16 bits, and PyAV no profile, so that is put in afterwards."""
    encode(kind, video, path)
    profile = video.colours.profile and b"ICC\0\0" + zlib.compress(video.colours.profile)
    chunks = {b"iCCP": profile, b"eXIf": video.exif.removeprefix(b"Exif\0\0")}
    if any(chunks.values()):
        plain = path.rename(path.with_suffix(PARTIAL))
        with plain.open("rb") as source, path.open("wb") as file:
            file.write(source.read(PNG_HEADER))
            for name in filter(chunks.get, chunks):
                PngImagePlugin.putchunk(file, name, chunks[name])
            shutil.copyfileobj(source, file)
        plain.unlink()


def _write_folder(_: Format, video: Video, folder: Path) -> None:
    """The times go beside the frames, unless they are those that a bare folder is read with."""
    folder.mkdir()
    times, end = [], Fraction(0)
    for index, frame in enumerate(video.frames()):
        still = dataclasses.replace(video, frames=[frame].__iter__)
        _write_png(FORMATS[".png"], still, folder / f"{index:06}.png")
        times.append(frame.time)
        end = frame.time + frame.duration
    if any(time - times[0] != index / RATE for index, time in enumerate([*times, end])):
        lines = [TIMES_HEADER, *(f"{1000 * time:.3f}" for time in [*times, end]), ""]
        (folder / TIMES).write_text("\n".join(lines))


def _write_jpeg(_: Format, video: Video, path: Path) -> None:
    for frame in video.frames():
        extras = {"icc_profile": video.colours.profile, "exif": video.exif}
        to_image(frame.pixels).save(path, None, quality=95, **extras)


def _write_npy(_: Format, video: Video, path: Path) -> None:
    """NumPy pads its header so that the first axis can grow, and it is written again at the end."""
    with path.open("wb") as file:

        def write_header(count: int) -> None:
            header = {"descr": "|u1", "fortran_order": False, "shape": (count, *video.shape)}
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, header)

        write_header(0)
        write_header(sum(1 for frame in video.frames() if file.write(frame.pixels.tobytes())))


# By a format's name. PyAV encodes the others.
WRITERS: dict[str, Callable[[Format, Video, Path], None]] = {
    "apng": _write_png,
    "folder": _write_folder,
    "jpeg": _write_jpeg,
    "npy": _write_npy,
}
