"""A bridge for the detail that a draft of real video lacks.

The bridge runs on brightness alone, from X_T = 0 to X_0 = (truth − draft) / deviation, where a
network gives the deviation at each pixel. Its state is held in the modes of the tracks.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tcvbm_jax.model.predictors.direct import Params, Predictor, Sampling, Score, Stream
from tcvbm_jax.motion.images import blur_again, pad_to_multiple
from tcvbm_jax.motion.tracks import follow
from tcvbm_jax.networks.layers import fold_pixels, unfold_pixels
from tcvbm_jax.processes.gaussian import fold_in_each, normal_like, per_mode, power
from tcvbm_jax.processes.lanes import Bases, Lanes, decompose
from tcvbm_jax.processes.laws import Channel, marginal
from tcvbm_jax.processes.levels import spread
from tcvbm_jax.processes.process import Process
from tcvbm_jax.processes.samplers import sample
from tcvbm_jax.support import pixels
from tcvbm_jax.support.loops import by_frame, map_frames, up_to

GRAIN = 0.02  # Detail that is fainter than this is mostly the camera's noise, and fades out.
CONTRAST = 8  # Detail is at most this many times as strong as the fine texture of the draft.
LARGE = 64**2  # Given frames with more pixels go through the networks one at a time.


class Detail(NamedTuple):
    """What is fixed for a clip before the first step."""

    draft: Array
    context: Array
    deviation: Array  # [batch, N, H, W, 1]
    lanes: Lanes
    process: Process  # In the modes of the tracks.
    x_end: Array
    sources: Array | None = None  # Of a draft between key frames.


class DetailPredictor(Predictor):
    """The denoiser sees one frame at a time, so only the prior makes its detail follow motion."""

    tolerates_bfloat16 = True

    @property
    def noise_block(self) -> int:
        """One key serves all the pixels that a given pixel becomes."""
        return self.task.enlargement

    def predict(self, params: Params, problem: Detail, x: Array, t: Array) -> Array:
        """X_0 as frames, from the state's modes."""
        channel = marginal(problem.process, None if self._ends_at_zero else problem.x_end, t)
        (gains, noise), bases = _view(channel), self._bases(x)
        view = problem.lanes.to_frames(bases, per_mode(channel.modes, gains, x - channel.known))
        noise = problem.lanes.diagonal(bases, noise).reshape(view.shape)
        return self._by_frame(functools.partial(self._step, params), problem.context, view, noise)

    def losses(
        self, params: Params, keys: Array, problem: Detail, x0: Array, t: Array, score: Score
    ) -> dict[str, Array]:
        """The deviation is fitted as that of a Laplace law, since detail has heavy tails."""
        x0 = pad_to_multiple(x0, self.scale)
        missing = brightness(x0 - jax.lax.stop_gradient(problem.draft))
        nll = (2**0.5 * abs(missing) / problem.deviation + jnp.log(problem.deviation)).mean()
        detail = missing / jax.lax.stop_gradient(problem.deviation)
        modes = problem.lanes.to_modes(self._bases(detail), detail)
        law = marginal(problem.process, problem.x_end, t).given(modes)
        x = law.sample(fold_in_each(keys, Stream.BRIDGE))
        error = jnp.square(self.predict(params, problem, x, t) - detail).mean()
        drafter = score(problem.draft, x0, self.deviation**2)
        return {"drafter": drafter, "denoiser": error + nll - np.log(GRAIN)}

    def _mean(self, params: Params, problem: Detail) -> Array:
        return problem.draft

    def _sample(self, params: Params, keys: Array, problem: Detail, sampling: Sampling) -> Array:
        bases, times = self._bases(problem.x_end), sampling.times(self.process)

        def predict_x0(x: Array, t: Array) -> Array:
            """At t = 1 the state says nothing, and the mean of the detail is 0."""
            return jax.lax.cond(
                t[0] < 1,
                lambda: problem.lanes.to_modes(bases, self.predict(params, problem, x, t)),
                lambda: jnp.zeros_like(x),
            )

        path = (problem.process, predict_x0, problem.x_end, times[:-1], None)
        x = sample(keys, *path, sampling.sampler, lambda keys, _: self._noise(problem, keys))
        # The last step lands on its prediction, which so need not go through the modes.
        detail = self.predict(params, problem, x, jnp.full(len(keys), times[-2]))
        finished = functools.partial(self._finished, sampling)
        return self._by_frame(finished, problem.draft, problem.deviation, detail)

    def _finished(self, sampling: Sampling, draft: Array, deviation: Array, detail: Array) -> Array:
        kept = spread(self.process, sampling.times(self.process))
        deviation, detail = jax.lax.optimization_barrier((deviation, detail))
        edges, texture = _texture(draft)
        detail = detail / kept + sampling.sharpen * edges / texture
        size = jnp.minimum(deviation, CONTRAST * texture)
        added = jax.lax.optimization_barrier(size / (1 + (GRAIN / size) ** 4) * detail)
        return sampling.blend(jnp.clip(draft, -1, 1), jnp.clip(draft + added, -1, 1))

    def _step(self, params: Params, context: Array, view: Array, noise: Array) -> Array:
        """X_0, from frames of the state's view, and the variance of the noise in them."""
        kept = 1 / (1 + noise)
        seen = jax.lax.optimization_barrier((view * jnp.sqrt(kept), 1 - kept))
        return kept * view + self._call(params, "denoiser.stepper", context, *seen, self.scale)

    def _second_view(self, keys: Array, problem: Detail, t: Array) -> tuple[Array, Array]:
        """What `_step` takes after a first step from 0 to 0, which leaves only noise."""
        law, bases = marginal(problem.process, None, t), self._bases(problem.x_end)
        (gains, noise), drawn = _view(law), self._drawn(problem, fold_in_each(keys, 0))
        view = problem.lanes.scaled(bases, gains * law.variances**0.5, drawn)
        return view, problem.lanes.diagonal(bases, noise).reshape(view.shape)

    def _init(self, key: Array, *seen: Any) -> Params:
        def call_each(network: Any) -> None:
            features = network.drafter(*seen, self.dtype)[1]
            context, deviation = network.denoiser.reader(features, self.scale)
            network.denoiser.stepper(context, deviation, deviation, self.scale)

        return self.network.init(key, method=call_each)["params"]

    def _read(self, params: Params, *seen: Any) -> tuple[Any, Array, Array]:
        """What the drafter makes of what it has `seen`, the context, and the deviation."""
        made, features = self._call(params, "drafter", *seen, self.dtype)
        features = jax.lax.stop_gradient(features)
        return made, *self._call(params, "denoiser.reader", features, self.scale)

    def _detail(self, keys: Array, *parts: Array) -> Detail:
        """The last two parts are the flow to the frame before and the trust in it, at any size."""
        draft, context, deviation, flow, trust = parts
        if not self.tracks:
            flow, trust = jnp.zeros_like(flow), jnp.ones_like(trust)
        sides, steps = draft.shape[2:4], (flow, trust[..., 0] > 0.5)
        lanes = map_frames(lambda x: follow(x[0], x[1], sides, self.wanted), steps)
        lanes = lanes._replace(wanted=self.wanted)
        x_end = jnp.zeros_like(deviation)
        process = lanes.process(self.process, self._bases(x_end), x_end)
        problem = Detail(draft, context, deviation, lanes, process, x_end)
        if self._ends_at_zero:
            return problem
        return problem._replace(x_end=self._noise(problem, fold_in_each(keys, Stream.START)))

    @property
    def _ends_at_zero(self) -> bool:
        return self.process.pinned and not self.from_noise

    def _bases(self, like: Array) -> Bases:
        return decompose(self.matrix, like.shape[1])

    def _noise(self, problem: Detail, keys: Array) -> Array:
        return problem.lanes.to_modes(self._bases(problem.x_end), self._drawn(problem, keys))

    def _drawn(self, problem: Detail, keys: Array) -> Array:
        """Noise is drawn in the frames, so that tiles and windows that overlap share it."""

        def draw(key_data: Array, like: Array) -> Array:
            keys = jax.random.wrap_key_data(key_data)
            blocks = normal_like(keys, fold_pixels(like, self.noise_block))
            return unfold_pixels(jax.lax.optimization_barrier(blocks), self.noise_block)

        return up_to(self.wanted, draw, jax.random.key_data(keys), problem.x_end)

    def _by_frame(self, function: Callable[..., Any], *clips: Array) -> Any:
        """Large frames would not fit in memory together. Small ones train faster outside a loop."""
        if clips[0].shape[2] * clips[0].shape[3] <= LARGE:
            return up_to(self.wanted, function, *clips)
        return by_frame(function, *clips, count=self.wanted)

    def _call(self, params: Params, part: str, *arguments: Any) -> Any:
        def call(network: Any) -> Any:
            return operator.attrgetter(part)(network)(*arguments)

        return self.network.apply({"params": params}, method=call)


def brightness(frames: Array) -> Array:
    """Luma, or the mean of any other channels."""
    return pixels.to_channels(frames, 1) if frames.shape[-1] == 3 else frames.mean(-1)[..., None]


def _view(channel: Channel) -> tuple[Array, Array]:
    """The gain of each mode in what the network sees of the state, and its variance there.

    Each mode is weighted by its clarity, c² / s². That gives a weighted mean of X_0 along the
    track, plus noise that changes slowly along it.
    """
    pull = channel.signal * power(channel.variances, -1.0)
    clarity = pull * channel.signal
    clearest = jnp.maximum(clarity.max(1, keepdims=True), 1e-8)
    return pull / clearest, clarity / clearest**2


def _texture(frames: Array) -> tuple[Array, Array]:
    """The finest changes in brightness, and how large they are around each pixel."""
    grey = brightness(frames)
    edges = grey - blur_again(grey, 3)
    return edges, jnp.sqrt(blur_again(edges**2, 3) + 1e-8)
