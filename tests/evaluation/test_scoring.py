import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.data import open_source
from tcvbm_jax.data.source import NO_CLIPS
from tcvbm_jax.evaluation import scoring
from tcvbm_jax.evaluation.reports import paper
from tcvbm_jax.evaluation.reports import summary as report
from tcvbm_jax.model.assembly import make_predictor
from tcvbm_jax.model.model import Model
from tests.helpers import drifting_clips, tiny


def summary(task, clips, answer, monkeypatch):
    """The lines for a model that gives `answer(truth)`."""
    config, source = tiny("", task), open_source("", "", 4, 1, 0, clips)
    model = Model(config, make_predictor(config), {}, 1, 0, NO_CLIPS)
    made = np.float32(answer(source.unseen(len(clips), NO_CLIPS) / 255)).clip(0, 1)
    monkeypatch.setattr(Model, "generate", lambda *_, **__: made)
    scores, _ = scoring.evaluate(model, source, len(clips), "psnr", 0)
    return scores, report.summary(scores, model.task).splitlines()


def test_black_frames_do_not_reverse_the_table(monkeypatch):
    clips = drifting_clips(6, 4)
    clips[:, :2] = 0
    scores, lines = summary("vsr", clips, lambda x: x + 0.005, monkeypatch)
    assert scores["psnr"] < scores["baselines"]["bicubic"]["psnr"]
    model, bicubic = (np.float32(line.split()[1:]) for line in lines[1:3])
    assert (model > bicubic).all() and model[0] == pytest.approx(46.02, abs=0.05)
    assert "loses" not in "".join(lines)


def test_a_model_that_loses_is_said_to(monkeypatch):
    scores, lines = summary("interp", drifting_clips(6, 4), lambda x: x + 0.1, monkeypatch)
    gap = scores["baselines"]["crossfade"]["psnr_pooled"] - 20
    assert lines[0].split() == ["psnr_pooled", "psnr"]
    assert lines[-1].startswith(f"The model loses to crossfade, by {gap:.1f}")


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (lambda x: x[::-1], "as lively and as sharp as real ones"),
        (lambda x: x[:, [0] * 4], "0.0 times the motion of"),
        (lambda x: x / 2, "0.5 times the motion and 0.5 times the sharpness"),
    ],
)
def test_image_to_video_is_judged_by_its_likeness_to_real_clips(answer, verdict, monkeypatch):
    _, lines = summary("i2v", drifting_clips(6, 4), answer, monkeypatch)
    assert verdict in lines[-1] and "loses" not in "".join(lines)


@pytest.mark.parametrize(
    ("path", "shown"), [("", True), ("tfds:moving_mnist", True), ("fashion_mnist.npy", False)]
)
def test_the_papers_scores_stand_beside_moving_mnist_alone(path, shown):
    assert bool(paper.scores_for(tc.get_config("vsr:paper", {"data.path": path}))) == shown
