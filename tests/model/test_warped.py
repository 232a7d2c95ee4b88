"""Image-to-video by a bridge on the motion."""

import numpy as np
import pytest

import tcvbm_jax as tc
from tests.helpers import model_for, tiny
from tests.media.files import gap, scene


def test_untrained_it_carries_on_a_pan_at_any_size():
    clip = scene(5, 96, 160, speed=3, blur=5)
    made = 255 * model_for("i2v", task__given=2, data__frames=5).generate(0, clip[None, :2], 1)[0]
    inner = np.s_[2:, :, :-12]
    assert gap(made[inner], clip[inner]) < 0.15 * gap(clip[[1, 1, 1], :, :-12], clip[inner])


@pytest.mark.usefixtures("optimised")
def test_it_learns_that_scenes_pan_either_way_and_keeps_them_sharp(tmp_path):
    scenes = [scene(7, 64, 64, 1, seed, 2, 3) for seed in range(30)]
    clips = np.stack([x[3::way] for x in scenes for way in (1, -1)])
    settings = {
        "eval__clips": 32,
        "train__steps": 200,
        "train__checkpoint_every": 200,
        "train__ema": 0.9,
    }
    config = tiny("", "i2v", recipe="footage", network__attention=False, **settings)
    config.network.widths = (24,)
    model = tc.train(config, tmp_path, clips=clips)
    wide = scene(1, 64, 96, 1, 99, blur=3)[0]
    last = 255 * model.generate(0, np.stack([wide[None, :, 16:80]] * 32))[:, -1, :, 8:-8]
    errors = np.array([[gap(x, wide[:, 24 + i : 72 + i]) for i in range(-8, 9)] for x in last])
    shifts = errors.argmin(1) - 8
    assert (shifts >= 3).sum() > 5 and (shifts <= -3).sum() > 5
    assert last.std() == pytest.approx(wide.std(), rel=0.15)
