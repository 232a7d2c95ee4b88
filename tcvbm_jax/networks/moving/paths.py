"""A learned prior over the path of a layer, and its exact posterior given each frame's evidence.

A path is a pair of trajectories, one along each axis. With 64 an axis that makes 4,096 paths,
and yet the posterior costs only four products of 64 x 64 matrices a frame.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.networks.layers import Linear

SPEEDS = np.linspace(
    -4.5, 4.5, 64, dtype=np.float32
)  # Where the trajectories start, pixels a step.
SPAN = 9  # The steps in a trajectory. Longer paths take one trajectory after another.
REACH = 48  # Edges further off than this count as this far, so that larger frames need no training.
WIDTH = 48
STRAY = 1e-7  # The chance of a shift that is nowhere near the trajectory.
OUTLIER = 1e-3  # The same, for the shifts that the prior learns from.
UNLIKELY = -40.0  # Log-likelihoods are held above this, so that no product underflows.


class Paths(NamedTuple):
    """The law of one layer's shifts. Leading axes, if any, count clips and layers."""

    log_weights: Array  # Of each pair of trajectories, [trajectories, trajectories]
    means: Array  # [2, frames, trajectories]
    spreads: Array  # [2, frames, trajectories]

    def chance(self, distance: Array) -> Array:
        """Of a whole shift at this distance from each mean, [2, frames, trajectories, shifts]."""
        near, spreads = 0.5 - abs(distance), self.spreads[..., None]
        return nn.sigmoid(near / spreads) - nn.sigmoid((near - 1) / spreads)

    def posterior(self, scores: Array) -> Array:
        """The law of each frame's shift, given log-likelihoods. Both are [frames, H, W]."""
        rows, columns = (self._table(size)[axis] for axis, size in enumerate(scores.shape[1:]))
        likelihood = jnp.exp(jnp.maximum(scores - scores.max((1, 2), keepdims=True), UNLIKELY))
        fits = rows @ likelihood @ columns.mT
        weights = nn.softmax(self.log_weights + jnp.log(fits).sum(0), (0, 1))
        return likelihood * (rows.mT @ (weights[None] / fits) @ columns)

    def nll(self, scores: Array) -> Array:
        """−log of the prior's chance of the best shifts, each counted as far as it is certain."""
        sizes, flat = np.array(scores.shape[1:]), scores.reshape(len(scores), -1)
        shifts = jnp.stack(jnp.divmod(flat.argmax(1), sizes[1]))
        distance = _wrapped(shifts[..., None] - self.means, sizes[:, None, None])
        fits = jnp.log(self.chance(distance[..., None])[..., 0] + OUTLIER)
        rows, columns = (nn.softmax(flat).max(1)[None, :, None] * fits).sum(1)
        return -nn.logsumexp(self.log_weights + rows[:, None] + columns[None])

    def _table(self, size: int) -> Array:
        shifts = jnp.arange(size, dtype=np.float32).reshape(1, 1, 1, size)
        return self.chance(_wrapped(shifts - self.means[..., None], size)) + STRAY


class PathPrior(nn.Module):
    """Each trajectory starts as a straight line. Training bends it, narrows it and weighs it."""

    def setup(self) -> None:
        """One network shapes the trajectories, and one weighs their pairs."""
        self.shape, self.weigh = _Perceptron(3), _Perceptron(1)

    def __call__(
        self, centres: Array, backward: Array, steps: np.ndarray, size: tuple[int, ...]
    ) -> Paths:
        """For layers at `centres`, [batch, layers, 2], after each of `steps` steps.

        `backward`, [batch], says where time runs from the last frame to the first.
        """
        start = jnp.broadcast_to(jnp.round(centres)[..., None, None], (*centres.shape, 1, 1))
        place, speeds, parts = start, jnp.asarray(SPEEDS.reshape(1, 1, 1, 1, -1)), []
        for begin in range(0, int(np.ceil(steps[-1])), SPAN):
            own = steps[(steps > begin) & (steps <= begin + SPAN)] - begin
            places, spreads, odds = self._trajectory(place, speeds, backward, own, size)
            parts.append((places - start, spreads, odds))
            if steps[-1] > begin + SPAN:  # It goes on at its first speed, the way it last went.
                place = places[..., -1:, :]
                speeds = abs(speeds) * jnp.sign(place - places[..., -2:-1, :])
        means, spreads, odds = (jnp.concatenate(part, 3) for part in zip(*parts, strict=True))
        pairs = np.stack(np.meshgrid(SPEEDS, SPEEDS, indexing="ij"), -1)
        pairs = np.concatenate([pairs / 4, np.linalg.norm(pairs, axis=-1, keepdims=True) - 3], -1)
        rows, columns = jnp.moveaxis(odds.mean(3), 2, 0)
        weights = self.weigh(jnp.asarray(pairs[None, None]))[..., 0]
        weights += rows[..., None] + columns[..., None, :]
        return Paths(nn.log_softmax(2 * weights, (2, 3)), means, spreads)

    @nn.nowrap
    def _trajectory(
        self, place: Array, speeds: Array, backward: Array, steps: np.ndarray, size: tuple[int, ...]
    ) -> tuple[Array, Array, Array]:
        """Places, spreads and log-odds, each [batch, layers, 2, steps, trajectories]."""
        way, times = jnp.sign(speeds), steps.reshape(1, 1, 1, -1, 1)
        far_edge, axis = (np.array(x, np.float32).reshape(1, 1, 2, 1, 1) for x in (size, (-1, 1)))
        room = jnp.minimum(jnp.where(way > 0, far_edge - 1 - place, place), REACH)
        line = abs(speeds) * times
        seen = [room / 12 - 2.5, (room - line) / 6 - 2.5, abs(speeds) / 1.5 - 1.5, times / 3 - 1.5]
        seen += [way / 2, axis / 2, backward.reshape(-1, 1, 1, 1, 1) - 0.5]
        bend, spread, odds = jnp.unstack(
            self.shape(jnp.stack(jnp.broadcast_arrays(*seen), -1)), axis=-1
        )
        return place + way * (line + 4 * bend), 0.03 + 2 * nn.sigmoid(spread), odds


class _Perceptron(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for _ in range(2):
            x = nn.relu(Linear(WIDTH)(x))
        return Linear(self.outputs, zero=True)(x)


def _wrapped(distance: Array, size: jax.typing.ArrayLike) -> Array:
    """Shifts go round the frame, so distances do."""
    return distance - size * jnp.round(distance / size)
