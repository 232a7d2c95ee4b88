"""Each network for real video gets past where it starts, within seconds."""

import json

import jax
import numpy as np
import pytest

import tcvbm_jax as tc
from tests.helpers import tiny, vector
from tests.media.files import scene

SHORT = {"recipe": "footage", "train__steps": 150, "train__checkpoint_every": 150}
SHORT |= {"train__ema": 0.9, "train__learning_rate": 0.02, "sample__steps": 1}
SHORT |= {"network__widths": "16,8", "network__blocks": "1,1", "data__frames": 3}


def shapes(count):
    """Sharp shapes that slide."""
    return np.stack(
        [np.uint8(40 + 170 * (scene(3, 32, 32, 1, i, 2, 4) > 128)) for i in range(count)]
    )


def gain(folder, baseline):
    scores = json.loads((folder / "eval.json").read_text())
    return scores["psnr_pooled"] - scores["baselines"][baseline]["psnr_pooled"]


def test_the_upscaler_learns(tmp_path):
    config = tiny("", "vsr", network__name="upscaler", task__degrade=False, **SHORT)
    tc.train(config, tmp_path, clips=shapes(60))
    assert gain(tmp_path, "bicubic") > 1


@pytest.mark.parametrize(
    "keys", [{"network__name": "flow"}, {"task__degrade": False}], ids=["flow", "blend"]
)
def test_an_interpolator_learns_what_flow_cannot_explain(tmp_path, keys):
    """The middle frame is 20 levels brighter than both key frames."""
    clips = np.stack([scene(3, 32, 31, 1, seed, 2) // 2 for seed in range(60)])
    clips[:, 1] += 20
    model = tc.train(tiny("", "interp", **SHORT, **keys), tmp_path, clips=clips)
    made = 255 * model.generate(jax.random.key(0), clips[:4, ::2])
    assert abs((made - clips[:4])[:, 1].mean()) < 8 and gain(tmp_path, "crossfade") > 6


def test_fusion_learns_a_draft_and_then_detail_that_leaves_the_draft_alone(tmp_path):
    clips, settings = shapes(60), {**SHORT, "task__degrade": False, "pool__uses": 8}
    draft = tc.train(
        tiny("", "vsr", train__only="drafter", **settings), tmp_path / "a", clips=clips
    )
    assert gain(tmp_path / "a", "bicubic") > 0.7
    config = tiny("", "vsr", train__only="denoiser", train__init=tmp_path / "a", **settings)
    model = tc.train(config, tmp_path / "b", clips=clips)
    np.testing.assert_allclose(*(vector(x.params["drafter"]) for x in (model, draft)), atol=1e-5)
    truth = clips[:4] / np.float32(255)
    given = np.asarray(model.task.observe(2 * truth - 1)) / 2 + 0.5
    mean, full = (model.generate(jax.random.key(0), given, 4, detail=x) for x in (0, 1))
    added, missing = abs(full - mean).ravel(), abs(truth - mean).ravel()
    assert np.corrcoef(added, missing)[0, 1] > 0.25
    assert added.mean() == pytest.approx(missing.mean(), rel=0.7)
