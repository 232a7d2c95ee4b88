import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tcvbm_jax as tc
from tcvbm_jax.support import devices
from tests.media.files import gap, scene

# Each device's work waits for the other's, so it ends only if they have tiles of their own.
MEET = """
import sys, threading, numpy as np, tcvbm_jax as tc
from tcvbm_jax.support import devices

barrier, mapped, used = threading.Barrier(2, timeout=120), devices._mapped, []

def watched(function, static, options, device):
    used.append(device.id)
    if len(used) <= 2:
        barrier.wait()
    return mapped(function, static, options, device)

devices._mapped = watched
tc.generate(*sys.argv[1:], tile=64)
assert sorted(used[:2]) == [0, 1], used
"""


def test_one_device_takes_two_calls_at_once_and_no_more(monkeypatch):
    inside, counts, barrier = [], [], threading.Barrier(2, timeout=60)

    def call(shared, arrays):
        inside.append(None)
        barrier.wait()
        counts.append(len(inside))
        barrier.wait()
        inside.pop()
        return arrays[0][0]

    def send(x):
        return devices.map_examples(None, None, None, (np.array([x]),), 1, alone=True).item()

    monkeypatch.setattr(devices, "_mapped", lambda *_: call)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(send, range(6))) == list(range(6))
    assert counts == [2] * 6


def test_two_devices_share_the_work_and_give_what_one_gives(finished, tmp_path):
    paths = [tmp_path / name for name in ("in.npy", "one.npy", "two.npy")]
    np.save(paths[0], scene(2, 40, 200, 1))
    tc.generate(finished[1], *paths[:2], tile=64)
    command = [sys.executable, "-c", MEET, finished[1], paths[0], paths[2]]
    subprocess.run(command, env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}, check=True, timeout=300)
    assert gap(np.load(paths[1]), np.load(paths[2])) < 0.01
