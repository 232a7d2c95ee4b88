"""Sequences that are read on demand, whatever holds them, and whether they are pixels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tcvbm_jax.support import fields, pixels
from tcvbm_jax.support.errors import InputError

STRETCH = 64  # The frames that are read at a time, to check a long sequence.
MOST_CHANNELS = 10  # Of a series in memory. More would be a width, in clips that lack channels.


type Reader = Callable[[int, slice], np.ndarray]


class Sequences(NamedTuple):
    """`read` maps a sequence's index and a range of frames to [frames, H, W, C]."""

    name: str
    read: Reader
    lengths: tuple[int, ...]
    is_field: bool = False

    def checked(self, kind: str) -> Sequences:
        """The same, with each read checked as `kind`: "pixels", "field", or what they hold."""
        first = self.read(0, slice(1))
        shape, kind = (
            first.shape[1:],
            "pixels" if kind == "auto" and first.dtype == np.uint8 else kind,
        )
        parts = (
            self.read(index, slice(start, start + STRETCH))
            for index, length in enumerate(self.lengths)
            for start in range(0, length, STRETCH)
        )
        is_field = kind == "field" or (kind == "auto" and not all(map(_are_pixels, parts)))

        def read(index: int, frames: slice) -> np.ndarray:
            clip, what = self.read(int(index), frames), f"Clip {index} of {self.name}"
            if clip.shape[1:] != shape:
                raise InputError(f"{what} has frames of {clip.shape[1:]}, but clip 0 of {shape}.")
            return (fields if is_field else pixels).checked(clip, what)

        return self._replace(read=read, is_field=is_field)


def in_memory(name: str, clips: Any, what: str) -> Sequences:
    """From an array of clips or of one series, or from whatever gives a clip for an index."""
    if not hasattr(clips, "__len__") or not hasattr(clips, "__getitem__") or not len(clips):
        raise InputError(f"{what} must be an array, a list of clips or an indexable data set.")
    held = [clips] if getattr(clips, "ndim", 0) in (3, 4) else clips
    if held is not clips and clips.ndim == 4 and clips.shape[-1] > MOST_CHANNELS:
        raise InputError(
            f"{what} has shape {clips.shape}. Clips are [clips, frames, height, width, channels], "
            f"and one series is [frames, height, width], with up to {MOST_CHANNELS} channels."
        )

    def clip(index: int) -> np.ndarray:
        x = np.asarray(held[index])
        if x.ndim not in (3, 4) or not x.size:
            raise InputError(
                f"Clip {index} of {what} must have shape [frames, height, width], with or without "
                f"channels, but has {x.shape}."
            )
        return x if x.ndim == 4 else x[..., None]

    lengths = tuple(len(clip(index)) for index in range(len(held)))
    return Sequences(name, lambda index, frames: clip(index)[frames], lengths)


def paired(inputs: Sequences, targets: Sequences, kind: str) -> Sequences:
    """Both as one, with the channels of the inputs first. If either is a field, both are."""
    sides = [side.checked(kind) for side in (inputs, targets)]
    if is_field := any(side.is_field for side in sides):
        sides = [side.checked("field") for side in (inputs, targets)]
    one, other = f"The inputs in {inputs.name}", f"the targets in {targets.name}"
    if len(inputs.lengths) != len(targets.lengths):
        raise InputError(
            f"{one} are {len(inputs.lengths)} clips, but {other} {len(targets.lengths)}."
        )
    sizes = [side.read(0, slice(1)).shape[1:3] for side in sides]
    for index, lengths in enumerate(zip(inputs.lengths, targets.lengths, strict=True)):
        shapes = [(length, *size) for length, size in zip(lengths, sizes, strict=True)]
        if shapes[0] != shapes[1]:
            raise InputError(f"{one} have {shapes[0]} in clip {index}, but {other} {shapes[1]}.")

    def read(index: int, frames: slice) -> np.ndarray:
        both = [side.read(index, frames) for side in sides]
        alike = both[0].dtype == both[1].dtype
        return np.concatenate(both if alike else [pixels.to_unit(x) for x in both], -1)

    return Sequences(targets.name, read, targets.lengths, is_field)


def _are_pixels(x: np.ndarray) -> bool:
    return x.dtype.kind not in "biuf" or fields.are_pixels(x)  # Others get the message for pixels.
