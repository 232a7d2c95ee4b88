"""Real video, upscaled and interpolated beside the peers, in the library and from file to file."""

import argparse
import functools
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import video_peers
from commands import TCVBM
from timing import best, header, row
from video_peers import interpolates

import tcvbm_jax as tc
from tcvbm_jax.main import TUNABLES
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.media.video import resized

# Height, width and frames of the input.
UPSCALED = (
    (90, 160, 1),
    (144, 176, 1),
    (90, 160, 80),
    (72, 128, 24),
    (144, 176, 120),
    (90, 160, 300),
    (270, 480, 92),
)
DOUBLED = ((90, 160, 500), (360, 640, 60), (720, 1280, 24), (1080, 1920, 8))
FILM = (90, 160, 15_000)  # Ten minutes.
ROUNDS, PATIENCE = 3, 45  # No round starts after so many seconds.
HUGE_PAGES = ("env", f"GLIBC_TUNABLES={TUNABLES}")  # As our command asks for them.

type Command = tuple[object, ...]


class Run(NamedTuple):
    """Of a whole command."""

    seconds: float
    gigabytes: float  # As GNU time reports them.
    first_frame: float  # The seconds until a progress bar shows, as ours does with its first frame.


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
    header("File to file", "Input", "Seconds", "Peak GB", "First run: seconds, GB, first frame")
    jobs = [(x, False) for x in UPSCALED] + [(x, True) for x in DOUBLED + (FILM,) * args.film]
    for (height, width, count), doubles in jobs:
        with tempfile.TemporaryDirectory() as folder:
            source, target = f"{folder}/in.mp4", f"{folder}/out.mp4"
            _write(_frames(args.video, height, width, count), source)
            ours = (*TCVBM, "generate", "--overwrite", f"--input={source}", f"--output={target}")
            flags = ["--factor=2"] if doubles else ["--scale=4", "--scale=4 --detail=0"]
            commands = {f"`{x}`": (*ours, *x.split()) for x in flags}
            first = {name: _run(command) for name, command in commands.items()}
            for name in (x for x in peers.values() if interpolates(x) == doubles):
                script = (sys.executable, video_peers.__file__, name, args.peers, source, target)
                commands[name] = (*HUGE_PAGES, *script)
            if doubles:
                commands["minterpolate"] = _minterpolate(source, target)
            for name, run in _in_turns(commands).items():
                cold = ", ".join(f"{x:.3g}" for x in first.get(name, ()))
                row(name, f"{count} of {width}x{height}", run.seconds, run.gigabytes, cold)


def _in_turns(commands: dict[str, Command]) -> dict[str, Run]:
    """The fastest run of each. They take turns, since a shared machine has slow spells."""
    rounds, start = list[dict[str, Run]](), time.perf_counter()
    while len(rounds) < ROUNDS and time.perf_counter() - start < PATIENCE:
        rounds.append({name: _run(command) for name, command in commands.items()})
    return {name: min(runs[name] for runs in rounds) for name in commands}


def _minterpolate(source: str, target: str) -> Command:
    options = (x for key, value in video_peers.ENCODER.items() for x in (f"-{key}", value))
    return ("ffmpeg", "-y", "-i", source, "-vf", video_peers.MINTERPOLATE, *options, target)


@functools.cache
def _seconds(name: str, folder: Path) -> float:
    """Of a peer, for one new frame. They do not depend on what it shows."""
    run = video_peers.PEERS[name](folder)
    if interpolates(name):
        return best(lambda: video_peers.between(run, np.ones((2, 360, 640, 3), np.uint8)))
    return best(lambda: run(np.ones((144, 180, 3), np.uint8)))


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


def _run(command: Command) -> Run:
    with tempfile.NamedTemporaryFile("r") as report:
        start, timed = time.perf_counter(), ["time", "-f%M", "-o", report.name, *map(str, command)]
        with subprocess.Popen(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
            shown = [time.perf_counter() - start for _ in iter(process.stderr.read1, b"")]
        seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return Run(seconds, int(report.read()) * 1024e-9, min(shown, default=seconds))
