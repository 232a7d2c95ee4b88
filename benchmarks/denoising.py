"""Scores a model of restore.py beside FFmpeg's denoisers, on noise of deviation 25 in 255.

    python benchmarks/denoising.py VIDEO MODEL

Each filter's settings are searched on the frames that are scored, which favours it.
"""

import functools
import sys
from pathlib import Path

import numpy as np
from video_peers import filtered

import tcvbm_jax as tc
from tcvbm_jax.media.reading import open_video

FRAMES, CLIPS = 12, 4  # The clips are spread evenly over the video.
# A form, and the values of each of its settings, from which a search starts at the middle.
FILTERS = {
    "hqdn3d={}:{}:{}:{}": [(15, 22, 30, 40, 55), (40, 60, 90, 130, 190)] * 2,
    "nlmeans={}:{}:{}:{}": [(8, 10, 11.5, 13, 15), (3, 5, 7), (3, 5, 7), (11, 15, 21)],
}


def main(video: str, model: str) -> None:
    """Prints the PSNR of each, in 8-bit RGB, as a mean over the frames."""
    frames = np.stack([frame.pixels for frame in open_video(Path(video)).frames()])
    starts = np.linspace(0, len(frames) - FRAMES, CLIPS).astype(int)
    clean = np.stack([frames[start : start + FRAMES] for start in starts])
    noise = np.random.default_rng(0).normal(0, 25, clean.shape)
    noisy = np.uint8(np.rint(clean + noise).clip(0, 255))
    made = np.uint8(np.rint(255 * tc.load(model).generate(0, noisy)))
    print(f"noisy: {tc.psnr(noisy, clean):.2f}\n{model}: {tc.psnr(made, clean):.2f}")

    @functools.cache
    def score(form: str, settings: tuple[float, ...]) -> float:
        return tc.psnr(np.stack([filtered(x, form.format(*settings)) for x in noisy]), clean)

    for form, choices in FILTERS.items():
        best = tuple(values[len(values) // 2] for values in choices)
        for index, values in enumerate(choices):
            trials = ((*best[:index], x, *best[index + 1 :]) for x in values)
            best = max(trials, key=functools.partial(score, form))
        print(f"{form.format(*best)}: {score(form, best):.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
