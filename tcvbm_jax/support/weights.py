"""The networks of the metrics and the perceptual loss, on disk: each a list of convolutions."""

import dataclasses
import functools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import cache_folder, reading
from tcvbm_jax.support.tensors import read_tensors, write_tensors

DEPTHS = {"alex": 5, "vgg": 13, "i3d": 58}
# AlexNet and VGG take (x − SHIFT) / SCALE, for colours x in [−1, 1].
SHIFT, SCALE = np.array([[-0.030, -0.088, -0.188], [0.458, 0.448, 0.450]], np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Layers:
    """Kernels [*window, in, out] and their biases, in order. Hashed by identity, for caches."""

    pairs: list[tuple[np.ndarray, np.ndarray]]

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return iter(self.pairs)


def path_of(network: str) -> Path:
    """The network's file, in $TCVBM_WEIGHTS or else in the user's cache."""
    folder = os.environ.get("TCVBM_WEIGHTS") or cache_folder() / "weights"
    return Path(folder).expanduser() / f"{network}.safetensors"


def load(network: str, user: str = "") -> Layers:
    """The layers of "alex", "vgg" or "i3d"."""
    path = path_of(network)
    if not path.exists():
        user = user or ("FVD" if network == "i3d" else "LPIPS")
        raise InputError(
            f"{user} needs weights that are missing: {path}. Run `tcvbm weights "
            f"--networks={network}`, or set TCVBM_WEIGHTS to the folder that holds them."
        )
    return _read(path, DEPTHS[network], path.stat().st_mtime_ns)


def save(network: str, layers: Layers) -> Path:
    """Stores the layers where `load` looks."""
    tensors = {
        f"{index}.{part}": np.asarray(array, np.float32)
        for index, layer in enumerate(layers)
        for part, array in zip(("kernel", "bias"), layer, strict=True)
    }
    write_tensors(path_of(network), tensors)
    return path_of(network)


@functools.lru_cache(maxsize=3)
def _read(path: Path, depth: int, modified: int) -> Layers:
    with reading(path, KeyError):
        tensors = read_tensors(path)
        return Layers([(tensors[f"{i}.kernel"], tensors[f"{i}.bias"]) for i in range(depth)])
