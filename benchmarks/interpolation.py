"""Restores every second frame of videos that a model has not trained on, beside the cross-fade.

python benchmarks/interpolation.py MODEL VIDEO ...
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import tcvbm_jax as tc
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.support import runtime


def main() -> None:
    """Prints a row for each video. Frames at cuts count too."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("videos", nargs="+", type=Path)
    args = parser.parse_args()
    runtime.cache_compilations()
    print("| Video | PSNR | Cross-fade | SSIM | Cross-fade |\n" + "| --- " * 5 + "|")
    for path in args.videos:
        frames = np.stack([frame.pixels for frame in open_video(path).frames()])
        kept = frames[::2]
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "in.npy"), kept)
            (result,) = tc.generate(args.model, Path(folder, "in.npy"), Path(folder, "out.npy"))
            made = np.load(result)[1:-1:2]
        fade, truth = kept[:-1] / np.float32(510) + kept[1:] / np.float32(510), frames[1:-1:2]
        scores = (f(x[None], truth[None]) for f in (tc.psnr, tc.ssim) for x in (made, fade))
        print(f"| {path.name} | {' | '.join(f'{x:.3f}' for x in scores)} |", flush=True)


if __name__ == "__main__":
    main()
