"""Super-resolution of Moving MNIST, from 16x16 to 64x64.

    python -m tcvbm_jax.main --config=configs/vsr.py

docs/results.md has the run time and the scores to expect.
"""

from ml_collections import ConfigDict

from tcvbm_jax.config import make_config


def get_config(preset: str = "") -> ConfigDict:
    """The config for `smoke`, `quick`, `full` or `paper`."""
    task = {
        "task.name": "vsr",
        "task.start": "bicubic",
        "task.scale": 4,
        # All that is missing is detail, so the network stays at one scale and the noise is low.
        "network.attention": False,
        "network.deviation": 0.25,
        "train.level_median": 0.3,
        "train.level_spread": 1.0,
        "train.end_share": 0.4,
        "sample.level_high": 1.0,
        "sample.level_low": 0.15,
    }
    quick = {
        "network.widths": (40,),
        "network.blocks": (10,),
        "train.batch_size": 4,
        "sample.steps": 2,
    }
    full = {"network.widths": (128,), "network.blocks": (16,), "sample.steps": 2}
    return make_config(preset, task, quick=quick, full=full)
