import jax
import numpy as np
import pytest
from scipy.ndimage import convolve, map_coordinates

from tcvbm_jax.motion.flow import estimate_flow
from tcvbm_jax.motion.images import blur
from tcvbm_jax.motion.search import search
from tcvbm_jax.motion.warping import CUBIC, SPLINE, splat, spline, warp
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


@pytest.mark.parametrize("shift", [0, 0.3, -1.5])
def test_a_spline_moves_a_fine_wave_that_a_cubic_would_blur(shift):
    y, x = np.indices((1, 30, 30, 1))[1:3]
    made = warp(spline(np.float32(np.sin(1.5 * x + y))), np.full((2, 1, 30, 30, 1), shift), SPLINE)
    wanted = np.sin(1.5 * (x + shift) + y + shift)
    np.testing.assert_allclose(made[:, 8:-8, 8:-8], wanted[:, 8:-8, 8:-8], atol=0.01)


@pytest.mark.parametrize("speed", [0, 1, 9])
def test_a_known_motion_is_found(speed):
    layers = [scene(2, 96, 96, 1, speed=speed, blur=x) / 255 - 0.5 for x in (1.5, 6)]
    first, last = np.float32(sum(layers))[:, None]
    flow = jax.jit(estimate_flow)(first, last)[:, 0, 24:-24, 24:-24, 0]
    assert abs(flow - np.reshape([0, -speed], (2, 1, 1))).mean() < 0.1


@pytest.mark.parametrize("sides", [(1, 1), (2, 5), (6, 3)])
def test_a_blur_is_scipys(sides):
    image, taps = RNG.normal(size=(*sides, 2)), np.outer([1, 2, 1], [1, 2, 1])[..., None] / 16
    np.testing.assert_allclose(blur(image), convolve(image, taps, mode="nearest"), atol=1e-6)


def test_the_better_match_wins_where_two_pixels_land_together():
    flow, cost = np.zeros((2, 1, 9, 12, 1), np.float32), np.full((1, 9, 12, 1), 10.0)
    flow[1, :, 3:6, 1:4], cost[:, 3:6, 1:4] = 6, 0
    made = jax.jit(splat)(flow, flow, cost)[1, 0, 4, :, 0]
    np.testing.assert_allclose(
        made[np.array([2, 5, 8])], [6, 0, 6], atol=0.01
    )  # The first is a hole.


def test_the_search_finds_100_pixels_at_1080p():
    texture = sum(scene(2, 1080, 1920, 1, speed=100, blur=x) / 255 - 0.5 for x in (3, 12))
    flows = search(np.float32(texture)[None])[0, :, :, 50:-50, 100:-100]
    assert abs(flows - [0, -100]).mean((1, 2, 3, 4)).max() < 1


@pytest.mark.parametrize("sides", [(1, 1), (3, 700), (700, 33)])
def test_the_search_takes_any_size_and_is_the_same_when_traced(sides):
    pairs = np.float32(scene(2, *sides)[None] / 127.5 - 1)
    np.testing.assert_array_equal(jax.jit(search)(pairs), search(pairs))
