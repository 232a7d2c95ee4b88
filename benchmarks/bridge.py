"""Drawing X_t: beside its floor, beside the peer's, and as a share of a step (Appendix F)."""

import argparse
import functools

import jax
import jax.numpy as jnp
import peer
import torch
from jax import Array
from networks import KEY, our_step
from peer_training import BATCH
from timing import best, header, row

import tcvbm_jax as tc

SHAPES = ((128, 10, 64, 64), (6, 200, 64, 64), (8, 10, 256, 256))


@jax.jit
def draw(key: Array, prior: tc.Prior, x0: Array, x_end: Array, t: Array, b: Array | None) -> Array:
    """Ours."""
    return tc.bridge(prior, x0, x_end, t, b=b).sample(key)


@jax.jit
def floor(key: Array, *inputs: Array) -> Array:
    """Reads the inputs and draws the noise."""
    return sum(inputs, jax.random.normal(key, inputs[0].shape))


def bridge(_: argparse.Namespace) -> None:
    """The peer has no b, so it is compared without."""
    header("Shape", "Ours with b, ms", "Over its floor", "Ours, ms", "Peer, ms", "Ratio")
    for shape in SHAPES:
        x0, x_end, b = jax.random.normal(KEY, (3, *shape))
        prior, t = tc.make_prior(tc.laplacian(shape[1])), jnp.linspace(0.1, 0.9, shape[0])
        with_b, ours = (
            best(functools.partial(draw, KEY, prior, x0, x_end, t, x)) for x in (b, None)
        )
        least = best(functools.partial(floor, KEY, x0, x_end, b))
        ends, times = (
            torch.randn(2, *shape, device=peer.DEVICE),
            torch.rand(shape[0], device=peer.DEVICE),
        )
        theirs = best(functools.partial(peer.Bridge(shape[1]).sample, *ends, times, times * 0 + 1))
        row(
            "x".join(map(str, shape)),
            1e3 * with_b,
            with_b / least,
            1e3 * ours,
            1e3 * theirs,
            theirs / ours,
        )
    x, prior = jnp.ones((BATCH, 10, 64, 64)), tc.make_prior(tc.laplacian(10))
    one = best(lambda: draw(KEY, prior, x, x, jnp.full(BATCH, 0.5), None))
    shares = (f"{one / our_step(name, BATCH):.1%} of {name}" for name in ("vsr:paper", "vsr"))
    print(f"\nThe bridge's share of a training step is {' and '.join(shares)}.")
