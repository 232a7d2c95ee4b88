"""The shipped interpolator, on a real clip that it has not trained on, and on made-up motion."""

import functools

import jax
import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.inference.painter import Painter
from tcvbm_jax.media.video import resized
from tcvbm_jax.model.predictors.blended import BlendedPredictor
from tcvbm_jax.model.storage import SHIPPED
from tests.helpers import FIXTURES
from tests.media.files import gap, load, scene

REAL, KEY = load(FIXTURES / "real.mp4")[0], jax.random.key(0)
HEIGHT, WIDTH = REAL.shape[1:3]
model = functools.cache(lambda: tc.load("video-interp"))


def between(first, last, places):
    return 255 * model().generate(KEY, np.stack([first, last])[None], places=places)[0, 1:-1]


def test_it_is_small_and_credits_its_data_and_is_what_quick_fine_tunes():
    folder = SHIPPED / "video-interp"
    assert sum(file.stat().st_size for file in folder.iterdir()) < 8e6
    assert "Blender Foundation" in (folder / "credits.csv").read_text()
    config = tc.get_config("interp:quick", {"data.path": "videos", "train.init": "video-interp"})
    assert (config.network, config.prior) == (model().config.network, model().config.prior)


@pytest.mark.usefixtures("optimised")
def test_it_serves_any_time_of_a_real_clip():
    places = np.array([1, 2, 3]) / 4
    fades = REAL[0] + places.reshape(-1, 1, 1, 1) * (np.float32(REAL[4]) - REAL[0])
    for made, fade, truth in zip(between(REAL[0], REAL[4], places), fades, REAL[1:4], strict=True):
        assert gap(made, truth) < 0.85 * gap(fade, truth)
    assert gap(between(REAL[0], REAL[4], [0, 0.5, 1])[::2], REAL[[0, 4]]) < 0.05


def test_an_object_passes_a_background_and_a_subtitle_stays_over_both():
    truth = scene(3, HEIGHT, WIDTH, speed=3)
    for index, frame in enumerate(truth):
        frame[20:60, 20 + 8 * index :][:, :40] = REAL[0, 40:80, 40:80]
    truth[:, -24:-12, 16:-16] = 255 * (scene(1, 12, WIDTH - 32, 1, seed=1, blur=1) > 128)
    made = between(truth[0], truth[2], [0.25, 0.5, 0.75])[1]
    assert gap(made, truth[1]) < 0.15 * gap(truth[::2].mean(0), truth[1])
    assert gap(made[-24:-12, 16:-16], truth[1, -24:-12, 16:-16]) < 12


@pytest.mark.parametrize("towards", [0, 255])
def test_a_fade_costs_nothing(towards):
    faded = towards + np.reshape([0.9, 0.75, 0.6], (3, 1, 1, 1)) * (np.float32(REAL[:3]) - towards)
    made = between(*np.uint8(np.rint(faded[::2])), [0.5])[0]
    assert gap(made, faded[1]) < gap(between(REAL[0], REAL[2], [0.5])[0], REAL[1])


def test_a_picture_in_a_larger_tile_is_moved_as_it_is_alone():
    painter = Painter(model(), KEY, model().sampling(), None, usual=True)
    padded = painter.paint(REAL[[0, 4]], 0, places=np.array([0.5]))
    assert gap(padded, between(REAL[0], REAL[4], [0.5])) < 0.35


@pytest.fixture
def halved(monkeypatch, tmp_path, small_tiles):
    """`tc.generate`, as if these frames were large."""
    monkeypatch.setattr(BlendedPredictor, "halved_above", 0)

    def middle(first, last, **options):
        np.save(tmp_path / "in.npy", [first, last])
        paths = tmp_path / "in.npy", tmp_path / "out.npy"
        return np.load(*tc.generate(model(), *paths, factor=2, overwrite=True, **options))[1]

    return middle


def test_at_half_the_size_it_keeps_detail_that_only_the_full_size_holds(halved):
    truth = np.uint8(scene(3, 101, 403, speed=3) / 2 + scene(3, 101, 403, speed=3, blur=0.6) / 2)
    soft = resized(resized(truth[1], (51, 202)), (101, 403))
    assert gap(halved(truth[0], truth[2]), truth[1]) < 0.4 * gap(soft, truth[1])


def test_a_tile_that_is_given_keeps_the_full_size(halved):
    whole = between(REAL[0], REAL[2], [0.5])[0]
    assert gap(halved(REAL[0], REAL[2], tile=512), whole) < 0.3 < gap(halved(*REAL[:3:2]), whole)


def test_a_still_is_left_as_it_is():
    assert abs(between(REAL[0], REAL[0], [0.25, 0.5, 0.75]) - REAL[:1]).max() < 0.5


def test_a_patch_for_training_turns_with_the_picture():
    predictor, still = model().with_frames(3).predictor, REAL[None, [0, 0], :8, :8] / 127.5 - 1

    @jax.jit
    def draft(choice):
        seen = predictor.reoriented(predictor.analyse(still), choice)
        return predictor.prepare(model().params, KEY[None], seen).draft

    np.testing.assert_allclose(draft(np.array([1, 0, 0], bool)), still[:, 1:, ::-1], atol=0.01)
    np.testing.assert_allclose(
        draft(np.array([0, 0, 1], bool)), still[:, 1:].swapaxes(2, 3), atol=0.01
    )


def test_it_is_the_same_under_jit():
    pair = REAL[None, [0, 2]]
    wanted = model().generate(KEY, pair)
    assert gap(jax.jit(model().generate)(KEY, pair), wanted) < 1e-3


@pytest.mark.parametrize("places", [[0.6, 0.4], [1.5], [float("nan")], 0.5])
def test_places_must_rise_within_the_key_frames(places):
    with pytest.raises(tc.InputError, match="must rise from 0 to 1"):
        between(REAL[0], REAL[1], places)
