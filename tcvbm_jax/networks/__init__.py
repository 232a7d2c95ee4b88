"""Flax modules. Unless its `kind` names another predictor, each maps `Inputs` to an array."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
from ml_collections import ConfigDict

from tcvbm_jax.networks.footage.blend import blend
from tcvbm_jax.networks.footage.drafted import drafted
from tcvbm_jax.networks.footage.fusion import fusion
from tcvbm_jax.networks.footage.interpolator import Interpolator
from tcvbm_jax.networks.footage.upscaler import Upscaler
from tcvbm_jax.networks.moving.network import layered
from tcvbm_jax.networks.paper_unet import PaperUNet
from tcvbm_jax.networks.video_unet import MotionUNet, VideoUNet


class Network(NamedTuple):
    """How to build a network, and what it needs."""

    build: Callable[[ConfigDict], nn.Module]  # From the config's `network` keys.
    tasks: tuple[str, ...] = ()  # Those that it is for, if not all.
    any_length: bool = True  # Its weights serve clips of any number of frames.
    drafts: bool = False  # It has a drafter and a denoiser, and needs preconditioning.
    tracks: bool = False  # It can couple frames along their motion.


NETWORKS = {
    "video_unet": Network(lambda c: VideoUNet(c.widths, c.blocks, c.patch, c.attention)),
    "paper_unet": Network(lambda c: PaperUNet(c.widths, c.blocks), any_length=False),
    "layered": Network(layered, ("interp", "i2v")),
    "warp": Network(lambda c: MotionUNet(c.widths, c.blocks, 1, c.attention), ("i2v",)),
    "fusion": Network(fusion, ("vsr",), drafts=True, tracks=True),
    "blend": Network(blend, ("interp",), drafts=True, tracks=True),
    "upscaler": Network(functools.partial(drafted, Upscaler), ("vsr",), drafts=True),
    "flow": Network(functools.partial(drafted, Interpolator), ("interp",), drafts=True),
}
