"""Sequences in a .npy or .npz file, read a window at a time so that memory stays flat."""

import logging
import math
import shutil
import tempfile
import weakref
import zipfile
import zlib
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import reading

log = logging.getLogger(__name__)

AXES = "NTHWC"  # Clips, time, height, width, channels.
CHANNELS = (1, 3)


class ArrayFile:
    """`read` gives [frames, H, W, C], whatever the order of the axes in the file."""

    def __init__(self, path: Path, layout: str, frames: int, channels: int = 0) -> None:
        """With `channels`, the file must be one series that has so many."""
        self._path = path
        with reading(path, zipfile.BadZipFile, zlib.error):
            self._file = _unpacked(path) if path.suffix.lower() == ".npz" else path.open("rb")
            weakref.finalize(self, self._file.close)
            self._shape, self._fortran, self._dtype = _header(self._file)
            self._offset = self._file.tell()
        if self._dtype.kind not in "biuf":
            raise InputError(f"{path} holds {self._dtype}, not numbers.")
        if not _holds_frames(self._shape):
            raise InputError(
                f"{path} must have shape [clips, frames, height, width], or for one series "
                f"[frames, height, width], with or without channels, but has {self._shape}."
            )
        if channels and (len(self._shape) == 5 or (*self._shape, 1)[3] != channels):
            raise InputError(f"{path} must be [frames, H, W, {channels}], but is {self._shape}.")
        if not layout and (channels or not _holds_clips(self._shape)):
            layout = AXES[1 : 1 + len(self._shape)]
        self._layout = self._checked(layout.upper()) if layout else self._deduce(frames)
        self.count, self.length = self._mapped(self._layout).shape[:2]
        log.info("Reading %s, of shape %s, as %s.", path, self._shape, self._layout)

    def read(self, index: int, frames: slice) -> np.ndarray:
        """A copy of some frames of one sequence."""
        return np.array(self._mapped(self._layout)[index, frames], order="C")

    def _mapped(self, layout: str) -> np.ndarray:
        """A fresh mapping of the file. Its pages leave our memory when it is dropped."""
        size = self._offset + math.prod(self._shape) * self._dtype.itemsize
        if self._file.seek(0, 2) < size:
            raise InputError(f"{self._path} is truncated: it should have {size} bytes.")
        array: np.ndarray = np.memmap(
            self._file, self._dtype, "r", self._offset, self._shape, "F" if self._fortran else "C"
        )
        if "C" not in layout:
            array, layout = array[..., None], layout + "C"
        if "N" not in layout:
            array, layout = array[None], "N" + layout
        return array.transpose([layout.index(axis) for axis in AXES])

    def _checked(self, layout: str) -> str:
        rank = len(self._shape)
        orders = [x for x in (AXES[:rank], AXES[1 : rank + 1]) if len(x) == rank and "W" in x]
        if sorted(layout) not in map(sorted, orders):
            raise InputError(
                f"data.layout is {layout!r}, but {self._path} has shape {self._shape}, so it must "
                f"be an order of the letters {' or '.join(orders)}."
            )
        return layout

    def _deduce(self, frames: int) -> str:
        """Channels are the axis of size 1 or 3. Time is the axis along which little changes."""
        layouts = ["NTHW"]
        if len(self._shape) == 5:
            layouts = [x for x in (AXES, "NTCHW", "NCTHW") if self._shape[x.index("C")] in CHANNELS]
        if layouts:
            layout = layouts[0]
            array = self._mapped(layout)
            clips, length = array.shape[:2]
            along_time, along_clips = _change(array), _change(array.swapaxes(0, 1))
            if clips != length and along_clips < 0.6 * along_time and min(clips, length) > 1:
                return layout.translate(str.maketrans("NT", "TN"))
            if min(clips, length) < frames or (clips != length and along_time < 0.6 * along_clips):
                return layout
        rest = layouts[0][2:] if layouts and layouts[0].startswith("NT") else "HWC"
        raise InputError(
            f"The order of the axes in {self._path}, of shape {self._shape}, is ambiguous. "
            f"Set data.layout (--layout in evaluate), such as NT{rest} if clips come first or "
            f"TN{rest} if time does."
        )


def _holds_frames(shape: tuple[int, ...]) -> bool:
    return len(shape) in (3, 4, 5) and 0 not in shape


def _holds_clips(shape: tuple[int, ...]) -> bool:
    one_video = len(shape) == 4 and shape[-1] in CHANNELS
    return len(shape) in (4, 5) and 0 not in shape and not one_video


def _change(array: np.ndarray) -> float:
    """The mean squared change between coarse frames that are neighbours along the second axis."""
    count, length, height, width, _ = array.shape
    if length < 2:
        return np.inf
    rng, changes = np.random.default_rng(0), []
    for row, column in rng.integers([count, length - 1], size=(64, 2)):
        pair = array[row, column : column + 2].astype(np.float64)
        before, after = np.where(np.isfinite(pair), pair, 0)  # They get their own message later.
        rows = np.add.reduceat(after - before, np.arange(0, height, -(-height // 4)), 0)
        changes.append(np.add.reduceat(rows, np.arange(0, width, -(-width // 4)), 1) ** 2)
    return float(np.mean(changes))


def _unpacked(path: Path) -> IO[bytes]:
    """The archive's one array of clips, in a temporary file that vanishes with the process."""
    with zipfile.ZipFile(path) as archive:
        shapes = {name: _shape(archive, name) for name in archive.namelist()}
        names = [name for name in shapes if len(shapes) == 1 or _holds_clips(shapes[name])]
        names = names or [name for name in shapes if _holds_frames(shapes[name])]
        if len(names) != 1:
            listed = ", ".join(f"{n.removesuffix('.npy')} {shape}" for n, shape in shapes.items())
            raise InputError(f"{path} must hold exactly one array of clips, but holds: {listed}.")
        file = tempfile.TemporaryFile()  # noqa: SIM115
        with archive.open(names[0]) as member:
            shutil.copyfileobj(member, file)
    file.seek(0)
    return file


def _shape(archive: zipfile.ZipFile, name: str) -> tuple[int, ...]:
    with archive.open(name) as member:
        return _header(member)[0]


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the order is Fortran's, and the type. Leaves `file` at the data."""
    old = npy.read_magic(file) == (1, 0)
    return npy.read_array_header_1_0(file) if old else npy.read_array_header_2_0(file)
