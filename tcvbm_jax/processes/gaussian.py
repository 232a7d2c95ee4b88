"""Gaussians on sequences [batch, N, ...] whose covariance across frames is U diag(v) Uᵀ."""

import abc
import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

# Accelerators round float32 products to 10 bits unless told otherwise.
EXACT = jax.lax.Precision.HIGHEST


class Basis(abc.ABC):
    """Stands for a U that is not the same matrix at every pixel."""

    @abc.abstractmethod
    def scaled(self, gains: Array, x: Array) -> Array:
        """U diag(gains) Uᵀ x."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Spectrum(Basis):
    """For sequences that are already held as modes: which mode each value is."""

    index: Array  # [batch, N, ...]

    def __len__(self) -> int:
        return self.index.shape[1]

    def spread(self, gains: Array) -> Array:
        """The gain of each value, from that of each mode, [batch, modes]."""
        return looked_up(gains, self.index)

    def scaled(self, gains: Array, x: Array) -> Array:
        """Each value times its gain."""
        return self.spread(gains) * x


def looked_up(tables: Array, indices: Array) -> Array:
    """`tables[b, indices[b]]`, for indices within bounds.

    The barriers keep XLA from fusing arithmetic with the lookup, where it would not be vectorised.
    """
    if len(tables) > 1:
        starts = jnp.arange(0, tables.size, tables[0].size)
        indices += jnp.expand_dims(starts, range(1, indices.ndim))
    tables, indices = jax.lax.optimization_barrier((tables.ravel(), indices))
    found = tables.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return jax.lax.optimization_barrier(found)


def fold(modes: Array, gains: Array) -> Array:
    """U diag(gains) Uᵀ, [batch, N, N]. Equal gains give an exact multiple of the identity."""
    floor = gains.min(-1, keepdims=True)
    rest = jnp.einsum("nk,bk,mk->bnm", modes, gains - floor, modes, precision=EXACT)
    return rest + floor[..., None] * jnp.eye(len(modes), dtype=rest.dtype)[None]


def per_mode(modes: Array, gains: Array, x: Array) -> Array:
    """Multiplies mode k of each sequence in `x` by `gains[:, k]`."""
    if isinstance(modes, Basis):
        return modes.scaled(gains, x)
    flat = x.reshape(*x.shape[:2], -1)
    return jnp.matmul(fold(modes, gains), flat, precision=EXACT).reshape(x.shape)


def power(variance: Array, exponent: float) -> Array:
    """Variance ** exponent, taken as 0, with a finite gradient, where the variance is 0."""
    positive = variance > 0
    return jnp.where(positive, jnp.where(positive, variance, 1) ** exponent, 0)


def example_keys(key: Array | int, batch: int) -> Array:
    """One key an example: `key` itself if it holds as many, else `fold_in(key, index)`.

    A whole number is the seed of a key.
    """
    if isinstance(key, int) or (key.ndim == 0 and jnp.issubdtype(key.dtype, jnp.integer)):
        key = jax.random.key(key)
    if not jnp.issubdtype(key.dtype, jax.dtypes.prng_key):
        key = jax.random.wrap_key_data(key)
    return key if key.ndim else jax.vmap(jax.random.fold_in, (None, 0))(key, jnp.arange(batch))


def fold_in_each(keys: Array, data: Array | int) -> Array:
    """A new key for each of `keys`."""
    return jax.vmap(jax.random.fold_in, (0, None))(keys.ravel(), data).reshape(keys.shape)


def place_keys(keys: Array, origins: Array, shape: tuple[int, ...]) -> Array:
    """A key for each place of a block, [batch, *shape], that starts at `origins`, [batch, axes].

    A place's key depends on where it is in the whole, so blocks that overlap share their noise.
    """

    def block(key: Array, origin: Array) -> Array:
        spread = jax.vmap(jax.vmap(jax.random.fold_in, (None, 0)), (0, None))
        for axis, size in enumerate(shape):
            key = spread(key.ravel(), origin[axis] + jnp.arange(size))
        return key.reshape(shape)

    return jax.vmap(block)(keys, origins)


def normal_like(key: Array, x: Array) -> Array:
    """Standard noise of the shape of `x`. Each example, or each place, has a key of its own."""
    keys = example_keys(key, len(x))
    draw = jax.vmap(lambda key: jax.random.normal(key, x.shape[keys.ndim :], x.dtype))
    return draw(keys.ravel()).reshape(x.shape)


class Gaussian(NamedTuple):
    """N(mean, U diag(variances) Uᵀ), independent across all trailing axes."""

    mean: Array  # [batch, N, ...]
    modes: Array  # [N, N]
    variances: Array  # [batch, N]

    def covariance(self) -> Array:
        """The covariance across frames, [batch, N, N]."""
        return fold(self.modes, self.variances)

    def from_noise(self, z: Array) -> Array:
        """Mean + Σ^½ z, with the symmetric root, for standard noise `z`."""
        return self.mean + per_mode(self.modes, power(self.variances, 0.5), z)

    def sample(self, key: Array) -> Array:
        """One draw an example. `key` is one key, or one for each example."""
        return self.from_noise(normal_like(key, self.mean))

    def score(self, x: Array) -> Array:
        """∇ log q(x) = Σ⁻¹ (mean − x), Eq. 8. It is 0 where the law is a point mass."""
        return per_mode(self.modes, power(self.variances, -1.0), self.mean - x)
