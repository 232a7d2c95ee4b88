"""Imports point down the layers, and the package can be extended from outside."""

import dataclasses
import json
import re

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.main import main
from tcvbm_jax.networks import NETWORKS, Network
from tcvbm_jax.tasks import TASKS
from tests.helpers import ROOT, drifting_clips, tiny, tiny_flags

LAYERS = [
    "main", "commands", "evaluation inference", "training", "model", "config",
    "tasks networks data", "motion media", "processes", "support",
]  # fmt: skip


def test_no_import_runs_upward_or_sideways():
    depth = {name: index for index, names in enumerate(LAYERS) for name in names.split()}
    package, found = ROOT / "tcvbm_jax", set()
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = path.relative_to(package).parts[0].removesuffix(".py")
        imports = re.findall(r"^ *(?:from|import) tcvbm_jax\.?(\w*)", path.read_text(), re.M)
        found |= {(own, other) for other in imports if other != own}
    assert ("commands", "training") in found
    assert {(own, other) for own, other in found if depth[other] <= depth[own]} == set()


@dataclasses.dataclass(frozen=True)
class Brighten(tc.Task):
    dimming: float = 0.5

    guess_name = "dim"

    def observe(self, clips):
        return (clips + 1) * self.dimming - 1

    def guess(self, given):
        return given


class Pointwise(nn.Module):
    width: int

    @nn.compact
    def __call__(self, inputs):
        hidden = nn.Dense(self.width)(jnp.concatenate([inputs.x, inputs.guide], -1))
        return nn.Dense(inputs.x.shape[-1])(nn.silu(hidden))


def assert_brightens(model, folder):
    scores = json.loads((folder / "run" / "eval.json").read_text())
    assert scores["psnr_pooled"] > scores["baselines"]["dim"]["psnr_pooled"] + 3
    truth = drifting_clips(1, frames=9, seed=1)[0]
    np.save(folder / "dim.npy", truth // 2)
    tc.generate(model, folder / "dim.npy", folder / "bright.npy")
    assert tc.psnr(np.load(folder / "bright.npy")[None], truth[None]) > 3 + tc.psnr(
        truth[None] // 2, truth[None]
    )


SETTINGS = {"train__steps": 200, "train__checkpoint_every": 200, "sample__steps": 1}
SETTINGS |= {"train__end_share": 0.9, "train__learning_rate": 0.03, "train__ema": 0.9}


def test_a_task_and_a_network_are_one_line_in_a_table_each(tmp_path, clips_file, monkeypatch):
    monkeypatch.setitem(TASKS, "brighten", Brighten)
    monkeypatch.setitem(NETWORKS, "pointwise", Network(lambda keys: Pointwise(keys.widths[0])))
    names = {"task__name": "brighten", "network__name": "pointwise"}
    assert main(tiny_flags(clips_file, tmp_path / "run", **names, **SETTINGS)) == 0
    assert_brightens(tc.load(tmp_path / "run"), tmp_path)


def test_a_task_and_a_network_can_be_passed_in(tmp_path, clips_file):
    parts = {"task": Brighten(), "network": Pointwise(8)}
    model = tc.train(tiny(clips_file, "vsr", **SETTINGS), tmp_path / "run", **parts)
    with pytest.raises(tc.InputError, match="task of your own"):
        tc.load(tmp_path / "run", network=Pointwise(8))
    loaded = tc.load(tmp_path / "run", **parts)
    jax.tree.map(np.testing.assert_array_equal, loaded.params, model.params)
    assert_brightens(loaded, tmp_path)
