import dataclasses
import json
import shutil

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.model import storage
from tests.helpers import snapshot, tiny, vector

CELL = {}  # A notebook's globals.


class Mine(nn.Module):
    @nn.compact
    def __call__(self, inputs):
        dense = nn.Dense(CELL["width"], kernel_init=nn.initializers.normal(CELL["spread"]))
        return nn.Dense(1)(CELL["activation"](dense(jnp.concatenate([inputs.x, inputs.guide], -1))))


@dataclasses.dataclass(frozen=True)
class Dim(tc.Task):
    def observe(self, clips):
        return clips * CELL["dimming"]

    def observe_varied(self, keys, clips):
        return self.observe(clips) + CELL["offset"]

    def guess(self, given):
        return given


def test_an_edited_network_or_task_never_gets_the_old_model(tmp_path, clips_file):
    first = {"activation": nn.relu, "width": 4, "dimming": 0.5, "spread": 0.5, "offset": 0}
    config, parts = tiny(clips_file, "vsr", train__steps=2), {"network": Mine(), "task": Dim()}
    CELL.update(first)
    model, files = tc.train(config, tmp_path, **parts), snapshot(tmp_path)
    for name, value in zip(first, (nn.silu, 5, 0.6, 0.1, 0.2), strict=True):
        CELL.update(first | {name: value})
        with pytest.raises(tc.InputError, match=r"that you passed .* another --workdir"):
            tc.train(config, tmp_path, **parts)
        if name not in ("spread", "offset"):  # These only shape the training.
            with pytest.raises(tc.InputError, match="not the one that trained"):
                tc.load(tmp_path, **parts)
    assert snapshot(tmp_path) == files
    CELL.update(first)
    np.testing.assert_array_equal(
        vector(tc.train(config, tmp_path, **parts).params), vector(model.params)
    )


@pytest.mark.parametrize("name", ["own", *sorted(x.name for x in storage.SHIPPED.iterdir())])
def test_zeroed_weights_are_refused(name, finished, tmp_path):
    source = finished[1] / "model" if name == "own" else storage.SHIPPED / name
    path = shutil.copytree(source, tmp_path / "model") / "weights.safetensors"
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    with pytest.raises(tc.InputError, match=r"weights\.safetensors: it is damaged"):
        tc.load(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format version 2, which is newer"),
        ({"channels": 3}, "does not fit"),
        ({"channels": "3"}, "channels and frame_size must be whole numbers"),
        ({"channels": 10**12}, "channels and frame_size must be whole numbers"),
        ({"frame_size": None}, "channels and frame_size must be whole numbers"),
        ({"network": {"widths": [8], "blocks": [100_000]}}, "network.blocks must be at most 200"),
        ({"network": {"widths": [8] * 99, "blocks": [1] * 99}}, "network.widths must be at most"),
        ({"data": {"frames": 10**9}}, "data.frames must be at most"),
        ({"sample": {"steps": 10**12}}, "sample.steps must be at most"),
        ({"method": ["bm"]}, r"config\.json: method must be text"),
    ],
)
def test_an_odd_value_in_a_models_config_is_named(copied, change, message):
    path = copied / "model" / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(tc.InputError, match=message):
        tc.load(copied)
