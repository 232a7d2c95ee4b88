import dataclasses
import tracemalloc
from fractions import Fraction

import jax
import numpy as np
import pytest
from PIL import Image

import tcvbm_jax as tc
from tcvbm_jax.data.source import NO_CLIPS
from tcvbm_jax.inference.sizes import enlarged
from tcvbm_jax.media.reading import open_video
from tcvbm_jax.model.assembly import make_predictor
from tcvbm_jax.model.model import Model
from tests.helpers import model_for, tiny
from tests.media.files import beep_time, gap, load, save, scene

pytestmark = pytest.mark.usefixtures("small_tiles")


@pytest.fixture
def run(tmp_path):
    def generate(model, *inputs, **options):
        paths = [tmp_path / f"in{i}.npy" for i in range(len(inputs))]
        for path, frames in zip(paths, inputs, strict=True):
            np.save(path, frames)
        made = tc.generate(model, paths, tmp_path / "out.npy", overwrite=True, **options)
        return np.load(made[0]) if len(made) == 1 else [np.load(path) for path in made]

    return generate


@pytest.mark.parametrize(("trained", "channels", "count"), [(3, 3, 33), (3, 1, 1), (1, 3, 2)])
def test_an_untrained_upscaler_gives_bicubic(run, trained, channels, count):
    frames = scene(count, 9, 11, channels)
    planes = frames.transpose(0, 3, 1, 2).reshape(-1, 9, 11)
    wanted = [Image.fromarray(x).resize((44, 36), Image.Resampling.BICUBIC) for x in planes]
    made = run(model_for("vsr", trained), frames, steps=1)
    assert made.shape == (count, 36, 44, channels)
    assert gap(made.transpose(0, 3, 1, 2).reshape(-1, 36, 44), wanted) < 0.5


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"scale": 1}, (48, 32)),
        ({"scale": 2, "tile": 128}, (96, 64)),
        ({"scale": 2.7}, (130, 86)),
        ({"size": "75p"}, (112, 75)),
        ({"size": "150x150"}, (150, 100)),
    ],
)
def test_any_scale_or_size_keeps_the_picture_in_place(run, options, size):
    frames = scene(2)
    wanted = [Image.fromarray(x).resize(size, Image.Resampling.BICUBIC) for x in frames]
    made = run(model_for("vsr", network__name="upscaler"), frames, steps=1, **options)
    assert made.shape == (2, *size[::-1], 3) and gap(made, wanted) < 0.7


def test_a_size_gives_square_pixels(tmp_path):
    video = dataclasses.replace(
        open_video(save(tmp_path / "a.mp4", scene(1))), aspect=Fraction(4, 3)
    )
    made, kept = enlarged(video, 4, None, "64p"), enlarged(video, 4, 2, None)
    assert (made.shape, made.aspect) == ((64, 128, 3), 1)
    assert (kept.shape, kept.aspect) == ((64, 96, 3), Fraction(4, 3))


def test_tiles_share_their_noise(run):
    model, frames = model_for("vsr", spread=0.05, network__name="upscaler"), scene(2, 40, 52)
    whole, tiles = (run(model, frames, steps=3, tile=tile) for tile in (None, 128))
    assert gap(whole, tiles) < 0.1
    assert gap(whole, run(model, frames, steps=3, seed=1)) > 1


def test_memory_does_not_grow_with_the_length(tmp_path):
    model, peaks = model_for("vsr"), []
    np.save(tmp_path / "in.npy", scene(144, 16, 16))
    tc.generate(model, tmp_path / "in.npy", tmp_path / "out.npy", steps=1, tile=64)  # It compiles.
    for count in (144, 816):
        source = save(tmp_path / "in.mp4", scene(count, 16, 16))
        tracemalloc.start()
        tc.generate(model, source, tmp_path / "out.mp4", steps=1, tile=64, overwrite=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # The threads' timing decides whether one more window is held at the peak, which is 0.5 MB.
    assert peaks[1] - peaks[0] < (816 - 144) * 64 * 64 * 3 / 4


@pytest.mark.parametrize("network", ["blend", "flow"])
def test_interpolation_follows_motion_holds_at_cuts_and_keeps_time(run, tmp_path, network):
    model = model_for("interp", network__name=network, data__frames=3)
    truth = np.concatenate([scene(15, 45, 70, seed=seed, blur=4) for seed in (0, 1)])
    made = run(model, truth[::3], factor=3, steps=1)
    assert made.shape == truth.shape
    np.testing.assert_array_equal(made[::3], truth[::3])
    np.testing.assert_array_equal(made[[13, 14, 28, 29]], truth[[12, 12, 27, 27]])
    assert gap(made[1], truth[1]) < 0.4 * gap(truth[0] * (2 / 3) + truth[3] / 3, truth[1])

    between = run(model, truth[0], truth[3], frames=4, steps=1)
    np.testing.assert_array_equal(between, made[:4])

    source = save(tmp_path / "in.mp4", truth[:12:3], [0, 100, 400, 500], beep=0.1)
    tc.generate(model, source, tmp_path / "out.mkv", factor=3, steps=1)
    wanted = np.interp(np.arange(12) / 3, range(5), [0, 0.1, 0.4, 0.5, 0.6])
    np.testing.assert_allclose(load(tmp_path / "out.mkv")[1], wanted, atol=1e-3)
    assert beep_time(tmp_path / "out.mkv") == pytest.approx(0.5 + 0.2 / 3 - 0.1, abs=0.015)


def test_an_image_is_animated_for_as_long_and_as_often_as_asked(run):
    image = scene(1, 13, 18)[0]
    first, second = run(model_for("i2v"), image, frames=9, samples=2)
    assert first.shape == second.shape == (9, 13, 18, 3)
    np.testing.assert_array_equal([first[0], second[0]], [image, image])
    assert min(gap(first[-1], second[-1]), gap(first[1:4] - first[0], first[4:7] - first[3])) > 1


IMAGE = scene(1)


@pytest.mark.parametrize(
    ("task", "inputs", "options", "message"),
    [
        ("vsr", [IMAGE], {"factor": 2}, "give --scale"),
        ("vsr", [IMAGE], {"scale": 4.5}, "from 1 to 4"),
        ("vsr", [IMAGE], {"scale": float("nan")}, "from 1 to 4"),
        ("vsr", [IMAGE], {"size": "1080p"}, "33.8 times the 48x32"),
        ("vsr", [IMAGE], {"size": "16p"}, "0.5 times the 48x32"),
        ("vsr", [IMAGE], {"size": "large"}, "like 1920x1080"),
        ("vsr", [IMAGE], {"size": "64p", "scale": 2}, "not both"),
        ("i2v", [IMAGE], {"scale": 2}, "takes no --scale"),
        ("vsr", [IMAGE, IMAGE], {}, "takes 1 --input"),
        ("vsr", [np.zeros((1, 1200, 2000), np.uint8)], {}, "in0.npy, enlarged 4 times, has"),
        ("interp", [IMAGE], {}, "has one frame"),
        ("interp", [scene(2)], {"frames": 5}, "give --factor"),
        ("interp", [scene(2)], {"factor": 1000}, "from 1 to 64"),
        ("interp", [scene(2)], {"fps": "fast"}, "a number such as 2.5"),
        ("interp", [scene(2)], {"fps": "60/0"}, "a number such as 2.5"),
        ("interp", [scene(2)], {"fps": 60, "factor": 2}, "not both"),
        ("interp", [scene(2)], {"crf": 20}, "for video files"),
        ("interp", [IMAGE, IMAGE], {"factor": 2.5}, "whole number"),
        ("interp", [IMAGE, IMAGE], {"slow": 2}, "needs one video"),
        ("interp", [IMAGE, IMAGE[:, 1:]], {}, "of one size"),
        ("interp", [IMAGE, scene(2)], {}, "must be images"),
        ("interp", [IMAGE, IMAGE], {"frames": 999}, "the limit is 256"),
        ("i2v", [IMAGE], {"factor": 2}, "not --factor"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(run, tmp_path, task, inputs, options, message):
    config = tiny("", task)
    with pytest.raises(tc.InputError, match=message):
        run(Model(config, make_predictor(config), {}, 3, 0, NO_CLIPS), *inputs, **options)
    assert all(path.name.startswith("in") for path in tmp_path.iterdir())


def test_the_draft_is_what_the_denoiser_predicts_at_the_start():
    model = model_for("vsr", spread=0.05, network__name="upscaler")
    given = scene(4, 8, 8)[None] / np.float32(127.5) - 1
    predictor, keys = model.predictor, jax.random.split(jax.random.key(0), 1)

    @jax.jit
    def both(params):
        problem = predictor.prepare(params, keys, given)
        return problem.context.guess, predictor.predict(params, problem, problem.x_end, np.ones(1))

    np.testing.assert_allclose(*both(model.params), atol=1e-6)
