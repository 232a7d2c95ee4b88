"""Video files for the tests, written and read with PyAV alone."""

import warnings
from fractions import Fraction

import av
import numpy as np
from scipy.ndimage import gaussian_filter

RATE = 48_000


def scene(count, height=32, width=48, channels=3, seed=0, speed=1, blur=2.0):
    """uint8 frames of a smooth texture that slides to the left by `speed` pixels a frame."""
    shape = (height, width + speed * count, channels)
    texture = gaussian_filter(np.random.default_rng(seed).normal(size=shape), (blur, blur, 0))
    texture = np.uint8(np.clip(128 + 45 * texture / texture.std(), 0, 255))
    return np.stack([texture[:, speed * i : speed * i + width] for i in range(count)])


def save(path, frames, times=None, codec="libx264", form="yuv444p", beep=None, prepare=None, **to):
    """`times` are in milliseconds, and `beep` is the time of a tone in the sound, in seconds."""
    times = range(0, 100 * len(frames), 100) if times is None else times
    options = {"movflags": "+faststart"} if path.suffix == ".mp4" else {}
    quality = {"crf": "4"} if codec == "libx264" else {}
    with av.open(path, "w", container_options=options) as output:
        stream = output.add_stream(codec, 10, quality, time_base=Fraction(1, 1000))
        stream.cctx.height, stream.cctx.width = frames.shape[1:3]
        stream.cctx.pix_fmt, stream.cctx.time_base = form, Fraction(1, 1000)
        with warnings.catch_warnings(action="ignore"):
            prepare and prepare(stream)
        sound = beep is not None and output.add_stream("libmp3lame", RATE, layout="mono")
        for pixels, time in zip(frames, times, strict=True):
            rgb = np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
            frame = av.VideoFrame.from_ndarray(rgb).reformat(format=form, **to)
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            _mux(output, stream.encode(frame))
        _mux(output, stream.encode(None))
        if sound:
            t = np.arange(RATE * len(frames) // 10) / RATE
            tone = np.float32(0.5 * np.sin(3000 * t) * (abs(t - beep - 0.1) < 0.1))
            frame = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            output.mux([*sound.encode(frame), *sound.encode(None)])
    return path


def _mux(output, packets):
    for packet in packets:
        packet.duration = 100
        output.mux(packet)


def load(path):
    """The frames as RGB, and their times in seconds from the first."""
    with av.open(path, format="apng" if path.suffix == ".png" else None) as container:
        frames = list(container.decode(video=0))
    times = np.array([frame.time for frame in frames])
    return np.stack([frame.to_ndarray(format="rgb24") for frame in frames]), times - times[0]


def beep_time(path):
    """When the tone starts, in seconds before the last frame."""
    with av.open(path) as container:
        end = list(container.decode(video=0))[-1].time
    with av.open(path) as container:
        for frame in container.decode(audio=0):
            samples = frame.to_ndarray()[0] / (2**15 if frame.format.name == "s16" else 1)
            loud = np.flatnonzero(abs(samples) > 0.15)
            if len(loud):
                return end - frame.time - loud[0] / len(samples) * frame.samples / frame.rate
    return None


def gap(a, b):
    return abs(np.float32(a) - np.float32(b)).mean()
