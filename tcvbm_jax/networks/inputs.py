"""What every network is called with."""

from typing import NamedTuple

from jax import Array


class Inputs(NamedTuple):
    """A network maps these to an array of the shape of `x`. Pixels are in [−1, 1]."""

    x: Array  # The state, [batch, N, H, W, C]
    t: Array  # The time, [batch]
    level: Array  # The noise level σ at that time, [batch]
    given: Array  # The given frames at full size, [batch, K, H, W, C]
    guide: Array  # The same, laid out beside each frame of x, [batch, N, H, W, G]
    noise: Array  # The noise channels of Appendix D.3, [batch, N, H, W, task.noise_channels]
    training: bool = False  # Whether dropout is on. It draws from the stream "dropout".
