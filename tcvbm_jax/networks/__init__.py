"""Flax modules that map `Inputs` to an array of the shape of the state."""

from collections.abc import Callable

import flax.linen as nn

from tcvbm_jax.networks.drafted import Drafted
from tcvbm_jax.networks.flow import Flow
from tcvbm_jax.networks.paper_unet import PaperUNet
from tcvbm_jax.networks.upscaler import Upscaler
from tcvbm_jax.networks.video_unet import VideoUNet

Sizes = tuple[int, ...]

DRAFTERS = {"upscaler": (Upscaler, "vsr"), "flow": (Flow, "interp")}  # Each serves one task.


def _drafted(drafter: Callable[[int, int], nn.Module]) -> Callable[..., nn.Module]:
    """The first width and number of blocks are the drafter's, and any more the denoiser's."""

    def build(widths: Sizes, blocks: Sizes, patch: int, attention: bool) -> nn.Module:
        denoiser = VideoUNet(widths[1:] or widths, blocks[1:] or blocks, patch, attention)
        return Drafted(drafter(widths[0], blocks[0]), denoiser)

    return build


# Each is built from the config's widths, blocks, patch and attention.
NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "video_unet": VideoUNet,
    "paper_unet": lambda widths, blocks, patch, attention: PaperUNet(widths, blocks),
    **{name: _drafted(drafter) for name, (drafter, _) in DRAFTERS.items()},
}
