"""Trains the peer for a number of steps, and keeps its score so that it need not train again."""

import json
from pathlib import Path

import numpy as np
import peer
from tqdm import trange

import tcvbm_jax as tc
from tcvbm_jax.data.moving_mnist import MovingMnist
from tcvbm_jax.data.source import NO_CLIPS

BATCH = 4 if peer.DEVICE == "cpu" else 128
CLIPS = 32
SOURCE = MovingMnist(frames=10, seed=0)


def validation() -> np.ndarray:
    """The clips that our own runs are scored on."""
    return SOURCE.unseen(CLIPS, NO_CLIPS)


def trained(rate: float, steps: int, setting: peer.Setting, folder: Path) -> dict[str, float]:
    """The steps and the PSNR of a run of at least `steps` steps. A stored run is used again."""
    path = folder / f"peer-{peer.DEVICE}-{rate:g}.json"
    if path.exists() and (result := json.loads(path.read_text()))["steps"] >= steps:
        return result
    model = peer.Peer(setting, learning_rate=rate)
    for step in trange(steps, desc=f"The peer at {rate:g}", mininterval=10):
        model.train(peer.to_tensor(SOURCE.training(step * BATCH, BATCH)))
    result = {"rate": rate, "steps": steps, "psnr": _best_psnr(model)}
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result))
    return result


def _best_psnr(model: peer.Peer) -> float:
    """The best of its last and its averaged weights, at one and at three sampling steps."""
    truth = validation()
    batches = peer.shrink(peer.to_tensor(truth)).split(BATCH)
    made = (
        np.concatenate([peer.to_clips(model.generate(x, steps, averaged)) for x in batches])
        for steps in (1, 3)
        for averaged in (False, True)
    )
    return max(tc.psnr(np.nan_to_num(clips), truth) for clips in made)
