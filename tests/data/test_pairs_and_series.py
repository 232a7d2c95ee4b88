import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.data import open_source
from tcvbm_jax.data.source import NO_CLIPS
from tests.helpers import drifting_clips
from tests.media.files import save, scene

CLIPS = drifting_clips(10)


def source(clips=None, path="", **options):
    return open_source(str(path), "", 4, 500, 0, clips, **options)


def test_folders_pair_by_name_and_both_sides_get_one_crop(tmp_path):
    for side in ("dark", "light"):
        (tmp_path / side).mkdir()
    for seed in range(3):
        frames = scene(8, 48, 64, 1, seed)
        save(tmp_path / "dark" / f"{seed}.mkv", 255 - frames, codec="ffv1", form="gray")
        save(tmp_path / "light" / f"{seed}.mov", frames, codec="png", form="rgb24")
    options = {"path": tmp_path / "light", "inputs": str(tmp_path / "dark"), "crop": 16}
    pairs = source(**options, augment=True)
    clips = pairs.training(0, 20).astype(int)
    assert pairs.outputs == 3 and clips.shape == (20, 4, 16, 16, 4)
    assert abs(clips[..., :1] + clips[..., 1:] - 255).max() <= 1

    save(tmp_path / "dark" / "2.mkv", scene(7, 48, 64))
    with pytest.raises(tc.InputError, match=r"2\.mkv has 7 frames of 64x48, but .*2\.mov has 8"):
        source(**options)
    (tmp_path / "dark" / "2.mkv").rename(tmp_path / "dark" / "3.mkv")
    with pytest.raises(tc.InputError, match=r"no partner.*3\.mkv, .*2\.mov"):
        source(**options)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (CLIPS[:9], "are 9 clips, but the targets in <clips> 10"),
        ([*CLIPS[:9], CLIPS[9, :5]], r"\(5, 16, 16\) in clip 9"),
        (CLIPS[:, :, :8], r"\(6, 8, 16\) in clip 0"),
        ("folder", "two arrays, or two folders"),
    ],
)
def test_arrays_that_do_not_pair_are_refused(inputs, message):
    with pytest.raises(tc.InputError, match=message):
        source(CLIPS, inputs=inputs)


def test_clips_of_different_lengths_give_all_of_their_windows():
    clips = [100 * i + np.arange(4.0 + i).reshape(-1, 1, 1) for i in range(4)]
    held = source(clips)
    starts = {int(x) for x in held.training(0, 300)[:, 0].ravel()}
    left_out = int(held.unseen(1, held.trained_on()).min()) // 100
    assert starts == {100 * i + t for i in range(4) if i != left_out for t in range(i + 1)}


def test_a_series_is_split_by_time_and_no_scored_frame_was_trained_on():
    series = np.arange(100, dtype=np.uint16).reshape(-1, 1, 1) * np.full((1, 6, 9), 600, np.uint16)
    held = source(series, crop=4)
    clips = held.training(0, 600)
    assert held.is_field and clips.shape[1:] == (4, 4, 4, 1) and clips.max() == 89 * 600
    for scored in (held, source(series[37:])):
        assert scored.unseen(9, held.trained_on())[:, 0, 0, 0, 0].tolist() == [90 * 600, 94 * 600]
    assert len(held.unseen(99, NO_CLIPS)) == 25


def test_a_clip_of_training_is_not_scored_as_a_series_of_its_own():
    trained_on = source(CLIPS).trained_on()
    with pytest.raises(tc.InputError, match="none is left to score"):
        [source(clip[None]).unseen(1, trained_on) for clip in CLIPS[:2]]
