"""Interpolation: a draft blended from candidates, and a bridge for the detail that it lacks."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

from tcvbm_jax.model.predictors.detail import Detail, DetailPredictor
from tcvbm_jax.model.predictors.direct import Params, Sampling
from tcvbm_jax.motion.candidates import CUES, FLOWS, Candidates, candidates, sources
from tcvbm_jax.motion.images import pad_to_multiple, reorient, reorient_flow
from tcvbm_jax.motion.search import search
from tcvbm_jax.support.loops import map_frames

type Survey = Array | np.ndarray

SIZES = (2 * FLOWS, CUES * FLOWS, 1, 2)  # The channels of all that follows the images.
PACKING = "k c i j s h w 1", "h w (k c i j s)"


class BlendedPredictor(DetailPredictor):
    """Motion is taken as steady, so it serves any times between the key frames."""

    any_channels = any_places = True
    frames_between, tile_overlap = 10, 128
    usual_tile = (360, 640)  # It holds 360p, and 720p once that is halved.
    compiling = 4e6
    halved_above = 0.8e6  # From 720p on.

    @property
    def scale(self) -> int:
        """Its networks work at half the size."""
        return 2

    def tile_area(self, budget: float, sampling: Sampling) -> float:
        """Frames are drafted in turn, and fast motion needs room."""
        return 0.33 * budget * self.tile_pixels

    def survey(self, given: Survey) -> Survey:
        """The flows. Padding would hold them back near the picture's edge."""
        if self.sides is None:
            return search(given)
        found = search(given[:, :, : self.sides[0], : self.sides[1]])
        extra = [(0, -(-given.shape[i] // 2) - found.shape[i + 1]) for i in (2, 3)]
        return np.pad(found, [(0, 0)] * 3 + extra + [(0, 0)], "edge")

    def analyse(self, given: Array, survey: Survey | None = None) -> Array:
        """The `Candidates` of each new frame, packed into channels."""
        seen = map_frames(self._candidates(given, survey), self.new_places)[0]
        return _packed(jax.tree.map(lambda x: x.swapaxes(0, 1), seen))

    def reoriented(self, given: Array, choice: Array) -> Array:
        """The flow turns with the picture."""
        seen = _unpacked(given)
        turned = Candidates(*(reorient(x, choice) for x in seen))
        images = reorient(turned.images, choice, (-6, -5))  # And within each block.
        return _packed(turned._replace(images=images, flow=reorient_flow(seen.flow, choice)))

    def difficulty(self, given: Array, target: Array) -> Array:
        """How far the key frames are from agreeing along their motion."""
        return jnp.exp(2 * given[..., -sum(SIZES[1:])]).mean()

    def init(self, key: Array, given: Array) -> Params:
        """The weights of all parts."""
        return self._init(key, _unpacked(jnp.zeros((1, 1, 1, 8 * FLOWS + sum(SIZES)))))

    def prepare(self, params: Params, keys: Array, given: Array) -> Detail:
        """From patches, in training."""
        seen = _unpacked(rearrange(given, "b n ... -> (b n) ..."))
        (frames, _), *found = self._read(params, seen)
        made = (x.reshape(*given.shape[:2], *x.shape[1:]) for x in (frames, *found, seen.flow))
        return self._along(keys, *made)

    def start(self, params: Params, keys: Array, given: Array, survey: Survey | None) -> Detail:
        """The candidates of a frame are large, and are dropped once it is drafted."""
        candidates_at = self._candidates(given, survey)

        def draft(place: Array) -> tuple[Array, ...]:
            seen, flows = candidates_at(place)
            (frames, chances), *found = self._read(params, seen)
            return frames, *found, seen.flow, jax.vmap(sources, (0, 1, None))(flows, chances, place)

        drafts = jax.lax.map(draft, self.new_places)
        frames, context, deviation, flow, traced = (x.swapaxes(0, 1) for x in drafts)
        frames, deviation = (
            x[:, :, : given.shape[2], : given.shape[3]] for x in (frames, deviation)
        )
        return self._along(keys, frames, context, deviation, flow)._replace(sources=traced)

    def sources(self, problem: Detail) -> Array | None:
        """Those of the draft."""
        return problem.sources

    def _candidates(
        self, given: Array, survey: Survey | None
    ) -> Callable[[Array], tuple[Candidates, Array]]:
        found = jnp.asarray(self.survey(given) if survey is None else survey)
        pairs = (pad_to_multiple(given, 2), found)
        half = None if self.sides is None else (self.sides + 1) // 2
        return lambda place: map_frames(lambda x: candidates(x[0], x[1], place, half), pairs)

    def _along(self, keys: Array, *parts: Array) -> Detail:
        *drafts, flow = parts
        steps = jnp.diff(self.new_places, prepend=0)[: flow.shape[1]].reshape(1, -1, 1, 1, 1)
        return self._detail(keys, *drafts, -steps * flow, jnp.ones_like(flow[..., :1]))


def _packed(seen: Candidates) -> Array:
    images = rearrange(seen.images, "... {} -> ... {}".format(*PACKING))
    planes = (x[..., 0] for x in (seen.odds, seen.cues))
    return jnp.concatenate([images, *(jnp.moveaxis(x, -3, -1) for x in planes), *seen[3:]], -1)


def _unpacked(given: Array) -> Candidates:
    images, odds, cues, *others = jnp.split(
        given, np.cumsum((0, *SIZES[:-1])) + given.shape[-1] - sum(SIZES), -1
    )
    planes = (jnp.moveaxis(x, -1, -3)[..., None] for x in (odds, cues))
    pattern = "... {1} -> ... {0}".format(*PACKING)
    return Candidates(rearrange(images, pattern, k=FLOWS, i=2, j=2, s=2), *planes, *others)
