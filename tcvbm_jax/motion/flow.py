"""The motion between two frames, by Lucas and Kanade's method from coarse to fine."""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from tcvbm_jax.motion.images import blur, blur_again, double, halve, slopes
from tcvbm_jax.motion.warping import warp

HALVINGS = 5  # The coarsest flow has one vector for 32 by 32 pixels.
ROUNDS = 3  # At each size.
BLURS = 4  # They make the window over which a vector is fitted.
DAMPING = 3e-5  # Where there is less texture than this, a vector follows its neighbours.
REACH = 2.0  # The most that a round may change a vector.
DOUBT = 2.0  # A vector is dropped where it matches this many times worse than standing still.


def estimate_flow(first: Array, last: Array, halvings: int = HALVINGS) -> Array:
    """The flow between grey frames whose sides are multiples of 2^`halvings`.

    It is held midway between the two: first(p − flow / 2) matches last(p + flow / 2).
    """
    pyramid = [jnp.stack([first, last])]
    for _ in range(halvings):
        pyramid.append(halve(blur(pyramid[-1])))
    flow = jnp.zeros_like(pyramid.pop())
    for pair in reversed(pyramid):
        improve = functools.partial(_improve, pair)
        flow = 2 * double(jax.lax.scan(improve, flow, length=ROUNDS)[0])
    return flow / 2


def normal_terms(slope: Array, flow: Array, error: Array) -> list[Array]:
    """Each pixel's share of the normal equations, given the `error` that `flow` leaves."""
    y, x = slope
    rest = y * flow[0] + x * flow[1] - error  # What the whole flow must explain.
    return [y * y, x * x, y * x, y * rest, x * rest]


def solve(sums: Array, usual: Array, damping: float) -> Array:
    """The flow that fits the summed `normal_terms`. Without texture it is the `usual` one."""
    yy, xx, yx, yt, xt = sums
    yy, xx, yt, xt = yy + damping, xx + damping, yt + damping * usual[0], xt + damping * usual[1]
    return jnp.stack([xx * yt - yx * xt, yy * xt - yx * yt]) / (yy * xx - yx**2)[None]


def _improve(pair: Array, flow: Array, _: None) -> tuple[Array, None]:
    """One round. `flow` is in the pixels of `pair`, on a grid of half its size."""
    fine = double(flow)
    before, after = warp(pair[0], -fine / 2), warp(pair[1], fine / 2)
    terms = normal_terms(slopes(before + after) / 2, fine, after - before)
    terms += [(after - before) ** 2, (pair[1] - pair[0]) ** 2]
    sums = blur_again(jnp.stack([halve(term) for term in terms]), BLURS)
    smooth, (moved, still) = blur(flow), sums[5:]
    best = solve(sums[:5], smooth, DAMPING)
    trust = 1 / (1 + jnp.minimum((moved + 1e-6) / (still + 1e-6) / DOUBT, 100) ** 4)
    return trust[None] * (smooth + REACH * jnp.tanh((best - smooth) / REACH)), None
