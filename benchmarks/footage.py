"""Scores a model on whole videos that it has not trained on, through `tc.generate` and files.

    python benchmarks/footage.py MODEL VIDEO ... [--tile=N]

Super-resolution enlarges a copy that Pillow has shrunk, and is set beside Pillow's bicubic.
Interpolation restores every second frame, and is set beside the cross-fade.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import tcvbm_jax as tc
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.media.writing import write_video
from tcvbm_jax.support import runtime

BICUBIC, BILINEAR = Image.Resampling.BICUBIC, Image.Resampling.BILINEAR

Apply = Callable[[np.ndarray], np.ndarray]
Case = tuple[str, np.ndarray, np.ndarray, np.ndarray]  # A name; made, trivial and true frames.


def read(path: Path) -> np.ndarray:
    """All frames of a file."""
    return np.stack([frame.pixels for frame in open_video(path).frames()])


def resize(frames: np.ndarray, factor: float, kernel: Image.Resampling) -> np.ndarray:
    """Colour frames at another size."""
    size = (round(frames.shape[2] * factor), round(frames.shape[1] * factor))
    return np.stack([Image.fromarray(frame).resize(size, kernel) for frame in frames])


def compressed(frames: np.ndarray, scratch: Path) -> np.ndarray:
    """The frames after a round trip through an MP4."""
    np.save(scratch / "small.npy", frames)
    video = open_video(scratch / "small.npy")
    write_video(video, scratch / "small.mp4", overwrite=True)
    return read(scratch / "small.mp4")


def upscaled(apply: Apply, truth: np.ndarray, scale: int, scratch: Path) -> Iterator[Case]:
    """Three ways of making the small video."""
    truth = truth[:, : truth.shape[1] // scale * scale, : truth.shape[2] // scale * scale]
    soft, sharp = (resize(truth, 1 / scale, kernel) for kernel in (BILINEAR, BICUBIC))
    cases = {"bilinear": soft, "bicubic": sharp, "bicubic, then H.264": compressed(sharp, scratch)}
    for name, small in cases.items():
        yield f"shrunk by {name}", apply(small), resize(small, scale, BICUBIC), truth


def doubled(apply: Apply, truth: np.ndarray, scale: int, scratch: Path) -> Iterator[Case]:
    """The frames that were dropped, those at cuts included."""
    kept = truth[::2]
    fade = (kept[:-1] / np.float32(510)) + (kept[1:] / np.float32(510))
    yield "every second frame", apply(kept)[1:-1:2], fade, truth[1::2][: len(fade)]


def main() -> None:
    """Prints a row for each video and case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--tile", type=int)
    args = parser.parse_args()
    runtime.cache_compilations()
    model = tc.load(args.model)
    cases = {"vsr": upscaled, "interp": doubled}[model.config.task.name]
    print("| Video | Input | PSNR | Trivial | Gain | SSIM | Trivial |\n" + "| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "in.npy"), Path(folder, "out.npy")

        def apply(frames: np.ndarray) -> np.ndarray:
            np.save(source, frames)
            tc.generate(model, source, result, tile=args.tile, overwrite=True)
            return np.load(result)

        for path in args.videos:
            for name, *answers, truth in cases(apply, read(path), model.task.scale, Path(folder)):
                psnr, ssim = (
                    [f(x[None], truth[None]) for x in answers] for f in (tc.psnr, tc.ssim)
                )
                cells = [
                    *(f"{x:.2f}" for x in (*psnr, psnr[0] - psnr[1])),
                    *(f"{x:.3f}" for x in ssim),
                ]
                print(f"| {path.name} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
