import dataclasses

import jax
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tcvbm_jax as tc
from tcvbm_jax.model.assembly import init_params, make_predictor
from tcvbm_jax.support import weights
from tcvbm_jax.training.examples import Example
from tcvbm_jax.training.fit import objective_of
from tcvbm_jax.training.perceptual import perceptual_distance
from tests.helpers import drifting_clips, needs_weights, tiny
from tests.media.files import scene
from tests.training.test_step import Constant


def plain_features(image):
    """With torchvision's statistics, one window at a time, in float64."""
    x = (image / 2 + 0.5 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    for index, (kernel, bias) in enumerate(weights.load("vgg").pairs[:10]):
        if index in (0, 2, 4, 7):
            x = x.reshape(len(x) // 2, 2, -1, 2, x.shape[-1]).mean((1, 3))
        windows = sliding_window_view(np.pad(x, [(1, 1), (1, 1), (0, 0)]), (3, 3), (0, 1))
        x = np.maximum(np.tensordot(windows, kernel, ((3, 4, 2), (0, 1, 2))) + bias, 0)
        if index in (1, 3, 6, 9):
            yield x / np.linalg.norm(x, axis=-1, keepdims=True)


def plain_distance(a, b):
    pairs = zip(plain_features(a), plain_features(b), strict=True)
    return sum(np.square(x - y).sum(-1).mean() for x, y in pairs)


@needs_weights("vgg")
def test_the_distance_and_its_slope_match_plain_convolutions():
    a, b = scene(2, 16, 32) / 127.5 - 1
    value, slope = jax.jit(jax.value_and_grad(perceptual_distance))(np.float32(a), np.float32(b))
    assert value == pytest.approx(plain_distance(a, b), rel=1e-3)
    after, before = (plain_distance(a + step * (b - a), b) for step in (1e-5, -1e-5))
    assert np.sum(slope * (b - a)) == pytest.approx((after - before) / 2e-5, rel=2e-2)


@needs_weights("vgg")
def test_the_key_adds_so_many_times_the_distance():
    config = tiny("", network__precondition=False, train__perceptual=3.0)
    predictor, clips = make_predictor(config, network=Constant()), drifting_clips(1, frames=4)
    objective = dataclasses.replace(objective_of(config), forgive_overshoot=False)
    key = jax.random.key(0)
    rest = (predictor, key[None], np.ones(1), Example(None, clips))
    loss = jax.jit(objective.loss)(init_params(predictor, key, clips.shape[1:]), *rest)
    x0 = clips[0, 1:-1] / 127.5 - 1
    distance = np.mean([plain_distance(0 * x, x) for x in x0])
    assert loss == pytest.approx(np.square(x0).mean() + 3 * distance, rel=1e-3)


def test_a_field_and_missing_weights_are_refused_before_the_folder_is_made(tmp_path, monkeypatch):
    monkeypatch.setenv("TCVBM_WEIGHTS", str(tmp_path))
    config = tiny("", train__perceptual=1.0, train__loss="absolute", eval__metrics="rmse")
    clips = drifting_clips(40, 4)
    with pytest.raises(tc.InputError, match=r"train.perceptual needs .*--networks=vgg"):
        tc.train(config, tmp_path / "run", clips=clips)
    with pytest.raises(tc.InputError, match="is for pictures"):
        tc.train(config, tmp_path / "run", clips=clips + 300.5)
    assert not (tmp_path / "run").exists()
