"""Sources of clips: the built-in generator, videos, array files, arrays in memory and TFDS."""

import importlib.util
from pathlib import Path
from typing import Any

from tcvbm_jax.data.array_file import ArrayFile
from tcvbm_jax.data.moving_mnist import MovingMnist
from tcvbm_jax.data.sequences import Sequences, in_memory, paired
from tcvbm_jax.data.series import Series
from tcvbm_jax.data.source import Source
from tcvbm_jax.data.stored import StoredClips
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
    clips: Any = None,
    walls: str = "reflect",
    crowding: float = 0.0,
    crop: int = 64,
    augment: bool = False,
    recolour: float = 0.0,
    cache_gb: float = 8.0,
    photos: str = "",
    photo_share: float = 0.0,
    inputs: Any = "",
    kind: str = "auto",
) -> Source:
    """The source that the config's `data` keys name. `clips` and `inputs` may be in memory."""
    named, pairs = isinstance(inputs, str), not isinstance(inputs, str) or bool(inputs)
    if pairs and (
        (clips is None and not path)
        or (named and is_footage(inputs)) != (clips is None and is_footage(path))
    ):
        raise InputError("data.inputs and data.path must be two arrays, or two folders of videos.")
    if clips is None and not path:
        return MovingMnist(frames, seed, walls, crowding)
    if clips is None and is_footage(path):
        from tcvbm_jax.data.footage import Footage
        from tcvbm_jax.data.paired_footage import PairedFootage
        from tcvbm_jax.data.photos import WithPhotos

        _existing(path)
        if kind == "field":
            raise InputError(f"A field must be in a .npy or .npz file, not in {path}.")
        if pairs:
            return PairedFootage(inputs, path, frames, seed, crop, augment, cache_gb)
        videos = Footage(path, frames, seed, crop, augment, recolour, cache_gb)
        return WithPhotos(videos, photos, photo_share, recolour, seed) if photos else videos
    targets = (
        _stored(path, layout, frames) if clips is None else in_memory(IN_MEMORY, clips, "clips")
    )
    if pairs:
        given = _stored(inputs, layout, frames) if named else in_memory(IN_MEMORY, inputs, "inputs")
    held = paired(given, targets, kind) if pairs else targets.checked(kind)
    source = (
        Series(held, frames, seed, crop, augment)
        if len(held.lengths) == 1
        else StoredClips(held, frames, validation, seed)
    )
    source.outputs = pairs * targets.read(0, slice(1)).shape[-1]
    return source


def _stored(path: str, layout: str, frames: int) -> Sequences:
    if path == TFDS:
        if not importlib.util.find_spec("tensorflow_datasets"):
            raise InputError(
                f"{TFDS} needs tensorflow-datasets, which cannot be installed on Python 3.15. Use "
                "Python 3.14, or give the path of mnist_test_seq.npy as data.path."
            )
        from tcvbm_jax.data.tfds import open_moving_mnist

        read, count = open_moving_mnist()
        return Sequences(path, read, (len(read(0, slice(None))),) * count)
    if path == IN_MEMORY:
        raise InputError("This model was trained on an array in memory. Name the data to use.")
    if path.startswith("tfds:"):
        raise InputError(f"The only TFDS data set that we read is tfds:moving_mnist, not {path}.")
    array = ArrayFile(_existing(path), layout, frames)
    return Sequences(path, array.read, (array.length,) * array.count)


def _existing(path: str) -> Path:
    if not (file := Path(path).expanduser()).exists():
        raise InputError(f"The data {path} does not exist.")
    return file
