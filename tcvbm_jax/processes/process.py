"""What the bridges and samplers need to know of a process."""

from typing import Any, ClassVar, NamedTuple, Protocol

from jax import Array


class Coefficients(NamedTuple):
    """Mode by mode, X_t | X_s ~ N(decay X_s + drift b, variance). Each is [batch, N]."""

    decay: Array
    drift: Array
    variance: Array


class Process(Protocol):
    """A linear process on t in [0, 1] that splits into N independent scalar modes."""

    pinned: ClassVar[bool]  # Whether models learn its bridge to a given X_1, or its free paths.

    @property
    def modes(self) -> Array:
        """The orthonormal modes U, one a column, [N, N]."""

    def coefficients(self, s: Array, t: Array) -> Coefficients:
        """The law of the step from time `s` to time `t` ≥ `s`, both [batch]."""

    def with_basis(self, eigenvalues: Array, modes: Any) -> Process:
        """The same process for another decomposed matrix, of any size."""
