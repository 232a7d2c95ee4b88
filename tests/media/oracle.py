"""FFmpeg's own tools make the files, and say what is in ours."""

import json
import shlex
import shutil
import subprocess

import numpy as np
import pytest

from tcvbm_jax.media.reading import open_video
from tcvbm_jax.media.writing import write_video

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs ffmpeg on the PATH")
each_container = pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])


def picture(size="64x48", seconds=1, rate=25):
    return f"-f lavfi -i testsrc2=s={size}:d={seconds}:r={rate},hue=s=0.5,format=rgb24,gblur=2"


def tone(seconds=1, at=0.5, layout="mono"):
    """Silence, but for a tenth of a second from `at`."""
    wave = f"sin(3000*t)/2*between(t,{at},{at + 0.1})"
    return f"""-f lavfi -i "aevalsrc='{wave}':c={layout}:d={seconds}:s=48000" """


def ffmpeg(arguments, *more):
    command = ["ffmpeg", "-v", "error", "-y", *shlex.split(arguments), *map(str, more)]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def make(path, arguments):
    ffmpeg(arguments, path)
    return path


def join(path, *recordings):
    path.write_bytes(b"".join(make(path, x).read_bytes() for x in recordings))
    return path


def through(source, suffix):
    write_video(open_video(source), made := source.with_name(f"out{suffix}"), True)
    return made


def probe(path, *more):
    shown = ["-show_format", "-show_streams", "-show_chapters", "-of", "json", *more]
    return json.loads(subprocess.check_output(["ffprobe", "-v", "error", *shown, path]))


def times(path):
    frames = probe(path, "-select_streams", "V", "-show_frames")["frames"]
    return np.array([float(frame.get("best_effort_timestamp_time", "nan")) for frame in frames])


def frames(path, form="rgb24", before=""):
    stream = probe(path, "-select_streams", "V")["streams"][0]
    flags = "-sws_flags accurate_rnd+full_chroma_int -fps_mode passthrough -f rawvideo"
    data = ffmpeg(f"{before} -i {path} -map 0:V {flags} -pix_fmt {form} -")
    values = np.frombuffer(data, np.uint16 if form.endswith("le") else np.uint8)
    channels = 4 if form.startswith("rgba") else 3 if form.startswith("rgb") else 1
    return values.reshape(-1, stream["height"], stream["width"], channels)


def tones(path, track=0):
    """When each tone starts, in seconds after the first frame."""
    options = "-af aresample=async=1:min_hard_comp=0.01:first_pts=0 -ac 1 -ar 8000 -f f32le -"
    samples = np.frombuffer(ffmpeg(f"-copyts -i {path} -map 0:a:{track} {options}"), np.float32)
    loud = np.flatnonzero(abs(samples) > 0.15) / 8000
    return loud[np.diff(loud, prepend=-1) > 0.05] - times(path)[0]
