"""A battery that drains, and sags under load. It acts between the command and the motors, once a control step.

    load = mean (ωᵢ / ω in hover)³        charge' = −load / endurance
    voltage = empty + (full − empty) charge − sag load

A motor's speed goes with the voltage, and `rotors.max_speed` holds at that of a full battery in hover.
"""

from typing import Annotated, Self

from pydantic import Field, model_validator

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import maximum, minimum
from mjquad.compiled.records import Record
from mjquad.compiled.vectors import PerRotor, total
from mjquad.model.spec import PERCENT, NonNegative, Positive, Spec, mistaken_for

_COLLAPSE = 20.0  # times faster that the voltage falls past empty
Volts = Annotated[Positive, mistaken_for("millivolts", 1000.0, "in volts", 1e-3)]


class Battery(Spec):
    full: Volts  # at rest
    empty: Volts
    sag: NonNegative = 0.0  # V lost in hover
    endurance: Annotated[Positive, Field(ge=1.0)]  # s of hover from full to empty
    charge: Annotated[NonNegative, PERCENT, Field(le=1)] = 1.0  # at the start
    compensated: bool = False  # whether the motors' controllers make up for the voltage, as far as they can

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.empty > self.full:
            raise ValueError(f"empty = {self.empty:g} V is more than full = {self.full:g} V")
        if self.sag > 0.3 * self.full:
            raise ValueError(f"sag = {self.sag:g} V is over 30 % of full = {self.full:g} V; give what hover loses")
        return self


class BatteryParams(Record):
    present: int
    compensated: int
    empty: float
    span: float  # V from empty to full
    sag: float
    charge: float
    drain: float  # of the charge, in one control step of hover
    rated: float  # the voltage at which `max_speed` holds
    max_speed: float
    unit_speed: float  # at which one rotor alone would be the load of hover


def battery_params(battery: Battery, hover_speed: float, max_speed: float, count: int, dt: float) -> BatteryParams:
    """For `count` rotors, and a control period of `dt`."""
    return BatteryParams(
        present=True,
        compensated=battery.compensated,
        empty=battery.empty,
        span=battery.full - battery.empty,
        sag=battery.sag,
        charge=battery.charge,
        drain=dt / battery.endurance,
        rated=battery.full - battery.sag,
        max_speed=max_speed,
        unit_speed=hover_speed * count ** (1 / 3),
    )


@inline
def load_of(battery: BatteryParams, speeds: PerRotor) -> float:
    """The power that rotors draw, over that of hover."""
    share = speeds / battery.unit_speed
    return total(share * share * share)


@inline
def voltage_of(battery: BatteryParams, charge: float, load: float) -> float:
    """At the terminals, V."""
    collapse = _COLLAPSE * battery.empty * minimum(charge, 0.0)
    return maximum(battery.empty + battery.span * charge + collapse - battery.sag * load, 0.0)


@inline
def powered(battery: BatteryParams, voltage: float, asked: PerRotor) -> PerRotor:
    """The speeds that the motors run toward when `asked` for these, rad/s."""
    share = voltage / battery.rated
    if battery.compensated:
        return minimum(asked, battery.max_speed * share)
    return minimum(asked * share, battery.max_speed)
