"""Sources of clips: the built-in generator, videos, array files, arrays in memory and TFDS."""

import importlib.util
from pathlib import Path

import numpy as np

from tcvbm_jax.data.array_file import ArrayFile
from tcvbm_jax.data.moving_mnist import MovingMnist
from tcvbm_jax.data.source import Source
from tcvbm_jax.data.stored import StoredClips
from tcvbm_jax.support import pixels
from tcvbm_jax.support.errors import InputError

IN_MEMORY = "<clips>"  # What data.path records when `tc.train` was given an array.
TFDS = "tfds:moving_mnist"


def is_moving_mnist(path: str) -> bool:
    """Whether `data.path` names the generator or the original data set."""
    return path in ("", TFDS)


def is_footage(path: str) -> bool:
    """Whether `data.path` names a folder or a video, not the generator, an array or TFDS."""
    if not path or path == IN_MEMORY or path.startswith("tfds:"):
        return False
    return Path(path).suffix.lower() not in (".npy", ".npz")


def open_source(
    path: str,
    layout: str,
    frames: int,
    validation: int,
    seed: int,
    clips: np.ndarray | None = None,
    walls: str = "reflect",
    crowding: float = 0.0,
    crop: int = 64,
    augment: bool = False,
    recolour: float = 0.0,
    cache_gb: float = 8.0,
    photos: str = "",
    photo_share: float = 0.0,
) -> Source:
    """The source that the config's `data` keys name, or `clips`, [clips, frames, H, W, C]."""
    if clips is not None:
        held = pixels.checked_clips(clips, "clips")
        return StoredClips(IN_MEMORY, lambda i, t: held[i, t], len(held), frames, validation, seed)
    if not path:
        return MovingMnist(frames, seed, walls, crowding)
    if path == TFDS:
        if not importlib.util.find_spec("tensorflow_datasets"):
            raise InputError(
                f"{TFDS} needs tensorflow-datasets, which cannot be installed on Python 3.15. Use "
                "Python 3.14, or give the path of mnist_test_seq.npy as data.path."
            )
        from tcvbm_jax.data.tfds import open_moving_mnist

        return StoredClips(path, *open_moving_mnist(), frames, validation, seed)
    if path == IN_MEMORY:
        raise InputError("This model was trained on an array in memory. Name the data to use.")
    file = Path(path).expanduser()
    if path.startswith("tfds:"):
        raise InputError(f"The only TFDS data set that we read is tfds:moving_mnist, not {path}.")
    if not file.exists():
        raise InputError(f"The data {path} does not exist.")
    if is_footage(path):
        from tcvbm_jax.data.footage import Footage
        from tcvbm_jax.data.photos import WithPhotos

        videos = Footage(path, frames, seed, crop, augment, recolour, cache_gb)
        return WithPhotos(videos, photos, photo_share, recolour, seed) if photos else videos
    array = ArrayFile(file, layout, frames)
    return StoredClips(path, array.read, array.count, frames, validation, seed)
