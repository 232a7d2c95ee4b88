"""The four methods that the paper compares, and the matrices and f(t) that a config can name."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tcvbm_jax.processes.diffusion import Diffusion, make_diffusion
from tcvbm_jax.processes.prior import Prior, free_laplacian, laplacian, make_prior
from tcvbm_jax.processes.process import Process
from tcvbm_jax.support.errors import InputError, choose
from tcvbm_jax.support.files import read_array

MATRICES = {"laplacian": laplacian, "free": free_laplacian}

SCHEDULES: dict[str, Callable[[float], float] | None] = {  # Table 13
    "constant": None,
    "1-t": lambda t: 1 - t,
    "1-2t": lambda t: 1 - 2 * t,
    "1-0.5t": lambda t: 1 - 0.5 * t,
    "2(1-t)": lambda t: 2 * (1 - t),
    "0.5(1-t)": lambda t: 0.5 * (1 - t),
    "(1-t)^2": lambda t: (1 - t) ** 2,
    "exp(-t)": lambda t: math.exp(-t),
    "exp(-2t)": lambda t: math.exp(-2 * t),
    "exp(-4t)": lambda t: math.exp(-4 * t),
    "exp(-8t)": lambda t: math.exp(-8 * t),
}


class Method(NamedTuple):
    """A process, with the sampler that the paper gives it."""

    process_type: type
    make_process: Callable[..., Process]  # From N and the config's `prior` keys.
    sampler: str


def _correlated(n: int, epsilon: float, alpha: float, matrix: str, schedule: str) -> Prior:
    return make_prior(_matrix(matrix, n), epsilon, alpha, _schedule(schedule))


def _brownian(n: int, epsilon: float, **_: object) -> Prior:
    return make_prior(laplacian(n), epsilon, alpha=0.0)


def _diffusion(n: int, **_: object) -> Diffusion:
    return make_diffusion(n)


METHODS = {
    "tcvbm": Method(Prior, _correlated, "ancestral"),
    "bm": Method(Prior, _brownian, "ancestral"),
    "ddpm": Method(Diffusion, _diffusion, "ancestral"),
    "ddim": Method(Diffusion, _diffusion, "implicit"),
}


def _matrix(name: str, n: int) -> np.ndarray:
    if not name.lower().endswith(".npy"):
        return choose(MATRICES, name, "prior.matrix, unless it is a .npy file,")(n)
    matrix = read_array(Path(name))
    if matrix.shape != (n, n):
        raise InputError(
            f"prior.matrix {name} has shape {matrix.shape}, but this task generates {n} frames "
            f"and needs ({n}, {n})."
        )
    return matrix


def _schedule(name: str) -> Callable[[float], float] | None:
    if not name.lower().endswith(".npy"):
        return choose(SCHEDULES, name, "prior.schedule, unless it is a .npy file,")
    values = read_array(Path(name))
    if values.ndim != 1 or not values.size or values.dtype.kind not in "biuf":
        raise InputError(
            f"prior.schedule {name} must list f at evenly spaced times from 0 to 1, "
            f"but holds {values.dtype} of shape {values.shape}."
        )
    times, values = np.linspace(0, 1, len(values)), values.astype(np.float64)
    return lambda t: float(np.interp(t, times, values))
