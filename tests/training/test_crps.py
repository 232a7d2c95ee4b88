import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tcvbm_jax.training.crps import FAIR, crps

NOISE = np.float32(np.random.default_rng(0).normal(size=(3, 256, 4, 16, 16, 1)))
SHARED = np.broadcast_to(NOISE[:, :, :1, :1, :1], NOISE.shape)


@jax.jit
def loss(samples, truth, floor=-np.inf, known=True):
    return crps(lambda x: jnp.maximum(x, floor), known, samples, truth, 1.0)


def test_it_is_the_closed_form_for_gaussians():
    """E|z − z′| is 2 / √π. A mean of n values has 1 / √n of that."""
    scales = 1 + (1 / 4 + 1 / 8) / 2 + (1 / 16 + 1 / 32) / 2
    wanted = scales * 2 / np.sqrt(np.pi) * (1 - FAIR / 2)
    assert loss(NOISE[:2], NOISE[2]) == pytest.approx(wanted, rel=0.01)


def test_the_true_law_scores_best():
    truth, right = SHARED[2], SHARED[:2]
    wrong = (0.5 * right, 2 * right, right + 0.7, NOISE[:2])  # The last is right pixel by pixel.
    assert loss(right, truth) < min(loss(x, truth) for x in wrong)


def test_samples_below_the_floor_are_pulled_up_only_by_a_truth_above_it():
    pull, below, dry = jax.jit(jax.grad(loss)), -abs(NOISE[:2]) - 1, np.zeros_like(NOISE[2])
    assert loss(below, dry, 0.0) == 0 and not pull(below, dry, 0.0).any()
    assert (pull(below, dry + 1, 0.0) < 0).all()
    assert not pull(below, dry + 1, 0.0, dry > 0).any()
