"""Which type the operands of matrix products have."""

import functools
import re
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from uvmt_jax.config import Precision

CPU_INFO = Path("/proc/cpuinfo")


def product_dtype(precision: Precision) -> DTypeLike:
    if precision == "auto":
        return jnp.bfloat16 if _has_bfloat16_instructions() else jnp.float32
    return jnp.bfloat16 if precision == "bfloat16" else jnp.float32


@functools.cache
def processor_features() -> list[str]:
    """The CPU's instruction sets, where Linux lists them."""
    text = CPU_INFO.read_text() if CPU_INFO.exists() else ""
    found = re.search(r"^(?:flags|Features)\s*:(.*)", text, re.MULTILINE)
    return found[1].split() if found else []


def _has_bfloat16_instructions() -> bool:
    device = jax.local_devices()[0]
    if device.platform == "gpu":  # NVIDIA since Ampere; AMD reports a name such as gfx942
        capability = str(device.compute_capability)
        return capability.startswith("gfx") or float(capability) >= 8
    if device.platform == "cpu":
        return "avx512_bf16" in processor_features()
    return bool(device.platform == "tpu")
