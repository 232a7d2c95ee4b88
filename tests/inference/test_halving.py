import numpy as np
import pytest

from tcvbm_jax.inference.halving import at_half_size


@pytest.mark.parametrize(("dtype", "channels"), [(np.uint8, 3), (np.uint16, 1)])
def test_noise_that_moves_by_whole_pixels_comes_back_exactly(dtype, channels):
    """Noise is mostly detail that halving drops. It moves 4 down and 8 across between the two."""
    white = np.iinfo(dtype).max
    truth = np.random.default_rng(0).integers(white, size=(61, 75, channels), dtype=dtype)
    pair = np.stack([np.roll(truth, (2 * x, 4 * x), (0, 1)) for x in (-1, 1)])

    def interpolate(small, most):
        sources = np.float32([[-1, -2, 0.25], [1, 2, 0.75]]).reshape(1, 2, 1, 1, 3)
        made = np.rint(np.roll(small[:1], (1, 2), (1, 2)) / white * most).astype(np.uint16)
        return made, np.tile(sources, (1, 1, len(small[0]) // 2, len(small[0, 0]) // 2, 1))

    (made,) = at_half_size(interpolate, pair)
    assert (made.shape, made.dtype) == (truth.shape, dtype)
    np.testing.assert_allclose(made[12:-12, 16:-16], truth[12:-12, 16:-16], atol=white // 2**15)


def test_what_the_model_adds_is_enlarged_and_held_to_the_range():
    def interpolate(small, most):
        sources = np.broadcast_to(np.float32([0, 0, 0.5]), (1, 2, 2, 2, 3))
        return np.full((1, *small.shape[1:]), most, np.uint16), sources

    pair = np.uint8(np.indices((2, 8, 8, 1))[1] % 2 * 100)
    np.testing.assert_array_equal(at_half_size(interpolate, pair)[0, :, 0, 0], [205, 255] * 4)
