"""Pairs, fields, forecasts and networks of one's own, from data to a file."""

import json

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import tcvbm_jax as tc
from tcvbm_jax.main import main
from tests.helpers import drifting_clips, tiny
from tests.media.files import gap, load, scene

FAST = {"train__ema": 0.9, "train__learning_rate": 0.03, "train__checkpoint_every": 100}


def test_grey_clips_are_coloured(tmp_path):
    colour = drifting_clips(40) * np.float32([1, 0.5, 0]) / 255
    config = tiny("", "restore", train__steps=100, sample__steps=1, **FAST)
    tc.train(config, tmp_path / "run", clips=colour, inputs=drifting_clips(40))
    grey = drifting_clips(1, seed=1)[0]
    np.save(tmp_path / "in.npy", grey)
    made = np.load(*tc.generate(tmp_path / "run", tmp_path / "in.npy", tmp_path / "out.npy"))
    assert gap(made, grey * [1, 0.5, 0]) < 0.3 * gap(grey, grey * [1, 0.5, 0])


def test_pairs_need_their_config_and_their_config_needs_pairs(tmp_path):
    clips = drifting_clips(4)
    for task, inputs in (("vsr", clips), ("restore", None)):
        with pytest.raises(tc.InputError, match=r"needs data\.inputs"):
            tc.train(tiny("", task), tmp_path, clips=clips, inputs=inputs)


def test_a_field_in_other_units_gives_the_same_samples_in_those_units(tmp_path):
    series = np.float64(scene(40, 12, 20, 2, blur=3)) - 128
    series[:, 0, 0], series[5:9, 4] = np.nan, np.nan
    made = []
    for scale, shift in ((1, 0), (1000, 300)):
        folder, field = tmp_path / str(scale), scale * series + shift
        np.save(tmp_path / "all.npy", field)
        np.save(tmp_path / "in.npy", field[30:37:3])
        tc.train(tiny(tmp_path / "all.npy", data__layout="THWC", train__steps=10), folder)
        (path,) = tc.generate(folder, tmp_path / "in.npy", folder / "out.npy", factor=3)
        np.testing.assert_array_equal(np.load(path)[::3], field[30:37:3])
        made.append((np.load(path) - shift) / scale)
    np.testing.assert_allclose(*made, atol=0.01)
    np.testing.assert_array_equal(np.isnan(made[0]), np.isnan(series[30:37]))
    assert np.nanmean(abs(made[0] - series[30:37])) < 0.3 * np.nanstd(series)

    flags = [f"--model={folder}", f"--output={tmp_path / 'scores.json'}"]
    assert main(["evaluate", *flags, "--samples=3"]) == 0
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert len(scores["ranks"]) == 4 and 0 < scores["crps"] < scores["mae"] < scores["rmse"]
    assert main(["evaluate", *flags, "--metrics=psnr"]) == 1
    picture = load(*tc.generate(folder, tmp_path / "in.npy", tmp_path / "out.png", factor=3))[0]
    assert picture.shape == (7, 12, 20, 3) and (picture[:, 0, 0] == 128).all()


def test_a_forecast_is_calibrated_in_two_steps_and_leaves_dry_places_dry(tmp_path):
    """On the left, it is dry. On the right, a still pattern has noise of deviation 2."""
    wet = np.arange(32) >= 16
    noise = np.random.default_rng(0).normal(0, 2, (200, 16, 32))
    series = wet * (30 + scene(1, 16, 32, 1)[..., 0] / 8 + noise)
    settings = {"task.given": 2, "data.frames": 4, "train.steps": 300, "train.ema": 0.9}
    settings |= {"network.widths": 24, "network.blocks": 1, "network.patch": 2, "eval.samples": 8}
    config = tc.get_config("i2v:smoke", settings | {"train.checkpoint_every": 300})
    model = tc.train(config, tmp_path, clips=series)
    scores = json.loads((tmp_path / "eval.json").read_text())
    assert model.config.prior.tracks and 0.7 < scores["spread"] < 1.3
    assert scores["crps"] < 0.75 * scores["baselines"]["still"]["crps"]
    assert (model.generate(0, series[None, -2:, ..., None])[..., :12, :] > 0.01).mean() < 0.02


class Linen(nn.Module):
    normalise: bool = False

    @nn.compact
    def __call__(self, inputs):
        hidden = nn.Dense(8)(jnp.concatenate([inputs.x, inputs.guide], -1))
        hidden = nn.BatchNorm(False)(hidden) if self.normalise else hidden
        return nn.Dense(1)(nn.Dropout(0.5, deterministic=not inputs.training)(hidden))


class Nnx(nnx.Module):
    def __init__(self, normalise=False):
        rngs = nnx.Rngs(0)
        self.layers = nnx.Sequential(
            nnx.Linear(5, 8, rngs=rngs),
            *[nnx.BatchNorm(8, rngs=rngs)] * normalise,
            nnx.Dropout(0.5, rngs=rngs),
            nnx.Linear(8, 1, rngs=rngs),
        )

    def __call__(self, inputs):
        return self.layers(jnp.concatenate([inputs.x, inputs.guide], -1))


@pytest.mark.parametrize("kind", [Linen, Nnx])
def test_a_network_drops_out_in_training_alone_and_may_keep_no_state(kind, tmp_path):
    clips = [clip[: 4 + index % 3] for index, clip in enumerate(drifting_clips(20))]
    model = tc.train(tiny("", train__steps=3), tmp_path / "a", network=kind(), clips=clips)
    again, given = tc.load(tmp_path / "a", network=kind()), clips[0][None, ::3]
    np.testing.assert_array_equal(
        again.generate(7, given), model.generate(jax.random.key(7), given)
    )
    assert "\n" not in repr(model) and "57 parameters" in repr(model)

    x = jnp.ones((1, 2, 4, 4, 1))
    inputs = tc.Inputs(x, x[:, 0, 0, 0, 0], x[:, 0, 0, 0, 0], x, x.repeat(4, -1), x[..., :0])
    for training in (False, True):
        first, second = (
            model.predictor.network.apply(
                {"params": model.params}, inputs._replace(training=training), rngs={"dropout": key}
            )
            for key in jax.random.split(jax.random.key(0))
        )
        assert (gap(first, second) > 0) == training
    with pytest.raises(tc.InputError, match="In place of BatchNorm"):
        tc.train(tiny(""), tmp_path / "b", network=kind(normalise=True), clips=clips)
