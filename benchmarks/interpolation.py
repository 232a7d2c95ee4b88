"""Scores interpolators on triplets of frames that none has trained on.

    python benchmarks/interpolation.py SET ... [--model=NAME[@DETAIL] ...]

A set is a video, or a folder of triplets as Middlebury and UCF101 come.
docs/results.md gives the protocol.
"""

import argparse
import functools
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import video_peers
from PIL import Image

import tcvbm_jax as tc
from tcvbm_jax.media.cuts import mark_cuts
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.support import runtime

NAMES = [("frame10", "frame_00"), ("frame10i11", "frame_01_gt"), ("frame11", "frame_02")]
FIRST, EVERY, MARGIN = 3, 10, 3  # A video's middle frames, and their least distance from a cut.

type Interpolator = Callable[[np.ndarray], np.ndarray]


def triplets(path: Path) -> list[np.ndarray]:
    """Each is uint8 [3, H, W, 3]."""
    if path.is_dir():
        files = [sorted(x for name in names for x in path.rglob(f"{name}.png")) for names in NAMES]
        threes = zip(*files, strict=True)
        return [np.stack([Image.open(x).convert("RGB") for x in three]) for three in threes]
    frames, cuts = zip(*mark_cuts(open_video(path).frames()), strict=True)
    middles = range(FIRST, len(frames) - 1, EVERY)
    clear = (i for i in middles if not any(cuts[i - MARGIN + 1 : i + MARGIN + 1]))
    return [np.stack([x.pixels for x in frames[i - 1 : i + 2]]) for i in clear]


def ours(model: tc.Model, detail: float | None, pair: np.ndarray) -> np.ndarray:
    """The middle frame."""
    made = model.generate(jax.random.key(0), pair[None], frames=3, detail=detail)
    return np.uint8(np.rint(255 * made[0, 1]))


def minterpolate(pair: np.ndarray) -> np.ndarray:
    """The filter needs a frame before the pair and two after it."""
    return video_peers.filtered(pair[[0, 0, 1, 1, 1]], video_peers.MINTERPOLATE)[3]


def scores(made: np.ndarray, truth: np.ndarray) -> list[float]:
    """PSNR, the mean absolute error, and LPIPS."""
    clips = made[None, None], truth[None, None]
    return [tc.psnr(*clips), abs(np.float32(made) - truth).mean(), tc.lpips(*clips)]


def main() -> None:
    """Prints a row for each set and each interpolator: means over the triplets."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--model", action="append", default=[])
    parser.add_argument("--peers", action="store_true", help="RIFE 4.25, and FFmpeg's minterpolate")
    args = parser.parse_args()
    runtime.keep_freed_memory()
    runtime.cache_compilations()
    ways: dict[str, Interpolator] = {"cross-fade": lambda pair: np.uint8(np.rint(pair.mean(0)))}
    if args.peers:
        ways["RIFE"] = functools.partial(
            video_peers.between, video_peers.in_torch(video_peers.rife)
        )
        ways["minterpolate"] = minterpolate
    for given in args.model:
        name, _, detail = given.partition("@")
        ways[given] = functools.partial(ours, tc.load(name), float(detail) if detail else None)
    print("| Set | Triplets | | PSNR | IE | LPIPS | Seconds |\n" + "| --- " * 7 + "|")
    for path in args.sets:
        clips = triplets(path)
        for name, way in ways.items():
            start, made = time.perf_counter(), [way(clip[::2]) for clip in clips]
            seconds = time.perf_counter() - start
            psnr, error, lpips = np.mean(
                list(map(scores, made, (x[1] for x in clips), strict=True)), 0
            )
            figures = f"{psnr:.2f} | {error:.2f} | {lpips:.3f} | {seconds:.0f}"
            print(f"| {path.name} | {len(clips)} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
