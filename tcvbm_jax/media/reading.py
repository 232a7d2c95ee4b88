"""Opens whatever holds a video, and finds the videos in a folder."""

import os
from pathlib import Path

from tcvbm_jax.media import images
from tcvbm_jax.media.containers import read_container
from tcvbm_jax.media.video import Video
from tcvbm_jax.support.errors import InputError, choose

CONTAINERS = (".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".mpg", ".mpeg", ".mts", ".wmv")
MOVING = (*CONTAINERS, ".gif")
READERS = {
    **dict.fromkeys(CONTAINERS, read_container),
    **dict.fromkeys((".gif", *images.STILLS), images.read_image),
    ".npy": images.read_npy,
}


def open_video(path: Path) -> Video:
    """A video file, an animation, an image, a folder of frames or a .npy file."""
    if path.is_dir():
        return images.read_folder(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    what = f"{path} is not a video or an image that we read. Its extension"
    return choose(READERS, path.suffix.lower(), what)(path)


def find_videos(path: Path) -> list[Path]:
    """`path` if it is a file, or else the videos and the folders of frames below it.

    Hidden files are passed over, and so are images that lie beside videos, or alone.
    """
    if not path.is_dir():
        return [path]
    found, seen = [], set()
    for parent, folders, names in os.walk(path, followlinks=True):
        folder = Path(parent)
        again = folder.resolve() in seen  # Links may form a loop.
        seen.add(folder.resolve())
        folders[:] = sorted(x for x in folders if not again and not x.startswith("."))
        visible = [folder / name for name in names if not name.startswith(".")]
        videos = [x for x in visible if x.suffix.lower() in MOVING]
        if not again:
            found += videos or ([folder] if len(images.frame_files(folder)) > 1 else [])
    if not found:
        raise InputError(
            f"The folder {path} holds no videos ({', '.join(MOVING)}) and no folders of frames."
        )
    return sorted(found, key=images.natural_order)
