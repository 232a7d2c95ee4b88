"""Scores forecasts of rain beside the STEPS ensemble, on a day that the models have not seen.

    pip install . pysteps
    python benchmarks/nowcasting.py DAY.npz MODEL ...

The file holds dBZ, [frames, H, W], 2 km and 5 minutes apart, with 0 for no rain.
"""

import contextlib
import functools
import io
import os
import sys
import time
from pathlib import Path

import numpy as np

import tcvbm_jax as tc
from tcvbm_jax.evaluation.metrics import ensembles
from tcvbm_jax.support import runtime

GIVEN, AHEAD, SAMPLES = 4, 6, 8
THRESHOLDS = (1.0, 8.0)  # The dBZ from which STEPS takes it to rain. It is tried with each.


def ours(model: tc.Model, given: np.ndarray) -> np.ndarray:
    """[samples, frames, H, W]."""
    return model.generate(0, np.stack([given[..., None]] * SAMPLES))[:, GIVEN:, ..., 0]


def steps(threshold: float, given: np.ndarray) -> np.ndarray:
    """At its defaults, but that the edges go on beyond the frame, as ours do."""
    with contextlib.redirect_stdout(io.StringIO()):
        import xarray
        from pysteps import motion, nowcasts

        times = np.datetime64("2000") + np.arange(GIVEN) * np.timedelta64(300, "s")
        rain = {"rain": (("time", "y", "x"), np.nan_to_num(given))}
        seen = xarray.Dataset(
            rain, {"time": ("time", times, {"stepsize": 300})}, {"precip_var": "rain"}
        )
        made = nowcasts.get_method("steps")(
            motion.get_method("LK")(seen), AHEAD, SAMPLES, precip_thr=threshold, kmperpixel=2,
            timestep=5, seed=0, num_workers=os.process_cpu_count(),
            extrap_kwargs={"map_coordinates_mode": "nearest"},
        )  # fmt: skip
    return np.nan_to_num(made["rain"].values)


def main(day: str, *models: str) -> None:
    """Prints a row for each. The first forecast is made twice, and timed the second time."""
    runtime.keep_freed_memory()
    (series,) = np.load(day).values()
    length = GIVEN + AHEAD
    clips = np.float32(series[: len(series) // length * length]).reshape(
        -1, length, *series.shape[1:]
    )
    given, truth = clips[:, :GIVEN], clips[:, GIVEN:]
    ways = {Path(x).name: functools.partial(ours, tc.load(x)) for x in models}
    ways |= {f"STEPS from {x:g} dBZ": functools.partial(steps, x) for x in THRESHOLDS}
    still = np.nanmean(abs(truth - given[:, -1:]))
    print(f"| | CRPS | Over the still's {still:.2f} | Spread | Seconds |\n" + "| --- " * 5 + "|")
    for name, way in ways.items():
        way(given[0])
        start, made = time.perf_counter(), np.stack([way(x) for x in given], 1)
        seconds, crps = (time.perf_counter() - start) / len(given), ensembles.crps(made, truth)
        figures = f"{crps:.3f} | {crps / still:.3f} | {ensembles.spread(made, truth):.2f}"
        print(f"| {name} | {figures} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
