"""Networks in two parts: a draft from the given frames alone, and a denoiser around that draft."""

from collections.abc import Callable
from typing import ClassVar

import flax.linen as nn
from jax import Array
from ml_collections import ConfigDict

from tcvbm_jax.networks.inputs import Inputs
from tcvbm_jax.networks.video_unet import VideoUNet


class Drafted(nn.Module):
    """The draft learns the mean of X_0 given the known frames, so it is made once a clip."""

    drafter: nn.Module
    denoiser: nn.Module

    kind: ClassVar[str] = "drafted"

    def draft(self, given: Array, guess: Array, dtype: str) -> Array:
        """From the given frames at their own size, and the trivial answer, [batch, N, H, W, C]."""
        return self.drafter(given, guess, dtype)

    def __call__(self, inputs: Inputs) -> Array:
        """An array of the shape of `inputs.x`."""
        return self.denoiser(inputs)


def drafted(drafter: Callable[[int, int], nn.Module], keys: ConfigDict) -> Drafted:
    """The first width and number of blocks are the drafter's, and any more the denoiser's."""
    sizes = keys.widths[1:] or keys.widths, keys.blocks[1:] or keys.blocks
    denoiser = VideoUNet(*sizes, keys.patch, keys.attention)
    return Drafted(drafter(keys.widths[0], keys.blocks[0]), denoiser)
