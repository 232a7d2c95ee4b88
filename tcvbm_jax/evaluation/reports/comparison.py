"""Finished runs as tables: a row for each config, with means and deviations over its seeds."""

import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from tcvbm_jax.config.keys import flatten
from tcvbm_jax.config.records import read_config
from tcvbm_jax.evaluation.reports import paper
from tcvbm_jax.evaluation.reports.paper import Figure
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import read_json

# Runs that differ only in these keys are repeats of one experiment.
INCIDENTAL = (
    "seed",
    "recipe",
    "train.accumulate",
    "train.log_every",
    "train.checkpoint_every",
    "eval.metrics",
)


class Run(NamedTuple):
    """A finished run."""

    folder: Path
    config: ConfigDict
    scores: dict[str, Any]


class Row(NamedTuple):
    """One config, its runs, and what the paper reports for it."""

    label: str
    runs: list[Run]
    paper: dict[str, Figure]

    def figure(self, metric: str) -> Figure | None:
        """The mean and the sample deviation over the runs, if every one has this score."""
        values = [run.scores[metric] for run in self.runs if metric in run.scores]
        if len(values) < len(self.runs):
            return None
        return Figure(statistics.mean(values), statistics.stdev(values) if values[1:] else None)


class Table(NamedTuple):
    """Rows of one task."""

    title: str
    rows: list[Row]
    note: str = ""


def read_run(folder: Path) -> Run:
    """The config and the scores in a run folder."""
    config, _ = read_config(folder)
    scores = read_json(folder / "eval.json") if (folder / "eval.json").exists() else {}
    if scores.get("protocol", {}).get("train_steps") != config.train.steps:
        raise InputError(f"The run in {folder} has not finished. Run its command again.")
    return Run(folder.resolve(), config, scores)


def by_task(folders: Iterable[Path]) -> list[Table]:
    """A table for each task. A row's label gives the keys that set it apart."""
    tasks: dict[str, dict[tuple, list[Run]]] = {}
    for run in map(read_run, {folder.resolve(): folder for folder in folders}.values()):
        settings = tuple((k, v) for k, v in flatten(run.config).items() if k not in INCIDENTAL)
        tasks.setdefault(run.config.task.name, {}).setdefault(settings, []).append(run)
    tables = []
    for task, groups in tasks.items():
        shared = set.intersection(*map(set, groups))
        rows = [
            Row(
                label({k: v for k, v in settings if k == "method" or (k, v) not in shared}),
                runs,
                paper.scores_for(runs[0].config),
            )
            for settings, runs in groups.items()
        ]
        tables.append(Table(task, rows))
    return tables


def label(settings: dict[str, Any]) -> str:
    """Settings as text, such as "TCVBM, prior.alpha=10"."""
    return ", ".join(v.upper() if k == "method" else f"{k}={v}" for k, v in settings.items())
