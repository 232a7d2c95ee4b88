import json

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tcvbm_jax as tc
from tcvbm_jax.data import open_source
from tcvbm_jax.data.moving_mnist import digits, render
from tests.helpers import drifting_clips, logged, tiny, vector

MATRIX = np.array([[-1.0, 1.0], [1.0, -1.0]])


class Mine(nn.Module):
    @nn.compact
    def __call__(self, inputs):
        return nn.Dense(inputs.x.shape[-1])(
            jnp.concatenate([inputs.x, inputs.guide, inputs.noise], -1)
        )


def scores(folder):
    return json.loads((folder / "eval.json").read_text())


def test_the_run_folder_is_whole(finished):
    folder = finished[1]
    record = json.loads((folder / "config.json").read_text())
    assert (record["preset"], record["devices"], record["format_version"]) == ("smoke", 1, 1)
    assert record["versions"]["jax"] == jax.__version__
    assert sorted(x.name for x in (folder / "checkpoints").iterdir()) == ["10", "20", "30"]
    assert [step for step, _ in logged(folder)] == [*range(4, 30, 4), 30]
    events = EventAccumulator(str(folder)).Reload().Scalars("loss")
    np.testing.assert_allclose([(x.step, x.value) for x in events], logged(folder), rtol=1e-6)
    assert Image.open(folder / "samples.gif").n_frames == 4
    assert Image.open(folder / "samples.png").size == (44 + 4 * 65, 14 + 4 * (3 * 65 + 6))


def test_the_scores_are_those_of_the_generated_frames_of_held_out_clips(finished, clips_file):
    _, folder, model = finished
    truth = open_source(str(clips_file), "", 4, 500, 0).unseen(4, model.trained_on)
    made = model.generate(jax.random.key(0), truth[:, [0, -1]])
    fade = np.linspace(truth[:, 0] / 255, truth[:, -1] / 255, 4, axis=1)
    found = scores(folder)
    for row, clips in ((found, made), (found["baselines"]["crossfade"], fade)):
        assert row["psnr"] == pytest.approx(tc.psnr(clips[:, 1:-1], truth[:, 1:-1]), abs=1e-3)
        assert row["ssim"] == pytest.approx(tc.ssim(clips[:, 1:-1], truth[:, 1:-1]), abs=1e-4)
    assert {"clips": 4, "steps": 2, "seed": 0}.items() <= found["protocol"].items()


def test_super_resolution_learns_to_beat_bicubic(tmp_path):
    clips = render(digits()[0], 0, 0, 200, 2)[:, :, 16:48, 16:48]
    settings = {"data__frames": 2, "network__widths": 32, "network__blocks": 2, "sample__steps": 1}
    config = tiny(
        "", "vsr", train__steps=300, train__checkpoint_every=300, eval__clips=20, **settings
    )
    tc.train(config, tmp_path, clips=clips)
    found = scores(tmp_path)
    assert found["psnr_pooled"] > found["baselines"]["bicubic"]["psnr_pooled"] + 2


@pytest.mark.parametrize("precondition", [True, False])
def test_training_and_sampling_stay_finite_at_alpha_and_epsilon_10(
    tmp_path, clips_file, precondition
):
    times = "levels" if precondition else "uniform"
    recipe = {"network__precondition": precondition, "train__times": times, "sample__times": times}
    config = tiny(clips_file, "i2v", prior__alpha=10, prior__epsilon=10, sample__steps=50, **recipe)
    assert np.isfinite(vector(tc.train(config, tmp_path).params)).all()
    rows = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    assert not any(row["skipped"] for row in rows)
    assert np.isfinite(scores(tmp_path)["psnr"])


def test_the_paper_preset_trains_and_samples(tmp_path, clips_file):
    """Narrowed, to be quick. Another test checks the size of the real network."""
    small = {
        "network.widths": "8,8",
        "network.blocks": "1,1",
        "data.frames": 4,
        "train.batch_size": 4,
    }
    short = {"data.path": clips_file, "train.steps": 3, "eval.metrics": "psnr", "eval.clips": 1}
    model = tc.train(tc.get_config("vsr:paper", {"method": "ddpm", **small, **short}), tmp_path)
    assert scores(tmp_path)["protocol"]["steps"] == 1000
    assert logged(tmp_path)[0][1] == pytest.approx(1, abs=0.05)  # The variance of the noise.
    with pytest.raises(tc.InputError, match="stacks the frames"):
        model.generate(jax.random.key(0), drifting_clips(1, frames=5))


def test_ones_own_network_prior_and_clips_train_save_load_and_generate(tmp_path):
    prior, clips = (
        tc.make_prior(MATRIX, 0.3, 2, lambda t: np.sqrt(t)),
        drifting_clips(12, channels=3),
    )
    config = tiny("", task__noise_channels=1, task__start="crossfade", train__steps=3)
    model = tc.train(config, tmp_path, network=Mine(), prior=prior, clips=clips)
    with pytest.raises(tc.InputError, match="network of your own"):
        tc.load(tmp_path)
    loaded, key, given = tc.load(tmp_path, network=Mine()), jax.random.key(0), clips[:2, :2]
    chex.assert_trees_all_equal(loaded.predictor.process, prior)
    np.testing.assert_array_equal(loaded.generate(key, given), model.generate(key, given))
    with pytest.raises(tc.InputError, match="own matrix"):
        loaded.generate(key, given, frames=6)


def test_a_matrix_and_a_schedule_from_files_are_saved_with_the_model(tmp_path, clips_file):
    files = {"prior__matrix": tmp_path / "A.npy", "prior__schedule": tmp_path / "f.npy"}
    np.save(files["prior__matrix"], MATRIX)
    np.save(files["prior__schedule"], [1, 0])
    config = tiny(clips_file, train__steps=2, **files)
    tc.train(config, tmp_path / "run")
    for matrix, message in (
        (2 * MATRIX, "another prior"),
        (np.triu(MATRIX), "symmetric"),
        (np.eye(3), r"needs \(2, 2\)"),
    ):
        np.save(files["prior__matrix"], matrix)
        with pytest.raises(tc.InputError, match=message):
            tc.train(config, tmp_path / "run")
    for path in files.values():
        path.unlink()
    loaded, wanted = tc.load(tmp_path / "run"), tc.make_prior(MATRIX, f=lambda t: 1 - t)
    chex.assert_trees_all_close(loaded.predictor.process, wanted, atol=1e-6)
    assert loaded.generate(jax.random.key(0), drifting_clips(4, frames=2)).shape[1] == 4


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"eval__metrics": "psnr,lpips"}, "tcvbm weights"),
        ({"eval__metrics": "psnr,fid"}, "one of: psnr"),
        ({"train__accumulate": 3}, "multiple of 3"),
        ({"data__frames": 7}, "too short"),
    ],
)
def test_what_would_fail_later_is_refused_before_anything_is_written(
    tmp_path, clips_file, monkeypatch, overrides, message
):
    monkeypatch.setenv("TCVBM_WEIGHTS", str(tmp_path))
    with pytest.raises(tc.InputError, match=message):
        tc.train(tiny(clips_file, **overrides), tmp_path / "run")
    assert not (tmp_path / "run").exists()
