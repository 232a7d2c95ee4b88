"""A network that was written in NNX, as the linen module that the rest of the package calls."""

from typing import Any

import flax.linen as nn
import jax
from flax import nnx, traverse_util
from jax import Array

from tcvbm_jax.networks.inputs import Inputs
from tcvbm_jax.support.errors import InputError, stateful


class FromNnx(nn.Module):
    """Training starts from the weights that the module holds, and leaves the module as it is."""

    module: Any

    @nn.compact
    def __call__(self, inputs: Inputs) -> Array:
        """Dropout is on in training alone, and draws from the keys of the step."""
        graph, weights, streams, rest = nnx.split(self.module, nnx.Param, nnx.RngState, ...)  # type: ignore[misc]
        if kinds := {type(variable).__name__ for _, variable in nnx.to_flat_state(rest)}:
            raise InputError(stateful(kinds))
        first = traverse_util.flatten_dict(nnx.to_pure_dict(weights))
        held = {
            path: self.param("/".join(map(str, path)), lambda _, x=x: x)
            for path, x in first.items()
        }
        weights = jax.tree.map(lambda x: x, weights)  # A copy, to be changed.
        nnx.replace_by_pure_dict(weights, traverse_util.unflatten_dict(held))
        module = nnx.merge(graph, weights, streams, copy=True)
        if inputs.training:
            for _, part in nnx.iter_graph(module):
                if isinstance(part, nnx.RngKey):
                    part[...] = self.make_rng("dropout")
        (module.train if inputs.training else module.eval)()
        return module(inputs)


def from_nnx(network: object) -> FromNnx:
    """Anything but an NNX module is refused."""
    if not isinstance(network, nnx.Module):
        raise InputError(f"network must be a linen or an NNX module, but is {network!r}.")
    return FromNnx(network)
