"""A prior whose matrix couples the frames along tracks.

A is block-diagonal, with one block a track: the usual matrix, of that track's length. So each track
has its own modes, and mode k of a track is held where its k-th pixel is. There the process is
scalar, and the laws and the samplers apply as they are.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.processes.gaussian import EXACT, Basis, Spectrum, looked_up
from tcvbm_jax.processes.process import Process


class Bases(NamedTuple):
    """The matrix decomposed for every length up to N. A slot is a length and a place within it.

    Row s of each table weighs the 2N − 1 frames around the one that holds slot s.
    """

    eigenvalues: np.ndarray  # [slots]
    to_modes: np.ndarray  # Uᵀ, [slots, 2N − 1]
    to_frames: np.ndarray  # U
    squares: np.ndarray  # U², [slots, slots]


@functools.cache
def decompose(matrix: Callable[[int], np.ndarray], count: int) -> Bases:
    """Once, in float64."""
    slots = count * (count + 1) // 2
    eigenvalues, squares = np.zeros(slots), np.zeros((slots, slots))
    tables = np.zeros((2, slots, 2 * count - 1))
    for length in range(1, count + 1):
        own, places = length * (length - 1) // 2 + np.arange(length), np.arange(length)
        eigenvalues[own], modes = np.linalg.eigh(matrix(length))
        tables[:, own[:, None], places[None] - places[:, None] + count - 1] = modes.T, modes
        squares[np.ix_(own, own)] = modes**2
    return Bases(*(x.astype(np.float32) for x in (eigenvalues, *tables, squares)))


class Lanes(NamedTuple):
    """Each is [batch, N, P], for frames of P pixels. Images are [batch, N, ...] of that size."""

    lane: Array  # Of each pixel.
    place: Array  # The pixel in each lane.
    slot: Array  # Of each frame in each lane.

    @classmethod
    def of(cls, lane: Array, place: Array, goes_on: Array) -> Lanes:
        """For one clip. `goes_on` says where a lane holds the same track as in the frame before."""

        def run(steps: Array, joined: Array) -> tuple[Array, Array]:
            return (jnp.where(joined, steps + 1, 0),) * 2

        start = jnp.zeros_like(lane[0])
        before = jax.lax.scan(run, start, goes_on)[1]
        after = jax.lax.scan(run, start, jnp.roll(goes_on, -1, 0), reverse=True)[1]
        return cls(lane, place, (before + after) * (before + after + 1) // 2 + before)

    def process(self, process: Process, bases: Bases, like: Array) -> Process:
        """`process`, acting on what `to_modes` gives for images `like` these."""
        spectrum = Spectrum(self.slot.reshape(like.shape))
        return process.with_basis(jnp.asarray(bases.eigenvalues), spectrum)

    def to_modes(self, bases: Bases, x: Array) -> Array:
        """Uᵀ x."""
        return self._mix(bases.to_modes, _taken(x, self.place)).reshape(x.shape)

    def to_frames(self, bases: Bases, y: Array) -> Array:
        """U y."""
        mixed = self._mix(bases.to_frames, y.reshape(self.slot.shape))
        return _taken(mixed, self.lane).reshape(y.shape)

    def diagonal(self, bases: Bases, gains: Array) -> Array:
        """That of U diag(gains) Uᵀ at each pixel, for `gains`, [batch, slots]."""
        by_slot = jnp.matmul(gains, bases.squares.T, precision=EXACT)
        return _taken(Spectrum(self.slot).spread(by_slot), self.lane)

    def _mix(self, table: np.ndarray, x: Array) -> Array:
        """The barriers keep XLA from working out each value again for every frame that needs it."""
        x = jax.lax.optimization_barrier(x)
        count, flat = x.shape[1], jnp.asarray(table.ravel())
        first = self.slot * table.shape[1] + count - 1 - jnp.arange(count)[None, :, None]
        views = (flat[m:][: table.size - count + 1].at[first] for m in range(count))
        weights = (x.get(mode="promise_in_bounds", wrap_negative_indices=False) for x in views)
        mixed = sum(weight * x[:, m, None] for m, weight in enumerate(weights))
        return jnp.asarray(jax.lax.optimization_barrier(mixed))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Tracks(Basis):
    """The modes of the tracks, for sequences that are held as frames, [batch, N, H, W, C]."""

    lanes: Lanes
    bases: Bases

    def __len__(self) -> int:
        return self.lanes.slot.shape[1]

    def scaled(self, gains: Array, x: Array) -> Array:
        """All channels follow the same tracks."""
        lanes, spread = self.lanes, Spectrum(self.lanes.slot).spread(gains)

        def one(channel: Array) -> Array:
            modes = lanes.to_modes(self.bases, channel.reshape(spread.shape))
            return lanes.to_frames(self.bases, spread * modes).reshape(channel.shape)

        return jax.vmap(one, -1, -1)(x)


def _taken(x: Array, indices: Array) -> Array:
    frames = indices.reshape(-1, indices.shape[2])
    return looked_up(x.reshape(frames.shape), frames).reshape(indices.shape)
