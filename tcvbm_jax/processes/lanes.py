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
from tcvbm_jax.support.loops import Count, up_to


class Bases(NamedTuple):
    """The matrix decomposed for every length up to N. A slot is a length and a place within it."""

    eigenvalues: np.ndarray  # [slots]
    modes: np.ndarray  # U for each length, padded with zeros, [N, N, N].

    def matrices(self, gains: Array) -> Array:
        """U diag(gains) Uᵀ for each length, [batch, N, N, N], from `gains`, [batch, slots]."""
        lengths = jnp.zeros((len(gains), *self.modes.shape[:2]))
        lengths = lengths.at[:, *np.tril_indices(len(self.modes))].set(gains)
        return jnp.einsum("lpk,blk,lqk->blpq", self.modes, lengths, self.modes, precision=EXACT)


@functools.cache
def decompose(matrix: Callable[[int], np.ndarray], count: int) -> Bases:
    """Once, in float64."""
    eigenvalues, modes = np.zeros((count, count)), np.zeros((count,) * 3, np.float32)
    for n in range(1, count + 1):
        eigenvalues[n - 1, :n], modes[n - 1, :n, :n] = np.linalg.eigh(matrix(n))
    return Bases(eigenvalues[np.tril_indices(count)].astype(np.float32), modes)


class Lanes(NamedTuple):
    """Each is [batch, N, P], for frames of P pixels. Images are [batch, N, ...] of that size."""

    lane: Array  # Of each pixel.
    place: Array  # The pixel in each lane.
    slot: Array  # Of each frame in each lane.
    wanted: Count = None  # Later frames are left out.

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
        return self._mix(bases.modes.mT[None], self._taken(x, self.place)).reshape(x.shape)

    def to_frames(self, bases: Bases, y: Array) -> Array:
        """U y."""
        mixed = self._mix(bases.modes[None], y.reshape(self.slot.shape))
        return self._taken(mixed, self.lane).reshape(y.shape)

    def scaled(self, bases: Bases, gains: Array, x: Array) -> Array:
        """U diag(gains) Uᵀ x in one pass, for `gains`, [batch, slots]."""
        mixed = self._mix(bases.matrices(gains), self._taken(x, self.place))
        return self._taken(mixed, self.lane).reshape(x.shape)

    def diagonal(self, bases: Bases, gains: Array) -> Array:
        """That of U diag(gains) Uᵀ at each pixel, for `gains`, [batch, slots]."""
        lengths, places = np.tril_indices(len(bases.modes))
        by_slot = bases.matrices(gains)[:, lengths, places, places]

        def look_up(slot: Array, lane: Array) -> Array:
            return _taken(Spectrum(slot).spread(by_slot), lane)

        return up_to(self.wanted, look_up, self.slot, self.lane)

    def _taken(self, x: Array, indices: Array) -> Array:
        return up_to(self.wanted, _taken, x, indices)

    def _mix(self, matrices: Array | np.ndarray, x: Array) -> Array:
        """Each track times the matrix of its length, from `matrices`, [batch or 1, N, N, N].

        The barriers keep XLA from working out each value again for every frame that needs it.
        """
        x, count = jax.lax.optimization_barrier(x), x.shape[1]
        lengths, places = (i[:, None] for i in np.tril_indices(count))
        padded = jnp.pad(matrices, ((0, 0),) * 3 + ((count - 1, count - 1),))
        # The row of a slot weighs the 2N − 1 frames around the one that holds it.
        band = padded[:, lengths, places, places + np.arange(2 * count - 1)[None]].ravel()
        band = jax.lax.optimization_barrier(band)
        starts = len(places) * np.arange(len(matrices))[:, None, None]

        def mixed(slot: Array, frame: Array) -> Array:
            first = (slot + starts) * (2 * count - 1) + count - 1 - frame
            views = (band[m:][: band.size - count + 1].at[first] for m in range(count))
            weights = (z.get(mode="promise_in_bounds", wrap_negative_indices=False) for z in views)
            total = sum(weight * x[:, m, None] for m, weight in enumerate(weights))
            return jnp.asarray(jax.lax.optimization_barrier(total))

        return up_to(self.wanted, mixed, self.slot, jnp.arange(count)[None, :, None])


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
        return jax.vmap(functools.partial(self.lanes.scaled, self.bases, gains), -1, -1)(x)


def _taken(x: Array, indices: Array) -> Array:
    frames = indices.reshape(-1, indices.shape[2])
    return looked_up(x.reshape(frames.shape), frames).reshape(indices.shape)
