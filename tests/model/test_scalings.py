import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.model import scalings
from tcvbm_jax.processes.diffusion import make_diffusion
from tcvbm_jax.processes.gaussian import per_mode
from tcvbm_jax.processes.laws import marginal
from tcvbm_jax.tasks.task import Context

GUESS, X_END, B, DETAIL, Z = np.float32(np.random.default_rng(0).normal(size=(5, 3, 4, 20_000)))
X0, CONTEXT = GUESS + 0.5 * DETAIL, Context(None, None, GUESS, None, B)
TIMES = jnp.array([0.01, 0.5, 0.99])


@pytest.mark.parametrize("alpha", [0, 1, 10, None])
def test_preconditioning_gives_unit_inputs_and_unit_targets_that_are_uncorrelated(alpha):
    process = make_diffusion(4) if alpha is None else tc.make_prior(tc.laplacian(4), 1, alpha)
    channel = marginal(process, X_END, TIMES, B)
    scaled = scalings.preconditioned(channel, channel.given(X0).from_noise(Z), CONTEXT, 0.5)
    target = per_mode(process.modes, 1 / scaled.gain, X0 - scaled.base)
    for x, y in zip(scaled.x, target, strict=True):
        np.testing.assert_allclose(np.cov(x, y), np.eye(8), atol=0.04)


def test_at_the_end_of_a_bridge_the_network_sees_nothing_and_adds_to_the_guess():
    channel = marginal(tc.make_prior(tc.laplacian(4)), X_END, 1.0, B)
    scaled = scalings.preconditioned(channel, X_END, CONTEXT, 0.5)
    jax.tree.map(
        np.testing.assert_array_equal, (scaled.x, scaled.base, scaled.gain), (0, GUESS, 0.5)
    )


def test_the_true_noise_gives_the_true_frames():
    channel = marginal(make_diffusion(4), X_END, TIMES)
    scaled = scalings.added_noise(channel, channel.given(X0).from_noise(Z), CONTEXT, 0.5)
    np.testing.assert_allclose(scaled.base + scaled.gain[..., None] * Z, X0, atol=1e-3)
