"""Super-resolution: every frame, four times as wide and as high.

    python -m tcvbm_jax.main --config=configs/vsr.py

On Moving MNIST, `quick` trains for under 10 minutes on 2 cores. It scores 28.17 dB and LPIPS
0.013 on 500 test clips, where bicubic has 18.43 dB and 0.407.
"""

from ml_collections import ConfigDict

from tcvbm_jax.config.resolution import ByPreset, make_config

# All that is missing is detail, so the network stays at one scale and the noise is low.
TASK = {
    "task.name": "vsr",
    "task.start": "bicubic",
    "task.scale": 4,
    "network.attention": False,
    "network.deviation": 0.25,
    "train.level_median": 0.3,
    "train.level_spread": 1.0,
    "train.end_share": 0.4,
    "sample.level_high": 1.0,
    "sample.level_low": 0.15,
}

PRESETS: ByPreset = {
    "quick": {
        "network.widths": (40,),
        "network.blocks": (10,),
        "train.batch_size": 4,
        "sample.steps": 2,
    },
    "full": {"network.widths": (128,), "network.blocks": (16,), "sample.steps": 2},
}

# Real video differs little from its bicubic upscale, so the noise is low.
FOOTAGE: ByPreset = {
    "all": {
        "task.degrade": True,
        "data.frames": 3,
        "data.augment": True,
        "data.recolour": 0.3,
        "network.name": "fusion",
        "network.deviation": 0.06,
        "train.loss": "log",
        "train.level_median": 0.06,
        "train.learning_rate": 5e-3,
        "sample.steps": 1,
        "sample.level_high": 0.3,
        "sample.level_low": 0.01,
    },
    "quick": {
        "train.batch_size": 8,
        "train.learning_rate": 1.5e-2,
        "train.steps": 6000,
        "train.checkpoint_every": 1500,
    },
    "full": {"data.crop": 128},
}

# Its bridge runs on detail of unit size.
FUSION: ByPreset = {
    "all": {
        "task.kernel": "cubic",
        "prior.matrix": "free",
        "prior.alpha": 30.0,
        "prior.tracks": True,
        "data.frames": 16,
        "data.crop": 320,
        "data.recolour": 0.15,
        "pool.clips": 32,
        "pool.uses": 48,
        "pool.frames": 2,
        "pool.crop": 96,
        "network.widths": (48, 16),
        "network.blocks": (4, 2),
        "network.deviation": 0.12,
        "train.batch_size": 8,
        "train.learning_rate": 1e-2,
        "train.level_median": 2.0,
        "train.end_share": 0.0,
        "sample.steps": 2,
        "sample.sampler": "implicit",
        "sample.level_high": 10.0,
        "sample.level_low": 1.0,
        "sample.detail": 0.8,
        "eval.clips": 8,
    },
    "smoke": {
        "data.frames": 4,
        "data.crop": 64,
        "pool.clips": 4,
        "network.widths": (8, 8),
        "network.blocks": (1, 1),
    },
    "fine-tuning": {"train.learning_rate": 3e-4, "sample.detail": 0.6, "sample.sharpen": 0.25},
    "quick": {"train.steps": 800, "train.checkpoint_every": 400},
    "full": {"pool.clips": 256, "pool.uses": 256, "train.batch_size": 32},
}

UPSCALER: ByPreset = {
    "all": {"train.end_share": 0.0},
    "smoke": {"network.widths": (8, 8), "network.blocks": (1, 1)},
    "quick": {"network.widths": (40, 16), "network.blocks": (6, 1)},
    "full": {"network.widths": (96, 64), "network.blocks": (16, 6)},
}


def get_config(preset: str = "") -> ConfigDict:
    """The config for `smoke`, `quick`, `full` or `paper`."""
    networks = {"fusion": FUSION, "upscaler": UPSCALER}
    return make_config(preset, TASK, PRESETS, {"footage": FOOTAGE}, networks)
