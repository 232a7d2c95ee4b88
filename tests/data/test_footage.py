import numpy as np
import pytest
from PIL import Image

import tcvbm_jax as tc
from tcvbm_jax.data import frame_cache, open_source
from tcvbm_jax.data.source import NO_CLIPS
from tests.media.files import save, scene


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(frame_cache, "cache_folder", lambda: folder)
    return folder / "frames"


def footage(path, seed=0, **options):
    return open_source(str(path), "", 3, 500, seed, **{"crop": 16, **options})


def save_levels(folder, levels, size=(24, 20)):
    """A video in which a frame is known by its grey level."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, level in enumerate(levels):
        Image.new("L", size, level).save(folder / f"{index}.png")


def levels(clips):
    return clips[:, :, 0, 0, 0].astype(int)


@pytest.mark.parametrize("augment", [False, True])
def test_mixed_videos_give_clips_of_one_shape_that_follow_their_index(tmp_path, augment):
    save(tmp_path / "colour.mp4", scene(20, 70, 90))
    save(tmp_path / "small.mkv", scene(2, 6, 10, seed=1))
    save_levels(tmp_path / "grey", range(9))
    source = footage(tmp_path, augment=augment)
    clips = source.training(0, 60)
    assert (clips.shape, clips.dtype) == ((60, 3, 16, 16, 3), np.uint8)
    np.testing.assert_array_equal(footage(tmp_path, augment=augment).training(50, 10), clips[50:])
    assert len({clip.tobytes() for clip in clips}) > 30


def test_recolouring_gives_its_share_of_grey_clips_colour(tmp_path):
    save(tmp_path / "grey.mp4", scene(20, channels=1))
    clips = footage(tmp_path, recolour=0.25).training(0, 200)
    assert (np.ptp(clips, axis=-1).mean((1, 2, 3)) > 2).mean() == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("seed", range(3))
def test_validation_is_split_by_video(tmp_path, seed):
    for video in range(4):
        save_levels(tmp_path / str(video), range(50 * video, 50 * video + 12))
    source = footage(tmp_path, seed)
    scored = set((levels(source.unseen(9, source.trained_on())) // 50).flat)
    assert len(scored) == 1
    assert set((levels(source.training(0, 80)) // 50).flat) == {0, 1, 2, 3} - scored


def test_one_video_is_split_by_time_and_no_window_spans_a_cut(tmp_path):
    save_levels(tmp_path, [*range(20), *range(200, 240)])
    source = footage(tmp_path)
    trained, scored = levels(source.training(0, 300)), levels(source.unseen(9, source.trained_on()))
    assert trained.max() == 233 and scored.min() == 234
    assert (np.diff(trained) == 1).all()
    assert levels(source.unseen(99, NO_CLIPS)).min() == 0


def test_the_cache_decodes_once_and_notices_a_change(tmp_path, cache):
    save_levels(tmp_path, range(12))
    first = footage(tmp_path)
    (entry,) = cache.iterdir()
    inode = entry.stat().st_ino
    assert footage(tmp_path).fingerprint == first.fingerprint and entry.stat().st_ino == inode
    entry.unlink()
    assert levels(first.training(0, 9)).max() < 12
    save_levels(tmp_path, range(100, 112))
    second = footage(tmp_path)
    assert second.fingerprint != first.fingerprint
    assert levels(second.training(0, 9)).min() >= 100


def test_the_cache_keeps_to_its_size(tmp_path, cache, caplog):
    for name, start in (("a", 0), ("b", 1)):
        save_levels(tmp_path / name, range(start, start + 250))
        clips = levels(footage(tmp_path / name, cache_gb=70e-6).training(0, 99))
        assert 30e3 < sum(entry.stat().st_size for entry in cache.iterdir()) <= 70e3
        assert (np.diff(clips) == 1).all() and np.ptp(clips) > 120
    assert "% of the frames, evenly spread" in caplog.text
    with pytest.raises(tc.InputError, match="cache_gb is too small"):
        footage(tmp_path, cache_gb=1e-9)


def test_a_bad_folder_is_named(tmp_path):
    with pytest.raises(tc.InputError, match=f"{tmp_path} holds no videos"):
        footage(tmp_path)
    save(tmp_path / "good.mp4", scene(9))
    (tmp_path / "bad.mp4").write_bytes((tmp_path / "good.mp4").read_bytes()[:1500])
    with pytest.raises(tc.InputError, match=r"bad\.mp4"):
        footage(tmp_path)
