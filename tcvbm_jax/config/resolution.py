"""How a config gets its values, in layers of which each overrides those before it.

They are: defaults, task, preset, the task's preset, recipe, network, what was measured in the data,
and the user's keys.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from tcvbm_jax.config.keys import DEFAULTS, Settings, flatten, typed
from tcvbm_jax.config.presets import PRESETS
from tcvbm_jax.data import is_footage, is_moving_mnist
from tcvbm_jax.support.errors import choose

# Under "all" are the settings of every preset but `paper`. A network may add "fine-tuning".
type ByPreset = Mapping[str, Settings]

RECIPES = ("digits", "general", "footage")


class Layers(NamedTuple):
    """What a config file holds."""

    task: Settings
    presets: ByPreset
    recipes: Mapping[str, ByPreset]
    networks: Mapping[str, ByPreset]
    measured: Settings = {}  # noqa: RUF012


NO_LAYERS = Layers({}, {}, {}, {})


class Config(ConfigDict):
    """A `ConfigDict` that knows its file's layers, and which keys were set and did not follow."""

    origin: Layers
    chosen: set[str]

    def __init__(self, *args: Any, **options: Any) -> None:
        self.__dict__.update(origin=NO_LAYERS, chosen=set())
        super().__init__(*args, **options)

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        self.chosen.add(key)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.__dict__.update(origin=state["origin"], chosen=set(state["chosen"]))


def make_config(
    preset: str,
    task: Settings,
    presets: ByPreset,
    recipes: Mapping[str, ByPreset],
    networks: Mapping[str, ByPreset],
) -> Config:
    """A config file's config. No `preset` means `quick` on a CPU and `full` on an accelerator."""
    if not preset:
        import jax

        preset = "quick" if jax.default_backend() == "cpu" else "full"
    return resolve({"preset": preset}, Layers(task, presets, recipes, networks))


def overridden(config: ConfigDict, overrides: Settings) -> Config:
    """A copy with these keys set too. The keys that nobody has set follow them."""
    return resolve({**_chosen(config), **overrides}, getattr(config, "origin", NO_LAYERS))


def with_measured(config: ConfigDict, measured: Settings) -> Config:
    """A copy in which these keys have these values, unless somebody has set them."""
    return resolve(
        _chosen(config), getattr(config, "origin", NO_LAYERS)._replace(measured=measured)
    )


def resolve(chosen: Settings, layers: Layers = NO_LAYERS) -> Config:
    """A locked config from dotted keys. Those not given take their values from the layers."""
    chosen = {key: typed(key, value) for key, value in chosen.items()}
    preset = {**DEFAULTS, **chosen}["preset"]

    def of(layer: ByPreset) -> Settings:
        return {**(layer.get("all", {}) if preset != "paper" else {}), **layer.get(preset, {})}

    values = {**DEFAULTS, **layers.task, **choose(PRESETS, preset, "The preset")}
    values |= of(layers.presets)
    if (recipe := chosen.get("recipe", "auto")) == "auto":
        network = chosen.get("network.name", "layered")
        recipe = recipe_for((values | chosen)["data.path"], network)
    values |= of(layers.recipes.get(recipe, {}))
    by_network = layers.networks.get((values | chosen)["network.name"], {})
    values |= of(by_network)
    if chosen.get("train.init"):
        values |= by_network.get("fine-tuning", {})
    return _locked({**values, **layers.measured} | chosen | {"recipe": recipe}, chosen, layers)


def recipe_for(path: str, network: str = "layered") -> str:
    """The recipe that `auto` stands for."""
    if is_footage(path):
        return "footage"
    return "digits" if is_moving_mnist(path) and network == "layered" else "general"


def _chosen(config: ConfigDict) -> dict[str, Any]:
    def was_set(key: str) -> bool:
        section, _, name = key.rpartition(".")
        holder = config[section] if section else config
        return not isinstance(holder, Config) or name in holder.chosen

    return {key: value for key, value in flatten(config).items() if was_set(key)}


def _locked(values: Settings, chosen: Settings, layers: Layers) -> Config:
    config = Config()
    config.__dict__["origin"] = layers
    for key, value in values.items():
        section, _, name = key.rpartition(".")
        if section and section not in config:
            config[section] = Config()
        holder = config[section] if section else config
        holder[name] = typed(key, value)
        if key not in chosen and layers != NO_LAYERS:
            holder.chosen.discard(name)
    return config.lock()
