import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.processes.diffusion import make_diffusion
from tcvbm_jax.processes.laws import marginal
from tcvbm_jax.processes.levels import level_grid, noise_level, spread
from tcvbm_jax.processes.samplers import Path, next_state
from tests.helpers import FIXTURES
from tests.processes import oracle

MEAN, END, B = np.array([[1.0, -0.5, 0.2], [0.3, 0.3, -1.0], [0.5, 0.0, 1.0]])[..., None]
COVARIANCE = np.array([[0.3, 0.2, 0.0], [0.2, 0.4, -0.1], [0.0, -0.1, 0.2]])
TIMES = np.cos(np.linspace(0, np.pi / 2, 401)) ** 2


@functools.cache
def ideal_predictor():
    """E[X_0 | X_t] = offset + gain X_t at each time, from the oracle's bridge."""
    A, eye = tc.laplacian(3), np.eye(3)
    gains, offsets = [0 * eye], [MEAN]
    for t in TIMES[1:-1]:
        centre, noise = oracle.bridge(A, 1, 1, None, np.hstack([MEAN, MEAN + eye]), END, t, 1, B)
        slope = centre[:, 1:] - centre[:, :1]
        gains.append(COVARIANCE @ slope.T @ np.linalg.inv(slope @ COVARIANCE @ slope.T + noise))
        offsets.append(MEAN - gains[-1] @ centre[:, :1])
    return jnp.asarray(np.array(offsets)), jnp.asarray(np.array(gains))


@pytest.mark.parametrize("sampler", ["ancestral", "implicit", "implicit:0.6", "multistep:1"])
@pytest.mark.usefixtures("optimised")
def test_the_ideal_predictor_recovers_a_known_gaussian(sampler):
    (offsets, gains), prior = ideal_predictor(), tc.make_prior(tc.laplacian(3), 1)

    def predict_x0(x, t):
        index = abs(TIMES[:-1] - t[0]).argmin()
        return (offsets[index] + gains[index] @ x[0])[None]

    x_end, b = (np.tile(np.float32(x), (1, 1, 40_000)) for x in (END, B))
    x = tc.sample(jax.random.key(0), prior, predict_x0, x_end, TIMES, b, sampler)[0]
    np.testing.assert_allclose(x.mean(1), MEAN[:, 0], atol=0.012)
    np.testing.assert_allclose(np.cov(x), COVARIANCE, atol=0.015)


@pytest.mark.parametrize(("steps", "high", "low"), [(2, 10, 1.2), (4, 10, 0.6), (60, 50, 0.02)])
def test_the_spread_is_that_of_the_ideal_predictors_samples(steps, high, low):
    """On Brownian motion, X_t is (1 − t) X_0 plus noise of variance t (1 − t), so E[X_0] is X_t."""
    prior = tc.make_prior(np.zeros((1, 1)), 1)
    times, x_end = level_grid(prior, steps, high, low), np.zeros((1, 1, 40_000), np.float32)
    x = tc.sample(jax.random.key(0), prior, lambda x, t: x, x_end, times, sampler="implicit")
    assert float(spread(prior, times)) == pytest.approx(float(x.std()), rel=0.015)


@pytest.mark.parametrize("eta", [0, 0.5, 0.9])
def test_a_step_keeps_the_bridges_marginal_and_adds_its_share_of_noise(eta):
    A, (x0, x_end, b) = tc.laplacian(3), np.random.default_rng(0).normal(size=(3, 3, 1))
    now, then = (oracle.bridge(A, 0.5, 2, None, x0, x_end, t, 0.9, b) for t in (0.6, 0.3))
    ancestral = oracle.bridge(A, 0.5, 2, None, x0, x_end, 0.3, 0.6, b)[1]
    x = np.float32(now[0] + np.eye(3, 4, 1))[None]  # The mean, and a unit step along each frame.
    x0, x_end, b = (np.tile(np.float32(z), (1, 1, 4)) for z in (x0, x_end, b))
    law = next_state(Path(tc.make_prior(A, 0.5, 2), x_end, 0.9, b), eta, x, x0, 0.6, 0.3)
    mean, fresh = np.asarray(law.mean[0]), np.asarray(law.covariance()[0])
    slope = mean[:, 1:] - mean[:, :1]
    np.testing.assert_allclose(mean[:, :1], then[0], atol=1e-5)
    np.testing.assert_allclose(slope @ now[1] @ slope.T + fresh, then[1], atol=1e-5)
    np.testing.assert_allclose(fresh, eta**2 * ancestral, atol=1e-5)


@pytest.mark.parametrize(("sampler", "order"), [("implicit", 1), ("multistep", 2)])
def test_the_error_falls_with_the_order(sampler, order):
    """For X_0 ~ N(0, 1), the exact flow keeps X_t / √(c² + s²) constant in each mode."""
    process, x = make_diffusion(1), jnp.ones((1, 1))

    def predict_x0(x, t):
        return marginal(process, x, t).signal * x

    def error(steps):
        times = level_grid(process, steps + 2, 8, 0.2)[1:-1]
        return abs(tc.sample(jax.random.key(0), process, predict_x0, x, times, None, sampler) - 1)

    assert np.log2(error(20) / error(40)).item() == pytest.approx(order, abs=0.25)


@pytest.mark.parametrize("sampler", ["euler", "implicit:2", "implicit:", "implicit:nan"])
def test_an_unknown_sampler_is_named(sampler):
    with pytest.raises(tc.InputError, match="ancestral, implicit, multistep"):
        tc.sample(jax.random.key(0), None, None, None, [1, 0], sampler=sampler)


def test_the_sampler_is_traced_once_and_ends_on_the_prediction():
    chex.clear_trace_counter()

    @chex.assert_max_traces(n=1)
    def predict_x0(x, t):
        chex.assert_shape(t, (2,))
        return jnp.full_like(x, 0.25)

    run = jax.jit(lambda key, prior, x: tc.sample(key, prior, predict_x0, x, np.linspace(1, 0, 50)))
    for seed in range(2):
        prior = tc.make_prior(tc.laplacian(4), 1 + seed, 1 + seed)
        np.testing.assert_array_equal(run(jax.random.key(seed), prior, jnp.ones((2, 4, 3))), 0.25)


@pytest.mark.parametrize("times", [[0.0, 1.0], [1.0], [2.0, 0.0]])
def test_times_must_fall(times):
    with pytest.raises(tc.InputError, match="times must"):
        tc.sample(jax.random.key(0), tc.make_prior([[0]]), None, jnp.ones((1, 1)), times)


def test_ddpm_and_ddim_steps_match_diffusers():
    """benchmarks/record_diffusers.py recorded these steps."""
    record, process = np.load(FIXTURES / "diffusers_steps.npz"), make_diffusion(3)
    x, x0, z = record["x"], record["x0"], record["z"]
    t, t_next = record["t"], record["t_next"]
    noisy = tc.transition(process, x0, t).from_noise(z)
    ddpm = tc.bridge(process, x0, x, t_next, t).from_noise(z)
    ddim = next_state(Path(process, x, 1.0, None), 0, x, x0, t, t_next).from_noise(z)
    for name, ours in {"noisy": noisy, "ddpm": ddpm, "ddim": ddim}.items():
        np.testing.assert_allclose(ours, record[name], atol=2e-4, err_msg=name)


def test_levels_are_those_of_a_brownian_bridge():
    times = level_grid(tc.make_prior(tc.laplacian(4), 0.1, 0), 4, 4.0, 0.25)
    squares = np.array([4, 1, 0.25]) ** 2
    np.testing.assert_allclose(times, [1, *(squares / (squares + 0.1)), 0], atol=1e-3)


@pytest.mark.parametrize("alpha", [1, 10, 100, None])
def test_a_grid_has_the_levels_asked_for(alpha):
    process = make_diffusion(8) if alpha is None else tc.make_prior(tc.laplacian(8), 0.1, alpha)
    times = level_grid(process, 20, 60, 0.1)
    assert (np.diff(times) < 0).all()
    levels = noise_level(marginal(process, jnp.zeros((19, 8)), times[1:-1]))
    np.testing.assert_allclose(levels, np.geomspace(60, 0.1, 19), rtol=0.02)
