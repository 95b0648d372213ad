"""What an observation may hold beside the sensors and the present target."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mjquad.compiled.records import Integers
from mjquad.model.spec import Positive, Spec, milliseconds_over


class ObservationOptions(Spec):
    preview: Annotated[int, Field(ge=0, le=200)] = 0  # future target positions
    preview_interval: Annotated[Positive, milliseconds_over(10.0), Field(le=10)] = 0.1  # s between them
    history: Annotated[int, Field(ge=0, le=200)] = 0  # earlier observations
    last_action: bool = False

    def __bool__(self) -> bool:
        return bool(self.preview or self.history or self.last_action)

    def preview_offsets(self, dt: float) -> Integers:
        """How many control steps ahead each previewed position lies."""
        return max(1, round(self.preview_interval / dt)) * np.arange(1, self.preview + 1)
