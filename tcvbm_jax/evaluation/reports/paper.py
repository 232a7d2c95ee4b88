"""Tables 1-13 of Vasilev et al. (arXiv 2510.12453): each row's settings and published scores."""

import csv
import functools
from importlib import resources
from typing import NamedTuple

from ml_collections import ConfigDict

from tcvbm_jax.config.keys import flatten
from tcvbm_jax.config.loading import shipped_config
from tcvbm_jax.data import is_moving_mnist

METRICS = ("fvd", "lpips", "psnr", "ssim")

TITLES = {
    **dict.fromkeys((1, 2, 3), "methods"),
    **dict.fromkeys((4, 5, 6), "methods, over seeds"),
    **dict.fromkeys((7, 8), "the start X_T"),
    9: "noise channels, from 32x32",
    **dict.fromkeys((10, 11), "epsilon and alpha"),
    12: "epsilon and alpha, from 32x32",
    13: "f(t)",
}
SEEDS = {4: 3, 5: 3, 6: 3}  # The other tables have one run a row.
STEPS = {13: 120_000}  # The others train for the 150,000 steps of the `paper` preset.

# The keys that say which experiment a run is, whatever its recipe.
EXPERIMENT = ("method", "task.", "prior.", "data.frames")


class Figure(NamedTuple):
    """A score, with its deviation over seeds if there were several."""

    mean: float
    deviation: float | None = None


class PaperRow(NamedTuple):
    """A row of one of the paper's tables."""

    table: int
    task: str
    settings: dict[str, str]
    scores: dict[str, Figure]


@functools.cache
def rows() -> list[PaperRow]:
    """Every row, in the paper's order."""
    lines = (resources.files(__package__) / "paper.csv").read_text().splitlines()
    return [
        PaperRow(
            int(row["table"]),
            row["task"],
            dict(setting.split("=") for setting in row["settings"].split()),
            {m: Figure(float(row[m]), float(row[f"{m}_std"] or 0) or None) for m in METRICS},
        )
        for row in csv.DictReader(lines)
    ]


def scores_for(config: ConfigDict) -> dict[str, Figure]:
    """The scores in the first row that ran this experiment on Moving MNIST, if any did."""
    if not is_moving_mnist(config.data.path):
        return {}
    for row in rows():
        if _experiment(shipped_config(row.task, "paper", row.settings)) == _experiment(config):
            return row.scores
    return {}


def _experiment(config: ConfigDict) -> dict[str, object]:
    return {key: value for key, value in flatten(config).items() if key.startswith(EXPERIMENT)}
