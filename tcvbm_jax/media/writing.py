"""Writes a video in the format that its name asks for, whole or not at all."""

import contextlib
import functools
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import numpy as np

from tcvbm_jax.media.encoding import CONTAINERS, encode, picture
from tcvbm_jax.media.video import Video
from tcvbm_jax.support.errors import InputError, choose
from tcvbm_jax.support.files import PARTIAL, check_writable, writing

FRAME_NAME = re.compile(r"\d{6,}\.png|\.DS_Store|Thumbs\.db")


def check_output(path: Path, overwrite: bool, inputs: Sequence[Path] = ()) -> None:
    """Fails now if `path` cannot be written, or if writing it would lose something."""
    _writer(path)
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


def write_video(video: Video, path: Path, overwrite: bool = False) -> None:
    """Writes beside `path`, and moves the result there once it is complete."""
    check_output(path, overwrite)
    target = path.resolve()
    with writing(path), tempfile.TemporaryDirectory(PARTIAL, ".", target.parent) as scratch:
        new, old = Path(scratch, f"new{path.suffix}"), Path(scratch, "old")
        try:
            _writer(path)(video, new)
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


def _write_folder(video: Video, folder: Path) -> None:
    folder.mkdir()
    for index, frame in enumerate(video.frames()):
        picture(frame.pixels, video.aspect).save(folder / f"{index:06}.png", compress_level=1)


def _write_jpeg(video: Video, path: Path) -> None:
    if video.count > 1:
        raise InputError(
            f"A JPEG holds one frame, but the result has {video.count}. For a folder of frames, "
            "give an output without an extension."
        )
    for frame in video.frames():
        picture(frame.pixels, video.aspect).save(path, quality=95)


def _write_npy(video: Video, path: Path) -> None:
    """NumPy pads its header so that the first axis can grow, and it is written again at the end."""
    with path.open("wb") as file:

        def write_header(count: int) -> None:
            header = {"descr": "|u1", "fortran_order": False, "shape": (count, *video.shape)}
            file.seek(0)
            np.lib.format.write_array_header_1_0(file, header)

        write_header(0)
        write_header(sum(1 for frame in video.frames() if file.write(frame.pixels.tobytes())))


WRITERS: dict[str, Callable[[Video, Path], None]] = {
    **{suffix: functools.partial(encode, kind) for suffix, kind in CONTAINERS.items()},
    ".jpg": _write_jpeg,
    ".jpeg": _write_jpeg,
    ".npy": _write_npy,
}


def _writer(path: Path) -> Callable[[Video, Path], None]:
    what = f"The extension of {path}, unless it has none and is a folder of frames,"
    return choose(WRITERS, path.suffix.lower(), what) if path.suffix else _write_folder
