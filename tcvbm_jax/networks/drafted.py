"""Networks in two parts: a draft from the given frames alone, and a denoiser around that draft."""

import flax.linen as nn
from jax import Array

from tcvbm_jax.networks.inputs import Inputs


class Drafted(nn.Module):
    """The draft learns the mean of X_0 given the known frames, so it is made once a clip.

    It takes the place of the trivial answer in preconditioning, and is the denoiser's guide.
    """

    drafter: nn.Module
    denoiser: nn.Module

    def draft(self, given: Array, guess: Array) -> Array:
        """From the given frames at their own size, and the trivial answer, [batch, N, H, W, C]."""
        return self.drafter(given, guess)

    def __call__(self, inputs: Inputs) -> Array:
        """An array of the shape of `inputs.x`."""
        return self.denoiser(inputs)
