"""Flax modules. All but `Layered` map `Inputs` to an array of the shape of the state."""

from collections.abc import Callable

import flax.linen as nn

from tcvbm_jax.networks.drafted import Drafted
from tcvbm_jax.networks.flow import Flow
from tcvbm_jax.networks.layered import Layered
from tcvbm_jax.networks.paper_unet import PaperUNet
from tcvbm_jax.networks.paths import PathPrior
from tcvbm_jax.networks.splitting import Mender
from tcvbm_jax.networks.upscaler import Upscaler
from tcvbm_jax.networks.video_unet import VideoUNet

Sizes = tuple[int, ...]

# The networks that are built for certain tasks.
SERVES = {"upscaler": ("vsr",), "flow": ("interp",), "layered": ("interp", "i2v")}


def _video_unet(
    widths: Sizes, blocks: Sizes, patch: int, attention: bool, **_: object
) -> nn.Module:
    return VideoUNet(widths, blocks, patch, attention)


def _drafted(drafter: Callable[[int, int], nn.Module]) -> Callable[..., nn.Module]:
    """The first width and number of blocks are the drafter's, and any more the denoiser's."""

    def build(widths: Sizes, blocks: Sizes, patch: int, attention: bool, **_: object) -> nn.Module:
        denoiser = VideoUNet(widths[1:] or widths, blocks[1:] or blocks, patch, attention)
        return Drafted(drafter(widths[0], blocks[0]), denoiser)

    return build


def _layered(
    widths: Sizes,
    blocks: Sizes,
    patch: int,
    attention: bool,
    layers: int,
    window: int,
    dtype: str,
    **_: object,
) -> nn.Module:
    mender = Mender(VideoUNet(widths, blocks, patch, attention), window, dtype)
    return Layered(mender, PathPrior(), layers)


# Each is built from the config's `network` keys.
NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "video_unet": _video_unet,
    "paper_unet": lambda widths, blocks, *_, **__: PaperUNet(widths, blocks),
    "layered": _layered,
    "upscaler": _drafted(Upscaler),
    "flow": _drafted(Flow),
}
