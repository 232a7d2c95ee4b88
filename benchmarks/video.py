"""Real video, upscaled and interpolated beside the peers, in the library and from file to file."""

import argparse
import functools
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import video_peers
from commands import QUIET, TCVBM
from timing import best, header, row
from video_peers import interpolates

import tcvbm_jax as tc
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.media.video import resized

# Height, width and frames of the input.
UPSCALED = (
    (90, 160, 1),
    (144, 176, 1),
    (90, 160, 80),
    (72, 128, 24),
    (90, 160, 300),
    (270, 480, 92),
)
DOUBLED = ((90, 160, 500), (360, 640, 60), (1080, 1920, 8))
FILM = (90, 160, 15_000)  # Ten minutes.


def library(args: argparse.Namespace) -> None:
    """Frames that are in memory, after a warm-up."""
    header("Library", "Size", "Frames a second")
    small, pair = _frames(args.video, 144, 180, 16), _frames(args.video, 360, 640, 2)
    for name, detail in (("video-vsr", None), ("video-vsr, the mean", 0)):
        make = functools.partial(tc.load("video-vsr").generate, 0, small[None], detail=detail)
        row(name, "180x144", len(small) / best(make, 2))
    make = functools.partial(tc.load("video-interp").generate, 0, pair[None])
    row("video-interp", "640x360", 1 / best(make))
    for name in video_peers.PEERS:
        row(name, "640x360" if interpolates(name) else "180x144", 1 / _seconds(name, args.peers))


def files(args: argparse.Namespace) -> None:
    """Whole commands, with the compilation cache as it is, and the peers in their best runtimes."""
    timed = sorted(video_peers.PEERS, key=lambda name: _seconds(name, args.peers), reverse=True)
    peers = {name.partition(",")[0]: name for name in timed}
    header("File to file", "Input", "Seconds", "Again", "Peak GB")
    jobs = [(x, False) for x in UPSCALED] + [(x, True) for x in DOUBLED + (FILM,) * args.film]
    for (height, width, count), doubles in jobs:
        with tempfile.TemporaryDirectory() as folder:
            source, target = f"{folder}/in.mp4", f"{folder}/out.mp4"
            _write(_frames(args.video, height, width, count), source)
            size, ours = f"{count} of {width}x{height}", (*TCVBM, "generate", "--overwrite")
            for flags in ["--factor=2"] if doubles else ["--scale=4", "--scale=4 --detail=0"]:
                command = (*ours, f"--input={source}", f"--output={target}", *flags.split())
                first, second = _run(command)[0], _run(command)
                row(f"`{flags}`", size, first, *second)
            for name in (x for x in peers.values() if interpolates(x) == doubles):
                command = (sys.executable, video_peers.__file__, name, args.peers, source, target)
                row(name, size, "", *_run(command))
            if doubles:
                options = (
                    x for pair in video_peers.ENCODER.items() for x in (f"-{pair[0]}", pair[1])
                )
                command = (
                    "ffmpeg",
                    "-y",
                    "-i",
                    source,
                    "-vf",
                    video_peers.MINTERPOLATE,
                    *options,
                    target,
                )
                row("minterpolate", size, "", *_run(command))


@functools.cache
def _seconds(name: str, folder: Path) -> float:
    """Of a peer, for one new frame. They do not depend on what it shows."""
    run = video_peers.PEERS[name](folder)
    if interpolates(name):
        return best(lambda: video_peers.between(run, np.ones((2, 360, 640, 3), np.uint8)))
    return best(lambda: video_peers.on_pixels(run, np.ones((144, 180, 3), np.uint8)))


def _frames(path: Path, height: int, width: int, count: int) -> np.ndarray:
    """The video at that size, again and again if it is too short."""
    frames = (resized(x.pixels, (height, width)) for x in open_video(path).frames())
    return np.stack(list(itertools.islice(itertools.cycle(frames), count)))


def _write(frames: np.ndarray, path: str) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 25, video_peers.ENCODER)
        stream.cctx.height, stream.cctx.width = frames.shape[1:3]
        for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:
            file.mux(stream.encode(frame))


def _run(command: tuple[object, ...]) -> tuple[float, float]:
    """The seconds and the gigabytes, which GNU time reports."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        subprocess.run(["time", "-f%M", "-o", report.name, *map(str, command)], check=True, **QUIET)
        return time.perf_counter() - start, int(report.read()) * 1024e-9
