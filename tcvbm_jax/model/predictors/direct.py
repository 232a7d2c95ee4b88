"""The interface of all predictors, and the plainest: one network from `Inputs` to X_0."""

import enum
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from tcvbm_jax.model.scalings import Scaled, Scaling
from tcvbm_jax.motion.images import reorient
from tcvbm_jax.motion.tracks import follow
from tcvbm_jax.networks.inputs import Inputs
from tcvbm_jax.processes.gaussian import example_keys, fold_in_each, normal_like, per_mode
from tcvbm_jax.processes.lanes import Tracks, decompose
from tcvbm_jax.processes.laws import Channel, marginal
from tcvbm_jax.processes.levels import level_grid, noise_level
from tcvbm_jax.processes.process import Process
from tcvbm_jax.processes.samplers import sample
from tcvbm_jax.support import pixels
from tcvbm_jax.support.errors import InputError, stateful
from tcvbm_jax.support.fields import Units
from tcvbm_jax.support.loops import Count
from tcvbm_jax.tasks.task import Context, Task

type Params = Any
type Padding = Literal["edge", "symmetric"]
type Score = Callable[[Array, Array, Array | float], Array]  # Prediction, truth, unit of error.


class Stream(enum.IntEnum):
    """An example's key is folded with one of these for each thing that it draws."""

    START, CHANNELS, BRIDGE, TIME, OBSERVATION, DROPOUT, SECOND = range(7)


class Sampling(NamedTuple):
    """How to run the reverse process."""

    steps: int
    sampler: str
    levels: tuple[float, float] | None  # The highest and the lowest, or None for even times.
    detail: float  # 0 gives the mean, and 1 a full sample.
    sharpen: float  # The share of a draft's own edges that its detail repeats.

    @property
    def is_mean(self) -> bool:
        """Whether nothing is left to sample."""
        return self.steps == 1 or self.detail == 0

    def blend(self, mean: Array, made: Array) -> Array:
        """From the mean towards a full sample, as far as `detail` says."""
        return made if self.detail == 1 else mean + self.detail * (made - mean)

    def times(self, process: Process) -> Array:
        """From 1 to 0."""
        if self.levels is None:
            return jnp.linspace(1, 0, self.steps + 1)
        return level_grid(process, self.steps, *self.levels)


class Problem(NamedTuple):
    """What is fixed for a clip before the first step."""

    context: Context
    x_end: Array
    noise: Array
    process: Process  # With `tracks`, in their modes.


class Predictor(struct.PyTreeNode):
    """A model less its weights. Pixels are in [−1, 1], and `keys` hold one key an example."""

    process: Process
    task: Task = struct.field(pytree_node=False)
    network: nn.Module = struct.field(pytree_node=False)
    scaling: Scaling = struct.field(pytree_node=False)
    deviation: float = struct.field(pytree_node=False)
    from_noise: bool = struct.field(pytree_node=False)  # X_T is noise, not the trivial answer.
    noise_channels: int = struct.field(pytree_node=False)
    dtype: str = struct.field(pytree_node=False)  # Of the network's activations.
    matrix: Callable[[int], np.ndarray] | None = struct.field(pytree_node=False)  # For any N.
    tracks: bool = struct.field(pytree_node=False)
    units: Units | None = struct.field(pytree_node=False, default=None)  # Of a field.
    samples: bool = struct.field(pytree_node=False, default=False)  # It draws X_0, not its mean.
    places: Array | None = None  # Of the frames between two key frames, from 0 to 1, if not even.
    # With `fits_windows`, one program serves clips of any length up to the task's.
    known: Count = None  # The given frames past these are padding.
    first: Count = None  # Those before this one are only looked at.
    wanted: Count = None  # So many are made from there on.
    sides: Array | None = None  # Of the picture in a given tile. The rest is padding.

    tolerates_bfloat16: ClassVar[bool] = False  # Sampling in it costs no quality.
    compiler_level: ClassVar[int | None] = None  # LLVM's, for sampling, if not the highest.
    any_channels: ClassVar[bool] = False  # The weights serve any number of channels.
    any_places: ClassVar[bool] = False  # It heeds `places`.
    whole_frames: ClassVar[bool] = False  # A frame cannot be made in tiles.
    frames_between: ClassVar[int] = 0  # The usual clip between two images, if not as in training.
    frames_onward: ClassVar[int] = 0  # The longest clip from one image, if not as in training.
    window: ClassVar[int] = 16  # Frames of a long video that are made together,
    window_overlap: ClassVar[int] = 2  # and those that two windows both make.
    fits_windows: ClassVar[bool] = False  # It heeds the counts above, and takes a single frame.
    tile_pixels: ClassVar[int] = 2**21  # Output pixels of all frames that a CPU makes at once.
    tile_overlap: ClassVar[int] = 64  # In pixels of the output.
    tile_padding: ClassVar[Padding] = "edge"  # What a tile holds past the frame.
    usual_tile: ClassVar[tuple[int, int] | None] = None  # In output pixels. Videos start in it,
    compiling: ClassVar[float] = 0  # and keep it unless it would waste more given pixels than this.
    halved_above: ClassVar[float] = np.inf  # Frames of more pixels are halved. It needs `sources`.

    @property
    def most_foreground(self) -> float:
        """The pixels that objects on a plain background may cover."""
        return np.inf

    @property
    def scale(self) -> int:
        """The side of a generated frame over that of what `analyse` gives."""
        return self.task.enlargement

    @property
    def noise_block(self) -> int:
        """The side of the squares of generated pixels that draw their noise from one key."""
        return 1

    @property
    def new_places(self) -> Array | np.ndarray:
        """Those of the generated frames: `places`, or else even ones."""
        evenly = np.linspace(0, 1, self.task.length + 2, dtype=np.float32)[1:-1]
        return evenly if self.places is None else self.places

    def to_unit(self, clips: Any) -> Any:
        """Checked clips as pixels, or as floats of about their range."""
        return self.units.to_unit(clips) if self.units else clips

    def filled(self, clips: Array) -> tuple[Array, Array]:
        """What `to_unit` gave in the network's range, and where it is known.

        A missing value becomes the field's floor, or else its mean.
        """
        signed = pixels.to_signed(clips)
        if not self.units:
            return signed, jnp.ones(signed.shape, bool)
        floor = self.units.signed_floor()[: signed.shape[-1]]
        usual = jnp.broadcast_to(np.where(np.isfinite(floor), floor, 0), signed.shape)
        return jnp.where(jnp.isnan(signed), usual, signed), ~jnp.isnan(signed)

    def from_first(self, given: Array) -> Array:
        """The given frames, each in the place of the frame that is made from it."""
        return given if self.first is None else jnp.roll(given, -self.first, 1)

    def bounded(self, x: Array) -> Array:
        """Within the range of pixels, or above a field's floor."""
        if not self.units:
            return jnp.clip(x, -1, 1)
        return jnp.maximum(x, jnp.broadcast_to(self.units.signed_floor()[-x.shape[-1] :], x.shape))

    def tile_area(self, budget: float, sampling: Sampling) -> float:
        """The output pixels of one frame in a tile, where a CPU has a `budget` of 1."""
        return budget * self.tile_pixels / self.task.frames

    def survey(self, given: Any) -> Any:
        """What the host finds in the given frames. A program that calls the host is not cached."""

    def analyse(self, given: Array, survey: Any = None) -> Array:
        """All that follows from the given frames without any weights."""
        return given

    def reoriented(self, given: Array, choice: Array) -> Array:
        """What `analyse` would give for frames that went through `reorient`."""
        return reorient(given, choice)

    def difficulty(self, given: Array, target: Array) -> Array:
        """How much an analysed patch has to teach, beside another. A flat one has little."""
        return abs(jnp.diff(target[0, ::8].astype(float), axis=1)).mean()

    def init(self, key: Array, given: Array) -> Params:
        """Fresh weights, for given frames like these."""
        problem = self._pose(key, self._context(given))
        inputs, _ = self._inputs(problem, problem.x_end, jnp.ones(len(given)))
        variables = self.network.init(key, inputs)
        if others := set(variables) - {"params"}:
            raise InputError(stateful(others))
        return variables["params"]

    def prepare(self, params: Params, keys: Array, given: Array) -> Any:
        """All that `predict` needs of the given frames, once they are analysed."""
        return self._pose(keys, self._context(given))

    def start(self, params: Params, keys: Array, given: Array, survey: Any) -> Any:
        """`prepare`, for given frames that are not yet analysed."""
        return self.prepare(params, keys, self.analyse(given, survey))

    def predict(self, params: Params, problem: Any, x: Array, t: Array) -> Array:
        """X_0, from the state `x` at time `t`."""
        return self._denoise(params, problem, *self._inputs(problem, x, t))

    def losses(
        self, params: Params, keys: Array, problem: Any, x0: Array, t: Array, score: Score
    ) -> dict[str, Array]:
        """The terms of the loss, by the part of the network that each trains."""
        inputs, scaled = self._inputs(problem, self._draw(keys, problem, x0, t), t)
        dropout = jax.random.fold_in(keys.ravel()[0], Stream.DROPOUT)

        def predict(noise: Array) -> Array:
            seen = inputs._replace(training=True, noise=noise)
            return self._denoise(params, problem, seen, scaled, dropout=dropout)

        if self.samples:
            other = self._input_noise(fold_in_each(keys, Stream.SECOND), problem.x_end).astype(
                self.dtype
            )
            first, second = predict(inputs.noise), predict(other)
            prediction = jnp.stack([first, second])
        else:
            prediction = predict(inputs.noise)
        return {"denoiser": score(prediction, x0, jnp.square(scaled.gain).mean(1))}

    def generate(
        self, params: Params, keys: Array, given: Array, sampling: Sampling, survey: Any = None
    ) -> tuple[Array, Array | None]:
        """The generated frames, and their `sources`. One step gives the mean."""
        problem = self.start(params, keys, given, survey)
        if sampling.is_mean:
            return self.bounded(self._mean(params, problem)), self.sources(problem)
        return self._sample(params, fold_in_each(keys, Stream.BRIDGE), problem, sampling), None

    def sources(self, problem: Any) -> Array | None:
        """Where the mean comes from in the given frames, if the predictor can tell."""

    def probe(self, params: Params, shape: tuple[int, ...]) -> Array:
        """Numbers that tell whether a task and a network still compute the same for such clips.

        They rest on no random draw, since those may change with JAX.
        """

        def pattern(shape: tuple[int, ...]) -> np.ndarray:
            return np.sin(np.arange(np.prod(shape)) ** 1.3).reshape(shape).astype(np.float32)

        given = self.task.observe(self.task.trim(jnp.asarray(pattern((2, *shape)))))
        problem = self.prepare(params, example_keys(jax.random.key(0), 2), self.analyse(given))
        drawn = {
            k: pattern(x.shape) for k, x in problem._asdict().items() if k in ("x_end", "noise")
        }
        problem = problem._replace(**drawn)
        made = self.predict(params, problem, problem.x_end[::-1], jnp.array([0.3, 1]))
        picks = (np.linspace(0, x.size - 1, 251).astype(int) for x in (given, made))
        return jnp.stack([x.ravel()[i] for x, i in zip((given, made), picks, strict=True)])

    def _context(self, given: Array) -> Context:
        return self.task.context(given)

    def _mean(self, params: Params, problem: Any) -> Array:
        """A network that draws X_0 gives the middle of its draws where its noise is 0."""
        if self.samples:
            problem = problem._replace(noise=jnp.zeros_like(problem.noise))
        return self.predict(params, problem, problem.x_end, jnp.ones(len(problem.x_end)))

    def _sample(self, params: Params, keys: Array, problem: Any, sampling: Sampling) -> Array:
        """Algorithm 2. Each prediction is held within the bounds."""

        def predict_x0(x: Array, t: Array) -> Array:
            posed = problem
            if self.samples:
                step = jax.lax.bitcast_convert_type(t[0].astype(jnp.float32), jnp.uint32)
                posed = problem._replace(noise=self._input_noise(fold_in_each(keys, step), x))
            return self.bounded(self.predict(params, posed, x, t))

        times, b = sampling.times(self.process), problem.context.b
        made = sample(keys, problem.process, predict_x0, problem.x_end, times, b, sampling.sampler)
        return sampling.blend(self.bounded(self._mean(params, problem)), made)

    def _pose(self, keys: Array, context: Context) -> Problem:
        x_end = context.guess
        if self.from_noise or not self.process.pinned:
            x_end = normal_like(fold_in_each(keys, Stream.START), x_end)
        noise = self._input_noise(fold_in_each(keys, Stream.CHANNELS), x_end)
        return Problem(context, x_end, noise, self._process(context))

    def _input_noise(self, keys: Array, like: Array) -> Array:
        return normal_like(keys, jnp.zeros((*like.shape[:-1], self.noise_channels)))

    def _process(self, context: Context) -> Process:
        if not self.tracks:
            return self.process
        if context.flow is None:
            raise InputError("This task gives no flow to follow. Set prior.tracks=False.")
        lanes = jax.vmap(follow)(context.flow, jnp.ones(context.flow.shape[:-1], bool))
        bases = decompose(self.matrix, self.task.length)
        return self.process.with_basis(jnp.asarray(bases.eigenvalues), Tracks(lanes, bases))

    def _channel(self, problem: Problem, t: Array) -> Channel:
        return marginal(problem.process, problem.x_end, t, problem.context.b)

    def _draw(self, keys: Array, problem: Any, x0: Array, t: Array) -> Array:
        return self._channel(problem, t).given(x0).sample(fold_in_each(keys, Stream.BRIDGE))

    def _inputs(self, problem: Problem, x: Array, t: Array) -> tuple[Inputs, Scaled]:
        channel = self._channel(problem, t)
        scaled = self.scaling(channel, x, problem.context, self.deviation)
        images = (scaled.x, scaled.given, problem.context.guide, problem.noise)
        x, given, guide, noise = (image.astype(self.dtype) for image in images)
        return Inputs(x, t, noise_level(channel), given, guide, noise), scaled

    def _denoise(
        self, params: Params, problem: Problem, inputs: Inputs, scaled: Scaled, **rngs: Array
    ) -> Array:
        output = jnp.asarray(self.network.apply({"params": params}, inputs, rngs=rngs), jnp.float32)
        if output.shape != inputs.x.shape:
            raise InputError(f"The network must return shape {inputs.x.shape}, not {output.shape}.")
        return scaled.base + per_mode(problem.process.modes, scaled.gain, output)
