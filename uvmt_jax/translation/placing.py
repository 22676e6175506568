"""A model's weights on its devices, in the types that its products take."""

from typing import Any, NamedTuple

import jax
import numpy as np

from uvmt_jax.config import Precision
from uvmt_jax.languages import Direction
from uvmt_jax.models.bank import head_of
from uvmt_jax.models.head import Head
from uvmt_jax.models.universal import ROLES, UniversalVector
from uvmt_jax.models.weights import Params, Parts, is_kernel, resize
from uvmt_jax.runs.model import Description
from uvmt_jax.tokens import NEVER


class InPlay(NamedTuple):
    model: UniversalVector
    weights: Parts[Params]
    head: Head  # of the target, with what search may not emit ruled out


class Placed:
    """Each part goes to a device once, when a direction first needs it."""

    def __init__(
        self, description: Description, weights: Parts[Params], precision: Precision | None
    ) -> None:
        self._description, self._weights, self._precision = description, weights, precision
        self._directions: dict[tuple[Direction, Any, bool], InPlay] = {}
        self._parts: dict[tuple[Any, ...], Any] = {}

    def in_play(self, direction: Direction, device: Any, lone: bool = False) -> InPlay:
        """For a `lone` row on a CPU the rounded kernels are stored wide: see `operands`."""
        key = direction, device, lone and device.platform == "cpu"
        if key not in self._directions:
            self._directions[key] = self._place(*key)
        return self._directions[key]

    def _place(self, direction: Direction, device: Any, wide: bool) -> InPlay:
        model, (core, bank) = self._description.model(self._precision, direction), self._weights
        size, wide = model.vocabulary, wide and model.dtype != np.float32

        def narrowed(x: np.ndarray, multiplies: bool = True) -> np.ndarray:
            return (
                x.astype(model.dtype).astype(x.dtype if wide else model.dtype) if multiplies else x
            )

        def placed(name: Any, part: Any, multiplies: Any) -> Any:
            if (key := (name, device, wide)) not in self._parts:
                self._parts[key] = jax.device_put(jax.tree.map(narrowed, part, multiplies), device)
            return self._parts[key]

        entries = {code: resize(bank[code], size) for code in direction}
        both = [placed((code, size), entry, is_kernel(entry)) for code, entry in entries.items()]
        weights = Parts(placed("core", core, is_kernel(core)), dict(zip(ROLES, both, strict=True)))
        table, bias = head_of(entries[direction.target])
        can_emit = self._description.vocabularies[direction.target].can_emit()
        bias = np.where(np.pad(can_emit, (0, size - len(can_emit))), bias, NEVER)
        head = placed(("head", direction.target, size), (table, bias, size), (True, False, False))
        return InPlay(model, weights, Head(*head))
