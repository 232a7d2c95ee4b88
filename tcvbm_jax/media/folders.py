"""Reads numbered frames: the images in a folder, and .npy files."""

import dataclasses
import itertools
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from tcvbm_jax.media.colours import in_srgb
from tcvbm_jax.media.images import RATE, STILLS, listed, read_picture
from tcvbm_jax.media.timeline import Part
from tcvbm_jax.media.video import Video, check_size, recast
from tcvbm_jax.support import pixels
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import reading

TIMES, TIMES_HEADER = "timestamps.txt", "# timestamp format v2"  # Matroska's: milliseconds.
TICKS = 90_000  # A second, to which those times are rounded.


def frame_files(folder: Path) -> list[Path]:
    """The images in a folder, in the order that a person means.

    Beside numbered ones, a cover.jpg is left out, but not the frame.png before frame (1).png.
    t0.25 precedes t0.5, unless a name such as take1.10 shows that the dot is no decimal point.
    """
    files = [x for x in folder.iterdir() if x.suffix.lower() in STILLS and x.is_file()]
    names = {x: x.stem.lower() for x in files if not x.name.startswith(".")}
    starts = {found[0] for name in names.values() if (found := re.match(r"\D*(?=\d)", name))}
    counts = any(re.search(r"\d\.[1-9]\d*0(?!\d)", name) for name in names.values())

    def belongs(file: Path) -> bool:
        name = names[file]
        return not starts or any(x.startswith(name) or name.startswith(x) for x in starts if x)

    def order(file: Path) -> tuple[list[str | Fraction], str]:
        parts = re.split(r"(\d+)" if counts else r"(\d+(?:\.\d+)?)", names[file])
        return [Fraction(x) if i % 2 else x for i, x in enumerate(parts)], file.name

    return sorted((x for x in names if re.search(r"\d", x.stem) or belongs(x)), key=order)


def read_folder(folder: Path, part: Part) -> Video:
    """The images in a folder, as the frames of one video."""
    with reading(folder):
        files = frame_files(folder)
    if not files:
        raise InputError(f"The folder {folder} holds no images.")
    first = read_picture(files[0])
    (height, width, channels), deep, colours = first.shape, first.deep, first.colours
    for image in map(read_picture, files[1:]):
        if image.shape[:2] != (height, width):
            raise InputError(
                f"{image.path} is {image.shape[1]}x{image.shape[0]}, but {files[0].name} is "
                f"{width}x{height}. The frames of a video must be of one size."
            )
        channels, deep = max(channels, image.shape[2]), deep or image.deep
        if image.colours.profile != colours.profile:
            colours = colours._replace(profile=b"")

    def read(wanted: list[int]) -> Iterator[np.ndarray]:
        for image in (read_picture(files[index]) for index in wanted):
            alike = image if colours.profile else in_srgb(image)
            yield recast(next(alike.frames()).pixels, channels, deep)

    video = listed(folder, read, (height, width, channels), _times(folder, len(files)), part)
    return dataclasses.replace(video, colours=colours, deep=deep)


def read_npy(path: Path, part: Part) -> Video:
    """An array [frames, H, W] or [frames, H, W, C], or one image, [H, W] or [H, W, C]."""

    def mapped() -> np.ndarray:  # A fresh mapping's pages leave our memory when it is dropped.
        with reading(path):
            array: np.ndarray = np.lib.format.open_memmap(path, "r")
        whole = array if array.shape[-1:] in ((1,), (3,)) else array[..., None]
        whole = whole[None] if whole.ndim == 3 else whole
        whole = whole[0] if whole.ndim == 5 and len(whole) == 1 else whole
        if whole.ndim != 4 or not whole.size:
            raise InputError(
                f"{path} must have shape [frames, height, width], with or without 1 or 3 "
                f"channels at the end, but has {array.shape}."
            )
        return whole

    def read(wanted: list[int]) -> Iterator[np.ndarray]:
        return (pixels.to_bytes(pixels.checked(np.array(mapped()[i]), str(path))) for i in wanted)

    count, height, width, channels = mapped().shape
    check_size(height, width, str(path))
    return listed(path, read, (height, width, channels), [i / RATE for i in range(count + 1)], part)


def _times(folder: Path, count: int) -> list[Fraction]:
    if not (path := folder / TIMES).exists():
        return [index / RATE for index in range(count + 1)]
    with reading(path, OverflowError):
        lines = (line.partition("#")[0].strip() for line in path.read_text("utf-8-sig").split("\n"))
        times = [Fraction(round(float(line) * TICKS / 1000), TICKS) for line in lines if line]
    if len(times) == count > 1:
        times.append(2 * times[-1] - times[-2])
    if len(times) != count + 1 or any(a >= b for a, b in itertools.pairwise(times)):
        raise InputError(f"{path} must hold a rising time for each of the {count} frames.")
    return [time - times[0] for time in times]
