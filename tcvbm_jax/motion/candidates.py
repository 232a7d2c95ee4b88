"""What a frame between two key frames would show, under each of several ideas of the motion.

No one flow is right everywhere. Carried to the new frame's time, a flow follows small things that
move fast. Taken from behind an object, or from beside it, it gives the motion of the background
that the object uncovers. And a subtitle does not move at all.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from einops import rearrange
from jax import Array

from tcvbm_jax.motion.blocks import blur_blocks, move_blocks
from tcvbm_jax.motion.exposure import fade_of
from tcvbm_jax.motion.images import blur, blur_again, halve, mean_of, slopes, weighted
from tcvbm_jax.motion.warping import inside, splat, warp
from tcvbm_jax.support.loops import in_turn

SOURCES = (0, 0, 0, 0, 1, 1, 1, 1, 0)  # The search that each flow comes from.
FLOWS = len(SOURCES)
ASIDE = 8  # How far, at half the size, a flow is taken from beside its place.
CUES = 11  # For each flow.
FAINT = 0.004  # A difference of half a level of 8 bits.
MATCHED = 0.04  # Where two pixels land in one place, one that matches this much worse counts 1 / e.
OUTSIDE = 3.0  # What a point beyond the edge of a key frame loses in log weight.
SIDES = np.array([-1, 1], np.float32).reshape(1, 2, 1, 1, 1)


class Candidates(NamedTuple):
    """All are planes of half the size, [..., h, w, 1]. The images are so in blocks of 2 x 2."""

    images: Array  # Both key frames moved along each flow, [..., FLOWS, C, 2, 2, sides, h, w, 1]
    odds: Array  # The log weight of each image, by how well the two sides agree, and by time.
    cues: Array  # Whatever else speaks for a flow or against it. None depends on which way is up.
    doubt: Array  # From 0, at a key frame or where all images agree, to 1.
    flow: Array  # From the first key frame to the last, down and across, [..., h, w, 2]


def candidates(
    pair: Array, found: Array | np.ndarray, place: Array, sides: Array | None = None
) -> tuple[Candidates, Array]:
    """For a time from 0 to 1 between frames [2, H, W, C] of even sides. Their flows follow them.

    It also takes what `search` has `found`. Past `sides`, given at half the size, the frames hold
    only padding.
    """
    small, times = halve(pair), jnp.stack([-place, 1 - place]).reshape(1, 2, 1, 1, 1)
    smooth, sharp = flows = rearrange(
        jnp.asarray(found), "searches ways h w axes -> searches axes ways h w 1"
    )
    fade = fade_of(small, smooth[:, :1] / 2, sides)
    small = fade.at(place, small)
    # Where a key frame's own flow finds no match, the other does not show that point.
    misses = (abs(small - warp(small[::-1], flow * SIDES / -2)) for flow in flows)
    errors = [blur(mean_of(x, -1)[..., None]) for x in misses]
    ideas = [
        smooth,
        jnp.stack([_aside(smooth[:, 0], ASIDE), _aside(smooth[:, 1], -ASIDE)], 1),
        splat(sharp, times * sharp / -2, errors[1] / MATCHED),
        warp(sharp, times * sharp),
    ]
    usual = smooth.mean(1, keepdims=True)

    def follow(idea: tuple[Array, Array, Array]) -> Array:
        flow, error, apart = idea[0][:, None], idea[1], blur_blocks(idea[2])
        (down, _), (_, across) = slopes(flow[:, 0]).swapaxes(0, 1)
        unmatched = jax.lax.optimization_barrier(warp(error, times * flow / 2))
        logs = [mean_of(mean_of(apart, 0), 0), *unmatched]
        cues = [jnp.log(x + FAINT) / 2 + 1.5 for x in logs]
        cues += [
            jnp.log(1 + jnp.sqrt(x[0, 0] ** 2 + x[1, 0] ** 2)) for x in (flow / 4, flow - usual)
        ]
        cues += [_arcsinh(4 * (down + across)), *(1.0 - inside(times * flow / 2, sides))]
        return jnp.stack(jax.lax.optimization_barrier([logs[0], *cues]))

    ways = [way for idea in ideas for way in jnp.unstack(idea, axis=1)]
    followed = jnp.stack([*ways, jnp.zeros_like(ways[0])])
    images = move_blocks(fade.at(place, pair), times[None] * followed[:, :, None])
    apart = mean_of(abs(images[:, :, :, :, 0] - images[:, :, :, :, 1]), 1)
    seen = in_turn(follow, (followed, jnp.stack([errors[i] for i in SOURCES]), apart))
    wide = blur_again(seen[:, :4], 4)
    mismatch, cues = wide[:, 0], jnp.concatenate([wide[:, 1:], seen[:, 1:]], 1)
    odds = jnp.log(abs(times[:, ::-1]) + 1e-6) - 2 * jnp.log(mismatch + FAINT)[:, None]
    doubt = 4 * place * (1 - place) * jnp.tanh(mismatch.mean(0) / FAINT)
    odds -= OUTSIDE * cues[:, -2:]
    odds, cues = (x.reshape(-1, *x.shape[2:]) for x in (odds, cues))
    flow = rearrange(usual, "axes 1 h w 1 -> h w axes")
    return Candidates(images, odds, cues, doubt, flow), followed[..., 0]


def sources(flows: Array, chances: Array, place: Array) -> Array:
    """Where a blend of candidates comes from in each key frame, [sides, h, w, 3].

    That is the mean flow there, and the side's share. The images have `chances`, [2 FLOWS, h, w].
    """

    def side(time: Array, chances: Array) -> Array:
        share = jnp.asarray(sum(chances))
        moves = (time * weighted(chances, x) / (share + 1e-9) for x in flows.swapaxes(0, 1))
        return jnp.stack(jax.lax.optimization_barrier([*moves, share]), -1)

    return jnp.stack([side(-place, chances[::2]), side(1 - place, chances[1::2])])


def _arcsinh(x: Array) -> Array:
    """XLA's own is not vectorised on a CPU."""
    return jnp.sign(x) * jnp.log(abs(x) + jnp.sqrt(x * x + 1))


def _aside(flow: Array, by: int) -> Array:
    height, width = flow.shape[1:3]
    padded = jnp.pad(flow, ((0, 0), (ASIDE, ASIDE), (ASIDE, ASIDE), (0, 0)), "edge")
    return padded[:, ASIDE + by :, ASIDE + by :][:, :height, :width]
