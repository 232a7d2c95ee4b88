"""Flax modules that map `Inputs` to an array of the shape of the state."""

from collections.abc import Callable

import flax.linen as nn

from tcvbm_jax.networks.paper_unet import PaperUNet
from tcvbm_jax.networks.video_unet import VideoUNet

# Each is built from the config's widths, blocks, patch and attention.
NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "video_unet": VideoUNet,
    "paper_unet": lambda widths, blocks, patch, attention: PaperUNet(widths, blocks),
}
