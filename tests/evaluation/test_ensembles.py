import itertools

import numpy as np
import pytest

from tcvbm_jax.evaluation.metrics.ensembles import crps, ranks, spread

RNG = np.random.default_rng(0)


def test_the_crps_is_its_definition_where_the_truth_is_known():
    samples, truth = RNG.normal(size=(5, 30)), np.append(RNG.normal(size=29), np.nan)
    apart = np.mean([abs(a - b)[:29] for a, b in itertools.permutations(samples, 2)])
    assert crps(samples, truth) == pytest.approx(
        abs(samples - truth[None])[:, :29].mean() - apart / 2
    )


@pytest.mark.parametrize("count", [2, 8])
def test_a_calibrated_ensemble_of_any_size_scores_as_its_law_does(count):
    truth, *samples = RNG.normal(size=(count + 1, 100_000))
    samples = np.stack(samples)
    assert crps(samples, truth) == pytest.approx(np.pi**-0.5, rel=0.02)
    assert spread(samples, truth) == pytest.approx(1, rel=0.02)
    for floor in (-np.inf, 0):  # Half of all values tie at 0.
        shares = ranks(np.maximum(samples, floor), np.maximum(truth, floor))
        np.testing.assert_allclose(shares, 1 / (count + 1), rtol=0.03)
    assert spread(samples / 2, truth) < 0.6 and ranks(samples + 9, truth)[0] == 1
