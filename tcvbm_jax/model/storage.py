"""Models on disk: weights.safetensors and config.json. Neither can hold code."""

import os
from pathlib import Path

import flax.linen as nn
import numpy as np
import safetensors.numpy
from flax import traverse_util

from tcvbm_jax.config.methods import METHODS
from tcvbm_jax.config.records import read_config, write_config
from tcvbm_jax.model.assembly import make_predictor, param_shapes
from tcvbm_jax.model.model import Model
from tcvbm_jax.networks import NETWORKS
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import reading, write_bytes
from tcvbm_jax.support.trees import differing_shapes, named_leaves
from tcvbm_jax.tasks.task import Task

SHIPPED = Path(__file__).parents[1] / "shipped"


def save(model: Model, folder: Path) -> None:
    """Writes all that `load` needs. The weights come last: with them, the model is whole."""
    tree = {
        "params": model.params,
        "process": model.predictor.process,
        "step": np.array(model.step),
        "trained_on": model.trained_on,
    }
    tensors = {name: np.array(x, order="C") for name, x in named_leaves(tree).items()}
    write_config(folder, model.config, channels=model.channels)
    write_bytes(folder / "weights.safetensors", safetensors.numpy.save(tensors))


def load(
    name: str | os.PathLike[str], network: nn.Module | None = None, task: Task | None = None
) -> Model:
    """Opens a run folder, an exported model folder or a shipped model.

    A model trained with a `network` or a `task` of your own needs it again: files hold no code.
    """
    folder = find(name)
    config, record = read_config(folder)
    path = folder / "weights.safetensors"
    with reading(path, safetensors.SafetensorError, KeyError, TypeError):
        tree = traverse_util.unflatten_dict(safetensors.numpy.load(path.read_bytes()), sep=".")
        process = METHODS[config.method].process_type(**tree["process"])
        params, step, channels = tree["params"], int(tree["step"]), record["channels"]
    predictor = make_predictor(config, process, network, task)
    built_in = config.network.name in NETWORKS  # Others may depend on the size of a frame.
    if built_in and (problem := differing_shapes(param_shapes(predictor, channels), params)):
        raise InputError(f"{path} does not fit its config.json: {problem}.")
    return Model(config, predictor, params, channels, step, tree["trained_on"])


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
