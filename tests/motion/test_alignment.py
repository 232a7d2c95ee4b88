import jax
import numpy as np
import pytest
from PIL import Image

from tcvbm_jax.data.shrinking import shrink
from tcvbm_jax.motion.alignment import align
from tests.media.files import scene

INNER = np.s_[6:-6, 6:-6]


def shrunk(truth):
    return shrink(truth, 3, Image.Resampling.BOX) / np.float32(127.5) - 1


def seen(truth):
    return jax.jit(align)(shrunk(truth))


def texture(count, seed=0, speed=1):
    layers = [scene(count, 96, 96, 1, seed, speed, blur) / 2 for blur in (1.2, 4)]
    return np.uint8(sum(layers))


def test_the_bins_hold_what_lies_between_the_pixels():
    truth = texture(8)
    found = seen(truth)
    np.testing.assert_allclose(found.flow[1:, *INNER].mean((1, 2)), [[0, 1 / 3]] * 7, atol=0.04)
    # The next frame's pixels are a third of a pixel to the right of this one's.
    own, between = (shrink(truth[i : i + 1], 3, Image.Resampling.BOX)[0, ..., 0] for i in (3, 4))
    box = (1 / 3, 0, 31 + 1 / 3, 32)
    interpolated = Image.fromarray(np.float32(own)).resize((31, 32), Image.Resampling.LANCZOS, box)
    missing = (between[:, :31] - np.asarray(interpolated))[INNER]
    right = found.residuals[3, :, :31, 9 + 5][INNER]
    assert np.corrcoef(missing.ravel(), right.ravel())[0, 1] > 0.8


def test_nothing_is_trusted_across_a_cut_or_an_end():
    trust = seen(np.concatenate([texture(4), texture(4, seed=1)])).trust.mean((1, 2, 3))
    assert trust[0] == 0 and trust[4] < 0.1 and np.delete(trust, [0, 4]).min() > 0.85


@pytest.mark.parametrize("choice", [(1, 0, 0), (0, 1, 1)])
def test_an_alignment_turns_with_its_frames(choice):
    small, choice = shrunk(texture(8)), np.array(choice, bool)
    turned = np.flip(small, 1 + np.flatnonzero(choice[:2]).item())
    wanted = jax.jit(align)(turned.swapaxes(1, 2) if choice[2] else turned)
    for made, expected in zip(jax.jit(align)(small).reoriented(choice), wanted, strict=True):
        np.testing.assert_allclose(made, expected, atol=1e-4)


def test_frames_that_stand_still_add_nothing():
    assert abs(seen(texture(8, speed=0)).residuals).max() < 1e-4


def test_frames_past_the_known_ones_are_no_neighbours():
    small, aligned = shrunk(texture(8)), jax.jit(align)
    padded = np.concatenate([small[:5], 0 * small[:3]])
    made, whole = aligned(padded, 5, 2), aligned(small[:5])
    for part, expected in zip(made, whole, strict=True):
        np.testing.assert_allclose(part[:2], expected[:2], atol=1e-4)
