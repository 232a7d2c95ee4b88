import logging
import os
import shutil

import jax
import numpy as np
import pytest
from hypothesis import settings

import tcvbm_jax as tc
from tcvbm_jax.model.predictors.blended import BlendedPredictor
from tcvbm_jax.model.predictors.fused import FusedPredictor
from tcvbm_jax.support import runtime
from tests.helpers import drifting_clips, tiny

# Most tests compile much and compute little. This halves the time to compile, in commands too.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
jax.config.update("jax_disable_most_optimizations", True)
jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The tests and the commands that they start share compilations, away from the user's cache."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ["XDG_CACHE_HOME"] = str(shared / "cache")
    runtime.cache_compilations()
    runtime.keep_freed_memory()
    runtime.collect_garbage_seldom()


@pytest.fixture
def caplog(caplog, monkeypatch):
    """The command line, once a test has run it, sends our log elsewhere."""
    monkeypatch.setattr(logging.getLogger("tcvbm_jax"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("tcvbm_jax"), "propagate", True)
    return caplog


@pytest.fixture(scope="module", autouse=True)
def few_programs():
    """A process can map only so many compiled programs."""
    yield
    jax.clear_caches()


@pytest.fixture
def optimised():
    """For tests that compute much, and those of the shipped models as users run them."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture
def small_tiles(monkeypatch):
    """For tests of tiny frames, whose usual tiles would be nearly all padding."""
    monkeypatch.setattr(FusedPredictor, "usual_tile", (128, 128))
    monkeypatch.setattr(BlendedPredictor, "usual_tile", (144, 144))


@pytest.fixture(scope="session")
def clips_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "clips.npy"
    np.save(path, drifting_clips(40))
    return path


@pytest.fixture(scope="session")
def finished(tmp_path_factory, clips_file):
    """A finished tiny run, not to be changed: its config, its folder and its model."""
    config, folder = tiny(clips_file), tmp_path_factory.mktemp("finished") / "run"
    return config, folder, tc.train(config, folder)


@pytest.fixture
def copied(finished, tmp_path):
    """The folder of a copy of that run."""
    return shutil.copytree(finished[1], tmp_path / "run")
