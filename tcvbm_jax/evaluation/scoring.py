"""The protocol: one sample for each unseen clip, scored beside the trivial answers."""

import functools
import logging
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from tcvbm_jax.data.source import Source
from tcvbm_jax.evaluation.metrics import fvd, lpips, pixelwise, weights
from tcvbm_jax.model.model import Model
from tcvbm_jax.model.predictors.direct import Sampling
from tcvbm_jax.support import pixels
from tcvbm_jax.support.errors import choose
from tcvbm_jax.tasks.task import Task

log = logging.getLogger(__name__)

type Scores = dict[str, Any]

LIKENESS = ("motion", "sharpness")
FAR = 1.5  # Clips with this many times more or less of either look wrong.


class Samples(NamedTuple):
    """Clips in [0, 1]."""

    given: np.ndarray
    made: np.ndarray
    truth: np.ndarray


class Metric(NamedTuple):
    """A score of made clips against true ones."""

    score: Callable[[np.ndarray, np.ndarray], float]
    check: Callable[[tuple[int, ...]], None] = lambda shape: None
    network: str | None = None
    whole_clips: bool = False  # Otherwise it sees the generated frames alone.


def _lpips(network: str) -> Metric:
    score = functools.partial(lpips.lpips, network=network)
    return Metric(score, functools.partial(lpips.check_lpips, network=network), network)


METRICS = {
    "psnr": Metric(pixelwise.psnr),
    "ssim": Metric(pixelwise.ssim, pixelwise.check_ssim),
    "lpips": _lpips("alex"),
    "lpips_vgg": _lpips("vgg"),
    "fvd": Metric(fvd.cached_fvd, fvd.check_fvd, "i3d", whole_clips=True),
}


def parse(metrics: str) -> dict[str, Metric]:
    """The metrics in a comma-separated list."""
    names = metrics.lower().replace(",", " ").split()
    return {name: choose(METRICS, name, "A metric") for name in names}


def check_weights(metrics: str) -> None:
    """Fails now if a metric is unknown or lacks its weights."""
    for metric in parse(metrics).values():
        if metric.network:
            weights.load(metric.network)


def check_clips(metrics: str, shape: tuple[int, ...]) -> None:
    """Fails now if a metric cannot score clips of this shape."""
    for metric in parse(metrics).values():
        metric.check(shape)


def evaluate(
    model: Model,
    source: Source,
    clips: int,
    metrics: str,
    seed: int,
    sampling: Sampling | None = None,
) -> tuple[Scores, Samples]:
    """Scores `model` on up to `clips` clips that it has not trained on."""
    task, chosen = model.task, parse(metrics)
    steps, sampler, _, detail = sampling or model.sampling()
    truth = pixels.to_unit(task.trim(source.unseen(clips, model.trained_on)))
    check_clips(metrics, truth.shape)
    log.info("Scoring %d unseen clips of %s, at %d step(s).", len(truth), source.name, steps)
    given, guess = map(np.asarray, _pose(task, truth))
    made = model.generate(jax.random.key(seed), given, steps, sampler, detail=detail)

    def score(answer: np.ndarray) -> Scores:
        frames = (answer[:, task.generated], truth[:, task.generated])
        scores = {
            name: metric.score(*((answer, truth) if metric.whole_clips else frames))
            for name, metric in chosen.items()
        }
        if "psnr" in chosen:
            scores["psnr_pooled"] = pixelwise.pooled_psnr(*frames)
        return scores | (_likeness(answer, truth) if task.open_ended else {})

    trivial = {task.guess_name: guess, "black": np.zeros_like(guess)}
    scores = score(made)
    scores["baselines"] = {name: score(task.assemble(given, x)) for name, x in trivial.items()}
    if "fvd" in chosen:
        scores["baselines"]["real"] = _real_fvd(model, source, truth)
    scores["protocol"] = {
        "data": source.name,
        "clips": len(truth),
        "steps": steps,
        "sampler": sampler,
        "detail": detail,
        "seed": seed,
        "train_steps": model.step,
    }
    return scores, Samples(given, made, truth)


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
    return "\n".join([*lines, *(_on_likeness(scores) if task.open_ended else _on_error(scores))])


def _on_error(scores: Scores) -> Iterator[str]:
    for label, row in scores["baselines"].items():
        if (gap := row.get("psnr_pooled", 0) - scores.get("psnr_pooled", 0)) > 0:
            yield f"The model loses to {label}, by {gap:.2f} dB. Train it longer, or on more data."


def _on_likeness(scores: Scores) -> Iterator[str]:
    yield "Many futures are right, so PSNR and SSIM favour a still or black clip."
    ratios = {name: scores[name] for name in LIKENESS if name in scores}
    if off := [f"{x:.1f} times the {name}" for name, x in ratios.items() if not 1 / FAR < x < FAR]:
        yield f"It has not worked yet: its clips have {' and '.join(off)} of real ones."
    elif ratios:
        yield "Its clips are about as lively and as sharp as real ones. Judge the rest by eye."


def _likeness(clips: np.ndarray, truth: np.ndarray) -> Scores:
    """How much frames differ from the next, and pixels of the last frame, over the truth's."""

    def changes(x: np.ndarray) -> np.ndarray:
        motion = np.mean([abs(np.diff(clip, axis=0)).mean() for clip in x])
        return np.array([motion, abs(np.diff(x[:, -1], axis=2)).mean()]) + 1e-6

    return dict(zip(LIKENESS, (changes(clips) / changes(truth)).tolist(), strict=True))


@functools.partial(jax.jit, static_argnums=0)
@jax.default_matmul_precision("highest")
def _pose(task: Task, truth: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The given frames and the trivial answer, by the path that training takes."""
    given = task.observe(pixels.to_signed(truth))
    return given / 2 + 0.5, (task.guess(given) / 2 + 0.5).clip(0, 1)


def _real_fvd(model: Model, source: Source, truth: np.ndarray) -> Scores:
    """The FVD that other real clips get, which is far from 0 when the clips are few."""
    others = source.others(len(truth), model.trained_on)
    if others is None:
        return {"fvd": None, "against": "nothing: the data has no second set of this size"}
    return {"fvd": fvd.cached_fvd(model.task.trim(others[0]), truth), "against": others[1]}
