import subprocess
import sys

import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.data import open_source
from tcvbm_jax.data.source import NO_CLIPS
from tcvbm_jax.support.pixels import to_bytes
from tests.helpers import drifting_clips

CLIPS = drifting_clips(30, frames=12, size=8)


def opened(path, layout="", frames=10, seed=0):
    return open_source(str(path), layout, frames, 500, seed)


def saved(tmp_path, array, name="clips.npy"):
    with (tmp_path / name).open("wb") as file:
        if name.lower().endswith(".npz"):
            np.savez_compressed(file, labels=np.arange(3), frames=array)
        else:
            np.save(file, array)
    return tmp_path / name


@pytest.mark.parametrize("name", ["clips.npy", "my clips é.NPZ"])
@pytest.mark.parametrize(
    "form",
    [
        lambda x: x,
        lambda x: x[..., 0],
        lambda x: x[..., 0].swapaxes(0, 1),
        lambda x: x.transpose(0, 1, 4, 2, 3),
        lambda x: x.transpose(0, 4, 1, 2, 3),
        lambda x: x / 255,
        lambda x: (x / 255).astype(">f4"),
        lambda x: (x / 255).astype(np.float16),
        lambda x: x.astype(np.int64),
        np.asfortranarray,
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, form, name):
    source = opened(saved(tmp_path, form(CLIPS), name))
    np.testing.assert_array_equal(to_bytes(source.unseen(30, NO_CLIPS)), CLIPS[:, :10])
    assert source.fingerprint == open_source("", "", 10, 500, 0, CLIPS).fingerprint


def test_an_ambiguous_order_names_the_key_that_settles_it(tmp_path):
    path = saved(tmp_path, CLIPS[:12].swapaxes(0, 1))
    with pytest.raises(tc.InputError, match=r"ambiguous. Set data\.layout"):
        opened(path)
    np.testing.assert_array_equal(opened(path, "tnhwc").unseen(12, NO_CLIPS), CLIPS[:12, :10])
    with pytest.raises(tc.InputError, match="order of the letters NTHWC"):
        opened(path, "TNHW")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (CLIPS[0, 0, ..., 0], "must have shape"),
        (CLIPS[0, :5].repeat(3, -1), "has 5 frames"),
        (CLIPS[:0], "must have shape"),
        (CLIPS[:, :5], "too short: clip 0 has 5 frames"),
        (CLIPS[:, :5].swapaxes(0, 1), "too short: clip 0 has 5 frames"),
        (np.where(CLIPS > 200, np.inf, CLIPS / 255), "infinite"),
        (np.uint8(CLIPS > 100), "only 0 and 1"),
        (CLIPS.astype(object), "not numbers"),
        (CLIPS[:1], "two different clips"),
    ],
)
def test_a_bad_array_gets_a_message_that_names_the_file(tmp_path, array, message):
    with pytest.raises(tc.InputError, match=message) as error:
        opened(saved(tmp_path, array)).trained_on()
    assert "clips.npy" in str(error.value)


@pytest.mark.parametrize(
    "array",
    [CLIPS / 1.0, CLIPS.astype(np.uint16) * 256, np.where(CLIPS > 200, np.nan, CLIPS / 255)],
)
def test_what_cannot_be_pixels_is_a_field_unless_pixels_are_wanted(tmp_path, array):
    path = saved(tmp_path, array)
    assert opened(path).is_field
    np.testing.assert_array_equal(opened(path).unseen(3, NO_CLIPS), array[:3, :10])
    with pytest.raises(tc.InputError, match=r"clips\.npy holds .*(range 0 to 255|NaN)"):
        open_source(str(path), "", 10, 500, 0, kind="pixels")


@pytest.mark.parametrize("name", ["clips.npy", "clips.npz"])
def test_a_missing_empty_or_truncated_file_is_named(tmp_path, name):
    with pytest.raises(tc.InputError, match=f"{name} does not exist"):
        opened(tmp_path / name)
    path = saved(tmp_path, CLIPS, name)
    for size in (2000, 20, 0):
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(tc.InputError, match=name):
            opened(path)


def test_an_archive_with_two_arrays_of_clips_lists_them(tmp_path):
    np.savez(tmp_path / "two.npz", train=CLIPS, test=CLIPS[:4])
    with pytest.raises(tc.InputError, match=r"train \(30.*test \(4"):
        opened(tmp_path / "two.npz")


def test_an_epoch_takes_a_window_from_each_training_clip_and_none_from_validation(tmp_path):
    labelled = CLIPS.copy()
    labelled[:, :, 0, 0, 0], labelled[:, :, 0, 1, 0] = np.mgrid[:30, :12]
    path, held_out = saved(tmp_path, labelled), []
    for seed in (0, 1):
        source = opened(path, seed=seed)
        held_out.append(set(source.unseen(500, source.trained_on())[:, 0, 0, 0, 0]))
        epochs = source.training(0, 54)
        clip, frame = epochs[..., 0, 0, 0], epochs[..., 0, 1, 0]
        assert sorted(clip[:27, 0]) == sorted(clip[27:, 0]) == sorted({*range(30)} - held_out[-1])
        assert (clip[:27] != clip[27:]).any()
        assert set(frame[:, 0]) == {0, 1, 2} and (np.diff(frame) == 1).all()
        np.testing.assert_array_equal(source.training(25, 5), epochs[25:30])
    assert len(held_out[0]) == 3 and held_out[0] != held_out[1]


def test_a_trained_clip_is_recognised_in_another_file(tmp_path):
    source = opened(saved(tmp_path, CLIPS))
    copy = opened(saved(tmp_path, CLIPS[::-1, :10] / 255, "copy.npz"))
    wanted = source.unseen(500, source.trained_on())[::-1]
    np.testing.assert_array_equal(to_bytes(copy.unseen(500, source.trained_on())), wanted)


def test_a_held_out_clip_is_not_trained_on_through_its_duplicate(tmp_path):
    source = opened(saved(tmp_path, np.concatenate([CLIPS[:, :10]] * 2)))
    held_out = {clip.tobytes() for clip in source.unseen(500, source.trained_on())}
    assert held_out and not held_out & {clip.tobytes() for clip in source.training(0, 120)}


PEAK = """
import sys
from tcvbm_jax.data import open_source
source = open_source(sys.argv[1], "NTHW", 10, 500, 0)
for first in range(0, 3000, 8):
    source.training(first, 8)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat_in_the_size_of_the_file(tmp_path):
    peaks = []
    for count in (300, 3000):  # 12 MB and 123 MB
        path = saved(
            tmp_path, np.random.default_rng(0).integers(256, size=(count, 10, 64, 64), dtype="u1")
        )
        peaks.append(int(subprocess.check_output([sys.executable, "-c", PEAK, path])))
    assert peaks[1] - peaks[0] < 25_000  # kB
