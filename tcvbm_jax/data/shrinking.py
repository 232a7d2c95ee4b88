"""Small video as it really comes: shrunk by an unknown filter, noisy, and through a real codec."""

from collections.abc import Mapping
from fractions import Fraction
from typing import cast

import av
import numpy as np
from PIL import Image
from PIL.Image import Resampling

from tcvbm_jax.media.ffmpeg import EXACT_COLOURS, LEFT
from tcvbm_jax.media.video import to_image

FILTERS = {
    Resampling.BICUBIC: 0.7,
    Resampling.LANCZOS: 0.1,
    Resampling.BILINEAR: 0.1,
    Resampling.BOX: 0.1,
}
NOISY, MAX_NOISE = 0.12, 5.0  # The share of clips, and the deviation in levels of 255.
H264, MPEG4 = 0.35, 0.05  # The shares of clips.


def degrade(clip: np.ndarray, scale: int, rng: np.random.Generator) -> np.ndarray:
    """uint8 [frames, H, W, C], at 1 / `scale` of its size."""
    kernel = list(FILTERS)[rng.choice(len(FILTERS), p=list(FILTERS.values()))]
    small = shrink(clip, scale, kernel)
    if rng.random() < NOISY:
        grain = rng.normal(size=(*small.shape[:-1], 1)) + rng.normal(size=small.shape) / 2
        small = np.clip(np.rint(small + MAX_NOISE * rng.random() * grain), 0, 255).astype(np.uint8)
    choice = rng.random()
    if choice < H264:
        preset = str(rng.choice(["veryfast", "medium"]))
        return compress(small, "libx264", {"crf": str(rng.integers(16, 31)), "preset": preset})
    if choice < H264 + MPEG4:
        return compress(small, "mpeg4", dict.fromkeys(("qmin", "qmax"), str(rng.integers(2, 8))))
    return small


def shrink(clip: np.ndarray, scale: int, kernel: Image.Resampling) -> np.ndarray:
    """Each frame through Pillow's antialiased filter."""
    size = (clip.shape[2] // scale, clip.shape[1] // scale)
    return np.stack([np.atleast_3d(to_image(frame).resize(size, kernel)) for frame in clip])


def compress(clip: np.ndarray, codec: str, options: Mapping[str, str]) -> np.ndarray:
    """The clip after an encoder and its decoder, in 4:2:0. One thread makes it repeatable."""
    _, height, width, channels = clip.shape
    even = np.pad(clip, ((0, 0), (0, height % 2), (0, width % 2), (0, 0)), "edge")
    encoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "w"))
    encoder.height, encoder.width = even.shape[1:3]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 25), 1
    encoder.options, packets = dict(options), []
    for time, pixels in enumerate(even):
        frame = av.VideoFrame.from_image(to_image(pixels))
        frame.chroma_location = LEFT
        frame = frame.reformat(format="yuv420p", interpolation=EXACT_COLOURS)
        frame.pts = time
        packets += encoder.encode(frame)
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(encoder.codec.canonical_name, "r"))
    form = "rgb24" if channels == 3 else "gray"
    frames = (
        x for packet in [*packets, *encoder.encode(None), None] for x in decoder.decode(packet)
    )
    made = [x.reformat(format=form, interpolation=EXACT_COLOURS).to_ndarray() for x in frames]
    return np.stack([np.atleast_3d(x) for x in made])[:, :height, :width]
