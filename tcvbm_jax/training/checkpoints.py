"""Orbax checkpoints of flat NumPy trees, a folder a step. Only the first host comes here."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import orbax.checkpoint as ocp

from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import check_writable
from tcvbm_jax.support.tensors import sealed, unsealed
from tcvbm_jax.support.trees import differing_shapes, like, named_leaves

log = logging.getLogger(__name__)

KEEP = 3
OVERHEAD = 2048  # Bytes of metadata an array, at most.
ALONE = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})


def save(folder: Path, step: int, tree: Any) -> None:
    """Adds a checkpoint, whole or not at all, and only then drops the oldest."""
    leaves = {name: np.asarray(x) for name, x in named_leaves(tree).items()}
    options = ocp.CheckpointManagerOptions(
        preservation_policy=ocp.checkpoint_managers.LatestN(KEEP),
        create=False,
        enable_async_checkpointing=False,
        cleanup_tmp_directories=True,
        multiprocessing_options=ALONE,
    )
    # Orbax meets a full disk in many threads at once, and each would report it.
    check_writable(folder, sum(x.nbytes + OVERHEAD for x in leaves.values()))
    try:
        with ocp.CheckpointManager(folder.resolve(), options=options) as manager:
            item = ocp.args.StandardSave(sealed(leaves))
            if not manager.save(step, args=item, force=True):
                raise FileExistsError("Orbax declined to save it")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot write the checkpoint of step {step} to {folder}: {_brief(error)}. "
            "Earlier checkpoints are intact: fix the cause and run the same command again."
        ) from error


def restore(folder: Path, tree: Any) -> Any | None:
    """The newest sound checkpoint, in the structure of `tree`. Damaged ones are moved aside."""
    steps = [path for path in folder.glob("*") if path.name.isdigit()]
    for path in sorted(steps, key=lambda path: -int(path.name)):
        try:
            leaves = _read(path)
        except Exception as error:  # Damage can surface as almost any exception.
            aside = tempfile.mkdtemp(prefix=f"damaged-checkpoint-{path.name}-", dir=folder.parent)
            path.replace(aside)
            log.warning(
                "The checkpoint %s is damaged (%s). It is now %s, and training goes on from "
                "the state before it.", path, _brief(error), aside,
            )  # fmt: skip
            continue
        if problem := differing_shapes(tree, leaves):
            raise InputError(f"The checkpoint {path} is of another network: {problem}.")
        return like(tree, leaves)
    return None


def _read(path: Path) -> dict[str, np.ndarray]:
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=ALONE)
    with ocp.Checkpointer(handler, multiprocessing_options=ALONE) as checkpointer:
        stored = checkpointer.restore(path.resolve() / "default")
    return unsealed({name: np.asarray(x) for name, x in stored.items()})


def _brief(error: Exception) -> str:
    """The error's first line, less TensorStore's trail of source locations."""
    return (str(error) or repr(error)).splitlines()[0].partition(" [source locations")[0]
