"""The arrays in PyTorch, TorchScript and pickled Flax files. None of a file's code is run."""

import collections
import pickle
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from tcvbm_jax.support.tensors import Tensors

LEGACY = 0x1950A86A20F9469CFC6C  # PyTorch's files began with this number before they were ZIPs.
STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "LongStorage": "<i8"}


class _View(NamedTuple):
    """A tensor, whose numbers come later in the file."""

    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Module:
    """Stands for any class of a TorchScript file, and only holds its attributes."""


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], dtypes: dict[str, np.dtype]) -> None:
        super().__init__(file, encoding="latin1")
        self._dtypes = dtypes

    def find_class(self, module: str, name: str) -> Any:
        match module.split(".")[0], name:
            case "numpy", "ndarray" | "dtype" | "_reconstruct":
                return getattr(np, name, None) or np.empty(0).__reduce__()[0]
            case "collections", "OrderedDict":
                return collections.OrderedDict
            case "torch", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *arguments: _View(*arguments[:4])
            case "torch", "_rebuild_parameter" | "build_intlist" | "restore_type_tag":
                return lambda value, *_: value
            case "torch", _ if name in STORAGES:
                return np.dtype(STORAGES[name])
            case "__torch__", _:
                return _Module
        raise pickle.UnpicklingError(f"it would run {module}.{name}")

    def persistent_load(self, identity: Any) -> str:
        _, dtype, storage, *_ = identity
        self._dtypes[storage] = dtype
        return str(storage)


def read_pickled(path: Path) -> Tensors:
    """By dotted name, in the order of the file."""
    dtypes: dict[str, np.dtype] = {}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            root = zipfile.Path(archive, archive.namelist()[0].partition("/")[0] + "/")
            with (root / "data.pkl").open("rb") as member:
                tree = _Unpickler(member, dtypes).load()
            data = {storage: (root / "data" / storage).read_bytes() for storage in dtypes}
    else:
        with path.open("rb") as file:
            tree, data = _Unpickler(file, dtypes).load(), {}
            if tree == LEGACY:
                _, _, tree, order = (_Unpickler(file, dtypes).load() for _ in range(4))
                for storage in order:
                    count = int.from_bytes(file.read(8), "little")
                    data[storage] = file.read(count * dtypes[storage].itemsize)

    def array(view: _View) -> np.ndarray:
        dtype = dtypes[view.storage]
        strides = [dtype.itemsize * stride for stride in view.strides]
        return np.ndarray(
            view.shape, dtype, data[view.storage], dtype.itemsize * view.offset, strides
        )

    return dict(_leaves(tree, "", array))


def _leaves(
    tree: Any, name: str, array: Callable[[_View], np.ndarray]
) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(tree, _View | np.ndarray):
        yield name[1:], array(tree) if isinstance(tree, _View) else tree
    elif isinstance(tree, Mapping | _Module):
        for key, value in (tree if isinstance(tree, Mapping) else vars(tree)).items():
            yield from _leaves(value, f"{name}.{key}", array)
