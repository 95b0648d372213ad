"""One row of the evidence."""

import dataclasses
import math
from typing import Any

from mjquad.compiled.records import Floats


@dataclasses.dataclass(frozen=True)
class Check:
    """An error and the most that it may be.

    Attributes:
        conclusive: false if it could not be made in full, so that an error within the bound shows nothing.
        curve: what the figure draws of it, as (x, y).
    """

    group: str
    name: str
    error: float
    bound: float
    unit: str = "relative"
    note: str = ""
    curve: tuple[Floats, Floats] | None = dataclasses.field(default=None, repr=False, compare=False)
    conclusive: bool = True

    @property
    def result(self) -> str:
        """One of "passed", "inconclusive" and "failed". NaN, which an unstable simulation gives, fails."""
        return "failed" if not self.error <= self.bound else "passed" if self.conclusive else "inconclusive"

    @property
    def passed(self) -> bool:
        return self.result == "passed"

    def document(self) -> dict[str, Any]:
        error = float(self.error) if math.isfinite(self.error) else None
        about = {"group": self.group, "name": self.name, "error": error, "bound": float(self.bound)}
        return about | {"unit": self.unit, "passed": self.passed, "result": self.result, "note": self.note}
