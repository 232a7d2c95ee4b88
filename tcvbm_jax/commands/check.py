"""Sets an accelerator's results beside the CPU's, and times it."""

import functools
import logging
import timeit
from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from tcvbm_jax.config.keys import Settings
from tcvbm_jax.config.loading import get_config
from tcvbm_jax.data.moving_mnist import MovingMnist
from tcvbm_jax.data.source import NO_CLIPS
from tcvbm_jax.model import storage
from tcvbm_jax.model.assembly import init_params, make_predictor
from tcvbm_jax.model.model import Model
from tcvbm_jax.motion.alignment import align
from tcvbm_jax.processes.laws import bridge
from tcvbm_jax.processes.prior import laplacian, make_prior
from tcvbm_jax.support import pixels
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.precision import fastest_dtype
from tcvbm_jax.training.examples import Example
from tcvbm_jax.training.fit import objective_of, prepare

log = logging.getLogger(__name__)

TIMED = ("vsr:full", "interp:full", "i2v:full", "i2v:paper")


class Case(NamedTuple):
    """Something that the device and the CPU both compute."""

    name: str
    limit: float  # Of the difference's norm, over that of the CPU's result.
    run: Callable[[], Array | np.ndarray]
    reference: Callable[[], Array] | None = None  # What the CPU runs, if not the same.


def check() -> None:
    """Prints each difference and each time. Raises an `InputError` if a result is wrong."""
    if jax.default_backend() == "cpu":
        raise InputError("JAX finds no GPU or TPU here, so there is nothing to check.")
    log.info("%s, JAX %s", jax.devices()[0].device_kind, jax.__version__)
    log.info("%-26s%12s%10s%12s%12s", "", "Difference", "Limit", "Device, ms", "CPU, ms")
    if wrong := [case.name for case in cases() if not agrees(case)]:
        raise InputError(f"This device disagrees with the CPU on: {', '.join(wrong)}.")
    for name in TIMED:
        model = untrained(name, {"data.path": ""})
        train = model.config.train
        seconds = _seconds(functools.partial(stepper(model), _clips(train.batch_size)))
        log.info(
            "Training %s: %.1f ms a step of %d clips, or %.0f minutes for its %d steps.",
            name, 1000 * seconds, train.batch_size, seconds * train.steps / 60, train.steps,
        )  # fmt: skip
    log.info("The device agrees with the CPU.")


def cases() -> Iterator[Case]:
    """The exact maths, the shipped models, and a gradient in the precision of training."""
    clips = _clips(4)
    signed, prior = clips / np.float32(127.5) - 1, jax.device_get(make_prior(laplacian(10)))

    def draw(x: Array) -> Array:
        return bridge(prior, x, x[::-1], jnp.linspace(0.1, 0.9, 4)).sample(jax.random.key(0))

    def motion(x: Array) -> Array:
        return align(x[0]).residuals

    yield Case("A bridge sample", 1e-5, functools.partial(jax.jit(draw), signed))
    yield Case("Flow and alignment", 1e-2, functools.partial(jax.jit(motion), signed))
    for folder in sorted(storage.SHIPPED.iterdir()):
        model = storage.load(folder)
        given = np.asarray(model.task.observe(pixels.to_signed(jnp.asarray(clips)))) / 2 + 0.5

        def run(model: Model = model, given: np.ndarray = given) -> np.ndarray:
            return model.generate(jax.random.key(0), given)

        yield Case(f"Samples of {folder.name}", 2e-2, run, jax.jit(run))
    model = storage.load(storage.SHIPPED / "mnist-vsr")
    gradients = (_gradient(model, clips, dtype) for dtype in (fastest_dtype(), "float32"))
    yield Case("A gradient", 0.2, *gradients)


def agrees(case: Case) -> bool:
    """Runs a case on both, and prints its row."""
    made, seconds, reference = (
        np.asarray(case.run()),
        _seconds(case.run),
        case.reference or case.run,
    )
    with jax.default_device(jax.devices("cpu")[0]):
        expected, cpu_seconds = np.asarray(reference()), _seconds(reference, 1)
    difference = np.linalg.norm(made - expected) / np.linalg.norm(expected)
    figures = (difference, case.limit, 1000 * seconds, 1000 * cpu_seconds)
    log.info("%-26s%12.1e%10.0e%12.1f%12.1f", case.name, *figures)
    return bool(difference <= case.limit)


def untrained(name: str, overrides: Settings, channels: int = 1) -> Model:
    """A model of a config, for timing."""
    config = get_config(name, overrides)
    predictor, shape = make_predictor(config), (config.data.frames, 64, 64, channels)
    params = init_params(predictor, jax.random.key(0), shape)
    return Model(config, predictor, params, channels, 0, NO_CLIPS)


def stepper(model: Model) -> Callable[[np.ndarray], Array]:
    """The whole training step, from clips on the host to the loss."""
    step, state, _ = prepare(model, jax.random.key(0))

    def run(clips: np.ndarray) -> Array:
        nonlocal state
        state, report = step(state, Example(None, clips), 0)
        return report.loss

    return run


def _gradient(model: Model, clips: np.ndarray, dtype: str) -> Callable[[], Array]:
    def flat(params: object, example: Example) -> Array:
        keys, quantiles = jax.random.split(jax.random.key(0), 4), jnp.linspace(0.1, 0.9, 4)
        gradient = jax.grad(objective_of(model.config).loss)
        predictor = model.predictor.replace(dtype=dtype)
        return ravel_pytree(gradient(params, predictor, keys, quantiles, example))[0]

    # Near the optimum, a gradient is mostly rounding.
    params = jax.tree.map(lambda x: x / 2, model.params)
    return functools.partial(jax.jit(flat), params, Example(None, clips))


def _clips(count: int) -> np.ndarray:
    return MovingMnist(frames=10, seed=0).training(0, count)


def _seconds(run: Callable[[], object], passes: int = 10) -> float:
    return min(timeit.repeat(lambda: jax.block_until_ready(run()), number=1, repeat=passes))
