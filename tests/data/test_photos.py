import numpy as np
import pytest
from PIL import Image

import tcvbm_jax as tc
from tcvbm_jax.data import open_source
from tcvbm_jax.data.shrinking import compress, degrade, shrink
from tests.media.files import gap, save, scene


def test_photographs_move_and_take_their_share_and_are_never_scored(tmp_path):
    video, photos = save(tmp_path / "black.mp4", 0 * scene(30)), tmp_path / "photos"
    photos.mkdir()

    def source():
        return open_source(str(video), "", 4, 1, 0, crop=32, photos=str(photos), photo_share=0.7)

    with pytest.raises(tc.InputError, match="not a folder with images"):
        source()
    Image.fromarray(scene(1, 90, 40)[0]).save(photos / "a.png")
    first = source()
    clips = first.training(0, 100)
    lit = clips[clips.mean((1, 2, 3, 4)) > 50]
    assert clips.shape == (100, 4, 32, 32, 3) and 55 < len(lit) < 85
    assert 0.75 < np.mean([gap(clip[0], clip[3]) > 1 for clip in lit]) < 1
    np.testing.assert_array_equal(first.training(7, 2), clips[7:9])
    assert first.unseen(2, first.trained_on()).max() < 5
    Image.fromarray(scene(1, seed=1)[0]).save(photos / "a.png")
    assert source().fingerprint != first.fingerprint


@pytest.mark.parametrize("channels", [1, 3])
def test_a_codec_keeps_the_frames_in_order_and_loses_more_at_a_higher_crf(channels):
    clip = scene(6, 21, 35, channels, speed=3, blur=4)
    fine, coarse = (compress(clip, "libx264", {"crf": crf}) for crf in ("10", "35"))
    assert fine.shape == clip.shape and gap(fine, clip) < min(4, gap(coarse, clip) / 2)


def test_degraded_clips_are_repeatable_and_range_from_clean_to_compressed():
    clip = scene(4, 64, 64, blur=5)
    clean = shrink(clip, 4, Image.Resampling.BICUBIC)
    first, again = (
        [gap(degrade(clip, 4, np.random.default_rng(seed)), clean) for seed in range(60)]
        for _ in range(2)
    )
    assert first == again and 12 < first.count(0) < 32 and 5 < max(first) < 25
