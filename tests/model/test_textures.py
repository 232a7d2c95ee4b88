import jax
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from tcvbm_jax.model.textures import texture_error
from tests.media.files import gap, scene

NOW, LATER = np.float32(scene(2, 64, 64, 1, blur=0.7)) / 127.5 - 1


def test_twice_the_contrast_is_log_2_off():
    assert jax.jit(texture_error)(8 * NOW, 4 * NOW) == pytest.approx(np.log(2), abs=0.01)


def test_a_sharp_picture_out_of_place_beats_a_blur_that_is_nearer():
    blurred = gaussian_filter(NOW, 1.0)
    assert gap(blurred, NOW) < gap(LATER, NOW)
    assert jax.jit(texture_error)(blurred, NOW) > 2 * jax.jit(texture_error)(LATER, NOW)
