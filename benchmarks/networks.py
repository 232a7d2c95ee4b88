"""Training and sampling through the library: on the peer's network, and at each side's defaults."""

import argparse
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import peer
import torch
from peer_training import BATCH
from timing import ON_GPU, best, header, make_clips, once, row

import tcvbm_jax as tc
from tcvbm_jax.commands.check import stepper, untrained

KEY = jax.random.key(0)
GFLOP = 11.5  # Of the peer's network, for a clip.
SIZES = ((10, 64), (200, 64), (10, 256))


@functools.cache
def our_step(name: str, batch: int, frames: int = 10, size: int = 64) -> float:
    """The seconds of a training step."""
    overrides = {"train.batch_size": batch, "data.frames": frames, "network.dtype": "auto"}
    run = stepper(untrained(name, overrides))
    return best(functools.partial(run, make_clips(batch, frames, size)))


@functools.cache
def peer_step(setting: peer.Setting, batch: int, frames: int = 10, size: int = 64) -> float:
    """The same for the peer."""
    model, clips = peer.Peer(setting, frames), make_clips(batch, frames, size)
    return best(lambda: model.train(peer.to_tensor(clips)))


@functools.cache
def peer_forward(setting: peer.Setting, batch: int) -> float:
    """The seconds of a forward pass."""
    model, x = peer.Peer(setting), peer.to_tensor(make_clips(batch))
    with torch.no_grad():
        return best(lambda: model.predict(x, torch.ones(batch, device=peer.DEVICE)))


def fastest(timed: Callable[[peer.Setting, int], float], batch: int) -> peer.Setting:
    """The peer's best setting."""
    return min(peer.settings(), key=lambda setting: timed(setting, batch))


def architecture(_: argparse.Namespace) -> None:
    """Clips a second on the paper's U-Net."""
    model = untrained("vsr:paper", {"network.dtype": "auto"})
    x = jnp.asarray(make_clips(BATCH) / 127.5 - 1, model.predictor.dtype)
    inputs = tc.Inputs(x, jnp.ones(BATCH), jnp.ones(BATCH), x[:, :0], x, x[..., :0])
    forward = functools.partial(jax.jit(model.predictor.network.apply), {"params": model.params})
    ours = np.array([our_step("vsr:paper", BATCH), best(lambda: forward(inputs))])
    header(f"Batch {BATCH}", "Training", "Forward", "Our ratio, training", "Our ratio, forward")
    row("Ours", *BATCH / ours, "", "")
    for setting in peer.settings():
        theirs = np.array([peer_step(setting, BATCH), peer_forward(setting, BATCH)])
        row(f"PyTorch, {setting}", *BATCH / theirs, *theirs / ours)
    side = 8192 if ON_GPU else 2048
    matrix = jnp.ones((side, side), model.predictor.dtype)
    peak, rate = 2e-9 * side**3 / best(lambda: matrix @ matrix), 3 * GFLOP * BATCH / ours[0]
    print(f"\nWe train at {rate:,.0f} GFLOP/s. A large {matrix.dtype} product runs at {peak:,.0f}.")


def defaults(_: argparse.Namespace) -> None:
    """Seconds for one clip of super-resolution, our network beside the peer's."""
    model = untrained("vsr", {})
    sampling, training = fastest(peer_forward, 1), fastest(peer_step, BATCH)
    header("One clip", "Ours, s", "Peer, s", "Ratio")
    for frames, size in SIZES:
        name, theirs = f"{frames}x{size}x{size}", peer.Peer(sampling, frames)
        small = peer.shrink(peer.to_tensor(make_clips(1, frames, size)))
        generate = functools.partial(model.generate, KEY, peer.to_clips(small).clip(0, 1))
        theirs.generate(small, 2)
        if (frames, size) == SIZES[0]:
            times = best(generate), peer_clip()
            row(
                f"Sampling {name}, {model.sampling().steps} steps and 1000",
                *times,
                times[1] / times[0],
            )
        times = (
            best(functools.partial(generate, 20), 1),
            once(functools.partial(theirs.generate, small, 20)),
        )
        row(f"Sampling {name}, 20 steps each", *times, times[1] / times[0])
        batch = max(1, BATCH * 10 * 64**2 // (frames * size**2))
        times = our_step("vsr", batch, frames, size), peer_step(training, batch, frames, size)
        row(f"Training on {name}, batch {batch}", *np.array(times) / batch, times[1] / times[0])


@functools.cache
def peer_clip() -> float:
    """The seconds that the peer takes for one clip, at its 1000 steps."""
    model, small = peer.Peer(fastest(peer_forward, 1)), peer.shrink(peer.to_tensor(make_clips(1)))
    model.generate(small, 2)
    return once(lambda: model.generate(small))
