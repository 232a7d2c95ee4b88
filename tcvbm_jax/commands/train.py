"""The main job: train or resume, then score the model and draw its samples."""

import contextlib
import logging
import os
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from tcvbm_jax.config.keys import PASSED
from tcvbm_jax.config.resolution import overridden
from tcvbm_jax.config.validation import validate
from tcvbm_jax.data import IN_MEMORY, open_source
from tcvbm_jax.data.source import Source
from tcvbm_jax.evaluation import scoring
from tcvbm_jax.evaluation.reports import pictures
from tcvbm_jax.evaluation.reports.summary import summary
from tcvbm_jax.model.assembly import init_params, make_predictor
from tcvbm_jax.model.model import Model
from tcvbm_jax.processes.prior import Prior
from tcvbm_jax.support.devices import on_first_host
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import read_json, write_bytes, write_json
from tcvbm_jax.tasks.task import Task
from tcvbm_jax.training.calibration import calibrated
from tcvbm_jax.training.fit import RESULTS, fit
from tcvbm_jax.training.perceptual import check_perceptual
from tcvbm_jax.training.step import check_batch
from tcvbm_jax.training.workdir import claim

log = logging.getLogger(__name__)


def train(
    config: ConfigDict,
    workdir: str | os.PathLike[str],
    network: Any = None,
    prior: Prior | None = None,
    clips: Any = None,
    task: Task | None = None,
    inputs: Any = None,
) -> Model:
    """Trains in `workdir`, or goes on where it stopped, and fills the run folder.

    Args:
        config: From `tc.get_config`.
        workdir: The run folder.
        network: Your linen or NNX module, from `tc.Inputs` to an array shaped like `inputs.x`.
        prior: Your own prior, from `tc.make_prior`, in place of the config's.
        clips: In place of `data.path`: an array of clips or of one series, or any list or
            indexable data set of clips.
        task: Your own `tc.Task`, in place of the config's.
        inputs: In place of `data.inputs`: what is given for each of `clips`.
    """
    passed = {} if inputs is None else {"inputs": inputs}
    config = overridden(config, {"data.inputs": IN_MEMORY} if passed else {})
    config, folder = _resolve(config, network, prior, clips, task), Path(workdir).expanduser()
    if network is not None or task is not None:
        jax.clear_caches()  # They may read a global that has changed since JAX traced them.
    check_batch(config.train.batch_size, config.train.accumulate)
    scoring.check_weights(config.eval.metrics)
    if bool(make_predictor(config, prior, network, task).task.added_channels) != bool(
        config.data.inputs
    ):
        raise InputError("configs/restore.py, and no other, needs data.inputs beside data.path.")
    source = open_source(**config.data.to_dict() | passed, seed=config.seed, clips=clips)
    trained_on = source.trained_on()
    config, predictor = calibrated(config, source, prior, network, task)
    source.augment = config.data.augment  # A forecast has it on by default.
    held_out = predictor.task.trim(source.unseen(config.eval.clips, trained_on)).shape
    scoring.check(config.eval.metrics, config.eval.samples, held_out, source.is_field)
    if config.train.perceptual:
        check_perceptual(source.outputs or source.shape[-1], source.is_field)
    init_key, train_key = jax.random.split(jax.random.key(config.seed))
    params = init_params(predictor, init_key, source.shape)
    channels = source.shape[-1] - source.outputs
    model = Model(config, predictor, params, channels, 0, trained_on, source.shape[1:3])
    with contextlib.ExitStack() as held:
        on_first_host(lambda: claim(folder, config, source.fingerprint, held))
        model = fit(model, source, folder, train_key)
        _report(model, source, folder)
    return model


def _resolve(
    config: ConfigDict,
    network: Any,
    prior: Prior | None,
    clips: Any,
    task: Task | None,
) -> ConfigDict:
    """A checked copy of the config, which records what was passed in place of its keys."""
    flat: dict[str, object] = {}
    if task is not None:
        start = "noise" if config.task.start == "noise" else task.guess_name
        flat |= {"task.name": PASSED, "task.start": start}
    if network is not None:
        flat["network.name"] = PASSED
    if clips is not None:
        flat["data.path"] = IN_MEMORY
    if prior is not None:
        if config.method != "tcvbm":
            raise InputError(f"A prior of your own needs method=tcvbm, not {config.method}.")
        flat |= {
            "prior.matrix": PASSED,
            "prior.schedule": PASSED,
            "prior.epsilon": float(f"{prior.epsilon:.6g}"),
            "prior.alpha": float(f"{abs(prior.speeds).max():.6g}"),
        }
    resolved = overridden(config, flat)
    validate(resolved)
    return resolved


def _report(model: Model, source: Source, folder: Path) -> None:
    """Writes the pictures and eval.json, unless they are already those of this model."""
    config = model.config
    asked = {"sample": config.sample.to_dict(), "eval": config.eval.to_dict()}

    def stored() -> scoring.Scores | None:
        with contextlib.suppress(InputError):
            scores = read_json(folder / "eval.json")
            whole = all((folder / name).exists() for name in RESULTS)
            step = scores.get("protocol", {}).get("train_steps")
            ours = scores.get("config") == asked and step == model.step
            return scores if whole and ours else None
        return None

    def write(scores: scoring.Scores, samples: scoring.Samples) -> None:
        write_bytes(folder / "samples.png", pictures.sheet(model.task, samples))
        write_bytes(folder / "samples.gif", pictures.animation(model.task, samples))
        write_json(folder / "eval.json", {**scores, "config": asked})

    scores = on_first_host(stored)
    if scores is None:
        scores, samples = scoring.evaluate(
            model,
            source,
            config.eval.clips,
            config.eval.metrics,
            config.seed,
            None,
            config.eval.samples,
        )
        on_first_host(lambda: write(scores, samples))
    log.info(
        "%s\nThe model, its scores and its samples are in %s.",
        summary(scores, model.task),
        folder,
    )
