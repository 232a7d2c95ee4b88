"""Models on disk: weights.safetensors and config.json. Neither can hold code."""

import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import errors, traverse_util

from tcvbm_jax.config.methods import METHODS
from tcvbm_jax.config.records import read_config, write_config
from tcvbm_jax.model.assembly import make_predictor, param_shapes
from tcvbm_jax.model.model import Model
from tcvbm_jax.networks import NETWORKS
from tcvbm_jax.support.errors import EditedError, InputError
from tcvbm_jax.support.fields import Units
from tcvbm_jax.support.files import reading
from tcvbm_jax.support.tensors import read_tensors, write_tensors
from tcvbm_jax.support.trees import differing_shapes, named_leaves
from tcvbm_jax.tasks.task import Task

SHIPPED = Path(__file__).parents[1] / "shipped"
MOST_SIZE = 2**16


def save(model: Model, folder: Path) -> None:
    """Writes all that `load` needs. The weights come last: with them, the model is whole."""
    tree = {
        "params": model.params,
        "process": model.predictor.process,
        "step": np.array(model.step),
        "trained_on": model.trained_on,
    }
    if model.predictor.units:
        tree["units"] = np.array(model.predictor.units)
    if model.passed:
        tree["probe"] = _probe(model)
    write_config(folder, model.config, channels=model.channels, frame_size=model.frame_size)
    write_tensors(folder / "weights.safetensors", named_leaves(tree))


def load(name: str | os.PathLike[str], network: Any = None, task: Task | None = None) -> Model:
    """Opens a run folder, an exported model folder or a shipped model.

    A model trained with a `network` or a `task` of your own needs it again: files hold no code.
    """
    folder = find(name)
    config, record = read_config(folder)
    path = folder / "weights.safetensors"
    channels, size = record.get("channels"), record.get("frame_size", [64, 64])
    sizes: list[Any] = [channels, *size] if isinstance(size, list) else []
    if len(sizes) != 3 or not all(type(x) is int and 0 < x <= MOST_SIZE for x in sizes):
        raise InputError(
            f"In {folder / 'config.json'}, channels and frame_size must be whole numbers from 1 "
            f"to {MOST_SIZE}, but are {channels!r} and {size!r}."
        )
    with reading(path, KeyError, TypeError):
        tree = traverse_util.unflatten_dict(read_tensors(path, record.get("checksum", "")), sep=".")
        process = METHODS[config.method].process_type(**tree["process"])
        params, step, trained_on = tree["params"], int(tree["step"]), tree["trained_on"]
        units = Units(*map(tuple, tree["units"].tolist())) if config.data.kind == "field" else None
    predictor = make_predictor(config, process, network, task, units)
    model = Model(config, predictor, params, sizes[0], step, trained_on, (sizes[1], sizes[2]))
    if "probe" in tree and not _computes(model, tree["probe"]):
        parts = " or ".join(model.passed)
        raise EditedError(f"The {parts} that you passed is not the one that trained {folder}.")
    # Another network may depend on the size of a frame. A shipped model is known to fit.
    checked = config.network.name in NETWORKS and folder.parent != SHIPPED
    if checked and (problem := differing_shapes(param_shapes(predictor, model.channels), params)):
        raise InputError(f"{path} does not fit its config.json: {problem}.")
    return model


def find(name: str | os.PathLike[str]) -> Path:
    """The folder that holds the weights of `name`."""
    path = Path(name).expanduser()
    for folder in (path / "model", path, SHIPPED / path):
        if (folder / "weights.safetensors").is_file():
            return folder
    if not path.exists():
        shipped = ", ".join(sorted(folder.name for folder in SHIPPED.iterdir()))
        raise InputError(f"The model {name} does not exist. The package holds: {shipped}.")
    if (path / "config.json").is_file():
        read_config(path)  # A newer format may keep its weights elsewhere.
    raise InputError(f"{name} holds no model: it has no weights.safetensors, nor has its model/.")


@jax.default_matmul_precision("highest")
def _probe(model: Model) -> np.ndarray:
    predictor = model.predictor.replace(dtype="float32")
    shape = (model.task.frames, *model.frame_size, model.channels + model.task.added_channels)
    return np.asarray(jax.jit(lambda params: predictor.probe(params, shape))(model.params))


def _computes(model: Model, stored: np.ndarray) -> bool:
    try:
        return np.allclose(_probe(model), stored, 1e-4, 1e-4, equal_nan=True)
    except errors.ScopeParamShapeError, errors.ScopeParamNotFoundError:
        return False
