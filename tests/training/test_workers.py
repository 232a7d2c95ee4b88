import itertools
import os
import signal
import time

import numpy as np
import pytest

from tcvbm_jax.data import open_source
from tcvbm_jax.training import workers
from tests.helpers import FIXTURES


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(workers, "CORES", 2)
    monkeypatch.setattr(workers, "PATIENCE", 0)


def test_processes_make_the_batches_that_the_source_makes_and_each_outlasts_the_next_call():
    source = open_source(str(FIXTURES / "real.mp4"), "", 3, 1, 0, crop=32, augment=True)
    take, firsts = workers.batches(source, 3, 6), range(3, 60, 6)
    for (first, batch), _ in itertools.pairwise((first, take(first)) for first in firsts):
        time.sleep(0.05)  # The processes fill every slot that they may.
        np.testing.assert_array_equal(batch, source.training(first, 3))
    np.testing.assert_array_equal(take(15), source.training(15, 3))


def test_processes_outlast_the_signals_that_stop_training_and_their_loss_costs_nothing():
    take = workers.Ahead(lambda index: (index, os.getpid()), portable=True)
    other = [take(i) for i in range(5)][-1][1]
    assert other != os.getpid()
    os.kill(other, signal.SIGTERM)
    assert os.getpid() not in {take(i)[1] for i in range(5, 20)}
    os.kill(other, signal.SIGKILL)
    assert [take(i)[0] for i in range(20, 40)] == list(range(20, 40))


def test_what_is_not_portable_stays_here():
    take = workers.Ahead(lambda _: os.getpid(), portable=False)
    assert {take(i) for i in range(5)} == {os.getpid()}
