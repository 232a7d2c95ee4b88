import jax
import numpy as np

from tcvbm_jax.data import open_source
from tcvbm_jax.model.assembly import make_predictor
from tcvbm_jax.training.examples import examples_of
from tests.helpers import tiny


def test_a_patch_depends_on_its_index_alone_and_its_two_sides_match():
    clips = np.random.default_rng(0).integers(256, size=(30, 4, 8, 8, 1), dtype=np.uint8)
    clips = clips.repeat(4, 2).repeat(4, 3)
    pool = {"pool__clips": 3, "pool__uses": 5, "pool__frames": 2, "pool__crop": 16}
    config = tiny("", "vsr", task__kernel="nearest", **pool)
    source, predictor = open_source("", "", 4, 1, 0, clips), make_predictor(config)
    examples = examples_of(source, predictor, config)
    batches = [examples(first, 8) for first in range(0, 48, 8)]
    given, target = jax.tree.map(lambda *x: np.concatenate(x), *batches)
    assert target.shape == (48, 2, 16, 16, 1) and len(np.unique(target, axis=0)) > 40
    np.testing.assert_allclose(given, target[:, :, ::4, ::4] / 127.5 - 1, atol=1e-3)
    resumed = examples_of(source, predictor, config)(37, 4)
    np.testing.assert_array_equal(resumed.target, target[37:41])
    last = source.training(40 // 5, 47 // 5 + 3 - 40 // 5)[:, :, ::4, ::4, 0]
    held = np.lib.stride_tricks.sliding_window_view(last, (2, 4, 4), (1, 2, 3)).reshape(-1, 32)
    assert all((held == x[:, ::4, ::4].reshape(1, 32)).all(1).any() for x in target[40:])
