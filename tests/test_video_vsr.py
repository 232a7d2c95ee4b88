"""The shipped upscaler, on a real clip that it has not trained on."""

import dataclasses
import functools
import itertools
import re

import av
import jax
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

import tcvbm_jax as tc
from tcvbm_jax.config.resolution import overridden
from tcvbm_jax.data.shrinking import compress, shrink
from tcvbm_jax.inference.painter import Painter
from tcvbm_jax.main import main
from tcvbm_jax.model.predictors.direct import Sampling
from tcvbm_jax.model.storage import SHIPPED
from tests.helpers import FIXTURES, ROOT, model_for, needs_weights
from tests.media.files import gap, load

BICUBIC = Image.Resampling.BICUBIC
TRUTH = load(FIXTURES / "real.mp4")[0]
SMALL = shrink(TRUTH, 4, BICUBIC)
model = functools.cache(lambda: tc.load("video-vsr"))


@pytest.fixture
def run(tmp_path):
    def upscale(frames, **options):
        np.save(tmp_path / "in.npy", frames)
        tc.generate(model(), tmp_path / "in.npy", tmp_path / "out.npy", overwrite=True, **options)
        return np.load(tmp_path / "out.npy")

    return upscale


def gain(made, small, truth=TRUTH):
    bicubic = [Image.fromarray(x).resize(truth.shape[2:0:-1], BICUBIC) for x in small]
    return tc.psnr(made[None], truth[None]) - tc.psnr(np.stack(bicubic)[None], truth[None])


def test_it_is_small_and_credits_its_data_and_is_what_quick_fine_tunes():
    folder = SHIPPED / "video-vsr"
    assert sum(file.stat().st_size for file in folder.iterdir()) < 8e6
    assert "Blender Foundation" in (folder / "credits.csv").read_text()
    config = tc.get_config("vsr:quick", {"data.path": "videos", "train.init": "video-vsr"})
    assert all(config[part] == model().config[part] for part in ("network", "prior", "sample"))
    assert config.train.learning_rate < 1e-3


@pytest.mark.usefixtures("optimised")
def test_the_mean_beats_bicubic_and_gains_from_neighbours_but_not_across_a_cut(run):
    compressed, still = compress(SMALL, "libx264", {"crf": "23"}), run(SMALL[:1], detail=0)
    made = run(SMALL, detail=0)
    assert gain(made, SMALL) > 1 and gain(run(compressed, detail=0), compressed) > 0.3
    assert gain(made[:1], SMALL[:1], TRUTH[:1]) > gain(still, SMALL[:1], TRUTH[:1]) > 0.5
    cut = np.concatenate([SMALL[:1], SMALL[1:, ::-1]])
    assert (
        gain(run(cut, detail=0)[:1], SMALL[:1], TRUTH[:1])
        > gain(still, SMALL[:1], TRUTH[:1]) - 0.15
    )


@needs_weights("alex")
@pytest.mark.usefixtures("optimised")
def test_detail_lowers_lpips_and_leaves_flat_areas_clean(run):
    mean, usual = (tc.lpips(run(SMALL, detail=x)[None], TRUTH[None]) for x in (0, None))
    assert usual < 0.9 * mean
    assert gap(run(np.full_like(SMALL, 120)), 120) < 0.6


@pytest.mark.usefixtures("optimised")
def test_detail_moves_with_the_picture(run):
    """The picture slides by one small pixel a frame. Two seeds differ by sampled detail alone."""
    small = np.stack([np.roll(SMALL[0], shift, 1) for shift in range(len(SMALL))])
    added = np.float32(run(small)) - run(small, seed=1)
    before, moved, fixed = (
        x.ravel() for x in (added[4, :, 60:-20], added[5, :, 64:-16], added[5, :, 60:-20])
    )
    assert np.corrcoef(before, moved)[0, 1] > 0.85 and np.corrcoef(before, fixed)[0, 1] < 0.3


def test_sharpening_adds_the_drafts_own_edges_whatever_the_seed():
    plain = dataclasses.replace(model(), config=overridden(model().config, {"sample.sharpen": 0}))
    given = np.stack(2 * [SMALL[:2, 8:24, 8:24]]) // 2 + 64  # Far from black and white.
    sharp, soft, mean = (
        x.generate(0, given, detail=detail)[..., 1]
        for x, detail in ((model(), None), (plain, None), (plain, 0))
    )
    added, edges = sharp - soft, mean - ndimage.gaussian_filter(mean, (0, 0, 1.2, 1.2))
    assert abs(soft[0] - soft[1]).max() > 0.01
    np.testing.assert_allclose(added[0], added[1], atol=1e-4)
    assert np.corrcoef(added.ravel(), edges.ravel())[0, 1] > 0.7


def test_tiles_agree_with_the_whole_frame(run, request):
    tiled = run(SMALL, tile=128)
    request.getfixturevalue("optimised")  # As other tests have compiled the usual tile.
    whole, mean = run(SMALL), run(SMALL, detail=0)
    assert 0 < gap(tiled, whole) < 0.5 * gap(whole, mean)


def test_a_job_starts_in_the_usual_shape_and_only_a_large_one_goes_on_in_its_own(run, monkeypatch):
    calls = []

    def note(self, key, given, *_):
        calls.append((given.shape[:3], self.predictor.wanted))
        return np.zeros(np.multiply(given.shape, (1, 4, 4, 1)), np.uint16), None

    monkeypatch.setattr(tc.Model, "paint", note)
    run(np.zeros((20, 160, 240, 3), np.uint8))
    assert calls == [((32, 96, 84), 1)] * 6 + [((32, 96, 84), 19)] * 6
    calls.clear()
    run(np.zeros((500, 20, 30, 3), np.uint8))
    assert [shape for shape, _ in calls] == [(32, 96, 84)] + [(32, 20, 30)] * 18


def test_a_window_that_is_not_full_gives_what_a_short_clip_gives():
    short = Painter(model().with_frames(5), jax.random.key(0), model().sampling(), 128)
    window = short.with_frames(32).for_window(5, 0, 5)
    given = np.concatenate([SMALL, SMALL, SMALL])[:32]
    assert gap(window.paint(given, 7), short.paint(given[:5], 7)) < 0.01


def test_frames_that_lead_up_to_a_window_serve_as_neighbours():
    painter = Painter(model().with_frames(8), jax.random.key(0), model().sampling(detail=0), 128)
    given = np.concatenate([SMALL, SMALL[..., :1]], 3)[:8, :32, :32]
    whole = painter.for_window(8, 0, 8).paint(given, 0)
    np.testing.assert_array_equal(painter.for_window(8, 3, 2).paint(given, 3), whole[3:5])


def test_a_grey_model_takes_each_frames_colours_from_that_frame():
    grey = model_for("vsr", 1).with_frames(4)
    painter = Painter(grey, jax.random.key(0), grey.sampling(detail=0), None).for_window(4, 1, 2)
    colours = np.uint8([[200, 50, 50], [50, 200, 50], [50, 50, 200], [90, 90, 90]])
    made = painter.paint(np.tile(colours[:, None, None], (1, 8, 8, 1)), 1)
    np.testing.assert_array_equal(made[:, 16, 16], colours[1:3])


def test_no_frame_is_lost_or_repeated_between_windows_or_after_a_stop(run, monkeypatch, tmp_path):
    calls = itertools.count()

    def enlarge(self, key, given, *_):
        if next(calls) == 3:
            raise KeyboardInterrupt
        made = given[self.predictor.first :][: self.predictor.wanted]
        return np.rint(255 * made).repeat(4, 1).repeat(4, 2), None

    monkeypatch.setattr(tc.Model, "paint", enlarge)
    frames = np.arange(150, dtype=np.uint8).reshape(-1, 1, 1, 1) * np.ones((1, 8, 8, 3), np.uint8)
    with pytest.raises(KeyboardInterrupt):
        run(frames)
    paths = tmp_path / "in.npy", tmp_path / "out.npy"
    np.testing.assert_array_equal(np.load(*tc.generate(model(), *paths))[:, 0, 0, 0], range(150))


def test_two_steps_give_what_the_sampler_gives_when_it_takes_them_all():
    """A step from a time to the same time changes nothing, but rules out the short way."""
    predictor, usual = model().with_frames(3).predictor, model().sampling()

    class Repeating(Sampling):
        def times(self, process):
            return usual.times(process)[np.array([0, 1, 1, 2])]

    @jax.jit
    def both(params, keys, given):
        samplings = (usual, Repeating(3, *usual[1:]))
        return [predictor.generate(params, keys, given, x)[0] for x in samplings]

    given = SMALL[None, :3, 8:20, 8:20] / 127.5 - 1
    short, long = both(model().params, jax.random.key(0)[None], given)
    np.testing.assert_allclose(short, long, atol=1e-3)


@pytest.mark.usefixtures("optimised")
def test_the_readmes_first_command_needs_no_model(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    flags = re.search(r"tcvbm (generate --input=docs.*)", (ROOT / "README.md").read_text())[1]
    assert main(flags.replace("--output=", f"--output={tmp_path}/").split()) == 0
    with av.open(next(tmp_path.iterdir())) as made, av.open("docs/clips/real.mp4") as given:
        assert made.streams[0].cctx.width == 4 * given.streams[0].cctx.width
