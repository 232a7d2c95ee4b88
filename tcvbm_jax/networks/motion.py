"""The motion between two frames, by Lucas and Kanade's method from coarse to fine, and warping.

Images are [batch, H, W, C]. A flow is [2, batch, H, W, 1], down and across, in pixels. It is held
at the frame midway between the two, so first(p − flow / 2) matches last(p + flow / 2).
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from einops import reduce
from jax import Array

from tcvbm_jax.networks.layers import blur

HALVINGS = 5  # The coarsest flow has one vector for 32 by 32 pixels.
ROUNDS = 3  # At each size.
BLURS = 4  # They make the window over which a vector is fitted.
DAMPING = 3e-5  # Where there is less texture than this, a vector follows its neighbours.
REACH = 2.0  # The most that a round may change a vector.
DOUBT = 2.0  # A vector is dropped where it matches this many times worse than standing still.

# The weight of each tap, as a polynomial in the fraction of a pixel. The cubic is Catmull-Rom.
LINEAR = ((-1, 1), (1, 0))
CUBIC = ((-0.5, 1, -0.5, 0), (1.5, -2.5, 0, 1), (-1.5, 2, 0.5, 0), (0.5, -0.5, 0, 0))


def estimate_flow(first: Array, last: Array) -> Array:
    """The flow between grey frames whose sides are multiples of 2^HALVINGS."""
    pyramid = [jnp.stack([first, last])]
    for _ in range(HALVINGS):
        pyramid.append(_halve(blur(pyramid[-1])))
    flow = jnp.zeros_like(pyramid.pop())
    for pair in reversed(pyramid):
        improve = functools.partial(_improve, pair)
        flow = 2 * _double(jax.lax.scan(improve, flow, length=ROUNDS)[0])
    return flow / 2


def warp(image: Array, flow: Array, taps: tuple[tuple[float, ...], ...] = LINEAR) -> Array:
    """The image at each pixel's place plus its `flow`. Its edges go on for ever."""
    batch, height, width, channels = image.shape
    margin = (len(taps) // 2 - 1, len(taps) // 2)
    padded = jnp.pad(image, ((0, 0), margin, margin, (0, 0)), "edge")
    y = jnp.clip(jnp.arange(height).reshape(1, -1, 1, 1) + flow[0], 0, height - 1)
    x = jnp.clip(jnp.arange(width).reshape(1, 1, -1, 1) + flow[1], 0, width - 1)
    rows = jnp.arange(batch).reshape(-1, 1, 1, 1) * padded.shape[1] + y.astype(int)
    corners, flat = (rows * padded.shape[2] + x.astype(int))[..., 0], padded.reshape(-1, channels)
    downs, acrosses = ([_polynomial(tap, z - jnp.floor(z)) for tap in taps] for z in (y, x))
    total = jnp.zeros_like(image)
    for i, j in np.ndindex(len(taps), len(taps)):
        tap = flat.at[corners + i * padded.shape[2] + j].get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )
        total += downs[i] * acrosses[j] * tap
    return total


def _improve(pair: Array, flow: Array, _: None) -> tuple[Array, None]:
    """One round. `flow` is in the pixels of `pair`, on a grid of half its size."""
    fine = _double(flow)
    before, after = warp(pair[0], -fine / 2), warp(pair[1], fine / 2)
    padded = jnp.pad(before + after, ((0, 0), (1, 1), (1, 1), (0, 0)), "edge")
    y = (padded[:, 2:, 1:-1] - padded[:, :-2, 1:-1]) / 4
    x = (padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2]) / 4
    rest = y * fine[0] + x * fine[1] - (after - before)  # What the whole flow must explain.
    terms = (
        y * y,
        x * x,
        y * x,
        y * rest,
        x * rest,
        (after - before) ** 2,
        (pair[1] - pair[0]) ** 2,
    )
    sums = jnp.stack([_halve(term) for term in terms])
    yy, xx, yx, yt, xt, moved, still = jax.lax.fori_loop(0, BLURS, lambda _, z: blur(z), sums)
    smooth = blur(flow)
    yy, xx, yt, xt = yy + DAMPING, xx + DAMPING, yt + DAMPING * smooth[0], xt + DAMPING * smooth[1]
    best = jnp.stack([xx * yt - yx * xt, yy * xt - yx * yt]) / (yy * xx - yx**2)[None]
    trust = 1 / (1 + jnp.minimum((moved + 1e-6) / (still + 1e-6) / DOUBT, 100) ** 4)
    return trust[None] * (smooth + REACH * jnp.tanh((best - smooth) / REACH)), None


def _halve(x: Array) -> Array:
    return reduce(x, "... (h 2) (w 2) c -> ... h w c", "mean")


def _double(x: Array) -> Array:
    return blur(x.repeat(2, -3).repeat(2, -2))


def _polynomial(coefficients: tuple[float, ...], x: Array) -> Array:
    return functools.reduce(lambda total, c: total * x + c, coefficients, jnp.zeros_like(x))
