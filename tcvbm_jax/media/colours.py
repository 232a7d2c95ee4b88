"""Brings a video down to what a file format, or training, can hold."""

import dataclasses
import io
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np
from PIL import Image, ImageCms

from tcvbm_jax.media.ffmpeg import filtered
from tcvbm_jax.media.video import (
    BT709,
    HDR_TRANSFERS,
    WIDE_PRIMARIES,
    Colours,
    Frame,
    Video,
    pixels_of,
    recast,
    to_image,
)


class Holds(NamedTuple):
    """What there is room for, beyond opaque sRGB in 8 bits."""

    deep: bool = False
    alpha: bool = False
    tags: bool = False  # Of primaries and transfer.
    profile: bool = False


def fitted(video: Video, holds: Holds) -> Video:
    """The video as it looks, with no more than `holds`. What it loses joins its `left_out`."""
    colours, (height, width, channels) = video.colours, video.shape
    if colours.transfer in HDR_TRANSFERS and not holds.deep:
        video = _without(_tone_mapped(video), "HDR")
    elif colours.primaries in WIDE_PRIMARIES and not holds.tags:
        video = _without(_tone_mapped(video), "wide colours")
    if colours.profile and not holds.profile:
        video = _without(in_srgb(video), "the colour profile")
    if channels == 4 and not holds.alpha:
        video, channels = _without(video, "transparency"), 3
    if video.deep and not holds.deep:
        video = _without(video, "depth beyond 8 bits")
    deep = video.deep and holds.deep
    video = video.mapped(lambda pixels: recast(pixels, channels, deep))
    return dataclasses.replace(video, shape=(height, width, channels), deep=deep)


def in_srgb(video: Video) -> Video:
    """Applies the ICC profile, if there is one. Pillow does that in 8 bits."""
    if not (profile := video.colours.profile):
        return video

    def change(pixels: np.ndarray) -> np.ndarray:
        image = to_image(recast(pixels[..., :3], min(pixels.shape[2], 3), False))
        return _with_colours(pixels, np.asarray(to_srgb(image, profile)))

    return dataclasses.replace(video.mapped(change), colours=video.colours._replace(profile=b""))


def to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    """A profile that is broken, or of another kind of image, is passed over, as viewers do."""
    try:
        srgb = ImageCms.createProfile("sRGB")
        return (
            ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        )
    except ImageCms.PyCMSError:
        return image.convert("RGB")


def _tone_mapped(video: Video) -> Video:
    def tagged(pixels: np.ndarray) -> Any:
        frame = av.VideoFrame.from_ndarray(recast(pixels[..., :3], 3, True).copy(), "rgb48le")
        frame.color_primaries, frame.color_trc = video.colours.primaries, video.colours.transfer
        frame.time_base = Fraction(1)
        return frame

    def frames() -> Iterator[Frame]:
        waiting: deque[Frame] = deque()
        scale = ("scale", "out_primaries=bt709:out_transfer=bt709:intent=perceptual")
        given = map(tagged, pixels_of(video.frames(), waiting))
        for made in filtered(given, scale, ("format", "rgb48le")):
            frame = waiting.popleft()
            yield frame._replace(pixels=_with_colours(frame.pixels, made.to_ndarray()))

    return dataclasses.replace(video, frames=frames, colours=Colours(BT709, BT709, BT709))


def _with_colours(pixels: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """`colours` in the form of `pixels`, with their alpha."""
    colours = recast(colours, 3, pixels.dtype == np.uint16)
    return np.concatenate([colours[..., : pixels.shape[2]], pixels[..., 3:]], 2)


def _without(video: Video, what: str) -> Video:
    return dataclasses.replace(video, left_out=(*video.left_out, what))
