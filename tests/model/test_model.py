import dataclasses

import chex
import flax.linen as nn
import jax
import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.config.methods import METHODS
from tcvbm_jax.config.resolution import overridden
from tcvbm_jax.model import storage
from tcvbm_jax.model.assembly import make_predictor
from tcvbm_jax.model.model import Model
from tcvbm_jax.tasks import TASKS
from tests.helpers import drifting_clips, tiny

KEY, GIVEN = jax.random.key(0), drifting_clips(3, frames=2)


def test_generate_keeps_the_known_frames_and_follows_its_key(finished):
    model = finished[2]
    clips = model.generate(KEY, GIVEN)
    assert (clips.shape, clips.dtype) == ((3, 4, 16, 16, 1), np.float32)
    assert clips.min() >= 0 and clips.max() <= 1
    np.testing.assert_array_equal(clips[:, [0, -1]], GIVEN / np.float32(255))
    np.testing.assert_allclose(model.generate(KEY, GIVEN / 255), clips, atol=1e-5)
    np.testing.assert_allclose(model.generate(KEY, GIVEN[:1]), clips[:1], atol=1e-5)
    assert abs(model.generate(jax.random.key(1), GIVEN) - clips).max() > 0.01


def test_generate_takes_another_size_and_length(finished):
    assert finished[2].generate(KEY, GIVEN[:, :, :13, :7], frames=7).shape == (3, 7, 13, 7, 1)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (GIVEN[0], {}, "must have shape"),
        (GIVEN[:, :1], {}, "takes 2 given frame"),
        (GIVEN.repeat(2, -1), {}, "takes 1 channel"),
        (GIVEN / 1.0, {}, "range 0 to 1"),
        (GIVEN, {"steps": 0}, "from 1 to"),
        (GIVEN, {"detail": 2}, "from 0 to 1"),
        (GIVEN, {"sampler": "euler"}, "ancestral, implicit"),
        (GIVEN, {"frames": 2}, "too short"),
    ],
)
def test_bad_input_to_generate_is_named(finished, given, options, message):
    with pytest.raises(tc.InputError, match=message):
        finished[2].generate(KEY, given, **options)


class Silent(nn.Module):
    def __call__(self, inputs):
        return 0 * inputs.x


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", TASKS)
def test_with_a_silent_network_every_method_samples_the_gaussian_around_the_guess(task, method):
    """Preconditioning alone is the ideal predictor for that Gaussian."""
    config = tiny("", task, method=method, network__deviation=0.1, sample__level_low=0.003)
    model = Model(config, make_predictor(config, network=Silent()), {}, 1, 0, None)
    given = np.full(
        (
            1,
            {
                "interp": 2,
                "i2v": 1,
            }.get(task, 4),
            32,
            32,
            1,
        ),
        0.6,
    )
    made = model.generate(KEY, given, steps=300)[:, model.task.generated]
    assert made.mean() == pytest.approx(0.6, abs=0.005)
    assert made.std() == pytest.approx(0.05, rel=0.07)


def test_a_saved_model_is_the_same_model(finished):
    config, folder, model = finished
    config = overridden(config, {"data.kind": "pixels"})  # Training records what it found.
    for loaded in (tc.load(folder), tc.load(folder / "model")):
        chex.assert_trees_all_equal(loaded.params, model.params)
        assert (loaded.config, loaded.step) == (config, 30)
        np.testing.assert_array_equal(loaded.generate(KEY, GIVEN), model.generate(KEY, GIVEN))


def test_a_shipped_name_is_found(finished, monkeypatch):
    monkeypatch.setattr(storage, "SHIPPED", finished[1])
    assert tc.load("model").step == 30


def test_a_missing_or_truncated_model_is_named(copied):
    with pytest.raises(tc.InputError, match="nowhere does not exist"):
        tc.load(copied / "nowhere")
    (copied / "model" / "weights.safetensors").write_bytes(b"12345678")
    with pytest.raises(tc.InputError, match=r"Cannot read .*weights\.safetensors"):
        tc.load(copied)


def test_diverged_weights_give_a_message_and_no_frames(finished):
    model = finished[2]
    broken = dataclasses.replace(model, params=jax.tree.map(lambda x: x * np.nan, model.params))
    with pytest.raises(tc.InputError, match="not finite"):
        broken.generate(KEY, GIVEN)
