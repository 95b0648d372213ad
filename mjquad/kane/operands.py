"""From users' vectors of any library to one number for each element, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mjquad.compiled.boxed import Boxed, library_of, unboxed
from mjquad.errors import InputError


class Operands:
    """The library of some arguments. NumPy's arrays and plain numbers may stand beside those of another."""

    def __init__(self, *arguments: Any) -> None:
        leaves = [leaf for each in arguments for leaf in (each if isinstance(each, list | tuple) else [each])]
        self.library = library_of(*leaves)
        self._example = next((leaf for leaf in leaves if library_of(leaf) is self.library), None)
        self._name = self.library.__name__

    def number(self, value: Any) -> Any:
        """One element, or an array of them over the batch."""
        if library_of(value) is np and (self.library is np or not np.ndim(value)):
            return unboxed(np.asarray(value, float)[()])
        return Boxed(self._array(value), self.library)

    def _array(self, value: Any) -> Any:
        if self._name == "torch" and not self.library.is_tensor(value):
            return self.library.as_tensor(value, dtype=self._example.dtype, device=self._example.device)  # type: ignore[union-attr]
        return value if self._name in ("torch", "casadi") else self.library.asarray(value)

    def numbers(self, values: Any, count: int, name: str) -> list[Any]:
        """The `count` elements along the last axis, or of a CasADi vector."""
        shape: tuple[int, ...]
        if isinstance(values, list | tuple) and library_of(*values) is not np:
            shape, parts = (len(values),), values
        elif library_of(values).__name__ == "casadi":
            shape, parts = (values.numel(),) if values.is_vector() else (), values.nz
        else:
            values = np.asarray(values, float) if library_of(values) is np else values
            shape, parts = tuple(values.shape), None
        if shape[-1:] != (count,):
            raise InputError(f"{name} should have shape ({count},); got {shape}. Any batch axes go in front")
        if isinstance(values, np.ndarray) and values.ndim == 1:
            return values.tolist()
        return [self.number(values[..., index] if parts is None else parts[index]) for index in range(count)]

    def vector(self, elements: Sequence[Any]) -> Any:
        """The inverse of `numbers`."""
        library, parts = self.library, list(map(unboxed, elements))
        if self._name == "casadi":
            return library.vertcat(*parts)
        if all(type(part) is float for part in parts) and library is np:
            return np.array(parts)
        broadcast = library.broadcast_tensors if self._name == "torch" else library.broadcast_arrays
        return library.stack(broadcast(*map(self._array, parts)), -1)
