import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import tcvbm_jax as tc
from tcvbm_jax.model.assembly import init_params, make_predictor
from tcvbm_jax.training.examples import Example
from tcvbm_jax.training.objective import Objective
from tcvbm_jax.training.optimizers import learning_rate
from tcvbm_jax.training.step import initial_state, make_step
from tests.helpers import drifting_clips, tiny

KEY, CLIPS = jax.random.key(0), drifting_clips(4, frames=4)
PLAIN = Objective(True, 1, 1, 0, False)


class Constant(nn.Module):
    @nn.compact
    def __call__(self, inputs):
        return jnp.zeros_like(inputs.x) + self.param("value", nn.initializers.zeros, ())


def constant_model():
    predictor = make_predictor(tiny("", network__precondition=False), network=Constant())
    return predictor, init_params(predictor, KEY, CLIPS.shape[1:])


def prepared(optimizer, objective=PLAIN):
    predictor, params = constant_model()
    return make_step(predictor, objective, optimizer, KEY, 4, 2, 0.5), initial_state(
        params, optimizer
    )


def test_two_steps_by_hand_traced_once_with_the_state_donated():
    chex.clear_trace_counter()
    sgd = optax.sgd(0.25)
    step, state = prepared(
        optax.GradientTransformation(sgd.init, chex.assert_max_traces(sgd.update, 1))
    )
    x0 = CLIPS[:, 1:-1] / 127.5 - 1
    first, report = step(state, Example(None, CLIPS), 0)
    assert report.loss == pytest.approx(np.square(x0).mean(), rel=1e-5)
    second, _ = step(first, Example(None, CLIPS), 0)
    assert first.params["value"].is_deleted()
    # Each step halves the distance to the mean. The average weighs them 1 : 2.
    assert second.params["value"] == pytest.approx(0.75 * x0.mean(), rel=1e-5)
    assert second.ema["value"] == pytest.approx((0.5 + 2 * 0.75) / 3 * x0.mean(), rel=1e-5)
    step(second, Example(None, CLIPS), 0)


@pytest.mark.parametrize(("rate", "pixel"), [(0.1, np.nan), (np.inf, 0.5)])
def test_a_non_finite_loss_or_update_changes_nothing_but_the_step(rate, pixel):
    step, state = prepared(optax.adam(rate))
    clips = np.float32(CLIPS / 255)
    clips[3, 1, 0, 0] = pixel
    after, report = step(state, Example(None, clips), 0)
    assert not report.applied
    chex.assert_trees_all_equal(jax.device_get(after), state._replace(step=np.int32(1)))


@pytest.mark.parametrize(("value", "forgiven"), [(-1.5, 0), (-0.5, 0.25)])
def test_only_overshoot_of_a_saturated_pixel_is_forgiven(value, forgiven):
    black, keys = jnp.zeros((1, 4, 4, 4, 1)), jax.random.split(KEY, 1)
    arguments = (
        {"value": jnp.float32(value)},
        constant_model()[0],
        keys,
        jnp.full(1, 0.5),
        Example(None, black),
    )
    assert jax.jit(PLAIN.loss)(*arguments) == pytest.approx(0.25)
    assert jax.jit(Objective(True, 1, 1, 0, True).loss)(*arguments) == pytest.approx(forgiven)


def test_times_have_the_stated_law():
    prior, quantiles = tc.make_prior(tc.laplacian(2), 0.1, 0), (np.arange(10_000) + 0.5) / 10_000
    t = np.float64(Objective(False, 2, 0.7, 0.2, False).times(prior, quantiles))
    assert (t == 1).mean() == pytest.approx(0.2)
    log_levels = np.log(0.1 * t[t < 1] / (1 - t[t < 1])) / 2
    assert (log_levels.mean(), log_levels.std()) == pytest.approx((np.log(2), 0.7), abs=0.01)
    np.testing.assert_allclose(PLAIN.times(prior, quantiles), quantiles, atol=1e-6)


def test_the_learning_rate_rises_holds_and_falls():
    assert [*map(learning_rate(4, 8, 2, 0.5), range(8))] == [2, 4, 4, 4, 4, 3, 2, 1]
    assert [*map(learning_rate(4, 3, 0, 0), range(3))] == [4, 4, 4]
