"""Image-to-video: nine frames that follow a first one.

    python -m tcvbm_jax.main --config=configs/i2v.py

On Moving MNIST, `quick` trains for under 5 minutes on 2 cores. It scores FVD 13.6 on 500 test
clips, where the first frame held still has 219, and other real clips 11.7.
"""

from ml_collections import ConfigDict

from tcvbm_jax.config.resolution import ByPreset, make_config

TASK = {"task.name": "i2v", "task.start": "still"}

PRESETS: ByPreset = {
    "quick": {"train.steps": 2400},
    "full": {"network.widths": (128, 192, 256), "network.blocks": (2, 2, 4)},
}

DIGITS: ByPreset = {"quick": {"network.name": "layered"}, "full": {"network.name": "layered"}}

FOOTAGE: ByPreset = {
    "all": {
        "network.name": "warp",
        "network.deviation": 0.15,
        "train.loss": "log",
        "train.level_median": 0.5,
        "sample.level_high": 5.0,
        "sample.level_low": 0.15,
    },
    "quick": {"train.steps": 1500},
}

# Its X_0 is a motion, of which the network draws samples. docs/results.md has its score.
WARP: ByPreset = {
    "all": {
        "task.noise_channels": 4,
        "prior.matrix": "free",
        "data.crop": 192,
        "network.deviation": 0.25,
        "network.attention": True,
        "train.loss": "crps",
        "train.end_share": 0.4,
        "train.level_median": 0.8,
        "sample.steps": 4,
        "sample.level_high": 5.0,
        "sample.level_low": 0.3,
    },
    "smoke": {"data.crop": 64},
    "quick": {"network.widths": (48, 64), "network.blocks": (1, 1), "train.steps": 1200},
    "full": {"network.widths": (96, 128), "network.blocks": (2, 2)},
}

# What is hard is to part two things that overlap in the one given frame.
LAYERS = {
    "data.walls": "stop",
    "data.crowding": 0.8,
    "network.attention": False,
    "network.deviation": 0.1,
    "train.level_median": 3.0,
    "train.level_spread": 1.0,
    "train.end_share": 0.0,
    "sample.steps": 12,
    "sample.level_high": 30.0,
    "sample.level_low": 0.3,
}
SHORT = {"train.steps": 1200, "train.checkpoint_every": 400}
LAYERED: ByPreset = {
    "quick": {**LAYERS, **SHORT, "network.widths": (48, 96), "network.blocks": (1, 2)},
    "full": {**LAYERS, "network.widths": (96, 160), "network.blocks": (2, 4)},
}


def get_config(preset: str = "") -> ConfigDict:
    """The config for `smoke`, `quick`, `full` or `paper`."""
    recipes = {"digits": DIGITS, "footage": FOOTAGE}
    return make_config(preset, TASK, PRESETS, recipes, {"layered": LAYERED, "warp": WARP})
