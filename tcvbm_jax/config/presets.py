"""The presets: what each changes in the defaults, for every task."""

from collections.abc import Mapping

from tcvbm_jax.config.keys import Settings

PRESETS: Mapping[str, Settings] = {
    "smoke": {
        "network.widths": (16, 32),
        "network.blocks": (1, 1),
        "network.attention": False,
        "train.steps": 30,
        "train.warmup": 5,
        "train.log_every": 5,
        "train.checkpoint_every": 20,
        "sample.steps": 4,
        "eval.clips": 8,
    },
    "quick": {},
    "full": {
        "train.steps": 20_000,
        "train.batch_size": 32,
        "train.learning_rate": 5e-3,
        "train.weight_decay": 0.01,
        "train.warmup": 200,
        "train.ema": 0.999,
        "train.log_every": 100,
        "train.checkpoint_every": 2000,
        "eval.clips": 500,
    },
    "paper": {
        "data.path": "tfds:moving_mnist",
        "network.name": "paper_unet",
        "network.widths": (64, 128, 128, 128),
        "network.blocks": (2, 2, 2, 2),
        "network.precondition": False,
        "network.dtype": "float32",
        "train.steps": 150_000,
        "train.batch_size": 128,
        "train.optimizer": "adamw",
        "train.learning_rate": 3e-5,
        "train.weight_decay": 1e-4,
        "train.warmup": 0,
        "train.cooldown": 0.0,
        "train.ema": 0.999,
        "train.times": "uniform",
        "train.end_share": 0.0,
        "train.forgive_overshoot": False,
        "train.log_every": 100,
        "train.checkpoint_every": 5000,
        "sample.steps": 1000,
        "sample.times": "uniform",
        "eval.clips": 500,
        "eval.metrics": "psnr,ssim,lpips,fvd",
    },
}
