"""Loops over frames in a traced program. With a `Count`, one program serves any number of them."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from einops import rearrange
from jax import Array

type Count = Array | None  # How many of the first frames matter, if not all.


def scan(step: Callable[[Any, Any], Any], carry: Any, parts: Any, count: Count = None) -> Any:
    """What `lax.scan` stacks. Past `count` it does no work, and gives zeros."""
    if count is None:
        return jax.lax.scan(step, carry, parts)[1]
    step_at = jax.jit(lambda carry, index: step(carry, jax.tree.map(lambda x: x[index], parts)))

    def fill(index: Array, state: tuple[Any, Any]) -> tuple[Any, Any]:
        carry, made = step_at(state[0], index)
        put = functools.partial(jax.lax.dynamic_update_index_in_dim, index=index, axis=0)
        return carry, jax.tree.map(put, state[1], made)

    # With plain zeros, XLA would hold the results of all loops from the program's start.
    leaves, shapes = jax.tree.leaves(parts), step_at.eval_shape(carry, count)[1]
    zero = 0 * sum(x.ravel()[0].astype(float) for x in leaves)
    empty = jax.tree.map(lambda x: jnp.full((len(leaves[0]), *x.shape), zero, x.dtype), shapes)
    return jax.lax.fori_loop(0, count, fill, (carry, empty))[1]


def in_turn(function: Callable[[Any], Any], parts: Any, count: Count = None) -> Any:
    """`lax.map`. Without the barrier, XLA would not vectorise the first arithmetic on each part."""
    return scan(lambda _, x: (None, function(jax.lax.optimization_barrier(x))), None, parts, count)


def map_frames(function: Callable[[Any], Any], frames: Any, count: Count = None) -> Any:
    """`function` along the first axis: in turn on a CPU, whose caches are small, else at once."""
    if jax.default_backend() == "cpu":
        return in_turn(function, frames, count)
    return jax.vmap(function)(frames)


def map_rows(function: Callable[[Array], Array], rows: Array) -> Array:
    """`map_frames`, with the results as the rows of planes, [..., len(rows), width]."""
    if jax.default_backend() != "cpu":
        return jax.vmap(function, out_axes=-2)(rows)

    def fill(index: Array, planes: Array) -> Array:
        made = function(jax.lax.optimization_barrier(rows[index]))
        return jax.lax.dynamic_update_index_in_dim(planes, made, index, planes.ndim - 2)

    shape = jax.eval_shape(jax.vmap(function, out_axes=-2), rows)
    return jax.lax.fori_loop(0, len(rows), fill, jnp.zeros(shape.shape, shape.dtype))


def by_frame(function: Callable[..., Any], *clips: Array, count: Count = None) -> Any:
    """`map_frames`, for a `function` of clips [batch, N, ...] that takes each frame alone."""
    frames = [rearrange(x, "b n ... -> n b 1 ...") for x in clips]
    made = map_frames(lambda arrays: function(*arrays), frames, count)
    return jax.tree.map(lambda x: rearrange(x, "n b 1 ... -> b n ..."), made)


def up_to(count: Count, function: Callable[..., Any], *clips: Array) -> Any:
    """`by_frame`, where there is a `count`. Else it needs no loop."""
    return function(*clips) if count is None else by_frame(function, *clips, count=count)
