"""Training examples: whole clips, or patches from a pool of clips that are ready to learn from."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from tcvbm_jax.data.source import Source
from tcvbm_jax.model.predictors.direct import Predictor
from tcvbm_jax.support import pixels

CANDIDATES = 2  # Flat patches teach little, so the most detailed of this many is taken.
PATCHES, CLIPS = 2, 3  # Keep these draws apart from those of the source.


class Example(NamedTuple):
    """A batch. Without `given`, the task makes it from the target, on the device."""

    given: np.ndarray | None  # As the predictor's `analyse` gives it.
    target: np.ndarray


type Examples = Callable[[int, int], Example]  # From the first index and the count.


def examples_of(source: Source, predictor: Predictor, config: ConfigDict) -> Examples:
    """The endless series that the config describes. Each example depends on its index alone."""
    if config.pool.clips:
        return Pool(source, predictor, config.task.degrade, config.seed, **config.pool.to_dict())
    return lambda first, count: Example(None, source.training(first, count))


@dataclasses.dataclass
class Pool:
    """Compressing and aligning a clip costs as much as learning from it, so it is used often.

    The pool holds `clips` clips, and takes a new one in place of its oldest every `uses` examples.
    """

    source: Source
    predictor: Predictor
    degrade: bool
    seed: int
    clips: int
    uses: int
    frames: int
    crop: int
    held: dict[int, tuple[np.ndarray, np.ndarray]] = dataclasses.field(default_factory=dict)

    def __call__(self, first: int, count: int) -> Example:
        """Patches of `frames` frames, whose targets have the side `crop`."""
        self.held = {i: pair for i, pair in self.held.items() if i >= first // self.uses}
        patches = map(self._example, range(first, first + count))
        return Example(*map(np.stack, zip(*patches, strict=True)))

    def _example(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.seed, index, PATCHES])
        chosen = index // self.uses + rng.integers(self.clips, size=CANDIDATES)
        return max((self._patch(int(clip), rng) for clip in chosen), key=_contrast)

    def _patch(self, clip: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if clip not in self.held:
            self.held[clip] = self._pair(clip)
        given, target = self.held[clip]
        scale = self.predictor.task.enlargement
        size = np.minimum((self.frames, *[max(self.crop // scale, 1)] * 2), given.shape[:3])
        start = rng.integers(given.shape[:3] - size + 1)
        stop, scales = start + size, (1, scale, scale)
        return given[*map(slice, start, stop)], target[*map(slice, start * scales, stop * scales)]

    def _pair(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        from tcvbm_jax.data.shrinking import degrade

        task = self.predictor.task
        clip = task.trim(self.source.training(index, 1))
        small = None
        if self.degrade:
            rng = np.random.default_rng([self.seed, index, CLIPS])
            small = degrade(pixels.to_bytes(clip[0]), task.enlargement, rng)[None]
        return np.asarray(_analysed(self.predictor, small, clip))[0].astype(np.float16), clip[0]


@jax.jit
def _analysed(predictor: Predictor, small: jax.Array | None, clip: jax.Array) -> jax.Array:
    if small is None:
        return predictor.analyse(predictor.task.observe(pixels.to_signed(clip)))
    return predictor.analyse(pixels.to_signed(small))


def _contrast(pair: tuple[np.ndarray, np.ndarray]) -> float:
    return float(abs(np.diff(pair[1][0, ::8].astype(np.float32), axis=1)).mean())
