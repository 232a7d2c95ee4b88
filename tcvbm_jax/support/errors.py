"""The one exception that stands for a mistake in what the user gave us."""

from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """A cause that the user can fix. The command line prints it without a traceback."""


class EditedError(InputError):
    """A network or a task that was passed in is not the one that a model was trained with."""


def choose[T](table: Mapping[str, T], name: str, what: str) -> T:
    """Looks `name` up, and lists the choices when it is not among them."""
    if name not in table:
        raise InputError(f"{what} is {name!r}, but must be one of: {', '.join(table)}.")
    return table[name]


def stateful(kinds: set[str]) -> str:
    """The message for a network with state that is not weights."""
    return (
        f"The network keeps {', '.join(sorted(kinds))}, but only parameters are trained and saved. "
        "In place of BatchNorm, use GroupNorm or LayerNorm."
    )
