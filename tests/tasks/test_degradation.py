import jax
import numpy as np
from PIL import Image

from tcvbm_jax.data.shrinking import compress
from tcvbm_jax.tasks.degradation import degrade
from tests.media.files import scene


def test_degraded_clips_vary_around_what_real_filters_give():
    clip, keys = scene(1, 72, 88, blur=3), jax.random.split(jax.random.key(0), 64)
    made = jax.jit(jax.vmap(lambda key: degrade(key, clip / 127.5 - 1, 4)))(keys)
    made = (np.asarray(made) + 1) * 127.5
    np.testing.assert_allclose(made, made.round(), atol=1e-3)
    for kernel in (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.BOX):
        errors = abs(made - Image.fromarray(clip[0]).resize((22, 18), kernel)).mean((1, 2, 3, 4))
        assert errors.min() < 0.6 and 3 < errors.max() < 20


def test_compression_leaves_colours_in_their_place():
    clip, places = np.full((2, 16, 32, 3), 100, np.uint8), np.arange(32)
    clip[..., 2] = 100 + 80 * np.exp(-((places - 15) ** 2) / 18)
    red, _, blue = compress(clip, "libx264", {"crf": "1"})[1, 8].T / 1
    assert abs(np.average(places, weights=blue - red - blue[0] + red[0]) - 15) < 0.1
