"""Refuses a config whose values cannot work, before any work is done."""

from collections.abc import Callable, Iterable
from typing import Any

from ml_collections import ConfigDict

from tcvbm_jax.config.keys import PASSED, flatten
from tcvbm_jax.config.methods import METHODS
from tcvbm_jax.config.resolution import RECIPES
from tcvbm_jax.data.moving_mnist import WALLS
from tcvbm_jax.networks import NETWORKS
from tcvbm_jax.processes.samplers import parse_sampler
from tcvbm_jax.support.errors import InputError, choose
from tcvbm_jax.tasks import TASKS
from tcvbm_jax.tasks.super_resolution import KERNELS

CHOICES: dict[str, Iterable[str]] = {
    "recipe": RECIPES,
    "method": METHODS,
    "task.kernel": KERNELS,
    "data.walls": WALLS,
    "network.dtype": ("auto", "float32", "bfloat16"),
    "train.optimizer": ("muon", "adamw"),
    "train.loss": ("squared", "log"),
    "train.times": ("levels", "uniform"),
    "sample.times": ("levels", "uniform"),
}

RANGES: list[tuple[str, Callable[[Any], bool], str]] = [
    (
        "positive",
        lambda x: x > 0,
        "task.scale prior.epsilon data.frames data.validation network.patch network.deviation "
        "train.steps train.batch_size train.accumulate train.learning_rate train.level_median "
        "train.level_spread train.log_every train.checkpoint_every sample.steps "
        "sample.level_high sample.level_low eval.clips data.crop data.cache_gb "
        "network.layers network.window",
    ),
    (
        "at least 0",
        lambda x: x >= 0,
        "task.noise_channels prior.alpha train.weight_decay train.warmup",
    ),
    ("at least 0 and under 1", lambda x: 0 <= x < 1, "train.ema train.end_share"),
    ("from 0 to 1", lambda x: 0 <= x <= 1, "train.cooldown data.recolour data.crowding"),
    ("at least 0 and under 2^32", lambda x: 0 <= x < 2**32, "seed"),
    ("positive numbers", lambda x: min(x, default=0) > 0, "network.widths network.blocks"),
]


def validate(config: ConfigDict) -> None:
    """Raises an `InputError` that names the first key at fault."""
    flat = flatten(config)
    plugged = {"task.name": (*TASKS, PASSED), "network.name": (*NETWORKS, PASSED)}
    for key, choices in (CHOICES | plugged).items():
        choose(dict.fromkeys(choices), flat[key], key)
    for wanted, holds, keys in RANGES:
        for key in keys.split():
            if not holds(flat[key]):
                raise InputError(f"{key} must be {wanted}, but is {flat[key]}.")
    if config.sample.sampler:
        parse_sampler(config.sample.sampler, "sample.sampler")
    if len(config.network.widths) != len(config.network.blocks):
        raise InputError("network.widths and network.blocks must be of the same length.")
    if config.sample.level_high < config.sample.level_low:
        raise InputError("sample.level_high must be at least sample.level_low.")
    if network := NETWORKS.get(config.network.name):
        name, task = f"network.name={config.network.name}", config.task.name
        if network.tasks and task not in network.tasks:
            raise InputError(f"{name} is for the task {' or '.join(network.tasks)}, not {task}.")
        if network.needs_preconditioning and not config.network.precondition:
            raise InputError(f"{name} needs network.precondition=True.")
