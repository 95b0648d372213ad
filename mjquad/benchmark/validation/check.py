"""One row of the evidence."""

import dataclasses
import math
from typing import Any

from mjquad.compiled.records import Floats


@dataclasses.dataclass(frozen=True)
class Check:
    """An error and the most that it may be.

    Attributes:
        curve: what the figure draws of it, as (x, y).
    """

    group: str
    name: str
    error: float
    bound: float
    unit: str = "relative"
    note: str = ""
    curve: tuple[Floats, Floats] | None = dataclasses.field(default=None, repr=False, compare=False)

    @property
    def passed(self) -> bool:
        """NaN, which an unstable simulation gives, fails."""
        return bool(self.error <= self.bound)

    def document(self) -> dict[str, Any]:
        error = float(self.error) if math.isfinite(self.error) else None
        about = {"group": self.group, "name": self.name, "error": error, "bound": float(self.bound)}
        return about | {"unit": self.unit, "passed": self.passed, "note": self.note}
