"""Pytrees as flat tables of arrays, which is how they are stored."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np


def named_leaves(tree: Any) -> dict[str, Any]:
    """The leaves of `tree` by their dotted paths, in the tree's own order."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def like(tree: Any, leaves: Mapping[str, Any]) -> Any:
    """The inverse of `named_leaves`: the structure of `tree`, holding `leaves`."""
    return jax.tree.unflatten(jax.tree.structure(tree), [leaves[k] for k in named_leaves(tree)])


def differing_shapes(wanted: Any, found: Any) -> str:
    """Describes the first leaf that is missing, extra or of another shape; empty if none is."""
    a, b = ({k: np.shape(x) for k, x in named_leaves(tree).items()} for tree in (wanted, found))
    for name in a | b:
        if a.get(name) != b.get(name):
            return f"{name} is {b.get(name, 'missing')}, but should be {a.get(name, 'absent')}"
    return ""
