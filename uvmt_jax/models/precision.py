"""Which type the operands of matrix products have."""

from pathlib import Path

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from uvmt_jax.config import Precision


def product_dtype(precision: Precision) -> DTypeLike:
    if precision == "auto":
        return jnp.bfloat16 if _has_bfloat16_instructions() else jnp.float32
    return jnp.bfloat16 if precision == "bfloat16" else jnp.float32


def _has_bfloat16_instructions() -> bool:
    device = jax.local_devices()[0]
    if device.platform == "gpu":  # NVIDIA since Ampere; AMD reports a name such as gfx942
        capability = str(device.compute_capability)
        return capability.startswith("gfx") or float(capability) >= 8
    if device.platform == "cpu":
        cpuinfo = Path("/proc/cpuinfo")
        return cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    return bool(device.platform == "tpu")
