"""The paper's tables as runs. A run that several tables need is done once."""

import logging
import re
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from tcvbm_jax.config.keys import Settings
from tcvbm_jax.config.loading import run_name, shipped_config
from tcvbm_jax.config.resolution import overridden
from tcvbm_jax.config.validation import validate
from tcvbm_jax.evaluation.reports import comparison, pages, paper
from tcvbm_jax.model.assembly import make_predictor, param_shapes
from tcvbm_jax.support.devices import on_first_host
from tcvbm_jax.support.errors import InputError

log = logging.getLogger(__name__)

SAME_START = (
    "With network.precondition, X_T is subtracted before the network sees the state, so the start "
    "changes only rounding. It matters in the paper preset."
)


class Plan(NamedTuple):
    """The runs by their folders, and for each table its rows and their folders."""

    runs: dict[Path, ConfigDict]
    tables: dict[int, list[tuple[paper.PaperRow, list[Path]]]]


def plan(tables: str, preset: str, seeds: int | None, overrides: Settings, folder: Path) -> Plan:
    """Lays out the runs of `tables`, such as "1-3,13". Only a row's own settings vary in one."""
    if seeds is not None and seeds < 1:
        raise InputError(f"--seeds must be at least 1, but is {seeds}.")
    result, numbers = Plan({}, {}), _numbers(tables)
    for row in (row for row in paper.rows() if row.table in numbers):
        if clash := row.settings.keys() & overrides.keys():
            raise InputError(f"Table {row.table} sets {min(clash)} itself. Drop that flag.")
        base, settings, suffix = shipped_config(row.task, preset, overrides), dict(overrides), ""
        if base.preset == "paper" and row.table in paper.STEPS and "train.steps" not in overrides:
            settings["train.steps"], suffix = paper.STEPS[row.table], f"-table{row.table}"
        folders = []
        for seed in range(base.seed, base.seed + (seeds or paper.SEEDS.get(row.table, 1))):
            config = shipped_config(row.task, preset, {**settings, **row.settings, "seed": seed})
            validate(config)
            folders.append(folder / (run_name(config) + suffix))
            result.runs[folders[-1]] = config
        result.tables.setdefault(row.table, []).append((row, folders))
    return result


def listing(plan: Plan) -> str:
    """Each run with its cost. Operations are XLA's count for the network, at 64x64 in grey."""
    lines = [f"{'steps':>8}{'clips':>12}{'TFLOP':>12}  run"]
    total, costs = 0.0, {}
    for folder, config in plan.runs.items():
        shape = repr((config.task.to_dict(), config.network.to_dict(), config.data.frames))
        if shape not in costs:
            costs[shape] = _forward_teraflops(config)
        clips = config.train.steps * config.train.batch_size
        # A training step costs about three forward passes.
        cost = costs[shape] * (3 * clips + config.eval.clips * config.sample.steps)
        total += cost
        state = " (finished)" if (folder / "eval.json").exists() else ""
        lines.append(f"{config.train.steps:8,}{clips:12,}{cost:12,.1f}  {folder.name}{state}")
    preset = next(iter(plan.runs.values())).preset
    return "\n".join(
        [f"Preset {preset}: {len(plan.runs)} runs, {total:,.1f} TFLOP in all.", *lines]
    )


def execute(plan: Plan, folder: Path) -> Path:
    """Trains, resumes or skips each run, then writes the tables and returns their page."""
    from tcvbm_jax.commands.train import train

    for index, (workdir, config) in enumerate(plan.runs.items(), 1):
        log.info("Run %d of %d: %s", index, len(plan.runs), workdir.name)
        train(config, workdir)
        jax.clear_caches()  # Compiled programs would otherwise pile up.
    return on_first_host(lambda: pages.write([_table(plan, n) for n in plan.tables], folder))


def _table(plan: Plan, number: int) -> comparison.Table:
    rows = [
        comparison.Row(
            comparison.label(row.settings), [*map(comparison.read_run, runs)], row.scores
        )
        for row, runs in plan.tables[number]
    ]
    config = rows[0].runs[0].config
    idle = "task.start" in plan.tables[number][0][0].settings and config.network.precondition
    title = f"Table {number}, {config.task.name}: {paper.TITLES[number]} ({config.preset} preset)"
    return comparison.Table(title, rows, SAME_START if idle else "")


def _numbers(tables: str) -> set[int]:
    numbers: set[int] = set()
    for part in tables.replace(" ", "").split(","):
        match = re.fullmatch(r"(\d+)(?:-(\d+))?", part)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last <= len(paper.TITLES):
            raise InputError(f"--tables must list tables from 1 to 13, as in 1-3,13, not {tables}.")
        numbers.update(range(first, last + 1))
    return numbers


def _forward_teraflops(config: ConfigDict) -> float:
    plain_convolutions = {"network.dtype": "bfloat16"}
    predictor = make_predictor(overridden(config, plain_convolutions))

    def forward(params: jax.Array, clips: jax.Array) -> jax.Array:
        given, keys = predictor.task.observe(clips), jax.random.split(jax.random.key(0), 1)
        problem = predictor.prepare(params, keys, given)
        return predictor.predict(params, problem, problem.x_end, jnp.ones(1))

    clips = jax.ShapeDtypeStruct((1, config.data.frames, 64, 64, 1), "float32")
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        lowered = jax.jit(forward).lower(param_shapes(predictor, 1), clips)
    cost: Any = lowered.cost_analysis()
    return cost["flops"] / 1e12
