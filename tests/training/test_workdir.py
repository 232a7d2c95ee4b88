import errno
import json
import os
import shutil
from pathlib import Path

import filelock
import jax
import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.model import storage
from tcvbm_jax.training import checkpoints
from tests.helpers import FIXTURES, drifting_clips, logged, snapshot, tiny, vector, weight_bytes


def assert_refused(config, folder, message):
    before = snapshot(folder)
    with pytest.raises(tc.InputError, match=message):
        tc.train(config, folder)
    assert snapshot(folder) == before


def test_a_finished_run_is_left_as_it_is(finished, copied):
    before = snapshot(copied)
    tc.train(finished[0], copied)
    assert snapshot(copied) == before


def test_other_sampling_keys_score_again_without_training(finished, copied, clips_file):
    tc.train(tiny(clips_file, sample__steps=1), copied)
    assert json.loads((copied / "eval.json").read_text())["protocol"]["steps"] == 1
    assert weight_bytes(copied) == weight_bytes(finished[1])
    assert tc.load(copied).config.sample.steps == 1


def test_more_steps_extend_a_run_as_if_it_had_been_longer(tmp_path, clips_file):
    short, long = (tiny(clips_file, train__steps=n, train__cooldown=0) for n in (8, 12))
    tc.train(short, tmp_path / "extended")
    for name in ("extended", "whole"):
        tc.train(long, tmp_path / name)
    assert weight_bytes(tmp_path / "extended") == weight_bytes(tmp_path / "whole")
    assert logged(tmp_path / "extended") == logged(tmp_path / "whole")
    scores = [(tmp_path / name / "eval.json").read_text() for name in ("extended", "whole")]
    assert scores[0] == scores[1]


def test_a_finished_model_stays_until_the_longer_run_ends(
    finished, copied, clips_file, monkeypatch
):
    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    save, scores = checkpoints.save, (copied / "eval.json").read_text()
    monkeypatch.setattr(checkpoints, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        tc.train(tiny(clips_file, train__steps=50), copied)
    assert weight_bytes(copied) == weight_bytes(finished[1])
    assert (copied / "eval.json").read_text() == scores
    assert tc.train(tiny(clips_file, train__steps=40), copied).step == tc.load(copied).step == 40
    assert json.loads((copied / "eval.json").read_text())["protocol"]["train_steps"] == 40


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"prior__alpha": 2}, r"prior\.alpha is 1\.0 there and 2\.0 here"),
        ({"train__steps": 20}, "has reached step 30"),
    ],
)
def test_another_config_is_refused(copied, clips_file, overrides, message):
    assert_refused(tiny(clips_file, **overrides), copied, message)


def test_changed_data_is_refused(finished, copied):
    record = json.loads((copied / "config.json").read_text())
    clips, record["data"]["path"] = drifting_clips(40), str(copied.parent / "clips.npy")
    (copied / "config.json").write_text(json.dumps(record))
    clips[17, 5, 3, 3] ^= 1
    np.save(record["data"]["path"], clips)
    assert_refused(tiny(record["data"]["path"]), copied, "data in .* has changed")


@pytest.mark.parametrize(("name", "text"), [("notes.txt", "mine"), ("config.json", "{}")])
def test_a_folder_that_holds_something_else_is_refused(finished, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert_refused(finished[0], tmp_path, name)
    assert os.listdir(tmp_path) == [name]  # noqa: PTH208


def test_a_model_folder_a_newer_run_and_a_locked_run_are_refused(finished, copied):
    assert_refused(finished[0], copied / "model", "not a run folder")
    with filelock.FileLock(copied / ".lock"):
        assert_refused(finished[0], copied, "another process")
    path = copied / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    assert_refused(finished[0], copied, "format version 2")


def test_a_read_only_folder_is_refused(finished, copied, monkeypatch):
    def read_only(*args, **kwargs):  # Permissions would not stop the root user.
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr("tempfile.TemporaryFile", read_only)
    assert_refused(finished[0], copied, "Cannot write .*Read-only")


def test_a_step_that_does_not_fit_names_the_key_that_helps(finished, tmp_path, monkeypatch):
    def too_large(*args):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")

    monkeypatch.setattr("tcvbm_jax.training.fit.make_step", lambda *args: too_large)
    with pytest.raises(tc.InputError, match=r"train\.accumulate"):
        tc.train(finished[0], tmp_path)


@pytest.mark.parametrize("damage", ["largest", "all", "flip", "removed", "everything"])
def test_a_damaged_checkpoint_is_reported_and_the_one_before_is_used(
    finished, copied, damage, caplog
):
    root = copied / "checkpoints" / ("" if damage == "everything" else "30")
    files = sorted((x for x in root.rglob("*") if x.is_file()), key=lambda x: -x.stat().st_size)
    for path in files[:1] if damage in ("largest", "flip") else files:
        data = np.fromfile(path, np.uint8)
        data[::97] ^= 1
        data[: None if damage == "flip" else len(data) // 2].tofile(path)
        if damage == "removed":
            path.unlink()
    tc.train(finished[0], copied)
    assert "30 is damaged" in caplog.text
    assert ("20 is damaged" in caplog.text) == (damage == "everything")
    assert weight_bytes(copied) == weight_bytes(finished[1])
    assert logged(copied) == logged(finished[1])


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"{")])
def test_an_old_checkpoint_that_is_damaged_or_half_deleted_does_not_block_saving(
    finished, copied, damage
):
    shutil.rmtree(copied / "checkpoints" / "30")
    for path in [x for x in (copied / "checkpoints" / "10").rglob("*") if x.is_file()]:
        damage(path)
    tc.train(finished[0], copied)
    assert (copied / "checkpoints" / "30").is_dir()


def test_a_damaged_export_and_a_torn_log_are_written_again(finished, copied):
    (copied / "model" / "weights.safetensors").write_bytes(b"")
    with (copied / "metrics.jsonl").open("a") as file:
        file.write('{"step": 3')
    tc.train(finished[0], copied)
    for name in ("model/weights.safetensors", "metrics.jsonl"):
        assert (copied / name).read_bytes() == (finished[1] / name).read_bytes()


def test_lasting_non_finite_values_stop_training_and_are_never_saved(tmp_path, clips_file):
    config = tiny(clips_file, train__learning_rate=1e30, train__checkpoint_every=1)
    with pytest.raises(tc.InputError, match=r"non-finite.*10 steps in a row"):
        tc.train(config, tmp_path)
    for path in (tmp_path / "checkpoints").iterdir():
        assert np.isfinite(vector(checkpoints._read(path))).all()
    assert np.isfinite(vector(tc.load(tmp_path).params)).all()


@pytest.mark.parametrize("name", ["run", "exported", "shipped"])
def test_fine_tuning_starts_from_the_parent_and_remembers_its_clips(
    finished, tmp_path, clips_file, monkeypatch, name
):
    _, folder, parent = finished
    monkeypatch.setattr(storage, "SHIPPED", folder)
    init = {"run": folder, "exported": folder / "model", "shipped": "model"}[name]
    config = tiny("", train__init=init, train__steps=1, train__learning_rate=1e-6)
    model = tc.train(config, tmp_path, clips=drifting_clips(40, seed=1))
    np.testing.assert_allclose(vector(model.params), vector(parent.params), atol=1e-5)
    assert set(parent.trained_on) < set(tc.load(tmp_path).trained_on)


def test_fine_tuning_that_would_leave_nothing_to_score_is_refused(finished, tmp_path, clips_file):
    config = tiny(clips_file, train__init=finished[1], seed=1, data__validation=1)
    assert_refused(config, tmp_path, "keep the first run's seed")


def test_fine_tuning_another_network_names_the_flags(finished, tmp_path, clips_file):
    config = tiny(clips_file, train__init=finished[1], network__widths=16)
    assert_refused(config, tmp_path, r"Add: --config\.network\.widths=8")


@pytest.mark.parametrize("name", ["video_unet", "paper_unet", "upscaler", "flow"])
def test_a_run_of_format_1_opens_and_resumes(tmp_path, monkeypatch, name, caplog):
    """Released runs are in these folders. Never write them again."""
    monkeypatch.chdir(shutil.copytree(FIXTURES / "format1", tmp_path / "copy"))
    model, wanted = tc.load(name), np.load(f"{name}.npz")
    made = model.generate(jax.random.key(0), wanted["given"])
    np.testing.assert_allclose(made, wanted["made"], atol=1e-3)
    model.config.train.steps += 2
    moved = vector(tc.train(model.config, name).params) - vector(model.params)
    assert "damaged" not in caplog.text
    assert np.linalg.norm(moved - wanted["moved"]) < 0.02 * np.linalg.norm(wanted["moved"])
