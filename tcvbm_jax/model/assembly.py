"""From a config to a predictor, and to the shapes of its weights."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from tcvbm_jax.config.keys import PASSED
from tcvbm_jax.config.methods import MATRICES, METHODS
from tcvbm_jax.model import scalings
from tcvbm_jax.model.predictors import PREDICTORS
from tcvbm_jax.model.predictors.direct import Params, Predictor
from tcvbm_jax.networks import NETWORKS
from tcvbm_jax.processes.process import Process
from tcvbm_jax.support.errors import InputError, choose
from tcvbm_jax.support.fields import Units
from tcvbm_jax.tasks import TASKS
from tcvbm_jax.tasks.task import Task


def make_predictor(
    config: ConfigDict,
    process: Process | None = None,
    network: Any = None,
    task: Task | None = None,
    units: Units | None = None,
) -> Predictor:
    """What `config` describes, with any part that is passed in place of its own."""
    net, task = config.network, _make_task(config, task)
    if process is None:
        keys = {key: config.prior[key] for key in ("epsilon", "alpha", "matrix", "schedule")}
        process = METHODS[config.method].make_process(task.length, **keys)
    if len(process.modes) != task.length:
        raise InputError(
            f"The prior couples {len(process.modes)} frames, but {config.task.name} with "
            f"data.frames={task.frames} generates {task.length}."
        )
    if network is None:
        network = _built_in(NETWORKS, net.name, "network").build(net)
    if not isinstance(network, nn.Module):
        from tcvbm_jax.networks.adapters import from_nnx

        network = from_nnx(network)
    plain = scalings.clean_frames if process.pinned else scalings.added_noise
    return PREDICTORS.get(getattr(type(network), "kind", ""), Predictor)(
        process=jax.device_get(process),
        task=task,
        network=network,
        scaling=scalings.preconditioned if net.precondition else plain,
        deviation=net.deviation,
        from_noise=config.task.start == "noise",
        noise_channels=config.task.noise_channels,
        dtype="float32" if net.dtype == "auto" else net.dtype,
        matrix=MATRICES.get(config.prior.matrix),
        tracks=config.prior.tracks,
        units=units,
        samples=config.train.loss == "crps",
    )


@functools.partial(jax.jit, static_argnums=2)
def init_params(predictor: Predictor, key: Array, shape: tuple[int, ...]) -> Params:
    """Fresh weights for clips of `shape`, (frames, H, W, C)."""
    return predictor.init(key, predictor.task.observe(predictor.task.trim(jnp.zeros((1, *shape)))))


def param_shapes(predictor: Predictor, channels: int) -> Params:
    """The shapes that the weights must have."""
    shape = (predictor.task.frames, 64, 64, channels + predictor.task.added_channels)
    return init_params.eval_shape(predictor, jax.random.key(0), shape)


def _make_task(config: ConfigDict, task: Task | None) -> Task:
    if task is None:
        kind = _built_in(TASKS, config.task.name, "task")
        names = {field.name for field in dataclasses.fields(kind)}
        keys = {**config.task, "bounded": config.data.kind != "field"}
        task = kind(**{name: value for name, value in keys.items() if name in names})
    task = dataclasses.replace(task, frames=config.data.frames)
    choose(dict.fromkeys(["noise", task.guess_name]), config.task.start, "task.start")
    if task.length < 1:
        raise InputError(
            f"data.frames is {task.frames}, which is too short: "
            f"{config.task.name} needs at least {task.lead + task.trail + 1}."
        )
    return task


def _built_in[T](table: Mapping[str, T], name: str, part: str) -> T:
    if name == PASSED:
        raise InputError(f"This model has a {part} of your own. Pass it as {part}=...")
    return table[name]
