"""Opens whatever holds a video, and finds the videos in a folder."""

import contextlib
import logging
import os
from pathlib import Path

from tcvbm_jax.media.ffmpeg import open_container, video_streams
from tcvbm_jax.media.folders import TIMES, frame_files, read_folder, read_npy
from tcvbm_jax.media.images import STILLS, read_picture
from tcvbm_jax.media.timeline import Part
from tcvbm_jax.media.video import Video
from tcvbm_jax.support.errors import InputError

log = logging.getLogger(__name__)

# Such a file is meant as a video, so it is an error if it is none.
USUAL = (".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".mpg", ".mpeg", ".mts", ".wmv", ".gif")
NAMED = 5  # Of the files that a message lists.


def open_video(path: Path, part: Part = Part()) -> Video:  # noqa: B008
    """A video file, an animation, an image, a folder of frames or a .npy file."""
    if path.is_dir():
        return read_folder(path, part)
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    video = (read_npy if path.suffix.lower() == ".npy" else read_picture)(path, part)
    next(video.frames())  # An image is not decoded before.
    return video


def find_videos(path: Path) -> list[Path]:
    """`path` if it is a file, or else the videos and the folders of frames below it.

    Hidden files are passed over in silence. All others are named, as are images that lie beside
    videos, or alone.
    """
    if not path.is_dir():
        return [path]
    found, others, seen = list[Path](), list[str](), set[Path]()
    for parent, folders, names in os.walk(path, followlinks=True):
        folder = Path(parent)
        if folder.resolve() in seen:  # Links may form a loop.
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(x for x in folders if not x.startswith("."))
        visible = {folder / name for name in names if not name.startswith(".") and name != TIMES}
        used = videos = set(filter(is_video, visible))
        if not videos and len(frames := frame_files(folder)) > 1:
            used, videos = set(frames), {folder}
        found += videos
        others += sorted(str(x.relative_to(path)) for x in visible - used)
    if not found:
        raise InputError(f"The folder {path} holds no videos and no folders of frames.")
    if others:
        log.warning("Passed over, as no videos: %s.", first_few(others))
    return sorted(found)


def first_few(names: list[str]) -> str:
    """Names for a message, with a count of those that are left out."""
    return ", ".join(names[:NAMED]) + f" and {len(names) - NAMED} more" * (len(names) > NAMED)


def is_video(path: Path) -> bool:
    """Whether it has the name of one, or else FFmpeg finds moving pictures in it."""
    if path.suffix.lower() not in (*USUAL, *STILLS) and path.is_file():
        with contextlib.suppress(InputError), open_container(path) as container:
            return bool(video_streams(container)) and "_pipe" not in container.format.name
    return path.suffix.lower() in USUAL
