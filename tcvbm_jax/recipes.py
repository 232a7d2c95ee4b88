"""Recipes: the settings that go with each network, and the data that each is for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tcvbm_jax import pixels

Settings = Mapping[str, Any]

IN_MEMORY = "<clips>"  # What data.path records when `tc.train` was given an array.

PLAIN = 0.7  # On a plain background, this share of the pixels is as good as one colour.

# For things that move whole on a plain background. These are the shipped `quick` and `full`.
_LAYERED = {
    "data.walls": "stop",
    "network.name": "layered",
    "network.attention": False,
    "network.deviation": 0.1,
    "train.level_spread": 1.0,
    "train.end_share": 0.0,
}
_LAYERED_PRESETS: Mapping[str, Settings] = {
    "quick": {
        "network.widths": (48, 96),
        "network.blocks": (1, 2),
        "train.steps": 1200,
        "train.checkpoint_every": 400,
    },
    "full": {"network.widths": (96, 160), "network.blocks": (2, 4)},
}
_LAYERED_TASKS: Mapping[str, Settings] = {
    # The key frames all but settle the motion, so sampling takes few steps, at low noise.
    "interp": {
        "data.crowding": 0.3,
        "train.level_median": 2.0,
        "sample.steps": 4,
        "sample.level_high": 0.3,
        "sample.level_low": 0.2,
    },
    # What is hard is to part two things that overlap in the one given frame.
    "i2v": {
        "data.crowding": 0.8,
        "train.level_median": 3.0,
        "sample.steps": 12,
        "sample.level_high": 30.0,
        "sample.level_low": 0.3,
    },
}

# For any other clips, a U-Net takes the place of the layers. These are its changes to the presets.
_WIDE = {"network.widths": (128, 192, 256), "network.blocks": (2, 2, 4)}
GENERAL: Mapping[str, Mapping[str, Settings]] = {
    "interp": {"quick": {"sample.level_high": 2.0, "sample.level_low": 0.1}, "full": _WIDE},
    "i2v": {"quick": {"train.steps": 2400}, "full": _WIDE},
}

# The networks draft the mean of what is missing, and one step returns that draft.
_DRAFTED = {
    "data.augment": True,
    "network.attention": False,
    "network.deviation": 0.06,
    "train.loss": "log",
    "train.level_median": 0.06,
    "train.level_spread": 1.0,
    "train.end_share": 0.0,
    "train.learning_rate": 5e-3,
    "sample.steps": 1,
    "sample.level_high": 0.3,
    "sample.level_low": 0.01,
}

# By task: the settings for all presets but `paper`, then those of each preset.
FOOTAGE: Mapping[str, Mapping[str, Settings]] = {
    "vsr": {
        "": {
            **_DRAFTED,
            "network.name": "upscaler",
            "task.degrade": True,
            "data.recolour": 0.3,
            "data.frames": 3,
        },
        "smoke": {"network.widths": (8, 8), "network.blocks": (1, 1)},
        "quick": {
            "network.widths": (40, 16),
            "network.blocks": (6, 1),
            "train.batch_size": 8,
            "train.learning_rate": 1.5e-2,
            "train.steps": 6000,
            "train.checkpoint_every": 1500,
        },
        "full": {"network.widths": (96, 64), "network.blocks": (16, 6), "data.crop": 128},
    },
    "interp": {
        "": {**_DRAFTED, "network.name": "flow", "task.start": "crossfade", "data.frames": 3},
        "smoke": {"network.widths": (8, 8), "network.blocks": (1, 1)},
        "quick": {
            "network.widths": (32, 16),
            "network.blocks": (3, 1),
            "data.crop": 96,
            "train.steps": 2000,
        },
        "full": {"network.widths": (64, 64), "network.blocks": (4, 6), "data.crop": 256},
    },
    "i2v": {
        "": {
            "network.deviation": 0.15,
            "train.loss": "log",
            "train.level_median": 0.5,
            "sample.level_high": 5.0,
            "sample.level_low": 0.15,
        },
        "quick": {"train.steps": 1500},
    },
}


def layered(task: str) -> dict[str, Settings]:
    """The settings of the layered network for interpolation or image-to-video, by preset."""
    shared = {**_LAYERED, **_LAYERED_TASKS[task]}
    return {preset: {**shared, **own} for preset, own in _LAYERED_PRESETS.items()}


def suited(task: str, preset: str, path: str, network: str, plain: bool) -> str:
    """The recipe for this data and network: `footage`, `general`, or `auto` for no change."""
    if is_footage(path):
        return "footage"
    fits = network == "layered" and plain
    return "general" if preset in GENERAL.get(task, {}) and not fits else "auto"


def has_plain_background(frames: np.ndarray) -> bool:
    """Whether most pixels of `frames`, [count, H, W, C], are close to their frame's median."""
    frames = pixels.to_unit(frames)
    distance = abs(frames - np.median(frames, (1, 2), keepdims=True)).max(-1)
    return bool((distance < 0.03).mean() >= PLAIN)


def is_footage(path: str) -> bool:
    """Whether `data.path` names a folder or a video, not the generator, an array or TFDS."""
    if not path or path == IN_MEMORY or path.startswith("tfds:"):
        return False
    return Path(path).suffix.lower() not in (".npy", ".npz")


def footage_settings(task: str, preset: str, network: str | None) -> Settings:
    """The footage recipe, less its network's sizes if the user has chosen another `network`."""
    layers = FOOTAGE.get(task, {}) if preset != "paper" else {}
    settings = {**layers.get("", {}), **layers.get(preset, {})}
    if network in (None, settings.get("network.name")):
        return settings
    own = ("network.widths", "network.blocks", "network.attention", "train.end_share")
    return {key: value for key, value in settings.items() if key not in own}
