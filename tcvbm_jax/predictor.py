"""A network, a process and a task: the one path from given frames and X_t to a predicted X_0."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from tcvbm_jax.errors import InputError
from tcvbm_jax.networks.drafted import Drafted
from tcvbm_jax.networks.inputs import Inputs
from tcvbm_jax.networks.layered import Layered, Motion
from tcvbm_jax.processes.gaussian import fold_in_each, normal_like, per_mode
from tcvbm_jax.processes.laws import Channel, marginal
from tcvbm_jax.processes.levels import HIGHEST, noise_level
from tcvbm_jax.processes.process import Process
from tcvbm_jax.processes.samplers import sample
from tcvbm_jax.scalings import Scaled, Scaling
from tcvbm_jax.tasks import Context, Task

Params = Any


class Problem(NamedTuple):
    """What is fixed for a clip before the first step."""

    context: Context
    x_end: Array
    noise: Array


class Predictor(struct.PyTreeNode):
    """A model less its weights. Pixels are in [−1, 1], and `keys` hold one key an example."""

    process: Process
    task: Task = struct.field(pytree_node=False)
    network: nn.Module = struct.field(pytree_node=False)
    scaling: Scaling = struct.field(pytree_node=False)
    deviation: float = struct.field(pytree_node=False)
    from_noise: bool = struct.field(pytree_node=False)  # X_T is noise, not the trivial answer.
    noise_channels: int = struct.field(pytree_node=False)
    dtype: str = struct.field(pytree_node=False)

    @property
    def drafts(self) -> bool:
        """Whether the network drafts the mean of X_0 from the given frames alone."""
        return isinstance(self.network, Drafted)

    @property
    def moves_layers(self) -> bool:
        """Whether the network moves layers of a given frame to where X_t shows them."""
        return isinstance(self.network, Layered)

    def draft(self, params: Params, given: Array) -> Array | None:
        """The network's draft, if it makes one."""
        if not self.drafts:
            return None
        arguments = (given.astype(self.dtype), self.task.context(given).guess)
        return jnp.asarray(self.network.apply({"params": params}, *arguments, method="draft"))

    def pose(self, keys: Array, given: Array, draft: Array | None = None) -> Problem:
        """The context, the start X_T and the noise channels for these given frames."""
        context = self.task.context(given)
        x_end = context.guess
        if draft is not None:
            context = context._replace(guess=draft, guide=draft)
        if self.from_noise or not self.process.pinned:
            x_end = normal_like(fold_in_each(keys, 0), x_end)
        blank = jnp.zeros((*x_end.shape[:-1], self.noise_channels))
        return Problem(context, x_end, normal_like(fold_in_each(keys, 1), blank))

    def channel(self, problem: Problem, t: Array) -> Channel:
        """The law of X_t as a function of X_0."""
        return marginal(self.process, problem.x_end, t, problem.context.b)

    def move(self, params: Params, problem: Problem, x: Array, t: Array) -> Motion:
        """All that a network of layers makes of the state `x` at time `t`."""
        arguments = (problem.context.given, self.channel(problem, t), x)
        return Motion(*self.network.apply({"params": params}, *arguments))

    def predict(self, params: Params, problem: Problem, x: Array, t: Array) -> tuple[Array, Array]:
        """The predicted X_0, and the gain of the network's output in each mode, [batch, N]."""
        if self.moves_layers:
            return self.move(params, problem, x, t).frames[-1], jnp.ones(x.shape[:2])
        inputs, scaled = self._inputs(problem, x, t)
        output = jnp.asarray(self.network.apply({"params": params}, inputs), jnp.float32)
        if output.shape != x.shape:
            raise InputError(f"The network must return shape {x.shape}, not {output.shape}.")
        gain = scaled.gain
        if self.drafts:  # Where X_t says nothing of X_0, there is nothing to add to the draft.
            gain = jnp.where(inputs.level[:, None] < HIGHEST / 2, gain, 0)
        return scaled.base + per_mode(self.process.modes, gain, output), scaled.gain

    def init(self, key: Array, clips: Array) -> Params:
        """Fresh weights, for clips like these."""
        keys = jax.random.split(key, len(clips))
        given = self.task.observe(self.task.trim(clips))
        if self.moves_layers:
            return self.network.init(key, given.shape[1], method="declare")["params"]
        guess = self.task.context(given).guess
        problem = self.pose(keys, given, guess if self.drafts else None)
        inputs, _ = self._inputs(problem, problem.x_end, jnp.ones(len(clips)))
        drafter = self.network.init(key, given, guess, method="draft") if self.drafts else {}
        return {**drafter.get("params", {}), **self.network.init(key, inputs)["params"]}

    def generate(
        self, params: Params, keys: Array, given: Array, times: Array, sampler: str
    ) -> Array:
        """Algorithm 2: the generated frames. Each prediction is clipped to the pixel range."""
        draft = self.draft(params, given)
        if draft is not None and len(times) == 2:  # One step gives the mean, which is the draft.
            return jnp.clip(draft, -1, 1)
        problem = self.pose(keys, given, draft)

        def predict_x0(x: Array, t: Array) -> Array:
            return jnp.clip(self.predict(params, problem, x, t)[0], -1, 1)

        keys, b = fold_in_each(keys, 2), problem.context.b
        return sample(keys, self.process, predict_x0, problem.x_end, times, b, sampler)

    def _inputs(self, problem: Problem, x: Array, t: Array) -> tuple[Inputs, Scaled]:
        channel = self.channel(problem, t)
        scaled = self.scaling(channel, x, problem.context, self.deviation)
        images = (scaled.x, scaled.given, problem.context.guide, problem.noise)
        x, given, guide, noise = (image.astype(self.dtype) for image in images)
        return Inputs(x, t, noise_level(channel), given, guide, noise), scaled
