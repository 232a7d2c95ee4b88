"""The scores of one evaluation, as the text that a command prints."""

from collections.abc import Iterator

import numpy as np

from tcvbm_jax.evaluation.scoring import LIKENESS, METRICS, Scores
from tcvbm_jax.tasks.task import Task

FAR = 1.5  # Clips with this many times more or less motion or sharpness look wrong.


def summary(scores: Scores, task: Task) -> str:
    """The scores and their baselines as a small table of text, and what they come to."""
    rows = {"model": scores, **scores["baselines"]}
    names = [name for name in ("psnr_pooled", *METRICS, *LIKENESS) if name in scores]

    def ranking(name: str) -> list[str]:
        return sorted(rows, key=lambda label: rows[label].get(name, 0))

    if "psnr" in names and ranking("psnr") != ranking("psnr_pooled"):
        names.remove("psnr")  # A few frames that are almost exact have swayed its mean.
    lines = [" " * 10 + "".join(f"{name:>12}" for name in names)]
    for label, row in rows.items():
        cells = (f"{row[name]:12.3f}" if row.get(name) is not None else " " * 12 for name in names)
        lines.append(f"{label:10}" + "".join(cells))
    if "ranks" in scores:
        lines.append(f"Ranks of the truth: {' '.join(f'{x:.0%}' for x in scores['ranks'])}")
    if "psnr" not in scores and "rmse" in scores:
        return "\n".join([*lines, *_on_field(scores)])
    return "\n".join([*lines, *(_on_likeness(scores) if task.open_ended else _on_error(scores))])


def _on_error(scores: Scores) -> Iterator[str]:
    for label, row in scores["baselines"].items():
        if (gap := row.get("psnr_pooled", 0) - scores.get("psnr_pooled", 0)) > 0:
            yield f"The model loses to {label}, by {gap:.2f} dB. Train it longer, or on more data."


def _on_field(scores: Scores) -> Iterator[str]:
    name = "crps" if "crps" in scores else "rmse"
    for label, row in scores["baselines"].items():
        if row.get(name, np.inf) < scores[name]:
            yield f"The model loses to {label} by {name}. Train it longer, or on more data."


def _on_likeness(scores: Scores) -> Iterator[str]:
    yield "Many futures are right, so PSNR and SSIM favour a still or black clip."
    ratios = {name: scores[name] for name in LIKENESS if name in scores}
    if off := [f"{x:.1f} times the {name}" for name, x in ratios.items() if not 1 / FAR < x < FAR]:
        yield f"It has not worked yet: its clips have {' and '.join(off)} of real ones."
    elif ratios:
        yield "Its clips are about as lively and as sharp as real ones. Judge the rest by eye."
