"""What changes in a config when the data is real footage, not digits."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

Settings = Mapping[str, Any]

IN_MEMORY = "<clips>"  # What data.path records when `tc.train` was given an array.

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
