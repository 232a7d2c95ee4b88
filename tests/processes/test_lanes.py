"""The prior along tracks, against one dense matrix over every pixel of every frame."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.linalg import expm

import tcvbm_jax as tc
from tcvbm_jax.motion.tracks import follow
from tcvbm_jax.processes.gaussian import per_mode
from tcvbm_jax.processes.lanes import Tracks, decompose
from tcvbm_jax.processes.laws import marginal
from tcvbm_jax.processes.prior import free_laplacian
from tests.processes import oracle

N, H, W = SHAPE = (5, 3, 4)
ALPHA, EPSILON, T = 3.0, 0.1, 0.4


def dense(flow, linked, free):
    """Joins each pixel to the one that it came from. Of several claims, the last one holds."""
    claims, A = {}, np.zeros((*SHAPE, *SHAPE))
    for n, y, x in np.ndindex(SHAPE):
        before = (n - 1, y + flow[n, y, x, 0], x + flow[n, y, x, 1])
        if linked[n, y, x] and all(0 <= i < size for i, size in zip(before, SHAPE, strict=True)):
            claims[before] = (n, y, x)
    for before, after in claims.items():
        A[*before, *after] = A[*after, *before] = 1
    A = A.reshape(N * H * W, -1)
    return A - np.diag(A.sum(1) if free else np.full(len(A), 2))


@jax.jit(static_argnums=0)
def law(matrix, flow, linked, x0, x_end):
    """The bridge's mean, a root of its covariance, and its variances, all as frames."""
    prior, bases = tc.make_prior(matrix(N), EPSILON, ALPHA), decompose(matrix, N)
    lanes = jax.vmap(follow)(flow[None], linked[None])
    x0, x_end = (lanes.to_modes(bases, x[None]) for x in (x0, x_end))
    found = marginal(lanes.process(prior, bases, x0), x_end, jnp.full(1, T)).given(x0)

    def drawn(z):
        return lanes.to_frames(bases, found.from_noise(lanes.to_modes(bases, z))).ravel()

    mean, units = drawn(0 * x0), jnp.eye(N * H * W).reshape(-1, 1, *SHAPE)
    return mean, jax.vmap(drawn)(units) - mean[None], lanes.diagonal(bases, found.variances)


@pytest.mark.parametrize("matrix", [tc.laplacian, free_laplacian])
@pytest.mark.parametrize("motion", ["pan", "cut", *range(4)])
def test_the_bridge_along_tracks_is_that_of_the_dense_matrix(matrix, motion):
    rng = np.random.default_rng(0 if isinstance(motion, str) else motion)
    flow, linked = rng.integers(-1, 2, (*SHAPE, 2)), rng.random(SHAPE) < 0.85
    if isinstance(motion, str):
        flow[:], linked[:], linked[2] = (0, 1), True, motion == "pan"
    x0, x_end = rng.normal(size=(2, *SHAPE))
    A, ends = dense(flow, linked, matrix is free_laplacian), (x0.ravel(), x_end.ravel())
    wanted, covariance = oracle.bridge(A, EPSILON, ALPHA, None, *ends, T, 1, np.zeros(len(A)))
    mean, root, variances = law(
        matrix, flow + rng.uniform(-0.4, 0.4, flow.shape), linked, x0, x_end
    )
    np.testing.assert_allclose(mean, wanted, atol=1e-5)
    np.testing.assert_allclose(np.dot(root.T, root), covariance, atol=1e-6)
    np.testing.assert_allclose(variances.ravel(), np.diag(covariance), atol=1e-6)


def test_frames_are_scaled_as_by_a_function_of_the_dense_matrix():
    rng, bases = np.random.default_rng(0), decompose(tc.laplacian, N)
    flow, linked = rng.integers(-1, 2, (*SHAPE, 2)), rng.random(SHAPE) < 0.85
    x, lanes = rng.normal(size=(1, *SHAPE, 2)), jax.vmap(follow)(flow[None], linked[None])
    made = jax.jit(per_mode)(Tracks(lanes, bases), np.exp(bases.eigenvalues)[None], x)
    wanted = expm(dense(flow, linked, False)) @ x.reshape(-1, 2)
    np.testing.assert_allclose(made, wanted.reshape(x.shape), atol=1e-5)


def test_a_coarse_flow_serves_all_the_pixels_that_it_covers():
    rng = np.random.default_rng(0)
    flow, linked = rng.integers(-2, 3, (*SHAPE, 2)), rng.random(SHAPE) < 0.85
    fine = (x.repeat(2, 1).repeat(2, 2)[:, :5] for x in (flow, linked))
    made = jax.jit(follow, static_argnums=2)(flow, linked, (5, 8))
    np.testing.assert_array_equal(made[:3], jax.jit(follow)(*fine)[:3])


def test_without_motion_it_is_the_papers_prior():
    x0, x_end = np.random.default_rng(0).normal(size=(2, *SHAPE))
    mean, root, _ = law(tc.laplacian, np.zeros((*SHAPE, 2)), np.ones(SHAPE, bool), x0, x_end)
    wanted = tc.bridge(tc.make_prior(tc.laplacian(N), EPSILON, ALPHA), x0[None], x_end[None], T)
    np.testing.assert_allclose(mean, wanted.mean.ravel(), atol=1e-5)
    np.testing.assert_allclose(
        np.dot(root.T, root), np.kron(wanted.covariance()[0], np.eye(H * W)), atol=1e-6
    )
