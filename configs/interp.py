"""Interpolation: eight frames between two key frames.

    python -m tcvbm_jax.main --config=configs/interp.py

On Moving MNIST, `quick` trains for under 5 minutes on 2 cores. It scores FVD 4.2 and 25.25 dB on
500 test clips, where the cross-fade has 309 and 13.16 dB.
"""

from ml_collections import ConfigDict

from tcvbm_jax.config.resolution import ByPreset, make_config

TASK = {"task.name": "interp", "task.start": "noise"}

PRESETS: ByPreset = {
    "quick": {"sample.level_high": 2.0, "sample.level_low": 0.1},
    "full": {"network.widths": (128, 192, 256), "network.blocks": (2, 2, 4)},
}

DIGITS: ByPreset = {"quick": {"network.name": "layered"}, "full": {"network.name": "layered"}}

# Neighbouring frames of real video differ little, so the noise is low, and one step gives the mean.
FOOTAGE: ByPreset = {
    "all": {
        "task.start": "crossfade",
        "data.frames": 3,
        "data.augment": True,
        "network.name": "blend",
        "network.deviation": 0.06,
        "train.loss": "log",
        "train.level_median": 0.06,
        "train.level_spread": 1.0,
        "train.learning_rate": 5e-3,
        "sample.steps": 1,
        "sample.level_high": 0.3,
        "sample.level_low": 0.01,
    },
    "quick": {"data.crop": 96, "train.steps": 2000},
    "full": {"data.crop": 256},
}

# Its bridge runs on detail of unit size.
BLEND: ByPreset = {
    "all": {
        "task.degrade": True,
        "prior.matrix": "free",
        "prior.alpha": 30.0,
        "prior.tracks": True,
        "data.crop": 240,
        "data.recolour": 0.15,
        "pool.clips": 48,
        "pool.uses": 24,
        "pool.crop": 96,
        "network.widths": (32, 16),
        "network.blocks": (4, 1),
        "train.loss": "absolute",
        "train.batch_size": 8,
        "train.level_median": 2.0,
        "train.end_share": 0.0,
        "sample.sampler": "implicit",
        "sample.level_high": 3.0,
        "sample.level_low": 0.6,
    },
    "smoke": {"data.crop": 64, "pool.clips": 4, "pool.crop": 32, "network.widths": (8, 8)},
    "fine-tuning": {"train.learning_rate": 3e-4},
    "quick": {"train.steps": 1000, "train.checkpoint_every": 500},
    "full": {"pool.clips": 256, "pool.uses": 64, "train.batch_size": 32},
}

FLOW: ByPreset = {
    "all": {"network.attention": False, "train.end_share": 0.0},
    "smoke": {"network.widths": (8, 8), "network.blocks": (1, 1)},
    "quick": {"network.widths": (32, 16), "network.blocks": (3, 1)},
    "full": {"network.widths": (64, 64), "network.blocks": (4, 6)},
}

# The key frames all but settle the motion, so sampling takes few steps, at low noise.
LAYERS = {
    "data.walls": "stop",
    "data.crowding": 0.3,
    "network.attention": False,
    "network.deviation": 0.1,
    "train.level_median": 2.0,
    "train.level_spread": 1.0,
    "train.end_share": 0.0,
    "sample.steps": 4,
    "sample.level_high": 0.3,
    "sample.level_low": 0.2,
}
SHORT = {"train.steps": 1200, "train.checkpoint_every": 400}
LAYERED: ByPreset = {
    "quick": {**LAYERS, **SHORT, "network.widths": (48, 96), "network.blocks": (1, 2)},
    "full": {**LAYERS, "network.widths": (96, 160), "network.blocks": (2, 4)},
}


def get_config(preset: str = "") -> ConfigDict:
    """The config for `smoke`, `quick`, `full` or `paper`."""
    recipes = {"digits": DIGITS, "footage": FOOTAGE}
    networks = {"layered": LAYERED, "blend": BLEND, "flow": FLOW}
    return make_config(preset, TASK, PRESETS, recipes, networks)
