"""The part of the reference that a compiled controller may read ahead."""

from collections.abc import Sequence
from typing import Annotated

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.tasks.references import Target

_SECONDS = 2.0
_FEWEST_STEPS = 64  # a horizon of control steps outlasts _SECONDS at a low rate
_SHORTEST_PERIOD = 1e-6


@inline
def preview_steps(dt: float) -> int:
    """The rows of a `Preview` at control period `dt`: at least two seconds' worth."""
    return max(int(_SECONDS / dt) + 2, _FEWEST_STEPS)


class Preview(Record):
    """The table of targets from the present step on. Only the first `preview_steps(dt)` rows exist."""

    targets: Annotated[Sequence[Target], preview_steps(_SHORTEST_PERIOD)]
