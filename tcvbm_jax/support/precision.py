"""Where bfloat16 is faster than float32, and what a CPU's compiler is asked for."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

# Without oneDNN, XLA emulates bfloat16 on a CPU. The options are experimental, and may go.
ONEDNN = {
    "xla_cpu_experimental_onednn_custom_call": True,
    "xla_cpu_experimental_ynn_fusion_type": "",
}

type Options = tuple[tuple[str, object], ...]


def fastest_dtype(cpu_too: bool = False) -> str:
    """bfloat16 on a TPU, on a GPU from Ampere on, and if asked on a CPU that has it."""
    device = jax.local_devices()[0]
    major = str(getattr(device, "compute_capability", "0")).partition(".")[0]
    gains = device.platform == "tpu" or (major.isdigit() and int(major) >= 8)
    return "bfloat16" if gains or (cpu_too and has_onednn()) else "float32"


def compiler_options(dtype: str, level: int | None = None) -> Options:
    """For networks of this `dtype`. Without oneDNN, one CPU optimises at LLVM's `level`, if any."""
    if dtype == "bfloat16" and has_onednn():
        return tuple(ONEDNN.items())
    one_cpu = jax.default_backend() == "cpu" and jax.process_count() == 1
    if level and one_cpu and not jax.config.read("jax_disable_most_optimizations"):
        return (("xla_backend_optimization_level", level),)
    return ()


def pmap(
    function: Callable[..., Any], options: Options, donated: tuple[int, ...] = (), **axes: Any
) -> Callable[..., Any]:
    """`jax.pmap` over "batch", which itself takes no `options`. All devices return the same."""
    if not options:
        return jax.pmap(function, "batch", out_axes=None, donate_argnums=donated, **axes)
    return jax.jit(
        pmap(function, (), **axes), donate_argnums=donated, compiler_options=dict(options)
    )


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
