"""What the user asked of `generate`, checked, and in exact numbers."""

import math
import re
from fractions import Fraction
from typing import Any, NamedTuple

from tcvbm_jax.inference.retiming import Pace
from tcvbm_jax.media.timeline import Part
from tcvbm_jax.support.errors import InputError

RANGES = {
    "factor": (1, 64),
    "fps": (1, 1000),
    "frames": (2, 100_000),
    "samples": (1, 1000),
    "seed": (0, 2**32 - 1),
    "slow": (1, 64),
    "tile": (64, 8192),
}
NTSC = Fraction(1000, 1001)


class Request(NamedTuple):
    """None is what was not asked for."""

    scale: float | None = None
    size: str | None = None
    fps: Fraction | None = None
    factor: Fraction | None = None
    slow: Fraction | None = None
    frames: int | None = None

    @property
    def resizes(self) -> bool:
        """Whether it needs super-resolution."""
        return self.scale is not None or self.size is not None

    @property
    def pace(self) -> Pace:
        """Slow motion keeps the frame rate, and else that is doubled."""
        return Pace(self.fps, self.factor or self.slow or Fraction(2), self.slow or Fraction(1))


def check_ranges(**numbers: Any) -> None:
    """Each number, if it is given, must lie in the range of its name."""
    for name, value in numbers.items():
        low, high = RANGES[name]
        if value is not None and not low <= value <= high:
            raise InputError(f"--{name} must be from {low} to {high}, but is {float(value):g}.")


def ratio(name: str, value: float | str | None) -> Fraction | None:
    """A number such as 2.5 or "30000/1001". As a frame rate, 29.97 stands for the latter."""
    if value is None:
        return None
    if not re.fullmatch(r"\d{1,9}(\.\d*|/0*[1-9]\d{,8})?", str(value)):
        raise InputError(f"--{name} must be a number such as 2.5 or 30000/1001, but is {value}.")
    number = Fraction(str(value))
    check_ranges(**{name: number})
    television = 6 * round(number / 6) * NTSC
    if name == "fps" and abs(number - television) < 0.005:
        return television
    return number.limit_denominator(1001)


def part_of(start: float | str | None, end: float | str | None) -> Part:
    """From times in seconds, or such as "1:23"."""

    def seconds(name: str, value: float | str) -> Fraction:
        text = value if isinstance(value, str) else f"{value:f}"
        if not re.fullmatch(r"(\d{1,9}:){,2}(\d{1,9}\.?\d*|\.\d+)", text):
            raise InputError(f"--{name} must be seconds, or a time such as 1:23, but is {value}.")
        return sum((Fraction(x) * 60**i for i, x in enumerate(text.split(":")[::-1])), Fraction())

    part = Part(seconds("start", start or 0), math.inf if end is None else seconds("end", end))
    if part.end <= part.start:
        raise InputError("--end must be later than --start.")
    return part
