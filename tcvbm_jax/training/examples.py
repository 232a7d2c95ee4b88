"""Training examples: whole clips, or patches from a pool of clips that are ready to learn from."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from ml_collections import ConfigDict

from tcvbm_jax.data import is_footage
from tcvbm_jax.data.source import Source
from tcvbm_jax.model.predictors.direct import Predictor
from tcvbm_jax.motion.images import pad_to_multiple, reorient
from tcvbm_jax.support import pixels

CANDIDATES = 2  # Of this many patches, the one with most to teach is taken.
PATCHES, CLIPS, TURNS = 2, 3, 4  # Keep these draws apart from those of the source.
WORKERS = os.process_cpu_count() or 1


class Example(NamedTuple):
    """A batch. With `given`, the target is the generated frames. Without, it is whole clips."""

    given: Array | np.ndarray | None  # As the predictor's `analyse` gives it.
    target: Array | np.ndarray


type Examples = Callable[[int, int], Example]  # From the first index and the count.


def examples_of(source: Source, predictor: Predictor, config: ConfigDict) -> Examples:
    """The endless series that the config describes. Each example depends on its index alone."""
    if config.pool.clips:
        return Pool(source, predictor, config)
    # Arrays are read quickly, and a user's data set may not bear threads.
    workers = ThreadPoolExecutor(threads := WORKERS if is_footage(config.data.path) else 1)

    def examples(first: int, count: int) -> Example:
        shares = np.array_split(np.arange(first, first + count), min(count, threads))
        clips = workers.map(lambda share: source.training(int(share[0]), len(share)), shares)
        return Example(None, predictor.to_unit(np.concatenate(list(clips))))

    return examples


class Pool:
    """Compressing and aligning a clip costs as much as learning from it, so it is used often.

    The device holds `pool.clips` clips, and a new one takes the place of the oldest every
    `pool.uses` examples. Threads make the next clips meanwhile.
    """

    def __init__(self, source: Source, predictor: Predictor, config: ConfigDict) -> None:
        self._source, self._predictor, self._config = source, predictor, config
        self._workers, self._coming = (
            ThreadPoolExecutor(WORKERS),
            dict[int, Future[tuple[Example, Any]]](),
        )
        self._held: Example | None = None
        self._next = 0  # The first clip that has not been stored.

    def __call__(self, first: int, count: int) -> Example:
        """Patches of `pool.frames` frames, with targets of side `pool.crop`. `first` only rises."""
        pool = self._config.pool
        room, end = (
            pool.clips + count // pool.uses + 1,
            (first + count - 1) // pool.uses + pool.clips,
        )
        for index in range(max(self._next, first // pool.uses), end):
            pair = _analysed(self._predictor, *self._take(index))
            held = self._held or jax.tree.map(
                lambda x: jnp.zeros((room, *x.shape[1:]), x.dtype), pair
            )
            self._held, self._next = _stored(held, pair, index % room), index + 1
        side = max(pool.crop // self._predictor.scale, 1)
        indices, seed = np.arange(first, first + count), np.uint32(self._config.seed)
        most = (pool.frames, side, side)
        batch = _patches(self._predictor, self._held, indices, seed, pool.clips, pool.uses, most)
        turns = self._config.data.augment and batch.target.shape[2] == batch.target.shape[3]
        return _reoriented(self._predictor, batch, indices, seed) if turns else batch

    def _take(self, index: int) -> tuple[Example, Any]:
        wanted = range(index, index + WORKERS + 1)
        self._coming = {
            i: self._coming.get(i) or self._workers.submit(self._pair, i) for i in wanted
        }
        return self._coming.pop(index).result()

    def _pair(self, index: int) -> tuple[Example, Any]:
        """The given frames as they are, with whole clips, and the predictor's survey."""
        from tcvbm_jax.data.shrinking import degrade

        task, given = self._predictor.task, None
        clip = task.trim(self._source.training(index, 1))
        if self._config.task.degrade:
            rng = np.random.default_rng([self._config.seed, index, CLIPS])
            given = degrade(pixels.to_bytes(clip[0]), task.enlargement, rng)[None]
        if task.known:  # New frames must look like the known ones, flaws and all.
            clip = clip if given is None else given
            given = clip[:, task.known_frames]
        survey = None if given is None else self._predictor.survey(2 * pixels.to_unit(given) - 1)
        return Example(given, clip), survey


@jax.jit
@jax.default_matmul_precision("highest")
def _analysed(predictor: Predictor, pair: Example, survey: Any) -> Example:
    small, clip = jax.tree.map(pixels.to_signed, pair)
    given = predictor.analyse(predictor.task.observe(clip) if small is None else small, survey)
    target = jnp.asarray(pair.target)[:, predictor.task.generated]
    return Example(given.astype(jnp.float16), pad_to_multiple(target, predictor.scale))


@functools.partial(jax.jit, donate_argnums=0)
def _stored(held: Example, pair: Example, place: int) -> Example:
    return jax.tree.map(lambda clips, clip: clips.at[place].set(clip[0]), held, pair)


@jax.jit
def _reoriented(predictor: Predictor, batch: Example, indices: Array, seed: int) -> Example:
    """A clip that was always seen one way up would be learned by heart."""

    def one(given: Array, target: Array, index: Array) -> Example:
        choice = jax.random.bernoulli(_key(seed, TURNS, index), shape=(3,))
        return Example(predictor.reoriented(given, choice), reorient(target, choice))

    return jax.vmap(one)(jnp.asarray(batch.given), jnp.asarray(batch.target), indices)


def _key(seed: int, stream: int, index: Array) -> Array:
    return jax.random.fold_in(jax.random.fold_in(jax.random.key(seed), stream), index)


@functools.partial(jax.jit, static_argnums=(4, 5, 6))
def _patches(
    predictor: Predictor,
    held: tuple[Array, Array],
    indices: Array,
    seed: int,
    clips: int,
    uses: int,
    most: tuple[int, ...],
) -> Example:
    given, target = held
    size = np.minimum((1, *most, given.shape[-1]), given.shape)

    def cut(whole: Array, corner: Array) -> Array:
        scales = np.array([1, 1, *[1 if whole is given else predictor.scale] * 2, 1])
        shape = (*(size * scales)[:-1], whole.shape[-1])
        return jax.lax.dynamic_slice(whole, corner * scales, shape)[0]

    def patch(index: Array) -> Example:
        limits = np.array([[clips, *(given.shape - size + 1)[1:]]])
        corners = jax.random.randint(_key(seed, PATCHES, index), (CANDIDATES, 5), 0, limits)
        corners = corners.at[:, 0].set((index // uses + corners[:, 0]) % len(given))
        hard = jax.vmap(lambda x: predictor.difficulty(cut(given, x), cut(target, x)))(corners)
        corner = corners[hard.argmax()]
        return Example(cut(given, corner), cut(target, corner))

    return jax.vmap(patch)(indices)
