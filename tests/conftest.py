import logging
import os
import shutil

import jax
import numpy as np
import pytest
from hypothesis import settings

import tcvbm_jax as tc
from tcvbm_jax.support import runtime
from tests.helpers import drifting_clips, tiny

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


@pytest.fixture
def unoptimised(monkeypatch):
    """Halves the time to compile, for tests of plumbing that compile much and compute little."""
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
    jax.clear_caches()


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
