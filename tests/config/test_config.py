import copy
import json
import re

import pytest

import tcvbm_jax as tc
from tcvbm_jax.config.keys import DEFAULTS, differences, flatten
from tcvbm_jax.config.loading import run_name
from tcvbm_jax.config.presets import PRESETS
from tcvbm_jax.config.records import FORMAT_1, read_config
from tcvbm_jax.config.resolution import overridden
from tcvbm_jax.config.validation import validate
from tcvbm_jax.model.assembly import make_predictor
from tcvbm_jax.tasks import TASKS
from tests.helpers import FIXTURES, ROOT


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("task", TASKS)
def test_every_shipped_config_is_valid_and_found_from_any_folder(
    task, preset, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    config = tc.get_config(f"configs/{task}.py:{preset}")
    validate(config)
    assert run_name(config) == f"{task}-{preset}"


@pytest.mark.parametrize(("backend", "preset"), [("cpu", "quick"), ("gpu", "full")])
def test_the_default_preset_follows_the_hardware(backend, preset, monkeypatch):
    monkeypatch.setattr("jax.default_backend", lambda: backend)
    assert tc.get_config("vsr").preset == preset


@pytest.mark.parametrize("task", TASKS)
def test_the_paper_preset_is_appendix_b(task):
    wanted = {
        "train.steps": 150_000, "train.batch_size": 128, "train.ema": 0.999,
        "train.optimizer": "adamw", "train.learning_rate": 3e-5, "train.weight_decay": 1e-4,
        "train.warmup": 0, "train.cooldown": 0, "train.times": "uniform", "train.end_share": 0,
        "train.forgive_overshoot": False, "network.precondition": False,
        "sample.steps": 1000, "sample.times": "uniform", "prior.epsilon": 0.1, "prior.alpha": 1,
    }  # fmt: skip
    assert wanted.items() <= flatten(tc.get_config(f"{task}:paper")).items()


def test_overriding_the_preset_picks_it():
    assert tc.get_config("vsr", {"preset": "smoke"}) == tc.get_config("vsr:smoke")


def test_the_recipe_follows_the_data_and_keeps_what_was_chosen(tmp_path):
    overrides = {"data.path": tmp_path, "train.steps": 2800, "seed": 4}
    config, edited = tc.get_config("vsr:quick", overrides), tc.get_config("vsr:quick")
    assert (config.network.name, config.sample.steps, config.train.steps) == ("fusion", 2, 2800)
    edited.data.path, edited.seed = str(tmp_path), 4
    assert differences(overridden(edited, {}), config) == {}
    for unchanged in ({"recipe": "digits"}, {"preset": "paper"}, {"data.path": "clips.npy"}):
        assert tc.get_config("vsr:quick", overrides | unchanged).network.name != "fusion"
    assert run_name(tc.get_config("vsr:quick", {"data.path": "mine"})) == "vsr-quick-path=mine"


@pytest.mark.parametrize("task", ["interp", "i2v"])
def test_layers_are_the_default_for_moving_mnist_alone(task):
    def network(**overrides):
        return tc.get_config(f"{task}:quick", overrides).network

    assert network().name == network(**{"data.path": "tfds:moving_mnist"}).name == "layered"
    for path in ("mnist.npy", "<clips>", "videos"):
        assert network(**{"data.path": path}).name != "layered"
        assert network(**{"data.path": path, "network.name": "layered"}) == network()
    assert network(**{"network.name": "video_unet"}) == network(recipe="general")


@pytest.mark.parametrize("how", ["override", "attribute", "copy"])
def test_a_key_that_is_set_to_its_shipped_value_stays(how):
    wanted = {"network.name": "layered", "train.steps": 1200}
    config = tc.get_config("i2v:quick", wanted if how == "override" else None)
    if how != "override":
        config.network.name, config.train.steps = wanted.values()
    config = copy.deepcopy(config) if how == "copy" else config
    followed = flatten(overridden(config, {"data.path": "videos"}))
    assert wanted.items() <= followed.items() and followed["train.loss"] == "log"
    assert overridden(tc.get_config("i2v:quick"), {"data.path": "videos"}).network.name == "warp"


def test_a_key_that_an_old_file_lacks_does_not_follow_todays_default(tmp_path, monkeypatch):
    assert FORMAT_1.keys() == DEFAULTS.keys()
    monkeypatch.setitem(DEFAULTS, "network.deviation", 0.123)
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 1}))
    assert read_config(tmp_path)[0].network.deviation == 0.6


@pytest.mark.parametrize("path", sorted((FIXTURES / "configs").iterdir()), ids=lambda x: x.name)
def test_runs_made_before_the_layered_network_resume(path):
    stored, _ = read_config(path)
    flags = {"data.path": stored.data.path} if stored.data.path else {"recipe": "general"}
    flags |= {"network.name": stored.network.name} if stored.data.path else {}  # The upgrade step.
    assert differences(tc.get_config(f"{stored.task.name}:quick", flags), stored) == {}
    assert tc.get_config(str(path / "config.json")) == stored


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("task", TASKS)
def test_every_footage_config_is_valid(task, preset):
    config = tc.get_config(f"{task}:{preset}", {"recipe": "footage"})
    validate(config)
    assert run_name(config) == f"{task}-{preset}" + "-recipe=footage" * (preset != "paper")


def test_text_is_read_as_the_type_of_the_key():
    overrides = {
        "train.steps": "1e3",
        "prior.alpha": "2",
        "network.attention": "false",
        "network.widths": "8,16",
        "data.path": "1",
    }
    flat = flatten(tc.get_config("i2v:smoke", overrides))
    assert repr([flat[key] for key in overrides]) == repr([1000, 2.0, False, (8, 16), "1"])


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("train.stpes", 1, "no config key train.stpes. Did you mean train.steps?"),
        ("train.steps", "1.5", "train.steps must be a whole number"),
        ("prior.alpha", "nan", "prior.alpha must be a number"),
        ("train.steps", 0, "train.steps must be positive"),
        ("method", "ddm", "one of: tcvbm, bm, ddpm, ddim"),
        ("task.start", "crossfade", "one of: noise, still"),
        ("data.frames", 1, "too short"),
        ("network.blocks", "1", "same length"),
        ("network.name", "flow", "is for the task interp"),
        ("prior.tracks", True, "cannot follow tracks"),
        ("train.only", "drafter", "has no drafter"),
        ("pool.clips", 4, "cannot learn from patches"),
        ("data.photos", "photos", "needs videos"),
        ("data.walls", "wrap", "one of: reflect, stop"),
        ("sample.sampler", "implicit:3", "sample.sampler is"),
    ],
)
def test_a_bad_override_is_named(key, value, message):
    with pytest.raises(tc.InputError, match=re.escape(message)):
        config = tc.get_config("i2v:smoke", {key: value})
        validate(config)
        make_predictor(config)


def test_a_typo_inside_a_config_file_is_named(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import tcvbm_jax as tc\n"
        "def get_config():\n"
        "    config = tc.get_config('vsr:smoke')\n"
        "    config.train.stpes = 5\n"
        "    return config\n"
    )
    with pytest.raises(tc.InputError, match="stpes"):
        tc.get_config(str(tmp_path / "mine.py"))


def test_different_runs_get_different_folders_and_a_longer_run_the_same():
    def name(overrides):
        return run_name(tc.get_config("vsr:smoke", overrides))

    assert name({"train.steps": 99, "sample.steps": 1}) == "vsr-smoke"
    assert name({"seed": 1, "prior.alpha": 0.5}) == "vsr-smoke-alpha=0.5-seed=1"
    paths = ["a/b.npy", "a_b.npy", "../a/b.npy", "x" * 300 + ".npy", "x" * 301 + ".npy"]
    names = {name({"data.path": path}) for path in paths}
    assert len(names) == len(paths) and all(len(x) < 120 and "/" not in x for x in names)


def test_the_docs_list_exactly_the_keys():
    page = (ROOT / "docs" / "config.md").read_text()
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page.split("## Keys")[1], re.MULTILINE))
    assert set(re.findall(r"`([\w.]+)`", first_cells)) == set(DEFAULTS)
