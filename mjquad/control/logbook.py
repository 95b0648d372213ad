"""The signals that a user's controller logs."""

import re
from typing import Any

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.errors import BadOutput

MAX_SIGNALS, MAX_VALUES = 64, 256  # and the numbers in one of them
_NAME = re.compile(r"[^\x00-\x1f/]{1,80}")


class Logbook:
    """`logbook(name, value)` records a number or an array for the step under way. It holds until it is logged again.

    Attributes:
        step: the control step that the controller is being asked about; −1 while it is built.
    """

    def __init__(self, steps: int = 0) -> None:
        self.step, self._steps = -1, steps
        self._signals, self._latest = dict[str, Floats](), dict[str, int]()

    def __call__(self, name: str, value: Any) -> None:
        row = min(self.step + 1, self._steps)
        try:
            values = np.asarray(value, float)
        except (TypeError, ValueError):
            values = None
        if values is None or value is None:
            raise BadOutput(f"info.log({name!r}, ...) takes a number or an array of numbers; got {value!r:.60}")
        signal = self._signals.get(name)
        if signal is None:
            signal = self._begin(name, values, row)
        elif values.shape != signal.shape[1:]:
            raise BadOutput(f"info.log({name!r}, ...) got shape {values.shape}, after shape {signal.shape[1:]}")
        if (latest := self._latest[name]) < row - 1:
            signal[latest + 1 : row] = signal[latest]
        signal[row], self._latest[name] = values, row

    def _begin(self, name: str, values: Floats, row: int) -> Floats:
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise BadOutput(f"info.log({name!r:.90}, ...): a name is up to 80 characters of text, with no slash")
        if len(self._signals) == MAX_SIGNALS or not 0 < values.size <= MAX_VALUES:
            raise BadOutput(
                f"info.log({name!r}, ...): the limit is {MAX_SIGNALS} signals, of 1 to {MAX_VALUES} numbers"
            )
        signal = self._signals[name] = np.empty((self._steps + 1, *values.shape))
        signal[:row], self._latest[name] = values if row == 1 else np.nan, row
        return signal

    def signals(self, rows: int) -> dict[str, Floats]:
        """The first `rows` of each. Row k + 1 is of step k, and a signal that begins later is NaN until then."""
        for name, latest in self._latest.items():
            self._signals[name][latest + 1 : rows] = self._signals[name][latest]
        return {name: signal[:rows] for name, signal in self._signals.items()}
