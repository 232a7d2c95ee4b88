"""Models on disk: weights.safetensors and config.json. Neither can hold code."""

import os
from importlib import metadata
from pathlib import Path
from typing import Any

import flax.linen as nn
import numpy as np
import safetensors.numpy
from flax import traverse_util
from ml_collections import ConfigDict

from tcvbm_jax.config import DEFAULTS, flatten, from_flat
from tcvbm_jax.errors import InputError
from tcvbm_jax.files import read_json, reading, write_bytes, write_json
from tcvbm_jax.methods import METHODS
from tcvbm_jax.model import Model, make_predictor, param_shapes
from tcvbm_jax.trees import differing_shapes, named_leaves
from tcvbm_jax.validation import validate

FORMAT_VERSION = 1  # Of run folders and of model folders.
SHIPPED = Path(__file__).parent / "models"
PACKAGES = ("tcvbm-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")


def write_config(folder: Path, config: ConfigDict, **facts: Any) -> None:
    """Writes config.json: the config, then `facts`, the package versions and the format."""
    installed = (next(iter(metadata.distributions(name=name)), None) for name in PACKAGES)
    versions = {found.name: found.version for found in installed if found}
    record = {**config.to_dict(), **facts, "versions": versions, "format_version": FORMAT_VERSION}
    write_json(folder / "config.json", record)


def read_config(folder: Path) -> tuple[ConfigDict, dict[str, Any]]:
    """The config in a folder's config.json, and that file's whole contents."""
    path = folder / "config.json"
    record = read_json(path)
    if not isinstance(record, dict) or not isinstance(record.get("format_version"), int):
        raise InputError(f"{path} was not written by tcvbm.")
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} has format version {record['format_version']}, which is newer than the "
            f"{FORMAT_VERSION} that this release reads. Upgrade tcvbm-jax."
        )
    config = from_flat({key: value for key, value in flatten(record).items() if key in DEFAULTS})
    validate(config)
    return config, record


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


def load(name: str | os.PathLike[str], network: nn.Module | None = None) -> Model:
    """Opens a run folder, an exported model folder or a shipped model.

    A model trained with a network of your own needs that `network` again: files hold no code.
    """
    folder = find(name)
    config, record = read_config(folder)
    path = folder / "weights.safetensors"
    with reading(path, safetensors.SafetensorError, KeyError, TypeError):
        tree = traverse_util.unflatten_dict(safetensors.numpy.load(path.read_bytes()), sep=".")
        process = METHODS[config.method].process_type(**tree["process"])
        params, step, channels = tree["params"], int(tree["step"]), record["channels"]
    predictor = make_predictor(config, process, network)
    built_in = config.network.name != "custom"  # Others may depend on the size of a frame.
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
