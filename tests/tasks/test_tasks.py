import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import tcvbm_jax as tc
from tcvbm_jax.tasks import TASKS
from tests.media.files import scene

CLIPS = np.random.default_rng(0).uniform(-1, 1, (2, 6, 8, 8, 3)).astype(np.float32)


def context(name, frames=6):
    task = TASKS[name](frames=frames)
    return task, task.context(task.observe(CLIPS[:, :frames]))


@pytest.mark.parametrize("frames", [3, 6])
def test_the_prior_of_interpolation_relaxes_to_the_crossfade(frames):
    task, known = context("interp", frames)
    crossfade = np.linspace(CLIPS[:, 0], CLIPS[:, frames - 1], frames, axis=1)[:, 1:-1]
    np.testing.assert_allclose(known.guess, crossfade, atol=1e-6)
    prior = tc.make_prior(tc.laplacian(task.length), alpha=100)
    settled = tc.transition(prior, jnp.ones(crossfade.shape), 1.0, known.b).mean
    np.testing.assert_allclose(settled, crossfade, atol=1e-5)


def test_image_to_video_holds_the_first_frame_and_ties_only_the_second_to_it():
    _, known = context("i2v")
    np.testing.assert_array_equal(known.guess, CLIPS[:, [0] * 5])
    np.testing.assert_array_equal(known.b[:, 0], CLIPS[:, 0])
    assert not known.b[:, 1:].any()


def test_super_resolution_resizes_as_pillow_does():
    task, clips = TASKS["vsr"](frames=1), np.float32(CLIPS[:1, :1].repeat(4, 2).repeat(4, 3))
    small = Image.fromarray(clips[0, 0, ..., 0]).resize((8, 8), Image.Resampling.BILINEAR)
    given = task.observe(clips)
    np.testing.assert_allclose(given[0, 0, ..., 0], small, atol=1e-5)
    large = small.resize((32, 32), Image.Resampling.BICUBIC)
    np.testing.assert_allclose(task.context(given).guess[0, 0, ..., 0], large, atol=1e-5)
    assert task.trim(clips[:, :, :30, :17]).shape[2:4] == (28, 16)


@pytest.mark.parametrize("name", ["interp", "i2v"])
def test_nothing_given_depends_on_the_frames_to_generate(name):
    task, known = context(name)
    changed = CLIPS.copy()
    changed[:, task.generated] = 0
    jax.tree.map(np.testing.assert_array_equal, known, task.context(task.observe(changed)))
    np.testing.assert_array_equal(task.assemble(known.given, CLIPS[:, task.generated]), CLIPS)


def test_a_forecast_starts_from_the_motion_carried_forward():
    layers = [scene(7, 48, 64, 1, speed=2, blur=blur) / 255 - 0.5 for blur in (2, 6)]
    clip, task = np.float32(sum(layers))[None], TASKS["i2v"](given=3, frames=7)
    guess = jax.jit(task.guess)(task.observe(clip))
    error, change = (abs(x - clip[:, 3:])[..., :50, :].mean() for x in (guess, clip[:, 2:3]))
    assert error < 0.1 * change


def test_the_tracks_of_a_forecast_keep_up_with_a_slow_motion():
    clip = np.float32(scene(3, 320, 320, 1, speed=2, blur=10)[:, ::5, ::5]) / 127.5 - 1
    flow = jax.jit(TASKS["i2v"](given=3, frames=8).context)(clip[None]).flow[0, :, 16:-16, 16:-16]
    assert set(np.unique(flow)) == {0, 1}
    np.testing.assert_allclose(flow.sum(0).mean((0, 1)), (0, 5 * 0.4), atol=0.1)


@pytest.mark.parametrize(("height", "scale"), [(1, 4), (2, 3), (9, 1), (9, 2), (9, 4)])
def test_the_trivial_upscale_is_pillows_bicubic(height, scale):
    frame = np.random.default_rng(0).random((height, 7), np.float32)
    wanted = Image.fromarray(frame).resize((7 * scale, height * scale), Image.Resampling.BICUBIC)
    made = TASKS["vsr"](frames=1, scale=scale).guess(frame[None, None, ..., None])
    np.testing.assert_allclose(made[0, 0, ..., 0], wanted, atol=1e-5)
