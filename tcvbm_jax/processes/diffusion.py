"""The variance-preserving process of DDPM and DDIM: X_t = √ᾱ X_0 + √(1 − ᾱ) z.

Step k of the usual 1000 is time k / 1000. Between steps, log ᾱ is linear.
"""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.processes.process import Coefficients


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Diffusion:
    """Frames diffuse independently, so the modes may be the frames themselves."""

    modes: Array  # [N, N]
    log_signal: Array  # log ᾱ at each step, from step 0

    pinned: ClassVar[bool] = False

    def coefficients(self, s: Array, t: Array) -> Coefficients:
        """The law of the step from `s` to `t`. There is no drift."""
        steps = np.linspace(0, 1, len(self.log_signal))
        change = jnp.interp(t, steps, self.log_signal) - jnp.interp(s, steps, self.log_signal)
        change = jnp.broadcast_to(change[:, None], (len(t), len(self.modes)))
        return Coefficients(jnp.exp(change / 2), jnp.zeros_like(change), -jnp.expm1(change))

    def with_basis(self, eigenvalues: Array, modes: Array) -> Diffusion:
        """The same schedule. All modes diffuse alike, so any basis serves."""
        return dataclasses.replace(self, modes=modes)


def make_diffusion(n: int) -> Diffusion:
    """The process on `n` frames, with β linear from 1e-4 to 0.02 over 1000 steps."""
    log_signal = np.cumsum([0, *np.log1p(-np.linspace(1e-4, 0.02, 1000))])
    return Diffusion(jnp.eye(n), jnp.asarray(log_signal, float))
