"""Settings of the whole process: the allocator, the compilation cache, hosts and GPUs."""

import ctypes
import gc
import logging
import os
import platform
import re
import sys
import warnings
from pathlib import Path

import jax

from tcvbm_jax.support.programs import programs_folder

log = logging.getLogger(__name__)

DEVICES = Path("/dev")
HEARTBEAT = 30  # Seconds after which a silent host ends the job on the others.
LARGE = 2**25  # Bytes of a buffer.
M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -2, -3, -4, -8


def keep_freed_memory(largest: int | None = None) -> None:
    """Stops glibc from handing large buffers back after each step, only to fault them in again.

    Where threads allocate beside them, huge buffers seldom fit their old place, and pile up. So a
    job with threads names the `largest` to keep, in bytes. Before 2.35, glibc takes up to `LARGE`.
    """
    if platform.libc_ver()[0] == "glibc":
        settings = [(M_TRIM_THRESHOLD, 2**31 - 1), (M_TOP_PAD, 2**26), (M_ARENA_MAX, 1)]
        huge = [(M_MMAP_THRESHOLD, x) for x in (LARGE, largest)] if largest else [(M_MMAP_MAX, 0)]
        for option, value in settings + huge:
            ctypes.CDLL(None).mallopt(option, value)
        if largest:
            jax.monitoring.register_event_duration_secs_listener(_trim_after_compiling)


def _trim_after_compiling(event: str, duration_secs: float, **_: object) -> None:
    """The compiler leaves hundreds of megabytes free, in holes that no huge buffer would use."""
    if event.endswith("backend_compile_duration") and duration_secs > 1:
        ctypes.CDLL(None).malloc_trim(0)


def collect_garbage_seldom() -> None:
    """Imports and tracing make many lasting objects, which Python would go over again and again."""
    if not gc.isenabled():  # It was off for the imports, and need never see their objects.
        gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    gc.enable()


def cache_compilations() -> None:
    """Keeps compiled programs between runs. They are code, so only the user may write there."""
    folder = programs_folder()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        # An entry that cannot be read or written costs only a compilation.
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")


def quieten_orbax() -> None:
    """Orbax logs each error that it then raises, and reads still in flight complain after it."""

    def report(unraisable: sys.UnraisableHookArgs) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = report
    logging.getLogger("absl").setLevel(logging.CRITICAL)


def join_hosts(coordinator: str, hosts: int, host: int) -> None:
    """Joins a job of `hosts` processes, whose first listens at `coordinator`."""
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    jax.distributed.initialize(
        coordinator,
        hosts,
        host,
        cluster_detection_method="deactivate",
        coordinator_bind_address=bind_address(coordinator),
        heartbeat_timeout_seconds=HEARTBEAT,
    )


def bind_address(coordinator: str) -> str | None:
    """An IP address is the only one listened at. For a name, None leaves the choice to JAX.

    On its own host, a name may stand for another interface than the one that the others reach.
    JAX listens at $JAX_COORDINATOR_BIND_ADDRESS, or else on all.
    """
    exact = re.fullmatch(r"([\d.]+|\[.*\]|localhost):\d+", coordinator)
    return coordinator if exact and "JAX_COORDINATOR_BIND_ADDRESS" not in os.environ else None


def warn_of_unused_gpu() -> None:
    """Says so if the machine has an NVIDIA GPU while JAX runs on the CPU."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if any(DEVICES.glob("nvidia[0-9]*")) and not hidden and jax.default_backend() == "cpu":
        log.warning(
            "This machine has an NVIDIA GPU, but JAX is using the CPU. "
            "Install the cuda extra, or cuda12 for a driver before 580: pip install '.[cuda]'"
        )
