"""Decides which unknowns the logs determine, which effects they show, and what the rest are held at."""

from collections.abc import Sequence

import numpy as np

from mjquad.learning.identification.least_squares import NormalEquations, Solution
from mjquad.learning.identification.unknowns import TRIMS, UNKNOWNS, Values

# The widest half-interval at which a constant that every vehicle has counts as found. Most are logarithms.
WIDEST = {"lag": 0.8, "roll_inertia": 0.5, "pitch_inertia": 0.5, "torque_ratio": 0.7, "flatness": 0.1}
WIDEST |= {"delay": 0.03, "accelerometer_delay": 0.01}
_STRICTER = 1.25  # than one interval, as a dozen effects are tried


class _Selection:
    """A set of free names with the values of the others, tried on the linearised fit."""

    def __init__(self, equations: NormalEquations, given: Values) -> None:
        self.equations, self.given, self.here = equations, given, equations.point.model.values
        self.effects = [name for name in equations.names if UNKNOWNS[name].least and name not in TRIMS]
        self.held = {name: 0.0 if name in self.effects else given[name] for name in equations.names}
        self.free = [name for name in equations.names if name not in self.effects or self.here[name]]

    def solved(self, free: Sequence[str]) -> Solution:
        steps = [0.0 if name in free else self.held[name] - self.here[name] for name in self.equations.names]
        return self.equations.solve(list(dict.fromkeys(free)), np.array(steps))

    def tried(self, name: str) -> tuple[float, float]:
        """Its value and its margin, if it is free too."""
        solution, unit = self.solved([name, *self.free]), self.equations.unit(name)
        return self.here[name] + float(unit @ solution.step), solution.margin(unit)

    def clarity(self, name: str) -> float:
        """Over 1 for an effect that the logs show."""
        if name == "linear" and "constant" in self.free:  # a curve gains its terms in order
            return np.inf
        if name == "linear" and self.equations.point.model.banded and self.here[name]:  # no real rotor is a square law
            return np.inf
        if name == "constant" and "linear" not in self.free:
            return 0.0
        value, margin = self.tried(name)
        return (UNKNOWNS[name].low <= value and abs(value) > UNKNOWNS[name].least) * abs(value) / (_STRICTER * margin)

    def choose_effects(self) -> None:
        """Drops and adds one at a time. One that is not seen is off, unless the logs allow its given value."""
        for _ in range(2 * len(self.effects)):
            ranked = sorted((self.clarity(name), name) for name in self.effects)
            if unclear := [name for clarity, name in ranked if name in self.free and clarity < 1.0]:
                self.free.remove(unclear[0])
            elif clear := [name for clarity, name in ranked if name not in self.free and clarity > 1.0]:
                self.free.append(clear[-1])
            else:
                break
        for name in self.effects:
            if name not in self.free and self.given[name]:
                value, margin = self.tried(name)
                absurd = value + margin < UNKNOWNS[name].low  # something else is at work, and the logs do not tell
                self.held[name] = self.given[name] * bool(absurd or abs(self.given[name] - value) < margin)
        # A rotor has one inertia, which gives the torque of its acceleration or does not.
        if "rotor_inertia" in self.free or self.held.get("rotor_inertia"):
            if self.held.get("rotor_inertia") and "rotor_momentum" in self.free:
                self.free.append("rotor_inertia")
            self.hold("rotor_momentum", 0.0)

    def hold(self, name: str, value: float) -> None:
        self.held[name], self.free = value, [each for each in self.free if each != name]

    def round_off(self, name: str, row: float) -> None:
        """Holds a delay at its given value, at none or at whole rows, if the logs allow it. That sharpens the lag."""
        value, margin = self.tried(name)
        for simple in (self.given[name], 0.0, row * round(value / row)):
            if abs(simple - value) < _STRICTER * margin:
                return self.hold(name, simple)


def select(equations: NormalEquations, given: Values, row: float) -> tuple[list[str], Values]:
    """The names to fit, and a value for every name of the equations. `row` is the logs' period, s."""
    chosen, banded = _Selection(equations, given), equations.point.model.banded
    if banded and "delay" in chosen.free:
        chosen.hold("delay", chosen.here["delay"])
    chosen.choose_effects()
    for name in ("accelerometer_delay", "delay"):
        if name in chosen.free and not banded:
            chosen.round_off(name, row)
    for name in reversed(WIDEST):
        if name in chosen.free:
            value, margin = chosen.tried(name)
            if margin > WIDEST[name] or (name == "flatness" and not 0.5 < value < 1.05 + margin):
                chosen.hold(name, given[name])
    steps = dict(zip(equations.names, chosen.solved(chosen.free).step, strict=True))
    fitted = {name: float(np.clip(chosen.here[name] + steps[name], *UNKNOWNS[name][1:3])) for name in chosen.free}
    return chosen.free, chosen.held | fitted
