import importlib.util
import json

import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.data import open_source
from tcvbm_jax.data.moving_mnist import digits, render
from tcvbm_jax.data.source import NO_CLIPS
from tests.helpers import tiny

tfds = pytest.importorskip("tensorflow_datasets", reason="It has no build for Python 3.15")
pytestmark = pytest.mark.skipif(not importlib.util.find_spec("array_record"), reason="Linux only")


def test_the_data_set_is_prepared_trained_on_and_scored(tmp_path, monkeypatch):
    sequences, path = render(digits()[0], 0, 0, 20, 20), tmp_path / "mnist_test_seq.npy"
    np.save(path, sequences[..., 0].swapaxes(0, 1))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setattr(tfds.download.DownloadManager, "download", lambda self, url: path)
    model = tc.train(tiny("tfds:moving_mnist", train__steps=2), tmp_path / "run")
    assert json.loads((tmp_path / "run" / "eval.json").read_text())["protocol"]["clips"] == 2

    read = open_source("tfds:moving_mnist", "", 20, 500, 0).unseen(20, NO_CLIPS)
    assert {x.tobytes() for x in read} == {x.tobytes() for x in sequences}
    # The original file holds the same sequences in another order, and they are recognised.
    assert len(open_source(str(path), "TNHW", 10, 500, 5).unseen(20, model.trained_on)) == 2


def test_a_failed_download_gets_a_message(tmp_path, monkeypatch):
    def offline(self, url):
        raise ConnectionError("no route")

    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(tfds.download.DownloadManager, "download", offline)
    with pytest.raises(tc.InputError, match="no route"):
        open_source("tfds:moving_mnist", "", 10, 500, 0)


def test_ten_thousand_sequences_split_into_9500_and_500():
    clips = np.random.default_rng(0).integers(256, size=(10_000, 10, 1, 1, 1), dtype=np.uint8)
    source = open_source("", "", 10, 500, 0, clips)
    assert len(source.trained_on()) == 9500
    assert len(source.unseen(10_000, source.trained_on())) == 500
