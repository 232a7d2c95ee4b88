"""The models in the package, on validation clips."""

import functools
import json
import re

import jax
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import tcvbm_jax as tc
from tcvbm_jax.data.moving_mnist import MovingMnist
from tcvbm_jax.main import main
from tcvbm_jax.model.storage import SHIPPED
from tests.helpers import FIXTURES, ROOT
from tests.media.files import scene

KEY = jax.random.key(0)
README = (ROOT / "README.md").read_text()
load = functools.cache(tc.load)


@pytest.fixture(scope="module")
def truth():
    return np.float32(MovingMnist(10, 0, "stop").unseen(32, None)) / 255


@pytest.fixture(scope="module")
def apart(truth):
    """Clips whose digits do not touch in the first frame."""
    return truth[[len(things(clip[0])) == 2 for clip in truth]]


def things(frame):
    labels, count = ndimage.label(ndimage.binary_dilation(frame.max(-1) > 0, iterations=2))
    return [frame * (labels == label + 1)[..., None] for label in range(count)]


def follow(thing, clip):
    """The shift at which a thing best matches each frame, and the share of it found there."""
    thing, clip = thing.sum(-1), clip.sum(-1)
    edges = np.fft.rfft2(thing - ndimage.gaussian_filter(thing, 1.5)).conj()
    match = np.fft.irfft2(np.fft.rfft2(clip) * edges[None], thing.shape).reshape(len(clip), -1)
    shifts = np.stack(np.unravel_index(match.argmax(1), thing.shape), -1)
    found = [np.minimum(np.roll(thing, d, (0, 1)), x) for d, x in zip(shifts, clip, strict=True)]
    return shifts, np.sum(found, (1, 2)) / thing.sum()


def travel(clips):
    shifts = np.array([follow(thing, clip)[0] for clip in clips for thing in things(clip[0])])
    return np.linalg.norm((np.diff(shifts, axis=1) + 32) % 64 - 32, axis=-1).mean()


@pytest.mark.parametrize("task", ["interp", "i2v", "vsr"])
def test_each_is_small_and_has_a_card_and_has_seen_only_generated_clips(task):
    folder, model = SHIPPED / f"mnist-{task}", load(f"mnist-{task}")
    assert sum(file.stat().st_size for file in folder.iterdir()) < 8e6
    assert f"--config.train.steps={model.step}" in (folder / "README.md").read_text()
    config = json.loads((folder / "config.json").read_text())
    assert (config["data"]["path"], config["train"]["init"], len(model.trained_on)) == ("", "", 0)


@pytest.mark.parametrize(("task", "psnr", "ssim"), [("vsr", 28.5, 0.985), ("interp", 23, 0.88)])
@pytest.mark.usefixtures("optimised")
def test_scores(task, psnr, ssim, truth):
    model = load(f"mnist-{task}")
    made = model.generate(KEY, np.asarray(model.task.observe(truth)))
    pair = made[:, model.task.generated], truth[:, model.task.generated]
    assert tc.psnr(*pair) > psnr and tc.ssim(*pair) > ssim


@pytest.mark.parametrize("task", ["interp", "i2v", "vsr"])
def test_samples_are_those_of_release_0_3(task, truth):
    model, wanted = load(f"mnist-{task}"), np.load(FIXTURES / "format1" / "shipped.npz")[task]
    made = model.generate(KEY, np.asarray(model.task.observe(truth[:2])))
    np.testing.assert_allclose(made[:, [4, 8]], wanted, atol=5e-3)


@pytest.mark.usefixtures("optimised")
def test_animated_digits_keep_their_intensity_and_travel_and_differ_by_seed(truth, apart):
    model = load("mnist-i2v")
    made, other = (model.generate(jax.random.key(seed), truth[:, :1]) for seed in (0, 1))
    assert made[:, -1].sum() == pytest.approx(truth[:, -1].sum(), rel=0.1)
    assert np.median(abs(made - other)[:, -1].sum((1, 2, 3)) / made[:, -1].sum((1, 2, 3))) > 1
    made = made[[len(things(clip[0])) == 2 for clip in truth]]
    assert travel(made) == pytest.approx(travel(apart), rel=0.1)


def test_a_longer_larger_clip_in_colour_on_white_keeps_its_digits_whole(apart, tmp_path):
    intensity = np.pad(apart[0, 0], [(0, 5), (9, 20), (0, 0)]) * np.float32([[[1, 0.6, 0]]])
    np.save(tmp_path / "first.npy", 1 - intensity)
    tc.generate(load("mnist-i2v"), tmp_path / "first.npy", tmp_path / "clip.npy", frames=20)
    clip = 1 - np.load(tmp_path / "clip.npy") / 255
    assert clip.shape == (20, 69, 93, 3) and not clip[..., 2].any()
    for thing in things(intensity):
        shifts, found = follow(thing, clip)
        assert found.min() > 0.8 and len(np.unique(shifts, axis=0)) > 10


@pytest.mark.parametrize("task", ["interp", "i2v", "vsr"])
def test_a_photograph_is_refused_with_what_to_use(task, tmp_path):
    model, photos = load(f"mnist-{task}"), scene(2, 64, 64)
    np.save(tmp_path / "in.npy", photos)
    with pytest.raises(tc.InputError, match=f"--config={task} --config.data.path=FOLDER"):
        tc.generate(model, tmp_path / "in.npy", tmp_path / "out.mp4")
    assert [path.name for path in tmp_path.iterdir()] == ["in.npy"]
    with pytest.raises(tc.InputError, match="plain background"):
        model.generate(KEY, photos[None, : 1 if task == "i2v" else 2])


def test_an_object_too_large_for_the_layers_is_refused():
    logo = np.pad(np.ones((60, 60)), 40)[None, None, ..., None]
    with pytest.raises(tc.InputError, match="small shapes"):
        load("mnist-i2v").generate(KEY, logo)


def test_a_blank_frame_stays_blank():
    made = load("mnist-interp").generate(KEY, np.full((1, 2, 9, 7, 1), 0.25, np.float32), frames=3)
    np.testing.assert_allclose(made, 0.25, atol=1e-5)


@pytest.mark.parametrize("task", ["interp", "i2v", "vsr"])
def test_the_readmes_commands_make_a_clip(task, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    (flags,) = re.findall(rf"tcvbm (generate --model=mnist-{task} .*) --output", README)
    assert main([*flags.split(), f"--output={tmp_path / 'made.npy'}"]) == 0
    made = np.load(tmp_path / "made.npy")
    assert made.shape[:3] == (10, 64, 64)
    assert made.mean() == pytest.approx(np.mean(Image.open("docs/clips/first.png")), rel=0.15)
    assert (abs(np.diff(made / 255, axis=0)).max((1, 2, 3)) > 0.5).all()
