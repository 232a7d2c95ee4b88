"""Sources of clips: the built-in generator, array files, arrays in memory and TFDS."""

from pathlib import Path

import numpy as np

from tcvbm_jax import pixels
from tcvbm_jax.data.array_file import ArrayFile
from tcvbm_jax.data.moving_mnist import MovingMnist
from tcvbm_jax.data.source import Source
from tcvbm_jax.data.stored import StoredClips
from tcvbm_jax.errors import InputError

IN_MEMORY = "<clips>"  # What data.path records when `tc.train` was given an array.


def open_source(
    path: str, layout: str, frames: int, validation: int, seed: int, clips: np.ndarray | None = None
) -> Source:
    """The source that the config's `data` keys name, or `clips`, [clips, frames, H, W, C]."""
    if clips is not None:
        held = pixels.checked_clips(clips, "clips")
        return StoredClips(IN_MEMORY, lambda i, t: held[i, t], len(held), frames, validation, seed)
    if not path:
        return MovingMnist(frames, seed)
    if path == "tfds:moving_mnist":
        from tcvbm_jax.data.tfds import open_moving_mnist

        return StoredClips(path, *open_moving_mnist(), frames, validation, seed)
    if path == IN_MEMORY:
        raise InputError("This model was trained on an array in memory. Name the data to use.")
    file = Path(path).expanduser()
    if not file.exists() and not path.startswith("tfds:"):
        raise InputError(f"The data file {path} does not exist.")
    if file.suffix.lower() not in (".npy", ".npz"):
        raise InputError(f"The data must be a .npy or .npz file or tfds:moving_mnist, not {path}.")
    array = ArrayFile(file, layout, frames)
    return StoredClips(path, array.read, array.count, frames, validation, seed)
