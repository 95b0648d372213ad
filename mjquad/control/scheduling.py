"""From a learner's action to a baseline's gains, the same in training and in flight."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip
from mjquad.compiled.mlp import Signals
from mjquad.compiled.records import Floats, Record
from mjquad.control.weights import Trained, run_network
from mjquad.errors import InputError

MAX_RANGES = 64


class GainRange(NamedTuple):
    """One element of a gain, which an action turns from `low` at −1 to `high` at +1."""

    gain: str
    element: int
    low: float
    high: float
    logarithmic: bool = False


class _Wired(Record):
    index: int  # in the gains' buffer
    low: float
    high: float
    logarithmic: int


class Schedule(Record):
    dials: Annotated[Sequence[_Wired], MAX_RANGES]
    hold: int  # control steps for each decision
    age: int  # control steps so far


def around(gains: Record, dials: Sequence[GainRange], reach: float) -> list[GainRange]:
    """The same dials, each from its gain over `reach` to its gain times `reach`. A reach of 0 leaves them alone."""
    if reach and not reach > 1.0:
        raise InputError(f"reach = {reach:g}: should be a factor above 1, or 0 for the paper's ranges")
    middles = (getattr(gains, dial.gain)[dial.element] for dial in dials)
    return [
        dial._replace(low=middle / reach, high=middle * reach, logarithmic=middle > 0) if reach else dial
        for dial, middle in zip(dials, middles, strict=True)
    ]


def steps_in(period: float, dt: float) -> int:
    """The control steps for which a decision holds."""
    if period < 0.0:
        raise InputError(f"period = {period:g}: should be the seconds between decisions, or 0 for every control step")
    return max(1, round(period / dt))


def schedule_of(gains: type[Record], dials: Sequence[GainRange], hold: int = 1) -> Schedule:
    """Where in a record of `gains` each range acts."""
    schedule = Schedule(hold=hold)
    for wired, dial in zip(schedule.dials, dials, strict=False):
        wired.index = gains.fields[dial.gain].start + dial.element
        wired.low, wired.high, wired.logarithmic = dial.low, dial.high, dial.logarithmic
    return schedule


@inline
def turn(schedule: Schedule, action: Floats, count: int, gains: Floats) -> None:
    """Sets the first `count` dials from an action, which is clipped to [−1, 1]."""
    for index in range(count):
        dial, share = schedule.dials[index], 0.5 * (clip(action[index], -1.0, 1.0) + 1.0)
        if dial.logarithmic:
            gains[dial.index] = dial.low * (dial.high / dial.low) ** share
        else:
            gains[dial.index] = dial.low + share * (dial.high - dial.low)


@inline
def is_due(schedule: Schedule) -> bool:
    """Whether the actor decides in this control step. Call it once in each."""
    schedule.age += 1
    return (schedule.age - 1) % schedule.hold == 0


@inline
def act(actor: Trained, signals: Signals, schedule: Schedule, gains: Floats) -> None:
    """Turns as many dials as the actor has outputs, from the observation in `signals`. For compiled code."""
    count = run_network(actor, signals)
    for index in range(count):
        signals.values[index] = math.tanh(signals.values[index])
    turn(schedule, signals.values, count, gains)
