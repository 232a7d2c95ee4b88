import csv
import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

import tcvbm_jax as tc
from tcvbm_jax.evaluation.reports import paper
from tcvbm_jax.main import main

NAMES = ["<b>=1+1", "second|seed", "=1+1"]


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def compared(finished, tmp_path):
    """Two seeds of one config, and one run of another."""
    for name, seed, method, psnr in zip(
        NAMES, (0, 1, 0), ("tcvbm", "tcvbm", "bm"), (20, 22, 5), strict=True
    ):
        shutil.copytree(finished[1], tmp_path / name)
        edit(tmp_path / name / "config.json", seed=seed, method=method)
        edit(tmp_path / name / "eval.json", psnr=psnr)
    assert main(["compare", *(str(tmp_path / x) for x in NAMES), f"--output={tmp_path}/out"]) == 0
    return tmp_path / "out"


def test_tables_give_means_and_deviations_and_keep_names_as_text(compared):
    first, second = csv.DictReader((compared / "results.csv").read_text().splitlines())
    assert (first["setting"], first["seeds"], float(first["psnr"])) == ("TCVBM", "2", 21)
    assert float(first["psnr_std"]) == pytest.approx(2**0.5)
    assert (first["runs"], second["runs"], second["psnr_std"]) == (
        "<b>=1+1, second|seed",
        "'=1+1",
        "",
    )
    markdown = (compared / "results.md").read_text()
    assert "| TCVBM | 21.00 ± 1.41 |" in markdown
    assert r"| &lt;b&gt;=1+1, second\|seed |" in markdown


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_in_a_browser(compared):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((compared / "index.html").as_uri())
        cells = page.locator("tbody tr").first.locator("td").all_inner_texts()
        assert (cells[1], cells[-1]) == ("21.00 ± 1.41", "<b>=1+1, second|seed")
        assert page.locator("b").count() == 0
        assert [x.bounding_box()["width"] > 300 for x in page.locator("polyline").all()] == [
            True
        ] * 3
        left, right = page.locator("img").all()
        assert left.bounding_box()["y"] == right.bounding_box()["y"]
        first = left.screenshot()
        assert any(page.wait_for_timeout(70) or left.screenshot() != first for _ in range(30))
        assert [url for url in requests if not url.startswith("data:")] == [page.url]


def test_an_unfinished_run_and_a_strangers_page_are_refused(copied, tmp_path, capsys):
    (tmp_path / "index.html").write_text("mine")
    assert main(["compare", str(copied), f"--output={tmp_path}"]) == 1
    assert (tmp_path / "index.html").read_text() == "mine"
    (copied / "eval.json").unlink()
    assert main(["compare", str(copied), f"--output={tmp_path}/out"]) == 1
    assert "has not finished" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "overrides", "fvd"),
    [
        ("vsr:quick", {}, 59.491),
        ("i2v:smoke", {"method": "bm", "task.start": "noise"}, 52.57),
        ("interp:full", {"prior.epsilon": 10, "prior.alpha": 0.1}, 37.662),
        ("interp:quick", {"prior.alpha": 3}, None),
        ("vsr:quick", {"data.path": "mine.npy"}, None),
    ],
)
def test_the_papers_figures_stand_only_beside_the_same_experiment(name, overrides, fvd):
    assert paper.scores_for(tc.get_config(name, overrides)).get("fvd", [None])[0] == fvd
