"""Interpolation on Moving MNIST: eight frames between two key frames.

    python -m tcvbm_jax.main --config=configs/interp.py

docs/results.md has the run time and the scores to expect.
"""

from ml_collections import ConfigDict

from tcvbm_jax.config import make_config


def get_config(preset: str = "") -> ConfigDict:
    """The config for `smoke`, `quick`, `full` or `paper`."""
    task = {"task.name": "interp", "task.start": "noise"}
    return make_config(
        preset,
        task,
        quick={"sample.level_high": 2.0, "sample.level_low": 0.1},
        full={"network.widths": (128, 192, 256), "network.blocks": (2, 2, 4)},
    )
