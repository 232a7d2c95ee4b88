"""One step of training, on all devices of all hosts."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from tcvbm_jax.model.predictors.direct import Params, Predictor, Stream
from tcvbm_jax.processes.gaussian import fold_in_each
from tcvbm_jax.support.devices import host_share
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.precision import compiler_options, pmap
from tcvbm_jax.training.examples import Example
from tcvbm_jax.training.objective import Objective


class State(NamedTuple):
    """All that changes in training. Data and noise follow from `step`, so they need no state."""

    step: Array
    params: Params
    ema: Params
    optimizer: optax.OptState


class Report(NamedTuple):
    """What a step tells the loop. It is the same on every host."""

    loss: Array
    gradient_norm: Array
    applied: Array  # False if a non-finite value made the step leave everything as it was.
    stop_signal: Array  # The signal that any host has received, or 0.


Step = Callable[[State, Example, int], tuple[State, Report]]


def initial_state(params: Params, optimizer: optax.GradientTransformation) -> State:
    """The state before the first step, as NumPy arrays."""
    return jax.device_get(State(jnp.int32(0), params, params, jax.jit(optimizer.init)(params)))


def check_batch(batch_size: int, accumulate: int) -> None:
    """Each device takes an equal share of the batch, in `accumulate` equal parts."""
    parts = jax.device_count() * accumulate
    if batch_size % parts:
        raise InputError(
            f"train.batch_size is {batch_size}, which does not divide evenly among "
            f"{jax.device_count()} device(s) with train.accumulate={accumulate}. "
            f"It must be a multiple of {parts}."
        )


def make_step(
    predictor: Predictor,
    objective: Objective,
    optimizer: optax.GradientTransformation,
    key: Array,
    batch_size: int,
    accumulate: int,
    ema: float,
) -> Step:
    """Returns step(state, this host's examples, this host's stop signal). It donates `state`."""

    def gradients(state: State, key: Array, batch: Example, places: Array) -> tuple[Array, Params]:
        keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.fold_in(key, state.step), places)
        # Each place in the batch draws its time from its own slice of the distribution.
        within = jax.vmap(jax.random.uniform)(fold_in_each(keys, Stream.TIME))
        quantiles = (places + within) / batch_size
        loss = jax.value_and_grad(objective.loss)
        return loss(state.params, predictor, keys, quantiles, batch)

    def step(
        state: State, key: Array, batch: Example, places: Array, stop_signal: Array
    ) -> tuple[State, Report]:
        def add(total: Params, part: tuple[Example, Array]) -> tuple[Params, None]:
            new = gradients(state, jax.random.wrap_key_data(key), *part)
            return jax.tree.map(lambda a, b: a + b / accumulate, total, new), None

        zero = jax.tree.map(jnp.zeros_like, (jnp.float32(0), state.params))
        loss, grads = jax.lax.pmean(jax.lax.scan(add, zero, (batch, places))[0], "batch")
        updates, optimizer_state = optimizer.update(grads, state.optimizer, state.params)
        params = optax.apply_updates(state.params, updates)
        count = state.step + 1
        # The average is normalised, so that the initial weights have no part in it.
        average = optax.incremental_update(params, state.ema, (1 - ema) / (1 - ema**count))
        new = State(count, params, average, optimizer_state)
        applied = jnp.stack([jnp.isfinite(x).all() for x in jax.tree.leaves((loss, new))]).all()
        new = optax.tree.where(applied, new, state._replace(step=count))
        stop_signal = jax.lax.pmax(stop_signal, "batch")
        return new, Report(loss, optax.tree.norm(grads), applied, stop_signal)

    mapped = pmap(step, compiler_options(predictor.dtype), (0,), in_axes=(None, None, 0, 0, 0))
    to_devices = jax.pmap(lambda state, _: state, "batch", in_axes=(None, 0), out_axes=None)
    first, count = host_share(batch_size)
    places = np.arange(first, first + count).reshape(jax.local_device_count(), accumulate, -1)
    key_data = np.asarray(jax.random.key_data(key))

    def run(state: State, batch: Example, stop_signal: int) -> tuple[State, Report]:
        if not isinstance(state.step, Array):  # Else the step would compile again for its output.
            state = to_devices(state, places)
        batch = jax.tree.map(lambda x: x.reshape(*places.shape, *x.shape[1:]), batch)
        return mapped(state, key_data, batch, places, np.full(len(places), stop_signal))

    return run
