import hashlib
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.data.source import NO_CLIPS
from tcvbm_jax.model.assembly import make_predictor, param_shapes
from tcvbm_jax.support import weights
from tcvbm_jax.training import history

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"

TINY = {
    "data.frames": 4,
    "network.widths": "8",
    "network.blocks": "1",
    "train.steps": 30,
    "train.log_every": 4,
    "train.checkpoint_every": 10,
    "sample.steps": 2,
    "eval.clips": 4,
}


def tiny(path, task="interp", **overrides):
    """Overrides spell the dot as two underscores."""
    settings = {key.replace("__", "."): value for key, value in overrides.items()}
    return tc.get_config(f"{task}:smoke", {**TINY, "data.path": str(path), **settings})


def model_for(task, channels=3, spread=0.0, **overrides):
    """A model of the footage recipe. With no `spread` its weights are 0, so it adds nothing."""
    config = tiny("", task, recipe="footage", network__dtype="float32", **overrides)
    rng = np.random.default_rng(0)
    predictor = make_predictor(config)
    shapes = param_shapes(predictor, channels)
    params = jax.tree.map(lambda x: np.float32(rng.normal(0, spread, x.shape)), shapes)
    return tc.Model(config, predictor, params, channels, 0, NO_CLIPS)


def tiny_flags(path, folder, **overrides):
    settings = {
        **TINY,
        "data.path": path,
        **{k.replace("__", "."): x for k, x in overrides.items()},
    }
    flags = [f"--config.{key}={value}" for key, value in settings.items()]
    return ["--config=configs/interp.py:smoke", f"--workdir={folder}", *flags]


def drifting_clips(count, frames=6, size=16, channels=1, seed=0):
    """uint8 clips of a soft spot that drifts slowly."""
    rng, axis = np.random.default_rng(seed), np.arange(size) / size
    start, velocity = rng.uniform(0.1, 0.9, (2, count, 1, 1)), rng.normal(0, 0.03, (2, count, 1, 1))
    y, x = np.exp(-20 * (axis - start - velocity * np.arange(frames)[:, None]) ** 2)
    colour = rng.uniform(128, 255, (count, 1, 1, 1, channels))
    return np.uint8(y[..., :, None, None] * x[..., None, :, None] * colour)


def start(*args, devices=1, **options):
    env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, "-m", "tcvbm_jax.main", *map(str, args)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, env=env, **pipes, **options)


def finish(process, code=0):
    try:
        output = process.communicate(timeout=400)[0]
    finally:
        process.kill()
    assert process.returncode == code, output
    assert "Traceback" not in output, output
    return output


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in files}


def vector(params):
    return np.concatenate([np.ravel(x) for x in jax.tree.leaves(params)])


def weight_bytes(folder):
    return (folder / "model" / "weights.safetensors").read_bytes()


def logged(folder):
    return [(row["step"], row["loss"]) for row in history.rows(folder)]


def needs_weights(*networks):
    missing = [x for x in networks if not weights.path_of(x).exists()]
    return pytest.mark.skipif(bool(missing), reason=f"launch/test.sh installs {missing}")


def needs_reference(name):
    """A file that the project does not ship, from the folder $TCVBM_REFERENCE_DATA."""
    path = Path(os.environ.get("TCVBM_REFERENCE_DATA", FIXTURES)) / name
    if not path.exists():
        pytest.skip(f"{name} is not in $TCVBM_REFERENCE_DATA")
    return path
