"""The run folder. It belongs to one config, one data set and one live process."""

import contextlib
import logging
from pathlib import Path

import filelock
import jax
import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict

from tcvbm_jax.config.keys import differences, flatten
from tcvbm_jax.config.records import read_config, versions, write_config
from tcvbm_jax.model import storage
from tcvbm_jax.model.model import Model
from tcvbm_jax.processes.laws import transition
from tcvbm_jax.processes.process import Process
from tcvbm_jax.support.errors import EditedError, InputError
from tcvbm_jax.support.files import PARTIAL, check_writable, writing

log = logging.getLogger(__name__)

LOCK = ".lock"
ANOTHER = "Choose another --workdir."


def claim(folder: Path, config: ConfigDict, data: str, held: contextlib.ExitStack) -> None:
    """Locks `folder` until `held` closes, if it is new or holds this very run.

    `data` is the fingerprint of the clips. The lock ends with the process, however that ends.
    """
    _check_owner(folder, config, data)
    check_writable(folder)
    with writing(folder / LOCK):
        try:
            held.enter_context(filelock.FileLock(folder / LOCK, blocking=False))
        except filelock.Timeout:
            raise InputError(
                f"{folder} is in use by another process, which holds its lock."
            ) from None
    _check_owner(folder, config, data)  # Another process may have come and gone meanwhile.
    for leftover in (*folder.glob(f".*{PARTIAL}"), *folder.glob(f"model/.*{PARTIAL}")):
        leftover.unlink()


def describe(folder: Path, fresh: Model, data: str) -> None:
    """Writes the run's config.json. A network that was passed in must start as it did before.

    Other versions of JAX and Flax may draw other weights, so then that is not checked.
    """
    start = _start(fresh) if fresh.passed else []
    before = read_config(folder)[1] if (folder / "config.json").exists() else {}
    comparable = start and before.get("start") and before["versions"] == versions()
    if comparable and not np.allclose(start, before["start"], 1e-4):
        raise InputError(
            f"The {' or '.join(fresh.passed)} that you passed draws other random numbers than the "
            f"one that trained {folder}. {ANOTHER}"
        )
    write_config(
        folder, fresh.config, devices=jax.device_count(), data_fingerprint=data, start=start
    )


def exported(folder: Path, model: Model) -> Model | None:
    """The model that the run has exported so far, which must have the prior of `model`."""
    if not (folder / "model" / "weights.safetensors").exists():
        return None
    try:
        previous = storage.load(folder / "model", **model.passed)
    except EditedError as error:
        raise InputError(f"{error} {ANOTHER}") from None
    except InputError as error:
        log.warning("%s It will be written again.", error)
        return None
    if not np.allclose(_trace(previous.predictor.process), _trace(model.predictor.process), 1e-3):
        raise InputError(
            f"{folder} holds a run with another prior: the values of prior.matrix or "
            f"prior.schedule have changed. {ANOTHER}"
        )
    return previous


def _check_owner(folder: Path, config: ConfigDict, data: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a run folder. {ANOTHER}")
    contents = sorted(x.name for x in folder.glob("*") if not x.name.startswith("."))
    if not contents:
        return
    stored, record = read_config(folder) if "config.json" in contents else (config, {})
    if "data_fingerprint" not in record:
        raise InputError(f"{folder} is not a run folder, and holds {contents[0]}. {ANOTHER}")
    if changed := differences(config, stored):
        was = flatten(stored)
        listed = "; ".join(f"{k} is {was[k]!r} there and {v!r} here" for k, v in changed.items())
        raise InputError(f"{folder} holds a run with another config: {listed}. {ANOTHER}")
    if record["data_fingerprint"] != data:
        raise InputError(
            f"The data in {config.data.path} has changed since the run in {folder} began. "
            f"{ANOTHER} To go on from its weights, set train.init={folder}."
        )


def _start(fresh: Model) -> list[float]:
    """The norms of the first weights, and of what training shows of a clip."""
    keys = jax.random.split(jax.random.key(0), 4)
    shape = (*fresh.frame_size, fresh.channels + fresh.task.added_channels)
    clips = jax.random.uniform(keys[0], (4, fresh.task.frames, *shape), minval=-1)
    shown = fresh.task.observe_varied(keys, fresh.task.trim(clips))
    return [float(optax.tree.norm(x)) for x in (fresh.params, shown)]


@jax.jit
def _trace(process: Process) -> jax.Array:
    """Numbers that tell priors apart, but not the bases that two machines may find for one A."""
    times = np.linspace(0.125, 1, 8)
    law = transition(process, jnp.zeros((8, len(process.modes))), times)
    covariance = law.covariance()
    return covariance + covariance.max((1, 2), keepdims=True)
