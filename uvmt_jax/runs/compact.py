"""Matrices in a byte a weight: whole numbers from -127 to 127, and a scale for each row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
SCALE = ".scale"  # after a matrix's name


def rounded(arrays: Arrays) -> Arrays:
    """
    >>> restored(rounded({"w": np.float32([[254, -3.2], [0, 0]])}))["w"].tolist()
    [[254.0, -4.0], [0.0, 0.0]]
    """
    result = dict(arrays)
    for name, x in arrays.items():
        if x.ndim == 2:
            result[name + SCALE] = scale = abs(x).max(axis=1, keepdims=True) / 127
            result[name] = np.rint(x / np.where(scale, scale, 1)).astype(np.int8)
    return result


def restored(arrays: Arrays) -> Arrays:
    return {
        name: x * arrays[name + SCALE] if name + SCALE in arrays else x
        for name, x in arrays.items()
        if not name.endswith(SCALE)
    }
