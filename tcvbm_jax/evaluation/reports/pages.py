"""Tables of runs as Markdown, as CSV, and as one HTML page that needs no other file."""

import base64
import csv
import io
import math
import re
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from tcvbm_jax.evaluation.reports.comparison import Row, Run, Table
from tcvbm_jax.evaluation.reports.paper import Figure
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.files import reading, write_bytes
from tcvbm_jax.training import history

DIGITS = {"fvd": 1, "lpips": 3, "lpips_vgg": 3, "psnr": 2, "ssim": 3, "psnr_pooled": 2}
MARK = "Comparison of TCVBM runs"
CAVEAT = (
    "Scores are means over seeds, ± their deviation. The paper does not state its protocol, so "
    "its figures and ours are not directly comparable. FVD compares only at equal numbers of "
    "clips; the paper uses 500."
)
CURVE_POINTS = 400


def write(tables: list[Table], folder: Path) -> Path:
    """Writes results.md, results.csv and index.html, and returns the page."""
    page = folder / "index.html"
    if page.exists() and MARK.encode() not in page.read_bytes():
        raise InputError(f"{page} is not a comparison of runs. Choose another --output.")
    texts = {
        "index.html": _html(tables),
        "results.md": _markdown(tables),
        "results.csv": _csv(tables),
    }
    for name, text in texts.items():
        write_bytes(folder / name, text.encode(errors="replace"))
    return page


def _grid(table: Table) -> list[list[str]]:
    """The cells that Markdown and HTML show, the header first."""
    metrics = [m for m in DIGITS if any(row.figure(m) for row in table.rows)]
    columns = [(m, theirs) for m in metrics for theirs in (False, True)]
    columns = [
        (m, theirs) for m, theirs in columns if not theirs or any(m in r.paper for r in table.rows)
    ]
    names = [f"Paper {m.upper()}" if theirs else m.upper() for m, theirs in columns]
    grid = [["Setting", *names, "Clips", "Steps", "Runs"]]
    for row in table.rows:
        figures = [_text(row.paper.get(m) if theirs else row.figure(m), m) for m, theirs in columns]
        protocol = row.runs[0].scores["protocol"]
        grid.append(
            [row.label, *figures, str(protocol["clips"]), str(protocol["steps"]), _names(row)]
        )
    return grid


def _text(figure: Figure | None, metric: str) -> str:
    return " ± ".join(f"{x:.{DIGITS[metric]}f}" for x in figure or () if x is not None)


def _names(row: Row) -> str:
    return ", ".join(run.folder.name for run in row.runs)


def _markdown(tables: list[Table]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(map(escape, cells)) + " |"

    def escape(text: str) -> str:
        text = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", " ".join(text.splitlines()))
        return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")

    parts = [f"# {MARK}", CAVEAT]
    for table in tables:
        header, *rows = _grid(table)
        lines = [line(header), line(["---"] * len(header)), *map(line, rows)]
        parts += [f"## {escape(table.title)}", escape(table.note), "\n".join(lines)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _csv(tables: list[Table]) -> str:
    def text(value: str) -> str:
        """A leading quote keeps a spreadsheet from running the cell as a formula."""
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value

    file = io.StringIO()
    writer = csv.writer(file)
    names = [f"{who}{m}{part}" for m in DIGITS for who in ("", "paper_") for part in ("", "_std")]
    writer.writerow(["table", "setting", "runs", "seeds", "clips", "steps", *names])
    for table in tables:
        for row in table.rows:
            figures = [figure for m in DIGITS for figure in (row.figure(m), row.paper.get(m))]
            protocol = row.runs[0].scores["protocol"]
            writer.writerow(
                [*map(text, (table.title, row.label, _names(row))), len(row.runs)]
                + [protocol["clips"], protocol["steps"]]
                + [x for figure in figures for x in figure or (None, None)]
            )
    return file.getvalue()


def _html(tables: list[Table]) -> str:
    source = (resources.files(__package__) / "page.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        title=MARK, caveat=CAVEAT, tables=tables, grid=_grid, curves=_curves, gif=_gif
    )


def _gif(run: Run) -> str:
    with reading(run.folder / "samples.gif"):
        return base64.b64encode((run.folder / "samples.gif").read_bytes()).decode()


def _curves(table: Table) -> dict[str, Any]:
    """Each run's log loss against its step, scaled to a 100 x 100 square, with the axes' ends."""
    lines = []
    for index, row in enumerate(table.rows):
        for run in row.runs:
            points = [
                (x["step"], math.log(x["loss"])) for x in history.rows(run.folder) if x["loss"]
            ]
            lines.append((index, points[:: len(points) // CURVE_POINTS + 1]))
    everything = [point for _, points in lines for point in points] or [(1, 0.0)]
    last = max(step for step, _ in everything)
    low, high = min(y for _, y in everything) - 0.05, max(y for _, y in everything) + 0.05
    drawn = [
        (
            i,
            " ".join(
                f"{100 * x / last:.2f},{100 * (high - y) / (high - low):.2f}" for x, y in line
            ),
        )
        for i, line in lines
    ]
    return {"lines": drawn, "last": last, "low": math.exp(low), "high": math.exp(high)}
