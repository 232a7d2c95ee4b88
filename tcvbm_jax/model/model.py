"""A model: network, process, task and weights. It is what is trained, saved and loaded."""

import dataclasses
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from ml_collections import ConfigDict

from tcvbm_jax.config.keys import MOST_STEPS, PASSED
from tcvbm_jax.config.methods import MATRICES, METHODS
from tcvbm_jax.data import is_moving_mnist
from tcvbm_jax.model import program
from tcvbm_jax.model.assembly import param_shapes
from tcvbm_jax.model.predictors.direct import Params, Predictor, Sampling
from tcvbm_jax.networks import NETWORKS
from tcvbm_jax.processes.gaussian import example_keys
from tcvbm_jax.processes.prior import make_prior
from tcvbm_jax.processes.samplers import parse_sampler
from tcvbm_jax.support import fields, pixels
from tcvbm_jax.support.devices import map_examples
from tcvbm_jax.support.errors import InputError
from tcvbm_jax.support.precision import compiler_options, fastest_dtype
from tcvbm_jax.support.trees import differing_shapes
from tcvbm_jax.tasks.task import Task

# Pixels that one device samples at a time: few on a CPU, whose caches are small.
CPU_PIXELS, ACCELERATOR_PIXELS = 2**16, 2**21
PLAIN = 0.05  # How far a plain background may stray from its colour.


class Tile(NamedTuple):
    """Where a piece lies in a larger video, and how its frames are wanted."""

    origin: tuple[int, int, int] | None  # Its first generated frame, row and column.
    white: np.float32 | None = None  # If given, frames come as uint16, from 0 to this.


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Make one with `tc.train` or `tc.load`."""

    config: ConfigDict
    predictor: Predictor
    params: Params
    channels: int
    step: int  # The steps that it has trained for in its own run.
    trained_on: np.ndarray  # A hash of each stored clip that it, or its parent, has trained on.
    frame_size: tuple[int, ...] = (64, 64)  # In training.

    def __repr__(self) -> str:
        config, count = self.config, sum(np.size(x) for x in jax.tree.leaves(self.params))
        return (
            f"<Model for {config.task.name}: {config.method}, {config.network.name}, "
            f"{count:,} parameters, {self.channels} channel(s), step {self.step:,}>"
        )

    @property
    def task(self) -> Task:
        """What is given and what is generated."""
        return self.predictor.task

    @property
    def passed(self) -> dict[str, Any]:
        """The parts that are the user's own code, as the keywords that `tc.load` needs."""
        parts = {"network": self.predictor.network, "task": self.task}
        return {name: part for name, part in parts.items() if self.config[name].name == PASSED}

    @property
    def takes_any_length(self) -> bool:
        """Whether its matrix and its network are known to serve any number of frames."""
        network = NETWORKS.get(self.config.network.name)
        return self.config.prior.matrix in MATRICES and network is not None and network.any_length

    def check_picture(self, frame: np.ndarray) -> None:
        """A model that knows only digits would shatter a photograph, [H, W, C]."""
        if not is_moving_mnist(self.config.data.path) or self.config.preset == "smoke":
            return
        frame = pixels.to_unit(frame)
        objects = abs(frame - np.median(frame, (0, 1))).max(-1) > PLAIN
        if objects.mean() > 0.5 or objects.sum() > self.predictor.most_foreground:
            ready = "use the model video-vsr, or " if self.config.task.name == "vsr" else ""
            raise InputError(
                "This model has learned only small shapes on a plain background, and would "
                f"ruin this picture. For photographs and real video, {ready}train on videos like "
                f"yours: tcvbm --config={self.config.task.name} --config.data.path=FOLDER"
            )

    def sampling(
        self, steps: int | None = None, sampler: str | None = None, detail: float | None = None
    ) -> Sampling:
        """Each setting is the one given, or else the config's, or else the method's."""
        usual = self.config.sample
        steps = usual.steps if steps is None else steps
        detail = usual.detail if detail is None else detail
        sampler = sampler or usual.sampler or METHODS[self.config.method].sampler
        if not 1 <= steps <= MOST_STEPS:
            raise InputError(f"steps must be from 1 to {MOST_STEPS}, but is {steps}.")
        if not 0 <= detail <= 1:
            raise InputError(f"detail must be from 0 to 1, but is {detail}.")
        parse_sampler(sampler)
        levels = (usual.level_high, usual.level_low) if usual.times == "levels" else None
        return Sampling(steps, sampler, levels, detail, usual.sharpen)

    def generate(
        self,
        key: Array | int,
        given: ArrayLike,
        steps: int | None = None,
        sampler: str | None = None,
        frames: int | None = None,
        origin: tuple[int, int, int] | None = None,
        detail: float | None = None,
        places: ArrayLike | None = None,
    ) -> np.ndarray:
        """Whole clips, float32 in [0, 1], with the known frames unchanged.

        A field comes and goes in its own units. Where all known frames are NaN, all frames are.

        It also works under `jit`, `vmap` and `grad`, where the values in `given` go unchecked.

        Args:
            key: One key, one for each example, or a whole number as a seed.
            given: [batch, K, H, W, C], uint8 or float in [0, 1]: the two key frames, the first
                frame, or the low-resolution frames.
            steps: The number of sampling steps.
            sampler: As in `tc.sample`.
            frames: The length of the clips, if not that of training.
            origin: For a tile of a larger video, its first generated frame, row and column there.
                Tiles that overlap then share their noise. Each takes one device, so threads can
                make several at once.
            detail: From 0, the mean, to 1, a full sample.
            places: In place of `frames`, the times of the new frames, from 0 at the first key
                frame to 1 at the last. Only the network `blend` takes them.
        """
        units = self.predictor.units
        raw = pixels.checked_clips(given, "given", fields.checked if units else pixels.checked)
        given = raw if units else pixels.to_unit(raw)
        self._channels_for(given)
        if origin is None and not pixels.is_traced(given):
            for clip in given:
                self.check_picture(clip[0])
        sampling = self.sampling(steps, sampler, detail)
        predictor = self._predictor_for(given.shape[1], frames, places)
        made, _ = self._run(predictor, key, predictor.to_unit(given), sampling, Tile(origin))
        return _assembled(predictor, given, made.copy())

    def paint(
        self, key: Array, given: np.ndarray, sampling: Sampling, tile: Tile, places: Any = None
    ) -> tuple[np.ndarray, Any]:
        """The generated frames alone, and their sources, for a tile [K, H, W, C] in [0, 1]."""
        predictor = self._predictor_for(len(given), None, places)
        return jax.tree.map(lambda x: x[0], self._run(predictor, key, given[None], sampling, tile))

    def with_frames(self, frames: int) -> Model:
        """The model for clips of another length, if its matrix and its network allow that."""
        if frames == self.task.frames:
            return self
        task = dataclasses.replace(self.task, frames=frames)
        if task.length < 1:
            raise InputError(f"A clip of {frames} frames is too short: none is left to generate.")
        refusal = f"This model makes clips of {self.task.frames} frames, not {frames}: its"
        if self.config.prior.matrix not in MATRICES:
            raise InputError(f"{refusal} own matrix has that size.")
        basis = make_prior(MATRICES[self.config.prior.matrix](task.length), alpha=0.0)
        process = self.predictor.process.with_basis(basis.eigenvalues, basis.modes)
        predictor = self.predictor.replace(task=task, process=process)
        if not self.takes_any_length and differing_shapes(
            param_shapes(predictor, self.channels), self.params
        ):
            raise InputError(f"{refusal} network stacks the frames as channels.")
        return dataclasses.replace(self, predictor=predictor)

    @property
    def _runs_other_code(self) -> bool:
        parts = (type(self.task), type(self.predictor.network))
        return bool(self.passed) or any(not x.__module__.startswith("tcvbm_jax.") for x in parts)

    def _channels_for(self, given: Any) -> int:
        """Those that the network works in."""
        channels = given.shape[-1] if self.predictor.any_channels else self.channels
        converts = not self.predictor.units and {given.shape[-1], channels} == {1, 3}
        if given.shape[-1] != channels and not converts:
            raise InputError(
                f"The model takes {self.channels} channel(s), but given has shape {given.shape}."
            )
        return channels

    def _run(
        self, predictor: Predictor, key: Array | int, given: Any, sampling: Sampling, tile: Tile
    ) -> tuple[Any, Any]:
        """`program.generate`: in the caller's own program, or on the devices, perhaps read-only."""
        keys = example_keys(key, len(given))
        if len(keys) != len(given):
            raise InputError(f"Got {len(keys)} keys for {len(given)} examples.")
        static, key_data = (sampling, self._channels_for(given)), jax.random.key_data(keys)
        alone = tile.origin is not None
        shared = (self.params, np.array(tile.origin) if alone else None, tile.white)
        if pixels.is_traced((key_data, given, self.params, predictor.places)):
            return program.generate(static, (predictor, *shared), key_data, given)[0]
        if predictor.tolerates_bfloat16 and self.config.network.dtype == "auto":
            predictor = predictor.replace(dtype=fastest_dtype(cpu_too=True))
        size = predictor.task.length * given[0, 0].size * predictor.task.enlargement**2
        budget = CPU_PIXELS if jax.default_backend() == "cpu" else ACCELERATOR_PIXELS
        arrays = (np.asarray(key_data), given, predictor.survey(2 * given - 1))
        options = compiler_options(predictor.dtype, predictor.compiler_level)
        rest = (arrays, max(1, budget // size), options, alone)
        function = program.remembering if alone and not self._runs_other_code else program.generate
        parts = self._parts(predictor, sampling)
        made, totals = zip(
            *(map_examples(function, static, (x, *shared), *rest) for x in parts), strict=True
        )
        if not np.isfinite(totals).all():
            raise InputError("The model's samples are not finite. Its training has diverged.")
        made = jax.tree.map(lambda x: x[:, : predictor.wanted], made)
        return jax.tree.map(lambda *x: np.concatenate(x, 1) if x[1:] else x[0], *made)

    def _parts(self, predictor: Predictor, sampling: Sampling) -> list[Predictor]:
        """Frames that need no coupling are made apart, so that one program serves any number."""
        if not (predictor.any_places and sampling.is_mean):
            return [predictor]
        single = self.with_frames(3).predictor.replace(dtype=predictor.dtype)
        return [single.replace(places=x[None]) for x in predictor.new_places]

    def _predictor_for(self, given: int, frames: int | None, places: Any) -> Predictor:
        if places is None:
            return self.with_frames(self.task.frames_for(given, frames)).predictor
        if not self.predictor.any_places or frames is not None:
            raise InputError("places is for the network blend alone, and in place of frames.")
        if not pixels.is_traced(places):
            places = np.asarray(places, np.float32)
            if places.ndim != 1 or not (np.diff([0, *places, 1]) >= 0).all():
                raise InputError(f"places must rise from 0 to 1, but are {places}.")
        return self._predictor_for(given, len(places) + 2, None).replace(places=places)


def _assembled(predictor: Predictor, given: Any, made: Any) -> Any:
    if predictor.units:
        made = predictor.units.from_unit(made).astype(given.dtype)
        if predictor.task.known:
            xp = made.__array_namespace__()
            made = xp.where(xp.isnan(given).all(1, keepdims=True), np.nan, made)
    return predictor.task.assemble(given, made)
