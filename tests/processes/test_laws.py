import math

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tcvbm_jax as tc
from tcvbm_jax.config.methods import SCHEDULES
from tests.processes import oracle

# Rounded first, so that the oracle sees the very times that we do.
TIMES = np.float32([1e-6, 1e-3, 0.3, 0.5, 0.999, 1 - 1e-6, 0.2, 0.6999])
ENDS = np.float32([1, 1, 1, 1, 1, 1, 0.7, 0.7])


def matrix(kind, n):
    factor = np.random.default_rng(n).normal(size=(n, n)) / np.sqrt(n)
    free_ends = tc.laplacian(n) - np.diag(tc.laplacian(n).sum(1))
    return {
        "laplacian": tc.laplacian(n),
        "singular": free_ends,
        "dense": -factor @ factor.T,
        "indefinite": (factor + factor.T) / 2,
    }[kind]


def sequences(n, batch=None, seed=0):
    shape = (3, batch or len(TIMES), n, 2)
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@jax.jit
def both_laws(prior, x0, x_end, b):
    laws = tc.transition(prior, x0, TIMES, b), tc.bridge(prior, x0, x_end, TIMES, ENDS, b)
    return [(law.mean, law.covariance()) for law in laws]


def assert_matches_oracle(A, alpha, f=None, misprinted=False):
    x0, x_end, b = sequences(len(A))
    ours = jax.device_get(both_laws(tc.make_prior(A, 0.1, alpha, f), x0, x_end, b))
    for i, (t, end) in enumerate(zip(TIMES.tolist(), ENDS.tolist(), strict=True)):
        wanted = (
            oracle.transition(A, 0.1, alpha, f, x0[i], t, b[i]),
            oracle.bridge(A, 0.1, alpha, f, x0[i], x_end[i], t, end, b[i], misprinted),
        )
        for (mean, covariance), (true_mean, true_covariance) in zip(ours, wanted, strict=True):
            assert abs(mean[i] - true_mean).max() < 1e-4 * max(1, abs(true_mean).max())
            assert abs(covariance[i] - true_covariance).max() < 1e-4 * abs(true_covariance).max()


@pytest.mark.parametrize("alpha", [0, 1e-6, 1, 10, 100])
@pytest.mark.parametrize("kind", ["laplacian", "singular", "dense"])
@pytest.mark.parametrize("n", [1, 2, 8, 64])
def test_laws_match_the_oracle(n, kind, alpha):
    assert_matches_oracle(matrix(kind, n), alpha)


def test_growing_modes_match_the_oracle():
    assert_matches_oracle(matrix("indefinite", 8), 4)


@pytest.mark.parametrize("alpha", [1, 10])
@pytest.mark.parametrize("name", [name for name in SCHEDULES if name != "constant"])
def test_schedules_of_table_13_match_the_oracle(name, alpha):
    formula = name.replace("^", "**").replace("(1-t)", "*(1-t)").lstrip("*")
    for digit in "2458":
        formula = formula.replace(f"{digit}t", f"{digit}*t")
    assert SCHEDULES[name](0.3) == pytest.approx(eval(formula, {"t": 0.3, "exp": math.exp}))
    assert_matches_oracle(tc.laplacian(8), alpha, SCHEDULES[name])


@pytest.mark.parametrize(("kind", "n"), [("singular", 8), ("dense", 8), ("laplacian", 64)])
def test_a_schedule_matches_the_oracle_on_other_matrices(kind, n):
    assert_matches_oracle(matrix(kind, n), 10, SCHEDULES["exp(-8t)"])


def test_a_schedule_may_jump():
    prior = tc.make_prior([[-1.0]], 1.0, 2.0, lambda t: t < 0.5)
    law = tc.transition(prior, jnp.ones((1, 1)), 1.0)
    assert law.mean.item() == pytest.approx(math.exp(-1))
    assert law.covariance().item() == pytest.approx((1 - math.exp(-2)) / 4 + 0.5, rel=1e-5)


def test_equations_10_and_11_as_printed_are_rejected():
    with pytest.raises(AssertionError):
        assert_matches_oracle(tc.laplacian(8), 1, misprinted=True)
    # By hand, for one mode of rate 4: ε sinh²(2) / (4 sinh 4). As printed it is 2% of that.
    law = tc.bridge(tc.make_prior([[-4.0]], 0.1), jnp.zeros((1, 1)), jnp.zeros((1, 1)), 0.5)
    assert law.covariance().item() == pytest.approx(0.1 * math.sinh(2) ** 2 / 4 / math.sinh(4))


class BridgeTest(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_alpha_0_is_the_brownian_bridge(self):
        x0, x_end, b = sequences(5, 3)
        law = self.variant(tc.bridge)(tc.make_prior(tc.laplacian(5), 2, 0), x0, x_end, 0.25, b=b)
        chex.assert_trees_all_close(law.mean, 0.75 * x0 + 0.25 * x_end, atol=1e-6)
        chex.assert_trees_all_close(law.covariance(), np.tile(0.375 * np.eye(5), (3, 1, 1)))

    @chex.variants(with_jit=True, without_jit=True)
    def test_the_ends_are_exact(self):
        x0, x_end, b = sequences(8, 3)
        draw = self.variant(lambda p, t, end: tc.bridge(p, x0, x_end, t, end, b).from_noise(b))
        for alpha, f in ((1, None), (100, None), (10, SCHEDULES["1-2t"])):
            prior = tc.make_prior(tc.laplacian(8), 0.1, alpha, f)
            for t, end, wanted in (
                (0.0, 1.0, x0),
                (1.0, 1.0, x_end),
                (0.4, 0.4, x_end),
                (0.0, 0.0, x0),
            ):
                np.testing.assert_array_equal(draw(prior, t, end), wanted)
            np.testing.assert_array_equal(tc.transition(prior, x0, 0.0, b).from_noise(b), x0)


@pytest.mark.parametrize(("alpha", "f"), [(0, None), (100, None), (10, SCHEDULES["1-2t"])])
def test_no_gradient_is_nan_at_the_ends(alpha, f):
    x0, x_end, b = sequences(8, 4)

    def total(prior, x0, x_end, t, end, b):
        laws = tc.bridge(prior, x0, x_end, t, end, b), tc.transition(prior, x0, t, b)
        return sum(q.from_noise(b).sum() + q.score(b).sum() + q.covariance().sum() for q in laws)

    prior = tc.make_prior(matrix("singular", 8), 0.1, alpha, f)
    times = jnp.array([0.0, 1.0, 0.5, 0.0]), jnp.array([1.0, 1.0, 0.5, 0.0])
    chex.assert_tree_all_finite(jax.jit(jax.grad(total, range(6)))(prior, x0, x_end, *times, b))


def test_the_gradient_in_time_follows_the_drift():
    x0, _, b = sequences(8, 1)
    prior = tc.make_prior(tc.laplacian(8), 0.1, 2, lambda t: 1 - t)
    for t in (0.0, 0.5, 0.77):
        mean, slope = jax.jvp(lambda t: tc.transition(prior, x0, t, b).mean, (t,), (1.0,))
        wanted = 2 * (1 - t) * (tc.laplacian(8) @ np.array(mean[0]) + b[0])
        np.testing.assert_allclose(slope[0], wanted, rtol=2e-3, atol=1e-4)


@given(st.floats(0, 30), st.floats(0.01, 0.99), st.floats(0.01, 0.99), st.integers(0, 99))
def test_a_bridge_of_a_bridge_is_the_bridge(alpha, later, fraction, seed):
    """So the steps of Algorithm 2 keep the marginals that training draws from."""
    x0, x_end, b = sequences(6, 1, seed)
    prior, t = tc.make_prior(matrix("dense", 6), 0.5, alpha), later * fraction
    law = jax.jit(tc.bridge)
    outer, direct = law(prior, x0, x_end, later, 1.0, b), law(prior, x0, x_end, t, 1.0, b)
    inner = law(prior, x0, outer.mean, t, later, b)
    gain = np.asarray(law(prior, jnp.zeros((1, 6, 6)), jnp.eye(6)[None], t, later).mean)
    chex.assert_trees_all_close(inner.mean, direct.mean, atol=1e-4)
    total = inner.covariance() + gain @ np.asarray(outer.covariance()) @ gain.mT
    chex.assert_trees_all_close(total, direct.covariance(), atol=1e-6)


def test_draws_and_scores_follow_the_covariance():
    prior, x0 = tc.make_prior(tc.laplacian(4), 1, 3), jnp.ones((1, 4, 200_000))
    law = tc.transition(prior, x0, 0.6)
    x, covariance = np.array(law.sample(jax.random.key(0))), np.array(law.covariance()[0])
    np.testing.assert_allclose(np.cov(x[0]), covariance, atol=2e-3)
    np.testing.assert_allclose(x[0].mean(1), law.mean[0, :, 0], atol=4e-3)
    wanted = np.linalg.solve(covariance, np.array(law.mean)[0] - x[0])
    np.testing.assert_allclose(law.score(x)[0], wanted, atol=1e-4)


def test_noise_does_not_depend_on_how_a_batch_is_split():
    prior, x0 = tc.make_prior(tc.laplacian(3)), jnp.zeros((4, 3, 5))
    keys = jax.random.split(jax.random.key(0), 4)

    def draw(key, count):
        return tc.transition(prior, x0[:count], 0.5).sample(key)

    chex.assert_trees_all_close(draw(keys, 4)[2:], draw(keys[2:], 2), atol=1e-6)
    chex.assert_trees_all_close(draw(keys[0], 4)[:2], draw(keys[0], 2), atol=1e-6)
    chex.assert_trees_all_equal(draw(jax.random.PRNGKey(1), 2), draw(jax.random.key(1), 2))
    assert not np.allclose(*draw(keys[0], 2))


def test_vmap_over_time_equals_a_batch_of_times():
    prior, (x0, x_end, _) = tc.make_prior(tc.laplacian(3)), sequences(3)
    mapped = jax.vmap(lambda a, c, t: tc.bridge(prior, a[None], c[None], t).mean[0])
    wanted = tc.bridge(prior, x0, x_end, TIMES).mean
    chex.assert_trees_all_close(mapped(x0, x_end, TIMES), wanted, atol=1e-6)


def test_products_keep_full_precision_and_nothing_is_decomposed_again():
    x0, x_end, b = sequences(3)
    trace = jax.make_jaxpr(lambda p: tc.bridge(p, x0, x_end, 0.5, b=b).from_noise(b))
    text = str(trace(tc.make_prior(tc.laplacian(3))))
    assert text.count("dot_general") == text.count("precision=(Precision.HIGHEST") > 0
    assert "eigh" not in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 1], [2, 0]],), r"symmetric, but A\[0, 1\] is 1"),
        ((np.ones((2, 3)),), "square"),
        (([[np.nan]],), "finite"),
        (([[-1]], 0), "epsilon"),
        (([[-1]], 1, -1), "alpha"),
        (([[1]], 1, 100), "grows"),
        (([[-4]], 1, 100, lambda t: 1 - 2 * t), "grows"),
        (([[-1]], 1, 1, lambda t: np.nan), r"f\(t\)"),
    ],
)
def test_a_bad_prior_is_refused(arguments, message):
    with pytest.raises(tc.InputError, match=message):
        tc.make_prior(*arguments)


def test_bad_shapes_and_times_are_refused():
    prior, x = tc.make_prior(tc.laplacian(3)), jnp.zeros((2, 3, 4))
    with pytest.raises(tc.InputError, match="couples 3 frames"):
        tc.transition(prior, x[:, :2], 0.5)
    with pytest.raises(tc.InputError, match="x_end has shape"):
        tc.bridge(prior, x, x[:1], 0.5)
    with pytest.raises(tc.InputError, match="scalar or"):
        tc.bridge(prior, x, x, jnp.ones(3))
    with pytest.raises(tc.InputError, match="t_end"):
        tc.bridge(prior, x, x, 0.8, 0.5)
    with pytest.raises(tc.InputError, match="t_end"):
        tc.transition(prior, x, 1.5)


def test_a_large_batch_has_the_mean_of_the_oracle():
    A, (x0, x_end, b) = tc.laplacian(4), np.random.default_rng(0).normal(size=(3, 17, 4, 4096))
    mean = jax.jit(tc.bridge)(tc.make_prior(A), x0, x_end, 0.3, b=b).mean
    np.testing.assert_allclose(
        mean, oracle.bridge(A, 0.1, 1, None, x0, x_end, 0.3, 1, b)[0], atol=1e-5
    )


def test_large_examples_draw_the_noise_of_their_own_keys():
    keys, x = jax.random.split(jax.random.key(0), 3), jnp.ones((3, 4, 64, 64))
    law = tc.bridge(tc.make_prior(tc.laplacian(4)), x, -x, jnp.array([0.2, 0.5, 0.9]))
    noise = jnp.stack([jax.random.normal(key, x.shape[1:]) for key in keys])
    np.testing.assert_allclose(law.sample(keys), law.from_noise(noise), atol=1e-6)
