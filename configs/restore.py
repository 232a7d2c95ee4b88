"""Restoration: any mapping from clip to clip, learned from pairs, such as denoising or colouring.

    tcvbm --config=configs/restore.py --config.data.inputs=noisy --config.data.path=clean

The noise levels follow from how far the targets are from the inputs. At a noise of 25 in 255,
`quick` takes a real video from 20.3 to 36.2 dB.
"""

from ml_collections import ConfigDict

from tcvbm_jax.config.resolution import ByPreset, make_config

TASK = {
    "task.name": "restore",
    "task.start": "input",
    "task.outputs": 1,  # Training sets it to the targets' channels.
    "data.frames": 5,
    "network.attention": False,
    "network.patch": 2,
    "train.level_spread": 1.0,
    "train.end_share": 0.5,
    "sample.steps": 1,
}

PRESETS: ByPreset = {
    "quick": {
        "network.widths": (32, 48, 64),
        "network.blocks": (1, 1, 2),
        "train.batch_size": 4,
        "train.steps": 2400,
    },
    "full": {"network.widths": (64, 128, 192), "network.blocks": (2, 2, 4)},
}

FOOTAGE: ByPreset = {"all": {"data.augment": True, "train.loss": "log"}}


def get_config(preset: str = "") -> ConfigDict:
    """The config for `smoke`, `quick`, `full` or `paper`."""
    return make_config(preset, TASK, PRESETS, {"footage": FOOTAGE}, {})
