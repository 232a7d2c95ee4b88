"""Named arrays in safetensors files, with a checksum."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from tcvbm_jax.support.files import reading, write_bytes

type Tensors = dict[str, np.ndarray]


def sealed(tensors: Mapping[str, np.ndarray]) -> Tensors:
    """The arrays, and their checksum as one more."""
    return {**tensors, "checksum": np.frombuffer(_digest(tensors), np.uint8)}


def unsealed(tensors: Tensors, known: str = "") -> Tensors:
    """The inverse of `sealed`. Arrays without a checksum are held to the `known` one, if any."""
    stored = tensors.pop("checksum").tobytes().hex() if "checksum" in tensors else known
    if stored and stored != _digest(tensors).hex():
        raise ValueError("it is damaged, since its checksum does not match")
    return tensors


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray]) -> None:
    """Replaces `path` in one step."""
    arrays = {name: np.array(x, order="C") for name, x in tensors.items()}
    write_bytes(path, safetensors.numpy.save(sealed(arrays)))


def read_tensors(path: Path, known: str = "") -> Tensors:
    """The arrays in a file, if they are sound."""
    with reading(path, safetensors.SafetensorError, KeyError):
        return unsealed(safetensors.numpy.load(path.read_bytes()), known)


def _digest(tensors: Mapping[str, np.ndarray]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode() + tensors[name].tobytes())
    return digest.digest()
