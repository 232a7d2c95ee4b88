import json
import os
import subprocess
import sys

import numpy as np
import pytest

from tcvbm_jax.main import TUNABLES, main
from tcvbm_jax.support import runtime
from tests.helpers import drifting_clips, finish, start


def test_the_main_command_runs_as_typed(tmp_path):
    output = finish(
        start("--config=configs/i2v.py:smoke", "--config.train.steps", "3", cwd=tmp_path)
    )
    assert output.startswith("Preset smoke: i2v with tcvbm and the network video_unet on")
    scores = json.loads((tmp_path / "runs" / "i2v-smoke" / "eval.json").read_text())
    assert scores["protocol"]["train_steps"] == 3
    assert f"{scores['psnr_pooled']:.3f}" in output


def test_evaluate_repeats_the_runs_scores_and_skips_trained_clips(finished, clips_file, tmp_path):
    folder, output = finished[1], tmp_path / "scores.json"

    def evaluate(*flags):
        assert main(["evaluate", f"--model={folder}", f"--output={output}", *flags]) == 0
        return json.loads(output.read_text())

    assert evaluate().items() <= json.loads((folder / "eval.json").read_text()).items()
    np.save(
        tmp_path / "mixed.npy", np.concatenate([np.load(clips_file), drifting_clips(4, seed=1)])
    )
    scores = evaluate(f"--data={tmp_path / 'mixed.npy'}", "--steps=1", "--seed=3", "--metrics=psnr")
    assert {"clips": 8, "steps": 1, "seed": 3}.items() <= scores["protocol"].items()
    assert "ssim" not in scores


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--config=configs/i2v.py:smoke", "--config.prior.alfa=1"], "Did you mean prior.alpha"),
        (["--config=configs/nothing.py"], "nothing.py does not exist"),
        (["--config=configs/i2v.py:fast"], "smoke, quick, full, paper"),
        (["--config=configs/i2v.py", "--config.data.path=gone.npy"], "gone.npy does not exist"),
        (["--config=configs/i2v.py", "--config.prior.matrix=gone.npy"], "gone.npy does not exist"),
        (["generate", "--input=a.mp4", "--output=b.mp4"], "Give --scale, --size, --fps"),
        (["evaluate", "--model=gone"], "gone does not exist"),
        (["compare", "gone", "--output=out"], "does not exist"),
        (["sweep", "--tables=14"], "1 to 13"),
        (["weights", "--from=gone.ckpt"], "gone.ckpt does not exist"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(argv, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(argv) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "argv",
    [
        ["generate", "--size=a", "--input=x", "--output=y", "--size=b"],
        ["--config=a", "--config", "b"],
        ["--config=i2v", "--config.data.path=a", "--config.data.path=b"],
    ],
)
def test_a_second_value_never_replaces_the_first(argv, capsys):
    with pytest.raises(SystemExit):
        main(argv)
    assert "is given twice, as a and as b" in capsys.readouterr().err


def test_without_tfds_its_data_set_says_what_it_needs(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    flags = ["--config=i2v:smoke", "--config.data.path=tfds:moving_mnist", f"--workdir={tmp_path}"]
    assert main(flags) == 1
    assert "Use Python 3.14" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="It is a setting of glibc.")
@pytest.mark.parametrize(
    ("own", "seen"), [({}, ["None", TUNABLES]), ({"GLIBC_TUNABLES": ""}, [""])]
)
def test_the_command_starts_again_with_huge_pages_unless_told_otherwise(own, seen):
    code = (
        "import os, tcvbm_jax.main as m; print(os.environ.get('GLIBC_TUNABLES'), flush=True);"
        "m.start()"
    )
    env = {key: x for key, x in os.environ.items() if key != "GLIBC_TUNABLES"} | own
    output = subprocess.check_output([sys.executable, "-c", code, "--help"], env=env, text=True)
    assert output.partition("usage")[0].splitlines() == seen


def test_imports_are_light():
    code = (
        "import sys, tcvbm_jax.main, tcvbm_jax as tc; assert 'jax' not in sys.modules;"
        "tc.bridge, tc.sample, tc.make_prior; assert 'flax' not in sys.modules;"
        "tc.load, tc.psnr; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"orbax.checkpoint", "tensorflow_datasets", "PIL", "av", "tensorboardX"} & set(
        loaded
    )


@pytest.mark.parametrize("present", [True, False])
def test_an_unused_gpu_is_pointed_out(present, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(runtime, "DEVICES", tmp_path)
    monkeypatch.setattr(runtime.log, "warning", warnings.append)
    monkeypatch.setattr("jax.default_backend", lambda: "cpu")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    (tmp_path / ("nvidia0" if present else "null")).touch()
    runtime.warn_of_unused_gpu()
    assert ["cuda extra" in text for text in warnings] == [True] * present
