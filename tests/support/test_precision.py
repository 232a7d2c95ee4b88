import jax
import numpy as np
import pytest

from tcvbm_jax.support import precision

LEVEL = "xla_backend_optimization_level"


def test_a_level_is_asked_for_unless_the_user_has_turned_optimisation_off(request):
    assert precision.compiler_options("float32", 1) == ()
    request.getfixturevalue("optimised")
    assert precision.compiler_options("float32", 1) == ((LEVEL, 1),)
    assert precision.compiler_options("float32") == ()


@pytest.mark.parametrize("options", [(), ((LEVEL, 1),)])
def test_a_step_takes_over_its_state_with_options_or_without(options):
    def add(state, x):
        return state + jax.lax.psum(x, "batch")

    step, x = precision.pmap(add, options, (0,), in_axes=(None, 0)), np.float32([[1, 2, 3]])
    first = step(np.zeros(3, np.float32), x)
    np.testing.assert_array_equal(step(first, x), [2, 4, 6])
    assert first.is_deleted()


def test_options_reach_the_compiler():
    with pytest.raises(jax.errors.JaxRuntimeError, match="no_such_option"):
        precision.pmap(lambda x: 2 * x, (("no_such_option", 1),))(np.ones(1))
