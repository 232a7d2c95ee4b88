"""The protocol: samples for each unseen clip, scored beside the trivial answers."""

import functools
import logging
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from tcvbm_jax.data.source import Source
from tcvbm_jax.evaluation.metrics import ensembles, fvd, lpips, pixelwise
from tcvbm_jax.model.model import Model
from tcvbm_jax.model.predictors.direct import Predictor, Sampling
from tcvbm_jax.support import pixels, weights
from tcvbm_jax.support.errors import InputError, choose

log = logging.getLogger(__name__)

type Scores = dict[str, Any]

LIKENESS = ("motion", "sharpness")


class Samples(NamedTuple):
    """Clips in [0, 1], or in a field's units."""

    given: np.ndarray
    made: np.ndarray
    truth: np.ndarray
    is_field: bool = False


class Metric(NamedTuple):
    """A score of made clips against true ones."""

    score: Callable[[np.ndarray, np.ndarray], float]
    check: Callable[[tuple[int, ...]], None] = lambda shape: None
    network: str | None = None
    whole_clips: bool = False  # Otherwise it sees the generated frames alone.
    any_units: bool = False  # Otherwise it is for pixels.
    ensemble: bool = False  # It sees all samples, and not the first alone.


def _of_mean(power: int) -> Metric:
    def score(samples: np.ndarray, truth: np.ndarray) -> float:
        return ensembles.mean_error(samples.mean(0), truth, power)

    return Metric(score, any_units=True, ensemble=True)


def _lpips(network: str) -> Metric:
    score = functools.partial(lpips.lpips, network=network)
    return Metric(score, functools.partial(lpips.check_lpips, network=network), network)


METRICS = {
    "psnr": Metric(pixelwise.psnr),
    "ssim": Metric(pixelwise.ssim, pixelwise.check_ssim),
    "lpips": _lpips("alex"),
    "lpips_vgg": _lpips("vgg"),
    "fvd": Metric(fvd.cached_fvd, fvd.check_fvd, "i3d", whole_clips=True),
    "rmse": _of_mean(2),
    "mae": _of_mean(1),
    "crps": Metric(ensembles.crps, any_units=True, ensemble=True),
    "spread": Metric(ensembles.spread, any_units=True, ensemble=True),
}
CALIBRATION = ("crps", "spread")  # Several samples bring these.


def parse(metrics: str) -> dict[str, Metric]:
    """The metrics in a comma-separated list."""
    names = metrics.lower().replace(",", " ").split()
    return {name: choose(METRICS, name, "A metric") for name in names}


def check_weights(metrics: str) -> None:
    """Fails now if a metric is unknown or lacks its weights."""
    for metric in parse(metrics).values():
        if metric.network:
            weights.load(metric.network)


def check(metrics: str, samples: int, shape: tuple[int, ...], is_field: bool) -> None:
    """Fails now if a metric cannot score so many samples of such clips."""
    for name, metric in parse(metrics).items():
        if is_field and not metric.any_units:
            raise InputError(f"{name} is for pixels. A field takes rmse, mae, crps and spread.")
        if name in CALIBRATION and samples < 2:
            raise InputError(f"{name} needs two or more samples: set --samples, or eval.samples.")
        metric.check(shape)


def evaluate(
    model: Model,
    source: Source,
    clips: int,
    metrics: str,
    seed: int,
    sampling: Sampling | None = None,
    samples: int = 1,
) -> tuple[Scores, Samples]:
    """Scores `model` on up to `clips` clips that it has not trained on."""
    task, units = model.task, model.predictor.units
    chosen = parse(",".join([metrics, *CALIBRATION * (samples > 1)]))
    sampling = sampling or model.sampling()
    steps, sampler, detail = sampling.steps, sampling.sampler, sampling.detail
    held = pixels.to_unit(task.trim(source.unseen(clips, model.trained_on)))
    if held.shape[-1] != model.channels + task.added_channels and (units or task.added_channels):
        raise InputError(f"{source.name} has other channels than the model was trained on.")
    truth = task.target(held)
    check(metrics, samples, truth.shape, bool(units))
    log.info("Scoring %d unseen clips of %s, at %d step(s).", len(truth), source.name, steps)
    given, guess = _posed(model.predictor, held)
    first = jax.random.key(seed)
    keys = [first, *(jax.random.fold_in(first, 2**31 + index) for index in range(1, samples))]
    made = np.stack([model.generate(key, given, steps, sampler, detail=detail) for key in keys])

    def score(answers: np.ndarray) -> Scores:
        new, wanted = answers[:, :, task.generated], truth[:, task.generated]
        scores: Scores = {}
        for name, metric in chosen.items():
            if name != "spread" or len(answers) > 1:
                pair = (answers, truth) if metric.whole_clips else (new, wanted)
                scores[name] = metric.score(pair[0] if metric.ensemble else pair[0][0], pair[1])
        if "psnr" in chosen:
            scores["psnr_pooled"] = pixelwise.pooled_psnr(new[0], wanted)
        if len(answers) > 1:
            scores["ranks"] = ensembles.ranks(new, wanted)
        return scores | (_likeness(answers[0], truth) if task.open_ended else {})

    trivial = {task.guess_name: guess} | ({} if units else {"black": np.zeros_like(guess)})
    if task.open_ended and task.lead > 1:
        trivial |= {"moved": guess, "still": given[:, -1:].repeat(task.length, 1)}
    scores = score(made)
    scores["baselines"] = {
        name: score(task.assemble(given, x)[None]) for name, x in trivial.items()
    }
    if "fvd" in chosen:
        scores["baselines"]["real"] = _real_fvd(model, source, truth)
    scores["protocol"] = {
        "data": source.name,
        "clips": len(truth),
        "samples": samples,
        "steps": steps,
        "sampler": sampler,
        "detail": detail,
        "seed": seed,
        "train_steps": model.step,
    }
    return scores, Samples(given, made[0], truth, bool(units))


def _likeness(clips: np.ndarray, truth: np.ndarray) -> Scores:
    """How much frames differ from the next, and pixels of the last frame, over the truth's."""

    def changes(x: np.ndarray) -> np.ndarray:
        motion = np.mean([np.nanmean(abs(np.diff(clip, axis=0))) for clip in x])
        return np.array([motion, np.nanmean(abs(np.diff(x[:, -1], axis=2)))]) + 1e-6

    return dict(zip(LIKENESS, (changes(clips) / changes(truth)).tolist(), strict=True))


def _posed(predictor: Predictor, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The given frames and the trivial answer. Missing values stay so in known frames."""
    task, units = predictor.task, predictor.units
    given, guess = map(np.asarray, _pose(predictor, predictor.to_unit(held)))
    if not units:
        return given, guess
    if task.known or task.added_channels:
        return np.asarray(task.observe(held)), units.from_unit(guess)  # type: ignore[arg-type]
    return units.from_unit(given), units.from_unit(guess)


@jax.jit
@jax.default_matmul_precision("highest")
def _pose(predictor: Predictor, clips: jax.Array) -> tuple[jax.Array, jax.Array]:
    """By the path that training takes."""
    given = predictor.task.observe(predictor.filled(clips)[0])
    return given / 2 + 0.5, predictor.bounded(predictor.task.guess(given)) / 2 + 0.5


def _real_fvd(model: Model, source: Source, truth: np.ndarray) -> Scores:
    """The FVD that other real clips get, which is far from 0 when the clips are few."""
    others = source.others(len(truth), model.trained_on)
    if others is None:
        return {"fvd": None, "against": "nothing: the data has no second set of this size"}
    return {
        "fvd": fvd.cached_fvd(model.task.target(model.task.trim(others[0])), truth),
        "against": others[1],
    }
