"""Planes of 2 x 2 blocks, against SciPy on whole images."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from einops import rearrange
from scipy.ndimage import convolve, map_coordinates, zoom

from tcvbm_jax.motion.blocks import blur_blocks, double_to_blocks, move_blocks

RNG = np.random.default_rng(0)


@jax.jit
def moved(images, flow):
    blocks = move_blocks(images, jnp.stack([-flow, flow]))
    return rearrange(blocks[1], "c i j b h w 1 -> b (h i) (w j) c")


@pytest.mark.parametrize(("channels", "backend"), [(1, "cpu"), (3, "cpu"), (2, "gpu")])
def test_each_block_goes_by_its_own_whole_pixels_and_edges_go_on(channels, backend, monkeypatch):
    monkeypatch.setattr("jax.default_backend", lambda: backend)
    inner = RNG.normal(size=(2, 6, 8, channels))
    images = np.pad(inner, ((0, 0), (8, 8), (8, 8), (0, 0)), "edge")
    flow = RNG.integers(-15, 16, (2, 2, 11, 12, 1))
    places = np.indices(images.shape)
    places[1:3] += flow.repeat(2, 2).repeat(2, 3)
    wanted = map_coordinates(images, places, order=0, mode="nearest")
    np.testing.assert_allclose(moved(images, np.float32(flow)), wanted, atol=2e-3)


def test_a_fine_wave_moves_by_parts_of_a_pixel():
    (y, x), flow = np.indices((1, 30, 30, 1))[1:3], RNG.uniform(-2, 2, (2, 1, 15, 15, 1))
    down, across = flow.repeat(2, 2).repeat(2, 3)
    made, wanted = moved(np.sin(1.5 * x + y), flow), np.sin(1.5 * (x + across) + y + down)
    np.testing.assert_allclose(made[:, 8:-8, 8:-8], wanted[:, 8:-8, 8:-8], atol=0.01)


@pytest.mark.parametrize("sides", [(1, 1), (3, 5)])
def test_blurring_and_doubling_are_scipys(sides):
    def whole(blocks):
        return rearrange(np.asarray(blocks), "i j h w 1 -> (h i) (w j)")

    blocks, taps = RNG.normal(size=(2, 2, *sides, 1)), np.outer([1, 2, 1], [1, 2, 1]) / 16
    blurred = convolve(whole(blocks), taps, mode="nearest")
    np.testing.assert_allclose(whole(jax.jit(blur_blocks)(blocks)), blurred, atol=1e-6)
    doubled = zoom(blocks[0, 0, ..., 0], 2, order=1, mode="nearest", grid_mode=True)
    np.testing.assert_allclose(whole(jax.jit(double_to_blocks)(blocks[0, 0])), doubled, atol=1e-6)
