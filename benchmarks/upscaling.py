"""Scores upscalers on videos that none has trained on, such as Vid4's four folders of frames.

    pip install . opencv-python-headless ncnn
    python benchmarks/upscaling.py VIDEO ... [--model=NAME[@DETAIL] ...] [--peer=FILE.param ...]

docs/results.md gives the protocol. A peer is a 4x model in ncnn's format.
"""

import argparse
import functools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import video_peers
from PIL import Image

import tcvbm_jax as tc
from tcvbm_jax.data.shrinking import compress, shrink
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.support import runtime

BICUBIC = Image.Resampling.BICUBIC

type Upscaler = Callable[[np.ndarray, int], np.ndarray]


def bicubic(small: np.ndarray, scale: int) -> np.ndarray:
    """Pillow's."""
    size = (small.shape[2] * scale, small.shape[1] * scale)
    return np.stack([Image.fromarray(frame).resize(size, BICUBIC) for frame in small])


def ours(name: str, small: np.ndarray, scale: int) -> np.ndarray:
    """From file to file, as a user would."""
    model, _, detail = name.partition("@")
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.npy"), Path(folder, "out.npy")
        np.save(source, small)
        tc.generate(model, source, result, scale=scale, detail=float(detail) if detail else None)
        return np.load(result)


def peer(path: Path, small: np.ndarray, scale: int) -> np.ndarray:
    """Frame by frame, on the CPU."""
    run = video_peers.in_ncnn(path)
    frames = np.stack([run(frame) for frame in small])
    return frames if scale == 4 else shrink(frames, 4 // scale, BICUBIC)


def luma(frames: np.ndarray) -> np.ndarray:
    """BT.601, from 16 to 235."""
    return 16 + frames @ np.float32([65.481, 128.553, 24.966]) / 255


def sources(truth: np.ndarray) -> list[np.ndarray]:
    """Where each pixel was in the frame before, by DIS flow."""
    flow, grey = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM), np.uint8(luma(truth))
    places = np.float32(np.indices(grey.shape[1:])[::-1].transpose(1, 2, 0))
    return [places + flow.calc(grey[i + 1], grey[i], None) for i in range(len(grey) - 1)]


def warp_error(frames: np.ndarray, places: list[np.ndarray]) -> float:
    """The mean difference in luma between a frame and the one before, moved onto it."""
    grey, options = luma(frames), (cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    moved = (cv2.remap(x, at, None, *options) for x, at in zip(grey[:-1], places, strict=True))
    return float(np.mean([abs(a - b).mean() for a, b in zip(moved, grey[1:], strict=True)]))


def scores(made: np.ndarray, truth: np.ndarray, places: list[np.ndarray]) -> list[float]:
    """PSNR of luma, LPIPS, and the warp error over the truth's."""
    psnr = tc.psnr(*(luma(x)[None, ..., None] / 255 for x in (made, truth)))
    flicker = warp_error(made, places) / warp_error(truth, places)
    return [psnr, tc.lpips(made[None], truth[None]), flicker]


def one_by_one(upscale: Upscaler, small: np.ndarray, scale: int) -> np.ndarray:
    """Each frame as a still image."""
    return np.concatenate([upscale(frame[None], scale) for frame in small])


def main() -> None:
    """Prints a row for each upscaler: means over the videos."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--model", action="append", default=[])
    parser.add_argument("--peer", action="append", default=[], type=Path)
    parser.add_argument("--scale", type=int, choices=(2, 4), default=4)
    parser.add_argument("--compressed", action="store_true", help="by x264, at CRF 23")
    parser.add_argument("--stills", action="store_true", help="give our models single frames")
    args = parser.parse_args()
    runtime.keep_freed_memory()
    runtime.cache_compilations()
    upscalers: dict[str, Upscaler] = {"bicubic": bicubic}
    upscalers |= {path.stem: functools.partial(peer, path) for path in args.peer}
    for name in args.model:
        upscale = functools.partial(ours, name)
        upscalers[name] = functools.partial(one_by_one, upscale) if args.stills else upscale
    rows: dict[str, list[list[float]]] = {name: [] for name in upscalers}
    for path in args.videos:
        truth = np.stack([frame.pixels for frame in open_video(path).frames()])
        truth = truth[:, : truth.shape[1] // 4 * 4, : truth.shape[2] // 4 * 4]
        small, places = shrink(truth, args.scale, BICUBIC), sources(truth)
        small = compress(small, "libx264", {"crf": "23"}) if args.compressed else small
        for name, upscale in upscalers.items():
            start, made = time.perf_counter(), upscale(small, args.scale)
            seconds = time.perf_counter() - start
            rows[name].append([*scores(made, truth, places), len(made), seconds])
    print("| | PSNR | LPIPS | Warp error | Frames a second |\n" + "| --- " * 5 + "|")
    for name, figures in rows.items():
        psnr, lpips, flicker, count, seconds = np.mean(figures, 0)
        print(f"| {name} | {psnr:.2f} | {lpips:.3f} | {flicker:.2f} | {count / seconds:.1f} |")


if __name__ == "__main__":
    main()
