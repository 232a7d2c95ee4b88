import hashlib
import os
import pickle

import numpy as np
import pytest
import safetensors.numpy

import tcvbm_jax as tc
from tcvbm_jax.evaluation.metrics import fetch
from tcvbm_jax.evaluation.metrics.pickles import read_pickled
from tcvbm_jax.support import weights
from tests.helpers import FIXTURES, needs_weights


def torch_alexnet(layers):
    """A state dict with torchvision's names."""
    state = {"classifier.1.weight": np.zeros((4, 4), np.float32)}
    for index, (kernel, bias) in zip((0, 3, 6, 8, 10), layers, strict=True):
        state[f"features.{index}.weight"] = kernel.transpose(3, 2, 0, 1).copy()
        state[f"features.{index}.bias"] = bias
    return state


def torch_i3d(layers):
    """A state dict whose batch norms fold back into `layers`."""
    state = {}
    for index, (kernel, bias) in enumerate(layers):
        kernel, ones = kernel.transpose(4, 3, 0, 1, 2).copy(), np.ones_like(bias)
        unit = {"conv3d.weight": kernel, "conv3d.bias": bias}
        if index < 57:
            norm = {
                "weight": 2 * ones,
                "bias": bias + 3,
                "running_mean": 3 * ones,
                "running_var": 3.999 * ones,
            }
            unit = {"conv3d.weight": kernel} | {f"batch3d.{k}": x for k, x in norm.items()}
        state |= {f"unit.{index}.{name}": x for name, x in unit.items()}
    return state


def assert_same(found, wanted):
    for (kernel, bias), (true_kernel, true_bias) in zip(found, wanted, strict=True):
        np.testing.assert_allclose(kernel, true_kernel, atol=1e-5)
        np.testing.assert_allclose(bias, true_bias, atol=1e-5)


@needs_weights("alex")
def test_a_download_is_used_only_with_its_checksum(tmp_path, monkeypatch):
    layers, path = weights.load("alex"), tmp_path / "model.safetensors"
    safetensors.numpy.save_file(torch_alexnet(layers), path)
    monkeypatch.setenv("TCVBM_WEIGHTS", str(tmp_path / "weights"))
    addresses = [(tmp_path / "gone.safetensors").as_uri(), path.as_uri()]
    monkeypatch.setitem(fetch.SOURCES, "alex", ("0" * 64, addresses))
    with pytest.raises(tc.InputError, match="checksum"):
        fetch.fetch("alex")
    assert not weights.path_of("alex").exists()
    monkeypatch.setitem(
        fetch.SOURCES, "alex", (hashlib.sha256(path.read_bytes()).hexdigest(), addresses)
    )
    fetch.fetch("alex")
    assert_same(weights.load("alex"), layers)


@needs_weights("i3d")
def test_i3d_is_converted_only_if_it_gives_the_known_score(tmp_path, monkeypatch):
    layers, path = weights.load("i3d"), tmp_path / "port.safetensors"
    monkeypatch.setenv("TCVBM_WEIGHTS", str(tmp_path))
    state = torch_i3d(layers)
    safetensors.numpy.save_file(
        {**state, "unit.9.batch3d.bias": state["unit.9.batch3d.bias"] + 5}, path
    )
    with pytest.raises(tc.InputError, match="black against white"):
        fetch.convert(path)
    safetensors.numpy.save_file(state, path)
    fetch.convert(path)
    assert_same(weights.load("i3d"), layers)


@pytest.mark.parametrize("name", ["zip.pth", "legacy.pth", "script.pt"])
def test_pytorchs_own_files_are_read_without_it(name):
    """Each holds a convolution and a batch norm. The script's source files were taken out."""
    found = read_pickled(FIXTURES / "pytorch" / name)
    names = ["0.weight", "0.bias", "1.weight", "1.bias", "1.running_mean", "1.running_var"]
    assert list(found)[:6] == names
    np.testing.assert_array_equal(found["0.weight"], np.arange(12).reshape(2, 1, 1, 3, 2).mT)
    np.testing.assert_array_equal([found["0.bias"], found["1.running_var"]], [[3, 4], [1, 1]])


def test_a_pickle_runs_no_code(tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "a.ckpt").write_bytes(pickle.dumps(Marker()))
    with pytest.raises(tc.InputError, match="would run"):
        fetch.convert(tmp_path / "a.ckpt")
    assert not (tmp_path / "ran").exists()
