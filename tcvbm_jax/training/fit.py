"""Takes a model from wherever its run folder left off to the end of its training."""

import dataclasses
import logging
from pathlib import Path

import jax
import numpy as np
import optax
from ml_collections import ConfigDict

from tcvbm_jax.config.keys import differences
from tcvbm_jax.data.source import Source
from tcvbm_jax.model import storage
from tcvbm_jax.model.model import Model
from tcvbm_jax.support.devices import on_first_host
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.precision import fastest_dtype
from tcvbm_jax.support.trees import differing_shapes
from tcvbm_jax.training import checkpoints, history, loop, workdir
from tcvbm_jax.training.examples import examples_of
from tcvbm_jax.training.objective import Objective
from tcvbm_jax.training.optimizers import OPTIMIZERS, learning_rate
from tcvbm_jax.training.step import State, Step, initial_state, make_step

log = logging.getLogger(__name__)

RESULTS = ("eval.json", "samples.png", "samples.gif")  # They describe the exported model.


def objective_of(config: ConfigDict) -> Objective:
    """The loss that the config describes."""
    train = config.train
    return Objective(
        train.times == "uniform",
        train.level_median,
        train.level_spread,
        train.end_share,
        train.forgive_overshoot,
        train.loss,
        train.only,
        train.perceptual,
    )


def prepare(model: Model, key: jax.Array) -> tuple[Step, State, optax.Schedule]:
    """The step, the first state and the learning rate that the model's config describes."""
    train = model.config.train
    rate = learning_rate(train.learning_rate, train.steps, train.warmup, train.cooldown)
    optimizer = OPTIMIZERS[train.optimizer](rate, train.weight_decay)
    if train.only:
        frozen = {part: part != train.only for part in model.params}
        optimizer = optax.selective_transform(optimizer, freeze_mask=frozen)
    objective = objective_of(model.config)
    predictor = model.predictor
    if model.config.network.dtype == "auto":
        predictor = predictor.replace(dtype=fastest_dtype(cpu_too=predictor.tolerates_bfloat16))
    step = make_step(
        predictor, objective, optimizer, key, train.batch_size, train.accumulate, train.ema
    )
    return step, initial_state(model.params, optimizer), rate


def fit(model: Model, source: Source, folder: Path, key: jax.Array) -> Model:
    """Trains a fresh `model` in a claimed `folder`, and returns it with its EMA weights."""
    train, (step, state, rate) = model.config.train, prepare(model, key)
    fresh = loop.Progress(state, np.zeros(4))
    progress, inherited, worthy = on_first_host(lambda: _resume(model, fresh, source, folder))
    model = dataclasses.replace(model, trained_on=np.union1d(model.trained_on, inherited))

    def averaged(progress: loop.Progress) -> Model:
        return dataclasses.replace(model, params=progress.state.ema, step=int(progress.state.step))

    def save(progress: loop.Progress) -> None:
        now = averaged(progress)
        if now.step >= worthy:
            for name in RESULTS:
                (folder / name).unlink(missing_ok=True)
            storage.save(now, folder / "model")
        checkpoints.save(folder / "checkpoints", now.step, progress)

    if progress.state.step == train.steps:  # Only sampling or evaluation keys can have changed.
        on_first_host(lambda: storage.save(averaged(progress), folder / "model"))
        return averaged(progress)
    plan = loop.Plan(train.steps, train.batch_size, train.log_every, train.checkpoint_every, rate)
    examples = examples_of(source, model.predictor, model.config)
    try:
        end = loop.run(
            step, progress, examples, plan, lambda row: history.append(folder, row), save
        )
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise InputError(
            f"A step does not fit in the device's memory. Raise train.accumulate from "
            f"{train.accumulate}, which splits the batch and trains the same model."
        ) from error
    return averaged(end)


def _resume(
    model: Model, fresh: loop.Progress, source: Source, folder: Path
) -> tuple[loop.Progress, np.ndarray, int]:
    """Where to start, the clips that earlier training has seen, and the first step to export.

    After a lost checkpoint, the export may be ahead of us. A finished one stays to the new end.
    """
    config, parent = model.config, workdir.exported(folder, model)
    reached = parent.step if parent else 0
    finished = parent is not None and reached == parent.config.train.steps
    restored = checkpoints.restore(folder / "checkpoints", fresh)
    if config.train.init and not (restored and parent):
        parent = _parent(model)
        source.unseen(1, np.union1d(model.trained_on, parent.trained_on))  # Fails now, if at all.
        fresh = fresh._replace(state=fresh.state._replace(params=parent.params, ema=parent.params))
    progress = restored or fresh
    step = int(progress.state.step)
    if max(step, reached) > config.train.steps:
        raise InputError(
            f"The run in {folder} has reached step {max(step, reached)}, but train.steps is "
            f"{config.train.steps}. Raise it, or choose another --workdir."
        )
    workdir.describe(folder, model, source.fingerprint)
    history.rewind(folder, step)
    if step:
        log.info("Resuming from step %d.", step)
    return progress, (parent or model).trained_on, config.train.steps if finished else reached


def _parent(model: Model) -> Model:
    """The model that `train.init` names, if its weights mean the same in our network."""
    name = model.config.train.init
    parent = storage.load(name, **model.passed)
    flags = [
        f"--config.{key}={str(value).replace(' ', '').strip('()')}"
        for key, value in differences(parent.config, model.config).items()
        if key.startswith("network.") and key != "network.dtype"
    ]
    if flags:
        raise InputError(f"train.init={name} has another network. Add: {' '.join(flags)}")
    if problem := differing_shapes(model.params, parent.params):
        raise InputError(
            f"train.init={name} is a model for {parent.config.task.name} on {parent.channels} "
            f"channel(s), whose weights do not fit this run: {problem}."
        )
    return parent
