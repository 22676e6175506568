"""Process-wide settings. The command line applies them; the library never does by itself."""

import ctypes
import gc
import os
import platform
import sys
from pathlib import Path

lazy import jax

from uvmt_jax.data.cache import cache_folder

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def tune_process() -> None:
    """Keep freed memory for reuse, and keep compiled programs in the user's cache.

    Call it before JAX's first computation.
    """
    gc.set_threshold(100_000)  # importing, tracing and reading corpora make objects in bulk
    if _GLIBC:
        # Otherwise XLA's large buffers go back to the system, and fault in again, on every step.
        _GLIBC.mallopt(M_MMAP_MAX, 0)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, 2**30)
        _GLIBC.mallopt(M_ARENA_MAX, 1)
    # A CPU gains nothing from queued steps, and each would hold its own buffers.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(programs_folder()))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def programs_folder() -> Path:
    """XLA divides a program's loops among the cores that it has when it compiles."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return cache_folder() / "programs" / f"{cores}-cores"


def release_memory() -> None:
    """Hand freed pages back, between two kinds of work whose buffers would not reuse them."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
