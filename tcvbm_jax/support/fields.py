"""Physical fields: numbers of any range, in their own units, with NaN where none was measured."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tcvbm_jax.support import pixels
from tcvbm_jax.support.errors import InputError

SPAN = 4  # The deviations that span the range of pixels.
FLOOR = 0.01  # If this share of the values is the very lowest, as no rain is, none can be lower.
# From low to high: five colours of the viridis map, which is in the public domain.
COLOURS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])
MISSING = 128  # The grey of NaN.


class Units(NamedTuple):
    """By channel. Of a pair's channels, the first are those given and the last those made."""

    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    floor: tuple[float, ...]  # −∞ where there is none.

    def to_unit(self, field: Any) -> Any:
        """As float32 of about the range of pixels."""
        mean, deviation, _ = _along(self, slice(field.shape[-1]), field.ndim)
        return ((field - mean) / (SPAN * deviation) + 0.5).astype(np.float32)

    def from_unit(self, made: Any) -> Any:
        """The inverse of `to_unit`."""
        mean, deviation, floor = _along(self, slice(-made.shape[-1], None), made.ndim)
        return ((made - 0.5) * (SPAN * deviation) + mean).clip(floor)

    def signed_floor(self) -> np.ndarray:
        """The floor in the network's range."""
        return 2 * self.to_unit(np.array(self.floor)) - 1


def are_pixels(x: np.ndarray) -> bool:
    """Whether these are whole numbers from 0 to 255, or floats from 0 to 1."""
    top = 255 if x.dtype.kind in "iu" else 1
    return x.dtype == np.uint8 or bool(x.min() >= -pixels.SLACK and x.max() <= top + pixels.SLACK)


def checked(field: Any, what: str) -> np.ndarray:
    """The field as floats that lose nothing of it."""
    if pixels.is_traced(field):
        return field
    x = np.asarray(field)
    if x.dtype.kind not in "biuf":
        raise InputError(f"{what} holds {x.dtype}, not numbers.")
    if np.isinf(x).any():
        raise InputError(f"{what} holds infinite values. A missing value must be NaN.")
    return x.astype(np.promote_types(x.dtype, np.float32), copy=False)


def units_of(parts: Iterable[np.ndarray], what: str) -> Units:
    """From a sample of a field, each part [..., C]."""
    values = np.concatenate([x.reshape(-1, x.shape[-1]) for x in parts], dtype=np.float64)
    if not (counts := (~np.isnan(values)).sum(0)).all():
        raise InputError(f"Channel {counts.argmin()} of {what} holds nothing but NaN.")
    lowest, deviation = np.nanmin(values, 0), np.nanstd(values, 0)
    floor = np.where((values == lowest).sum(0) > FLOOR * counts, lowest, -np.inf)
    rows = np.nanmean(values, 0), np.where(deviation > 0, deviation, 1), floor
    return Units(*(tuple(row.tolist()) for row in rows))


def coloured(field: np.ndarray, low: float, high: float) -> np.ndarray:
    """The first channel as uint8 RGB, through a colour map."""
    stops, first = np.linspace(low, high, len(COLOURS)), field[..., 0]
    mapped = np.stack([np.interp(first, stops, channel) for channel in COLOURS.T], -1)
    return np.where(np.isnan(first)[..., None], MISSING, mapped).round().astype(np.uint8)


def _along(units: Units, channels: slice, rank: int) -> list[np.ndarray]:
    return [np.reshape(row[channels], (1,) * (rank - 1) + (-1,)) for row in units]
