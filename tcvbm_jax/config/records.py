"""The config.json of a run or a model."""

from importlib import metadata
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from tcvbm_jax.config.keys import flatten
from tcvbm_jax.config.resolution import Config, resolve
from tcvbm_jax.config.validation import validate
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import read_json, write_json

FORMAT_VERSION = 1  # Of run folders and of model folders.
# What a key means where a file lacks it. Values there never change, whatever the defaults do.
FORMAT_1 = read_json(Path(__file__).with_name("format1.json"))
PACKAGES = ("tcvbm-jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")


def versions() -> dict[str, str]:
    """Those of the packages that shape a result."""
    installed = (next(iter(metadata.distributions(name=name)), None) for name in PACKAGES)
    return {found.name: found.version for found in installed if found}


def write_config(folder: Path, config: ConfigDict, **facts: Any) -> None:
    """Writes config.json: the config, then `facts`, the package versions and the format."""
    record = {**config.to_dict(), **facts, "versions": versions(), "format_version": FORMAT_VERSION}
    write_json(folder / "config.json", record)


def read_config(folder: Path) -> tuple[Config, dict[str, Any]]:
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
    flat = flatten(record)
    try:
        config = resolve({key: flat.get(key, default) for key, default in FORMAT_1.items()})
        validate(config)
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None
    return config, record
