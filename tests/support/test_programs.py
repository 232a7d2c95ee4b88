import jax
import numpy as np
import pytest

from tcvbm_jax.support import programs


@pytest.fixture
def traced(tmp_path, monkeypatch):
    """Calls a function as a new run would, and says whether it had to be traced."""
    calls, before = [], jax.config.jax_compilation_cache_dir

    def scaled(factor, parts):
        calls.append(None)
        return factor * parts["x"]

    def call(factor, x):
        calls.clear()
        made = jax.jit(lambda x: programs.remembered(scaled)(factor, {"x": x}))(x)
        np.testing.assert_array_equal(made, factor * x)
        return bool(calls)

    monkeypatch.setattr(programs, "programs_folder", lambda: tmp_path)
    jax.config.update("jax_compilation_cache_dir", str(tmp_path))
    yield call
    jax.config.update("jax_compilation_cache_dir", before)


def test_it_is_traced_again_only_when_something_that_shapes_it_changes(traced, monkeypatch):
    assert traced(2, np.ones(3)) and not traced(2, np.arange(3.0))
    assert traced(3, np.ones(3)) and traced(2, np.ones(4)) and traced(2, np.ones(3, int))
    with jax.default_matmul_precision("highest"):
        assert traced(2, np.ones(3))
    monkeypatch.setattr(programs, "_code", lambda: "edited")
    assert traced(2, np.ones(3))


def test_a_damaged_program_is_replaced(traced, tmp_path):
    traced(2, np.ones(3))
    (path,) = tmp_path.glob("traced-*")
    path.write_bytes(path.read_bytes()[:-9])
    assert traced(2, np.ones(3)) and not traced(2, np.ones(3))


def test_nothing_is_kept_in_a_process_that_did_not_ask(traced, tmp_path):
    jax.config.update("jax_compilation_cache_dir", None)
    assert traced(2, np.ones(3)) and not list(tmp_path.glob("traced-*"))
