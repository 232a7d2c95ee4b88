"""The size of the output, from --scale or --size."""

import dataclasses
import re
from fractions import Fraction

from tcvbm_jax.media.video import Video, check_size
from tcvbm_jax.support.errors import InputError


def enlarged(video: Video, most: int, scale: float | None, size: str | None) -> Video:
    """`video` with the shape that was asked for, from 1 to `most` times its own."""
    height, width, channels = video.shape
    if scale is not None and size is not None:
        raise InputError("Give --scale or --size, not both.")
    if size is None:
        scale = most if scale is None else scale
        if not 1 <= scale <= most:
            raise InputError(f"--scale must be from 1 to {most}, but is {scale:g}.")
        sides, aspect = (round(height * scale), round(width * scale)), video.aspect
    else:
        sides, aspect = _fitted(height, width * video.aspect, size), Fraction(1)
        scale = max(sides[0] / height, sides[1] / width)
        if scale < 1 or sides[0] > most * height + 1 or sides[1] > most * width + 1:
            raise InputError(
                f"--size={size} is {scale:.3g} times the {width}x{height} of {video.path}, but "
                f"this model enlarges from 1 to {most} times."
            )
    check_size(*sides, f"{video.path}, enlarged {scale:.3g} times,")
    return dataclasses.replace(video, shape=(*sides, channels), aspect=aspect)


def _fitted(height: int, width: Fraction, size: str) -> tuple[int, int]:
    """The largest sides of this shape within "WxH", or those whose shorter is as in "1080p"."""
    if not (found := re.fullmatch(r"(\d{1,5})(?:p|x(\d{1,5}))", size.lower())):
        raise InputError(f"--size must be like 1920x1080 or 1080p, but is {size!r}.")
    if found[2]:
        scale = min(int(found[1]) / width, Fraction(int(found[2]), height))
    else:
        scale = int(found[1]) / min(width, Fraction(height))

    def whole(side: Fraction) -> int:
        """Codecs want even sides, so one that must be rounded is made even."""
        return int(side) if side.denominator == 1 else max(2 * int(side / 2), 1)

    return whole(scale * height), whole(scale * width)
