"""What training measures in the data first: a field's units, and how much there is to generate."""

from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from tcvbm_jax.config.methods import MATRICES
from tcvbm_jax.config.resolution import overridden, with_measured
from tcvbm_jax.config.validation import validate
from tcvbm_jax.data.source import Source
from tcvbm_jax.model.assembly import make_predictor
from tcvbm_jax.model.predictors.direct import Predictor
from tcvbm_jax.model.storage import load
from tcvbm_jax.processes.prior import Prior
from tcvbm_jax.support import fields
from tcvbm_jax.tasks.task import Task

CLIPS = 64
LEAST = 1e-4  # The deviation of targets that the trivial answer all but gives.
# In units of that deviation.
LEVELS = {
    "network.deviation": 1,
    "train.level_median": 1.5,
    "sample.level_high": 10,
    "sample.level_low": 0.3,
}
FIELD: dict[str, Any] = {
    "train.forgive_overshoot": False,
    "sample.steps": 8,
    "eval.clips": 8,
    "eval.samples": 4,
    "eval.metrics": "rmse,mae",
}
# The built-in network learns to draw a field, so that a few steps give a calibrated ensemble.
DRAWN: dict[str, Any] = {
    "task.noise_channels": 1,
    "train.loss": "crps",
    "train.end_share": 0.4,
    "sample.steps": 2,
}
DRAWN_LEVELS = {"sample.level_high": 10, "sample.level_low": 3}
DRAWN_QUICK = {"network.attention": False, "train.batch_size": 4, "train.steps": 1200}


def calibrated(
    config: ConfigDict, source: Source, prior: Prior | None, network: Any, task: Task | None
) -> tuple[ConfigDict, Predictor]:
    """The config and the predictor for this data. Fine-tuning keeps its parent's scales."""
    kind = "field" if source.is_field else "pixels"
    config, units = overridden(config, {"data.kind": kind, "task.outputs": source.outputs}), None
    validate(config)
    if source.is_field or source.outputs:  # Recipes know all other data.
        parent = load(config.train.init, network, task) if config.train.init else None
        if source.is_field:
            units = (parent and parent.predictor.units) or _units(source)
        predictor = make_predictor(config, prior, network, task, units)
        deviation = parent.config.network.deviation if parent else _deviation(source, predictor)
        config = with_measured(config, _settings(config, source, deviation))
        validate(config)
    return config, make_predictor(config, prior, network, task, units)


def _settings(config: ConfigDict, source: Source, deviation: float) -> dict[str, Any]:
    levels, settings = LEVELS, dict(FIELD) if source.is_field else {}
    if source.is_field and config.network.name == "video_unet":
        if with_measured(config, DRAWN).train.loss == "crps":  # Else the user chose another.
            levels = LEVELS | DRAWN_LEVELS
            settings |= DRAWN | (DRAWN_QUICK if config.preset == "quick" else {})
        if config.task.given > 1:  # Turning would not suit the parts of a vector.
            tracks = config.method == "tcvbm" and config.prior.matrix in MATRICES
            settings |= {"prior.tracks": tracks, "data.augment": source.shape[-1] == 1}
    return settings | {key: round(times * deviation, 8) for key, times in levels.items()}


def _units(source: Source) -> fields.Units:
    """Where a pair's sides have as many channels, both get the target's."""
    units = fields.units_of((source.training(i, 1) for i in range(CLIPS)), source.name)
    if source.shape[-1] != 2 * source.outputs:
        return units
    return fields.Units(*(2 * row[source.outputs :] for row in units))


def _deviation(source: Source, predictor: Predictor) -> float:
    """The error of the trivial answer, to two digits."""

    @jax.jit
    def squares(clips: jax.Array) -> jax.Array:
        task, (clips, known) = predictor.task, predictor.filled(clips)
        truth, known = (task.target(x)[:, task.generated] for x in (clips, known))
        return ((task.guess(task.observe(clips)) - truth) ** 2 * known).mean()

    batches = (predictor.to_unit(source.training(i, 8)) for i in range(0, CLIPS, 8))
    error = np.mean([squares(predictor.task.trim(clips)) for clips in batches]) ** 0.5
    return float(f"{max(error, LEAST):.2g}")
