"""The training loop: steps, the log, saving, and stopping."""

import functools
import logging
import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
import optax
from tqdm import tqdm

from tcvbm_jax.support.devices import host_share, is_first_host, on_first_host
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.training.examples import Examples
from tcvbm_jax.training.history import Row
from tcvbm_jax.training.signals import StopRequest, stop
from tcvbm_jax.training.step import State, Step

log = logging.getLogger(__name__)

PATIENCE = 10  # Non-finite steps in a row after which training stops.


class Progress(NamedTuple):
    """What a checkpoint holds."""

    state: State
    tally: np.ndarray  # Since the last log row: summed loss and gradient norm, steps, skipped.


class Plan(NamedTuple):
    """How long to train, and how often to log and save."""

    steps: int
    batch_size: int
    log_every: int
    checkpoint_every: int
    rate: optax.Schedule


def run(
    step: Step,
    progress: Progress,
    examples: Examples,
    plan: Plan,
    record: Callable[[Row], None],
    save: Callable[[Progress], None],
) -> Progress:
    """Trains up to `plan.steps`. Only the first host calls `record` and `save`."""
    start, streak = int(progress.state.step), 0
    first, count = host_share(plan.batch_size)
    batch = examples(start * plan.batch_size + first, count)
    state, tally = progress.state, progress.tally.copy()
    bar = tqdm(
        desc="Training", total=plan.steps, initial=start, mininterval=1, smoothing=0.05,
        unit="step", disable=not is_first_host(),
    )  # fmt: skip
    with StopRequest() as request, bar:
        for done in range(start + 1, plan.steps + 1):
            state, report = step(state, batch, request.number)
            # The next batch is made while the devices work.
            batch = examples(done * plan.batch_size + first, count)
            report = jax.device_get(report)
            bar.update()
            streak = 0 if report.applied else streak + 1
            _check_streak(streak, done, plan.steps)
            tally += [report.loss, report.gradient_norm, 1, 0] if report.applied else [0, 0, 0, 1]
            if done % plan.log_every == 0 or done == plan.steps:
                row = _row(done, tally, float(plan.rate(done - 1)))
                on_first_host(functools.partial(record, row))
                bar.set_postfix(loss=row["loss"], refresh=False)
                tally[:] = 0
            due = done % plan.checkpoint_every == 0 and not streak
            if due or report.stop_signal or done == plan.steps:
                progress = Progress(jax.tree.map(np.array, state), tally.copy())
                on_first_host(functools.partial(save, progress))
            if report.stop_signal:
                bar.close()
                log.warning("Saved step %d. Run the same command to go on.", done)
                stop(int(report.stop_signal))
    if request.number:  # It came during the last step.
        stop(request.number)
    return progress


def _check_streak(streak: int, done: int, steps: int) -> None:
    if streak >= min(PATIENCE, steps):
        raise InputError(
            f"Training stopped at step {done}: the loss or the update was non-finite (NaN or "
            f"infinite) for {streak} steps in a row. No such value was saved. Lower "
            "train.learning_rate, or set network.dtype=float32."
        )
    if streak == 1:
        log.warning("Step %d gave non-finite values, and was skipped.", done)


def _row(step: int, tally: np.ndarray, rate: float) -> Row:
    loss, norm, applied, skipped = tally.tolist()
    loss, norm = (x / applied if applied and np.isfinite(x) else None for x in (loss, norm))
    figures = {"loss": loss, "gradient_norm": norm, "learning_rate": rate, "skipped": int(skipped)}
    return {"step": step, **figures, "time": round(time.time(), 3)}
