"""Refuses a config whose values cannot work, before any work is done."""

from collections.abc import Callable, Iterable
from typing import Any

from ml_collections import ConfigDict

from tcvbm_jax.config.keys import MOST_STEPS, PASSED, flatten
from tcvbm_jax.config.methods import MATRICES, METHODS
from tcvbm_jax.config.resolution import RECIPES
from tcvbm_jax.data import is_footage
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
    "data.kind": ("auto", "pixels", "field"),
    "network.dtype": ("auto", "float32", "bfloat16"),
    "train.optimizer": ("muon", "adamw"),
    "train.only": ("", "drafter", "denoiser"),
    "train.loss": ("squared", "log", "absolute", "crps"),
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
        "network.layers network.window pool.uses pool.frames pool.crop task.given eval.samples",
    ),
    (
        "at least 0",
        lambda x: x >= 0,
        "task.noise_channels prior.alpha train.weight_decay train.warmup pool.clips task.outputs "
        "train.perceptual",
    ),
    ("at least 0 and under 1", lambda x: 0 <= x < 1, "train.ema train.end_share"),
    (
        "from 0 to 1",
        lambda x: 0 <= x <= 1,
        "train.cooldown data.recolour data.crowding data.photo_share sample.detail sample.sharpen",
    ),
    ("at least 0 and under 2^32", lambda x: 0 <= x < 2**32, "seed"),
    ("positive numbers", lambda x: min(x, default=0) > 0, "network.widths network.blocks"),
    # Past these limits a model would only hang, or fill the memory.
    ("at most 200 in all", lambda x: sum(x) <= 200, "network.blocks"),
    (
        "at most 12 numbers of at most 8192",
        lambda x: len(x) <= 12 and max(x) <= 8192,
        "network.widths",
    ),
    ("at most 64", lambda x: x <= 64, "task.scale network.patch network.layers"),
    (
        "at most 4096",
        lambda x: x <= 4096,
        "data.frames data.crop network.window task.noise_channels task.outputs eval.samples",
    ),
    (f"at most {MOST_STEPS}", lambda x: x <= MOST_STEPS, "sample.steps"),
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
    if config.data.photos and not is_footage(config.data.path):
        raise InputError("data.photos needs videos in data.path too, for validation.")
    if config.task.given > 1 and (config.task.name != "i2v" or config.network.name == "layered"):
        raise InputError("task.given is for i2v, with another network than layered.")
    network, name = NETWORKS.get(config.network.name), f"network.name={config.network.name}"
    has_flow = config.task.given > 1 or config.task.name == PASSED
    draws = config.network.name != "layered" and not (network and network.drafts)
    follows = network.tracks if network and network.tasks else has_flow
    if config.train.loss == "crps" and (not config.task.noise_channels or not draws):
        raise InputError("train.loss=crps needs task.noise_channels, and a network with no draft.")
    if config.train.perceptual and (config.train.loss == "crps" or network is NETWORKS["layered"]):
        raise InputError("train.perceptual does not go with train.loss=crps, nor with layered.")
    if config.prior.tracks and config.prior.matrix not in MATRICES:
        raise InputError(f"prior.tracks needs the prior.matrix {' or '.join(MATRICES)}.")
    if config.prior.tracks and not follows:
        raise InputError(f"{name} cannot follow tracks. Set prior.tracks=False.")
    if config.pool.clips and config.task.name != "vsr" and not (network and network.tracks):
        raise InputError(f"{name} cannot learn from patches. Set pool.clips=0.")
    if config.data.kind == "field" and (config.pool.clips or config.task.degrade):
        raise InputError("pool.clips and task.degrade are for pixels, but the data is a field.")
    if config.train.only and not (network and network.drafts):
        raise InputError(f"{name} has no drafter, so it takes no train.only.")
    if network is None:
        return
    if network.tasks and (task := config.task.name) not in network.tasks:
        raise InputError(f"{name} is for the task {' or '.join(network.tasks)}, not {task}.")
    if network.tasks and config.data.kind == "field":
        raise InputError(f"{name} is for pixels, but the data is a field. Use video_unet.")
    if network.drafts and not config.network.precondition:
        raise InputError(f"{name} needs network.precondition=True.")
    if network.tracks and config.prior.matrix not in MATRICES:
        raise InputError(f"{name} needs a prior.matrix for any length: {' or '.join(MATRICES)}.")
