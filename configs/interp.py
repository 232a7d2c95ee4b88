"""Interpolation on Moving MNIST: eight frames between two key frames.

    python -m tcvbm_jax.main --config=configs/interp.py

`quick` and `full` move learned layers, with the settings in tcvbm_jax/recipes.py.
docs/results.md has the run time and the scores to expect.
"""

from ml_collections import ConfigDict

from tcvbm_jax.config import make_config
from tcvbm_jax.recipes import layered


def get_config(preset: str = "") -> ConfigDict:
    """The config for `smoke`, `quick`, `full` or `paper`."""
    task = {"task.name": "interp", "task.start": "noise"}
    return make_config(preset, task, **layered("interp"))
