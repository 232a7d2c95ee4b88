"""Every key, with its default and its type."""

import ast
import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from tcvbm_jax.support.errors import InputError

type Settings = Mapping[str, Any]

PASSED = "custom"  # What a config records for a task, a network or a prior that was passed in.
MOST_STEPS = 100_000  # Of sampling.

# docs/config.md explains each key. The defaults are those of `quick` with the U-Net.
DEFAULTS: Settings = {
    "preset": "quick",
    "recipe": "auto",
    "seed": 0,
    "method": "tcvbm",
    "task.name": "i2v",
    "task.start": "still",
    "task.scale": 4,
    "task.kernel": "linear",
    "task.degrade": False,
    "task.noise_channels": 0,
    "task.given": 1,
    "task.outputs": 0,
    "prior.epsilon": 0.1,
    "prior.alpha": 1.0,
    "prior.matrix": "laplacian",
    "prior.schedule": "constant",
    "prior.tracks": False,
    "data.path": "",
    "data.inputs": "",
    "data.kind": "auto",
    "data.layout": "",
    "data.frames": 10,
    "data.validation": 500,
    "data.walls": "reflect",
    "data.crowding": 0.0,
    "data.crop": 64,
    "data.augment": False,
    "data.recolour": 0.0,
    "data.cache_gb": 8.0,
    "data.photos": "",
    "data.photo_share": 0.7,
    "pool.clips": 0,
    "pool.uses": 256,
    "pool.frames": 1,
    "pool.crop": 128,
    "network.name": "video_unet",
    "network.widths": (32, 64, 96),
    "network.blocks": (2, 1, 2),
    "network.patch": 4,
    "network.attention": True,
    "network.layers": 2,
    "network.window": 32,
    "network.precondition": True,
    "network.deviation": 0.6,
    "network.dtype": "auto",
    "train.steps": 2800,
    "train.batch_size": 8,
    "train.accumulate": 1,
    "train.optimizer": "muon",
    "train.learning_rate": 1e-2,
    "train.weight_decay": 0.03,
    "train.warmup": 30,
    "train.cooldown": 0.6,
    "train.ema": 0.99,
    "train.loss": "squared",
    "train.perceptual": 0.0,
    "train.times": "levels",
    "train.level_median": 2.5,
    "train.level_spread": 1.3,
    "train.end_share": 0.2,
    "train.forgive_overshoot": True,
    "train.init": "",
    "train.only": "",
    "train.log_every": 50,
    "train.checkpoint_every": 700,
    "sample.steps": 20,
    "sample.sampler": "",
    "sample.times": "levels",
    "sample.level_high": 40.0,
    "sample.level_low": 0.15,
    "sample.detail": 1.0,
    "sample.sharpen": 0.0,
    "eval.clips": 32,
    "eval.samples": 1,
    "eval.metrics": "psnr,ssim",
}

# The keys that do not change what is learned by a given step, bar the cooldown's length.
MAY_CHANGE_ON_RESUME = (
    "recipe",
    "data.kind",  # It is part of the data's fingerprint.
    "train.steps",
    "train.accumulate",
    "train.log_every",
    "train.checkpoint_every",
    "sample.",
    "eval.",
)


def flatten(config: Any, prefix: str = "") -> dict[str, Any]:
    """The values of a config, or of nested dicts, by dotted key."""
    flat: dict[str, Any] = {}
    for name, value in config.items():
        nested = isinstance(value, ConfigDict | Mapping)
        flat |= flatten(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def differences(config: ConfigDict, other: ConfigDict) -> dict[str, Any]:
    """The values of `config` that `other` does not share, less those that a resume may change."""
    theirs = flatten(other)
    return {
        key: value
        for key, value in flatten(config).items()
        if value != theirs[key] and not key.startswith(MAY_CHANGE_ON_RESUME)
    }


def typed(key: str, value: Any) -> Any:
    """`value` as the type of the key's default. Text from the command line is parsed."""
    if key not in DEFAULTS:
        close = difflib.get_close_matches(key, DEFAULTS, 1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"There is no config key {key}.{hint}")
    kind = type(DEFAULTS[key])
    if kind is str and isinstance(value, str | Path):
        return str(value)
    try:
        parsed = ast.literal_eval(str(value).capitalize())
    except ValueError, SyntaxError:
        parsed = None
    if kind is tuple:
        items = tuple(parsed) if isinstance(parsed, list | tuple) else (parsed,)
        if all(type(item) is int for item in items):
            return items
    number = isinstance(parsed, int | float) and abs(parsed) < 1e38
    if number and (kind is float or (kind in (int, bool) and kind(parsed) == parsed)):
        return kind(parsed)
    wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
    raise InputError(f"{key} must be {wanted.get(kind, 'whole numbers')}, but is {value!r}.")
