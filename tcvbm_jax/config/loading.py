"""Config files, and the name of a run's folder."""

import hashlib
import re
import runpy
from pathlib import Path

from ml_collections import ConfigDict

from tcvbm_jax.config.keys import Settings, differences
from tcvbm_jax.config.records import read_config
from tcvbm_jax.config.resolution import Config, overridden, recipe_for, resolve
from tcvbm_jax.support.errors import InputError


def get_config(name: str, overrides: Settings | None = None) -> Config:
    """Loads "FILE.py" or "FILE.py:PRESET", and applies overrides such as {"train.steps": 100}.

    The shipped files are found from any folder, as "configs/vsr.py" or simply "vsr". A run's
    config.json gives that run's config.

    >>> get_config("vsr:smoke", {"prior.alpha": 2}).prior.alpha
    2.0
    """
    file, colon, preset = name.rpartition(":")
    if not colon or preset.endswith((".py", ".json")):
        file, preset = name, ""
    path, preset = _find(file), (overrides or {}).get("preset", preset)
    if path.name == "config.json":
        return overridden(read_config(path.parent)[0], overrides or {})
    try:
        make = runpy.run_path(str(path))["get_config"]
        config = make(preset) if preset else make()
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The config file {path} failed: {error!r}") from error
    return overridden(config, overrides or {})


def run_name(config: ConfigDict) -> str:
    """The task, the preset and what differs from the shipped config: a folder name of its own."""

    def shipped(recipe: str, **more: str) -> Config:
        return shipped_config(config.task.name, config.preset, {"recipe": recipe, **more})

    alike = shipped(config.recipe, **{"network.name": config.network.name})
    changed = differences(config, alike)
    if config.network.name != shipped(config.recipe).network.name:
        changed["network.name"] = config.network.name
    if differences(shipped(config.recipe), shipped(recipe_for(config.data.path))):
        changed["recipe"] = config.recipe
    parts = [f"{key.split('.')[-1]}={value}" for key, value in changed.items()]
    exact = "-".join([config.task.name, config.preset, *parts])
    safe = re.sub(r"[^\w.=-]+", "_", exact, flags=re.ASCII)[:100]
    return safe if safe == exact else f"{safe}-{hashlib.sha256(exact.encode()).hexdigest()[:8]}"


def shipped_config(task: str, preset: str, overrides: Settings | None = None) -> Config:
    """The package's own config for a task, whatever files the current folder holds."""
    if task not in _shipped():
        return resolve({"task.name": task, "preset": preset, **(overrides or {})})
    return get_config(f"{_shipped()[task]}:{preset}", overrides)


def _shipped() -> dict[str, Path]:
    package = Path(__file__).parents[1]  # They are inside a wheel, and beside it in a checkout.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def _find(file: str) -> Path:
    path = Path(file).expanduser()
    if path.is_file():
        return path
    if path.parent in (Path(), Path("configs")) and path.stem in _shipped():
        return _shipped()[path.stem]
    raise InputError(f"The config file {file} does not exist.")
