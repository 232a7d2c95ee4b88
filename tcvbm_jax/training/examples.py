"""Training examples: whole clips, or patches from a pool of clips that are ready to learn from."""

import functools
from collections.abc import Callable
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
from tcvbm_jax.training.workers import Ahead, batches

CANDIDATES = 2  # Of this many patches, the one with most to teach is taken.
PATCHES, CLIPS, TURNS = 2, 3, 4  # Keep these draws apart from those of the source.


class Example(NamedTuple):
    """A batch. With `given`, the target is the generated frames. Without, it is whole clips."""

    given: Array | np.ndarray | None  # As the predictor's `analyse` gives it.
    target: Array | np.ndarray


type Examples = Callable[[int, int], Example]  # From the first index and the count.


def examples_of(source: Source, predictor: Predictor, config: ConfigDict) -> Examples:
    """The endless series that the config describes. Each example depends on its index alone."""
    if config.pool.clips:
        return Pool(source, predictor, config)
    if not is_footage(config.data.path):  # It is read quickly, and may not bear threads.
        return lambda first, count: Example(None, predictor.to_unit(source.training(first, count)))
    ready = functools.cache(lambda count: batches(source, count, config.train.batch_size))
    return lambda first, count: Example(None, ready(count)(first))


class Pool:
    """Compressing and aligning a clip costs as much as learning from it, so it is used often.

    The device holds `pool.clips` clips, and a new one takes the place of the oldest every
    `pool.uses` examples. The next clips are made meanwhile.
    """

    def __init__(self, source: Source, predictor: Predictor, config: ConfigDict) -> None:
        self._predictor, self._config = predictor, config
        make = functools.partial(_pair, source, predictor, config.task.degrade, config.seed)
        self._take = Ahead(make, portable=is_footage(config.data.path))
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


def _pair(
    source: Source, predictor: Predictor, degrades: bool, seed: int, index: int
) -> tuple[Example, Any]:
    """The given frames as they are, with whole clips, and the predictor's survey."""
    from tcvbm_jax.data.shrinking import degrade

    task, given = predictor.task, None
    clip = task.trim(source.training(index, 1))
    if degrades:
        rng = np.random.default_rng([seed, index, CLIPS])
        given = degrade(pixels.to_bytes(clip[0]), task.enlargement, rng)[None]
    if task.known:  # New frames must look like the known ones, flaws and all.
        clip = clip if given is None else given
        given = clip[:, task.known_frames]
    survey = None if given is None else predictor.survey(2 * pixels.to_unit(given) - 1)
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
