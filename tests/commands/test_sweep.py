import csv
from pathlib import Path

import pytest

import tcvbm_jax as tc
from tcvbm_jax.commands import sweep
from tcvbm_jax.config.keys import differences
from tcvbm_jax.main import main
from tests.helpers import TINY


def plan(tables, preset="smoke", seeds=None, **overrides):
    return sweep.plan(tables, preset, seeds, overrides, Path("out"))


def test_tables_share_their_runs():
    assert len(plan("1-3").runs) == 12
    assert len(plan("1-6").runs) == 36
    # Tables 7-13 add 2 + 2 + 4 + 8 + 8 + 5 + 10 runs.
    assert len(plan("1-13").runs) == 75
    assert len(plan("1", seeds=2).runs) == 8


@pytest.mark.parametrize("preset", ["smoke", "quick", "full", "paper"])
def test_rows_differ_only_in_their_own_settings(preset):
    runs, tables = plan("1-13", preset)
    for number, rows in tables.items():
        configs = [runs[folder] for _, folders in rows for folder in folders]
        (steps,) = {config.train.steps for config in configs}
        assert preset != "paper" or steps == (120_000 if number == 13 else 150_000)
        for config in configs:
            assert differences(config, configs[0]).keys() <= {"seed", *rows[0][0].settings}


def test_a_flag_may_not_undo_a_tables_own_setting():
    with pytest.raises(tc.InputError, match="Table 1 sets method"):
        plan("1", method="bm")


def test_a_dry_run_lists_the_cost_and_writes_nothing(tmp_path, capsys):
    assert main(["sweep", "--tables=1", "--preset=paper", "--dry-run", f"--output={tmp_path}"]) == 0
    _, _, *rows = capsys.readouterr().out.splitlines()
    assert len(rows) == 4
    steps, clips, cost, name = rows[0].replace(",", "").split()
    assert (steps, clips, name) == ("150000", "19200000", "interp-paper-method=ddim")
    assert float(cost) == pytest.approx(3 * 19.2e6 * 11.5e-3, rel=0.1)  # 11.5 GFLOP a clip
    assert not list(tmp_path.iterdir())


def test_a_table_trains_each_method_and_resumes(tmp_path, clips_file, capsys):
    settings = {**TINY, "data.path": clips_file, "train.steps": 2, "train.optimizer": "adamw"}
    flags = [f"--config.{key}={value}" for key, value in settings.items()]
    argv = [
        "sweep",
        "--tables=1",
        "--preset=smoke",
        "--metrics=psnr",
        f"--output={tmp_path}",
        *flags,
    ]
    assert main(argv) == 0
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert [row["setting"] for row in rows] == ["DDIM", "DDPM", "BM", "TCVBM"]
    assert len({row["psnr"] for row in rows}) == 4
    assert rows[3]["paper_fvd"] == "30.542"
    capsys.readouterr()
    assert main(argv) == 0
    output = capsys.readouterr()
    assert output.out.count("(finished)") == 4
    assert "Scoring" not in output.out and "Training" not in output.err
