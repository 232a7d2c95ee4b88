import re

import pytest
from PIL import Image

import tcvbm_jax as tc
from tcvbm_jax.config.presets import PRESETS
from tcvbm_jax.main import main, parse
from tcvbm_jax.model import storage
from tests.helpers import ROOT, model_for
from tests.media.files import load, save, scene

COMMAND = r"^    (?:tcvbm|python -m tcvbm_jax\.main) ([^#\[\n]*)"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def brief_training(monkeypatch):
    """The pages run as typed, but `smoke` is still smaller, and quicker to compile."""
    small = {"network.widths": (8,), "network.blocks": (1,), "sample.steps": 1}
    small |= {"train.steps": 3, "train.optimizer": "adamw"}
    monkeypatch.setitem(PRESETS, "smoke", PRESETS["smoke"] | small)


@pytest.mark.parametrize(
    ("page", "result"),
    [("library.md", "model"), ("sequences.md", "curves"), ("problems.md", "forecasts")],
)
def test_the_examples_run(page, result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    names = {"__name__": __name__}
    exec("\n".join(blocks), names)
    assert result in names


@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(
    ("run", "outputs"),
    [
        (
            "runs/upscale",
            {
                "large.mp4": (5, 96, 128, 3),
                "twice.mp4": (5, 48, 64, 3),
                "sized.mp4": (5, 72, 96, 3),
            },
        ),
        (
            "runs/smooth",
            {
                "smooth.mp4": (30, 24, 32, 3),
                "mine.mp4": (13, 24, 32, 3),
                "slow.mp4": (6, 24, 32, 3),
                "between.gif": (8, 24, 32, 3),
            },
        ),
        ("runs/animate", {"moving-1.gif": (20, 24, 32, 3), "moving-2.gif": (20, 24, 32, 3)}),
    ],
)
def test_the_walk_through_runs(run, outputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "videos").mkdir()
    for seed in range(2):
        save(tmp_path / "videos" / f"{seed}.mp4", scene(12, seed=seed))
    frames = scene(5, 24, 32)
    save(tmp_path / "small.mp4", frames)
    Image.fromarray(frames[0]).save("a.png")
    Image.fromarray(frames[4]).save("b.png")
    monkeypatch.setattr(storage, "SHIPPED", tmp_path / "shipped")  # They are too large for `smoke`.
    for task, steps in (("vsr", 2), ("interp", 1)):
        network = tc.get_config(f"{task}:smoke", {"recipe": "footage"}).network
        size = {"network__widths": network.widths, "network__blocks": network.blocks}
        model = model_for(task, data__frames=3, sample__steps=steps, **size)
        storage.save(model, tmp_path / "shipped" / f"video-{task}")
    small = ["--config.preset=smoke", "--config.sample.steps=1", "--config.data.crop=32"]
    (section,) = (x for x in (ROOT / "docs" / "videos.md").read_text().split("\n## ") if run in x)
    for flags in re.findall(COMMAND, section, re.MULTILINE):
        assert main(flags.split() + small * flags.startswith("--config")) == 0
    assert {name: load(tmp_path / name)[0].shape for name in outputs} == outputs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    text = page.read_text()
    for flags in re.findall(COMMAND, text, re.MULTILINE):
        assert parse(flags.split()).command
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
