"""Real processes: killed, signalled, short of disk, and spread over devices and hosts."""

import json
import os
import resource
import shutil
import signal
import socket
import time

import jax
import numpy as np
import pytest

import tcvbm_jax as tc
from tcvbm_jax.model.assembly import init_params
from tcvbm_jax.support.runtime import bind_address
from tests.helpers import finish, logged, start, tiny, tiny_flags, vector, weight_bytes

KILLS = int(os.environ.get("TCVBM_KILLS", "2"))
LONG = {"train__steps": 60 * max(KILLS, 10), "train__checkpoint_every": 20, "train__log_every": 7}


@pytest.fixture(scope="module")
def left_alone(tmp_path_factory, clips_file):
    folder = tmp_path_factory.mktemp("left_alone")
    tc.train(tiny(clips_file, **LONG), folder)
    return folder


def wait_for(process, condition):
    deadline = time.time() + 200
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.time() < deadline
        time.sleep(0.01)


def wait_for_a_new_step(process, folder):
    """Resuming may first drop rows, so only a step beyond all earlier ones counts."""
    before = max(logged(folder), default=(0,))[0]
    wait_for(process, lambda: max(logged(folder), default=(0,))[0] > before)


def assert_same_run(folder, other):
    assert weight_bytes(folder) == weight_bytes(other)
    assert logged(folder) == logged(other)
    assert not [*folder.rglob("*.partial"), *folder.rglob("*tmp*"), *folder.glob("damaged*")]


def test_a_run_killed_again_and_again_ends_bit_identical(tmp_path, clips_file, left_alone):
    flags, rng = tiny_flags(clips_file, tmp_path, **LONG), np.random.default_rng(0)
    for kill in range(KILLS):
        process = start(*flags)
        wait_for_a_new_step(process, tmp_path)
        if kill % 2:  # During a save.
            stale = set(tmp_path.glob("checkpoints/*tmp*"))
            wait_for(process, lambda stale=stale: set(tmp_path.glob("checkpoints/*tmp*")) - stale)
        time.sleep(rng.uniform(0, 0.03 if kill % 2 else 0.3))
        process.kill()
        finish(process, -signal.SIGKILL)
    finish(start(*flags))
    assert_same_run(tmp_path, left_alone)


def test_sigterm_and_ctrl_c_save_and_a_second_process_is_refused(tmp_path, clips_file, left_alone):
    config = tiny(clips_file, **LONG)
    for number in (signal.SIGTERM, signal.SIGINT):
        process = start(*tiny_flags(clips_file, tmp_path, **LONG))
        wait_for_a_new_step(process, tmp_path)
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(tc.InputError, match="another process"):
            tc.train(config, tmp_path)
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        output, step = finish(process, 128 + number), tc.load(tmp_path).step
        assert f"Saved step {step}." in output
        assert (tmp_path / "checkpoints" / str(step)).is_dir()
    tc.train(config, tmp_path)
    assert_same_run(tmp_path, left_alone)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="Linux only")
@pytest.mark.parametrize(("room", "failing"), [(0.5, "weights.safetensors"), (1.1, "checkpoint")])
def test_a_full_disk_gets_a_message_and_loses_nothing(finished, copied, clips_file, room, failing):
    """A limit on the size of files makes writes fail as a full disk does."""
    shutil.rmtree(copied / "checkpoints" / "30")
    limit, process = int(room * len(weight_bytes(copied))), start(*tiny_flags(clips_file, copied))
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (limit, limit))
    (message,) = (line for line in finish(process, 1).splitlines() if line.startswith("Error"))
    assert "Cannot write" in message and failing in message and "too large" in message
    tc.train(finished[0], copied)
    assert_same_run(copied, finished[1])


def test_a_truncated_checkpoint_gets_one_message(finished, copied, clips_file):
    blocks = copied.glob("checkpoints/30/default/**/d/*")
    for block in blocks:
        block.write_bytes(block.read_bytes()[:-200])
    assert finish(start(*tiny_flags(clips_file, copied))).count("is damaged") == 1
    assert weight_bytes(copied) == weight_bytes(finished[1])


def assert_agrees(folder, finished):
    config, reference, model = finished
    key = jax.random.split(jax.random.key(config.seed))[0]
    trained = vector(model.params) - vector(init_params(model.predictor, key, (4, 16, 16, 1)))
    assert np.linalg.norm(
        vector(tc.load(folder).params) - vector(model.params)
    ) < 0.01 * np.linalg.norm(trained)
    psnr, wanted = (json.loads((x / "eval.json").read_text())["psnr"] for x in (folder, reference))
    assert psnr == pytest.approx(wanted, abs=0.01)
    np.testing.assert_allclose(logged(folder), logged(reference), rtol=1e-3)


def test_accumulation_trains_the_same_model(finished, tmp_path, clips_file):
    tc.train(tiny(clips_file, train__accumulate=4), tmp_path)
    assert_agrees(tmp_path, finished)


def test_four_devices_train_the_same_model_and_one_device_resumes_it(
    finished, tmp_path, clips_file
):
    finish(start(*tiny_flags(clips_file, tmp_path), devices=4))
    assert json.loads((tmp_path / "config.json").read_text())["devices"] == 4
    assert_agrees(tmp_path, finished)
    shutil.rmtree(tmp_path / "checkpoints" / "30")
    tc.train(finished[0], tmp_path)
    assert_agrees(tmp_path, finished)


def test_a_batch_that_the_devices_do_not_divide_is_refused(tmp_path, clips_file):
    assert "among 3 device(s)" in finish(start(*tiny_flags(clips_file, tmp_path), devices=3), 1)


def two_hosts(clips_file, folder, **overrides):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        flags = [f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--hosts=2"]
    # The second host is given a folder of its own, to show that it never writes.
    return [
        start(*tiny_flags(clips_file, path, **overrides), *flags, f"--host={host}")
        for host, path in enumerate((folder, folder.with_name("unused")))
    ]


def test_two_hosts_train_the_same_model_stop_together_and_fail_together(
    finished, tmp_path, clips_file
):
    folder = tmp_path / "run"
    for process in two_hosts(clips_file, folder):
        finish(process)
    assert_agrees(folder, finished)
    for process in two_hosts(clips_file, folder, seed=1):
        assert "seed is 0 there" in finish(process, 1)
    hosts = two_hosts(clips_file, folder, train__steps=10**6)
    wait_for_a_new_step(hosts[0], folder)
    hosts[1].terminate()
    outputs = [finish(process, 128 + signal.SIGTERM) for process in hosts]
    assert f"Saved step {max(int(x.name) for x in folder.glob('checkpoints/*'))}." in outputs[0]
    assert not (tmp_path / "unused").exists()


def test_sigterm_stops_a_host_that_is_still_waiting_for_the_others(tmp_path, clips_file):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    flags = [f"--coordinator=127.0.0.1:{address[1]}", "--hosts=2"]
    process = start(*tiny_flags(clips_file, tmp_path), *flags)

    def listening():
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    wait_for(process, listening)
    process.terminate()
    finish(process, -signal.SIGTERM)


def test_sigterm_stops_hosts_that_have_joined_but_do_not_train_yet(tmp_path, clips_file):
    hosts = two_hosts(clips_file, tmp_path / "run", train__steps=10**6)
    while not hosts[0].stdout.readline().startswith("Preset"):
        assert hosts[0].poll() is None
    for process in hosts:
        process.terminate()
    for process in hosts:
        finish(process, -signal.SIGTERM)


@pytest.mark.parametrize(
    ("coordinator", "variable", "bound"),
    [
        ("127.0.0.1:5", "", True),
        ("[::1]:5", "", True),
        ("node7:5", "", False),
        ("127.0.0.1:5", "set", False),
    ],
)
def test_only_an_address_is_bound_as_given(coordinator, variable, bound, monkeypatch):
    monkeypatch.setattr(
        os, "environ", {"JAX_COORDINATOR_BIND_ADDRESS": variable} if variable else {}
    )
    assert bind_address(coordinator) == (coordinator if bound else None)
