"""The config: every key with its default, the presets, config files and overrides."""

import ast
import difflib
import hashlib
import re
import runpy
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from tcvbm_jax import recipes
from tcvbm_jax.errors import InputError, choose
from tcvbm_jax.recipes import Settings, is_footage

# docs/config.md explains each key. The defaults are those of `quick` with the U-Net.
DEFAULTS: Settings = {
    "preset": "quick",
    "recipe": "auto",
    "seed": 0,
    "method": "tcvbm",
    "task.name": "i2v",
    "task.start": "still",
    "task.scale": 4,
    "task.kernel": "linear",
    "task.degrade": False,
    "task.noise_channels": 0,
    "prior.epsilon": 0.1,
    "prior.alpha": 1.0,
    "prior.matrix": "laplacian",
    "prior.schedule": "constant",
    "data.path": "",
    "data.layout": "",
    "data.frames": 10,
    "data.validation": 500,
    "data.walls": "reflect",
    "data.crowding": 0.0,
    "data.crop": 64,
    "data.augment": False,
    "data.recolour": 0.0,
    "data.cache_gb": 8.0,
    "network.name": "video_unet",
    "network.widths": (32, 64, 96),
    "network.blocks": (2, 1, 2),
    "network.patch": 4,
    "network.attention": True,
    "network.layers": 2,
    "network.window": 32,
    "network.precondition": True,
    "network.deviation": 0.6,
    "network.dtype": "auto",
    "train.steps": 2800,
    "train.batch_size": 8,
    "train.accumulate": 1,
    "train.optimizer": "muon",
    "train.learning_rate": 1e-2,
    "train.weight_decay": 0.03,
    "train.warmup": 30,
    "train.cooldown": 0.6,
    "train.ema": 0.99,
    "train.loss": "squared",
    "train.times": "levels",
    "train.level_median": 2.5,
    "train.level_spread": 1.3,
    "train.end_share": 0.2,
    "train.forgive_overshoot": True,
    "train.init": "",
    "train.log_every": 50,
    "train.checkpoint_every": 700,
    "sample.steps": 20,
    "sample.sampler": "",
    "sample.times": "levels",
    "sample.level_high": 40.0,
    "sample.level_low": 0.15,
    "eval.clips": 32,
    "eval.metrics": "psnr,ssim",
}

PRESETS: Mapping[str, Settings] = {
    "smoke": {
        "network.widths": (16, 32),
        "network.blocks": (1, 1),
        "network.attention": False,
        "train.steps": 30,
        "train.warmup": 5,
        "train.log_every": 5,
        "train.checkpoint_every": 20,
        "sample.steps": 4,
        "eval.clips": 8,
    },
    "quick": {},
    "full": {
        "train.steps": 20_000,
        "train.batch_size": 32,
        "train.learning_rate": 5e-3,
        "train.weight_decay": 0.01,
        "train.warmup": 200,
        "train.ema": 0.999,
        "train.log_every": 100,
        "train.checkpoint_every": 2000,
        "eval.clips": 500,
    },
    "paper": {
        "data.path": "tfds:moving_mnist",
        "network.name": "paper_unet",
        "network.widths": (64, 128, 128, 128),
        "network.blocks": (2, 2, 2, 2),
        "network.precondition": False,
        "network.dtype": "float32",
        "train.steps": 150_000,
        "train.batch_size": 128,
        "train.optimizer": "adamw",
        "train.learning_rate": 3e-5,
        "train.weight_decay": 1e-4,
        "train.warmup": 0,
        "train.cooldown": 0.0,
        "train.ema": 0.999,
        "train.times": "uniform",
        "train.end_share": 0.0,
        "train.forgive_overshoot": False,
        "train.log_every": 100,
        "train.checkpoint_every": 5000,
        "sample.steps": 1000,
        "sample.times": "uniform",
        "eval.clips": 500,
        "eval.metrics": "psnr,ssim,lpips,fvd",
    },
}

# The keys that do not change what is learned by a given step, bar the cooldown's length.
MAY_CHANGE_ON_RESUME = (
    "recipe",
    "train.steps",
    "train.accumulate",
    "train.log_every",
    "train.checkpoint_every",
    "sample.",
    "eval.",
)


def make_config(preset: str, task: Settings, **by_preset: Settings) -> ConfigDict:
    """A locked config: the defaults, then `task`, then the preset, then the task's own preset.

    An empty `preset` means `quick` on a CPU and `full` on an accelerator.
    """
    if not preset:
        import jax

        preset = "quick" if jax.default_backend() == "cpu" else "full"
    shared = choose(PRESETS, preset, "The preset")
    return from_flat({**task, **shared, **by_preset.get(preset, {}), "preset": preset})


def get_config(name: str, overrides: Settings | None = None) -> ConfigDict:
    """Loads "FILE.py" or "FILE.py:PRESET", and applies overrides such as {"train.steps": 100}.

    The shipped files are found from any folder, as "configs/vsr.py" or simply "vsr".
    """
    file, colon, preset = name.rpartition(":")
    if not colon or preset.endswith(".py"):
        file, preset = name, ""
    path, preset = _find(file), (overrides or {}).get("preset", preset)
    try:
        make = runpy.run_path(str(path))["get_config"]
        config = make(preset) if preset else make()
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The config file {path} failed: {error!r}") from error
    return follow_data(from_flat({**flatten(config), **(overrides or {})}), overrides or {})


def follow_data(config: ConfigDict, chosen: Collection[str] = (), plain: bool = True) -> ConfigDict:
    """Applies the recipe that is among the `chosen` keys, or that the data or network calls for.

    Keys that are chosen keep their values, and so do those that differ from the shipped config's.
    `plain` says whether the clips show things on a plain background.
    """
    task, preset, name = config.task.name, config.preset, config.recipe
    if name == "auto":
        name = recipes.suited(task, preset, config.data.path, config.network.name, plain)
    elif "recipe" not in chosen:
        return config
    if name not in ("general", "footage"):
        return config
    flat, shipped = flatten(config), flatten(shipped_config(task, preset))
    own = {key: value for key, value in flat.items() if key in chosen or value != shipped[key]}
    recipe: dict[str, Any] = {}
    if shipped["network.name"] == "layered" and own.get("network.name") != "layered":
        shared = {**DEFAULTS, **PRESETS[preset]}
        recipe = {key: shared[key] for key in recipes.layered(task)[preset]}
        recipe |= recipes.GENERAL[task][preset]
    if name == "footage":
        recipe |= recipes.footage_settings(task, preset, own.get("network.name"))
    return from_flat({**flat, **recipe, **own, "recipe": name})


def from_flat(settings: Settings) -> ConfigDict:
    """A locked config from dotted keys. Those not given take their defaults."""
    config = ConfigDict()
    for key, value in {**DEFAULTS, **settings}.items():
        section, _, name = key.rpartition(".")
        typed = _typed(key, value)
        if section and section not in config:
            config[section] = ConfigDict()
        (config[section] if section else config)[name] = typed
    return config.lock()


def flatten(config: Any, prefix: str = "") -> dict[str, Any]:
    """The values of a config, or of nested dicts, by dotted key."""
    flat: dict[str, Any] = {}
    for name, value in config.items():
        nested = isinstance(value, ConfigDict | Mapping)
        flat |= flatten(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def differences(config: ConfigDict, other: ConfigDict) -> dict[str, Any]:
    """The values of `config` that `other` does not share, less those that a resume may change."""
    theirs = flatten(other)
    return {
        key: value
        for key, value in flatten(config).items()
        if value != theirs[key] and not key.startswith(MAY_CHANGE_ON_RESUME)
    }


def run_name(config: ConfigDict) -> str:
    """The task, the preset and what differs from the shipped config: a folder name of its own."""
    shipped = shipped_config(config.task.name, config.preset, {"recipe": config.recipe})
    changed = differences(config, shipped)
    if config.recipe != ("footage" if is_footage(config.data.path) else "auto"):
        changed["recipe"] = config.recipe
    parts = [f"{key.split('.')[-1]}={value}" for key, value in changed.items()]
    exact = "-".join([config.task.name, config.preset, *parts])
    safe = re.sub(r"[^\w.=-]+", "_", exact, flags=re.ASCII)[:100]
    return safe if safe == exact else f"{safe}-{hashlib.sha256(exact.encode()).hexdigest()[:8]}"


def shipped_config(task: str, preset: str, overrides: Settings | None = None) -> ConfigDict:
    """The package's own config for a task, whatever files the current folder holds."""
    return get_config(f"{choose(_shipped(), task, 'task.name')}:{preset}", overrides)


def _shipped() -> dict[str, Path]:
    package = Path(__file__).parent  # The files are inside a wheel, and beside us in a checkout.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.py"))}


def _find(file: str) -> Path:
    path = Path(file).expanduser()
    if path.is_file():
        return path
    if path.parent in (Path(), Path("configs")) and path.stem in _shipped():
        return _shipped()[path.stem]
    raise InputError(f"The config file {file} does not exist.")


def _typed(key: str, value: Any) -> Any:
    """`value` as the type of the key's default. Text from the command line is parsed."""
    if key not in DEFAULTS:
        close = difflib.get_close_matches(key, DEFAULTS, 1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise InputError(f"There is no config key {key}.{hint}")
    kind = type(DEFAULTS[key])
    if kind is str and isinstance(value, str | Path):
        return str(value)
    try:
        parsed = ast.literal_eval(str(value).capitalize())
    except (ValueError, SyntaxError):
        parsed = None
    if kind is tuple:
        items = tuple(parsed) if isinstance(parsed, list | tuple) else (parsed,)
        if all(type(item) is int for item in items):
            return items
    number = isinstance(parsed, int | float) and abs(parsed) < 1e38
    if number and (kind is float or (kind in (int, bool) and kind(parsed) == parsed)):
        return kind(parsed)
    wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
    raise InputError(f"{key} must be {wanted.get(kind, 'whole numbers')}, but is {value!r}.")
