import re

import pytest

import tcvbm_jax as tc
from tcvbm_jax.config import DEFAULTS, PRESETS, differences, flatten, follow_data, run_name
from tcvbm_jax.data.moving_mnist import MovingMnist
from tcvbm_jax.recipes import has_plain_background
from tcvbm_jax.storage import read_config
from tcvbm_jax.tasks import TASKS
from tcvbm_jax.validation import validate
from tests.helpers import FIXTURES, ROOT
from tests.media.files import scene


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
    assert (config.network.name, config.sample.steps, config.train.steps) == ("upscaler", 1, 2800)
    edited.data.path, edited.seed = str(tmp_path), 4
    assert differences(follow_data(edited), config) == {}
    for unchanged in ({"recipe": "digits"}, {"preset": "paper"}, {"data.path": "clips.npy"}):
        assert tc.get_config("vsr:quick", overrides | unchanged).sample.steps > 1
    assert run_name(tc.get_config("vsr:quick", {"data.path": "mine"})) == "vsr-quick-path=mine"


@pytest.mark.parametrize("task", ["interp", "i2v"])
def test_layers_are_for_plain_backgrounds_and_a_unet_is_for_the_rest(task):
    config = tc.get_config(f"{task}:quick", {"data.path": "clips.npy", "train.batch_size": 2})
    assert follow_data(config, plain=True).network.name == "layered"
    general = follow_data(config, plain=False)
    assert (general.network.name, general.train.batch_size) == ("video_unet", 2)
    for choice in ({"network.name": "video_unet"}, {"recipe": "general"}):
        chosen = tc.get_config(f"{task}:quick", choice)
        assert differences(general, chosen) == {"data.path": "clips.npy", "train.batch_size": 2}
    assert tc.get_config(f"{task}:quick", {"data.path": "videos"}).network.name != "layered"
    kept = tc.get_config(f"{task}:quick", {"data.path": "videos", "network.name": "layered"})
    assert kept.network.widths == config.network.widths


def test_a_plain_background_is_told_from_a_scene():
    digits = MovingMnist(1, 0).training(0, 8)[:, 0]
    assert has_plain_background(digits) and has_plain_background(1 - digits / 255)
    assert not has_plain_background(scene(8))


@pytest.mark.parametrize("path", sorted((FIXTURES / "configs").iterdir()), ids=lambda x: x.name)
def test_runs_made_before_the_layered_network_resume(path):
    stored, _ = read_config(path)
    flags = {"data.path": stored.data.path} if stored.data.path else {"recipe": "general"}
    assert differences(tc.get_config(f"{stored.task.name}:quick", flags), stored) == {}


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("task", TASKS)
def test_every_footage_config_is_valid(task, preset):
    config = tc.get_config(f"{task}:{preset}", {"recipe": "footage"})
    validate(config)
    assert run_name(config) == f"{task}-{preset}-recipe=footage"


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
        ("data.walls", "wrap", "one of: reflect, stop"),
        ("sample.sampler", "implicit:3", "sample.sampler is"),
    ],
)
def test_a_bad_override_is_named(key, value, message):
    with pytest.raises(tc.InputError, match=re.escape(message)):
        validate(tc.get_config("i2v:smoke", {key: value}))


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
