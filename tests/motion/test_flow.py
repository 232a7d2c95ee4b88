import jax
import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from tcvbm_jax.motion.flow import estimate_flow
from tcvbm_jax.motion.warping import CUBIC, warp
from tests.media.files import scene

RNG = np.random.default_rng(0)


def test_a_linear_warp_is_scipys():
    image, flow = RNG.normal(size=(2, 5, 7, 2)), RNG.normal(0, 3, (2, 2, 5, 7, 1))
    places = np.indices(image.shape, float)
    places[1:3] += flow
    wanted = map_coordinates(image, places, order=1, mode="nearest")
    np.testing.assert_allclose(jax.jit(warp)(image, flow), wanted, atol=1e-5)


def test_a_cubic_warp_is_exact_on_a_quadratic():
    (y, x), flow = np.indices((1, 9, 9, 1))[1:3], RNG.uniform(-1, 1, (2, 1, 9, 9, 1))
    made = jax.jit(warp, static_argnums=2)(np.float32(y * x + x**2), flow, CUBIC)
    wanted = (y + flow[0]) * (x + flow[1]) + (x + flow[1]) ** 2
    np.testing.assert_allclose(made[:, 2:-2, 2:-2], wanted[:, 2:-2, 2:-2], atol=1e-3)


@pytest.mark.parametrize("speed", [0, 1, 9])
def test_a_known_motion_is_found(speed):
    layers = [scene(2, 96, 96, 1, speed=speed, blur=blur) / 255 - 0.5 for blur in (1.5, 6)]
    first, last = np.float32(sum(layers))[:, None]
    flow = jax.jit(estimate_flow)(first, last)[:, 0, 24:-24, 24:-24, 0]
    assert abs(flow - np.reshape([0, -speed], (2, 1, 1))).mean() < 0.1
