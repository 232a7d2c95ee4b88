"""Where bfloat16 is faster than float32, and how a CPU must be asked for it."""

import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

# Without oneDNN, XLA emulates bfloat16 on a CPU. The options are experimental, and may go.
ONEDNN = {
    "xla_cpu_experimental_onednn_custom_call": True,
    "xla_cpu_experimental_ynn_fusion_type": "",
}


def fastest_dtype(cpu_too: bool = False) -> str:
    """bfloat16 on a TPU, on a GPU from Ampere on, and if asked on a CPU that has it."""
    device = jax.local_devices()[0]
    major = str(getattr(device, "compute_capability", "0")).partition(".")[0]
    gains = device.platform == "tpu" or (major.isdigit() and int(major) >= 8)
    return "bfloat16" if gains or (cpu_too and has_onednn()) else "float32"


def pmap(function: Callable[..., Any], dtype: str, **options: Any) -> Callable[..., Any]:
    """`jax.pmap` over "batch", for networks of this `dtype`. All devices return the same."""
    mapped = jax.pmap(function, "batch", out_axes=None, **options)
    if dtype != "bfloat16" or not has_onednn():
        return mapped
    compiled, compiling = dict[object, Callable[..., Any]](), threading.Lock()

    def call(*arguments: Any) -> Any:
        leaves, tree = jax.tree.flatten(arguments)
        with compiling:
            if (types := (tree, *map(jax.typeof, leaves))) not in compiled:
                compiled[types] = mapped.lower(*arguments).compile(ONEDNN)
        return compiled[types](*arguments)

    return call


@functools.cache
def has_onednn() -> bool:
    """Whether JAX runs on one CPU that has bfloat16, and still takes the options."""
    if jax.default_backend() != "cpu" or jax.device_count() > 1:
        return False
    try:
        able = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
        return able and bool(jax.jit(lambda: 0).lower().compile(ONEDNN))
    except jax.errors.JaxRuntimeError, OSError:
        return False
