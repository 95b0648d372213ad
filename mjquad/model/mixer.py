"""From a wrench (thrust in N, then roll, pitch and yaw torque in N·m) to rotor commands, and back.

A rotor command lies in [−1, 1] and is linear in thrust: −1 is stopped and +1 is full speed. A rotor's *share* is its
thrust over its full thrust.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mjquad.compiled.jit import inline, kernel, subroutine
from mjquad.compiled.loops import iterate
from mjquad.compiled.maths import any_of, clip, maximum, minimum
from mjquad.compiled.records import Floats, Record, view
from mjquad.compiled.vectors import MAX_ROTORS, NO_WRENCH, PerRotor, Wrench, resized, smallest, total
from mjquad.errors import BadOutput
from mjquad.model.episodes import cached, is_set
from mjquad.model.vehicle import Vehicle

_PROJECTIONS, _SLACK = 40, 1e-3
# A gradient divides by the square of _TINY, which float32 can hold. A slack well over it keeps 0 / 0 from binding.
_TINY, _NO_SLACK = 1e-18, 1e-13


class RotorWrenches(Record):
    """The wrench that one newton of each rotor's thrust gives. Past the last rotor it is zero."""

    thrust: PerRotor
    roll: PerRotor
    pitch: PerRotor
    yaw: PerRotor


class Allocation(Record):
    """Each rotor's share for one unit of the wrench, with the least squares. Past the last rotor the first repeats."""

    thrust: PerRotor
    roll: PerRotor
    pitch: PerRotor
    yaw: PerRotor
    rotors: RotorWrenches
    max_thrust: float
    count: int
    idles: int
    idle: float  # the share at the idle speed, under which the mixer asks for none
    idle_wrench: Wrench


def rotor_wrenches(matrix: Floats) -> RotorWrenches:
    """For a (..., 4, count) matrix from the thrusts to the wrench."""
    return RotorWrenches(**{name: matrix[..., row, :] for row, name in enumerate(Wrench._fields)})


def padded(count: int) -> list[int]:
    """The rotors' indices, and then the first again in each spare place."""
    return [*range(count), *[0] * (MAX_ROTORS - count)]


def allocation_of(matrix: Floats, max_thrust: float, idle_thrust: float = 0.0) -> Allocation:
    """For the same matrix, and one rotor's limits in N."""
    count = matrix.shape[-1]
    inverse = np.linalg.pinv(matrix)[..., padded(count), :] / np.expand_dims(max_thrust, (-1, -2))
    shares = {name: inverse[..., column] for column, name in enumerate(Wrench._fields)}
    idle = {"idles": is_set(idle_thrust), "idle": idle_thrust / max_thrust}
    idle["idle_wrench"] = matrix.sum(-1) * np.expand_dims(idle_thrust, -1)
    return Allocation(**shares, **idle, rotors=rotor_wrenches(matrix), max_thrust=max_thrust, count=count)


def vehicle_allocation(vehicle: Vehicle) -> Allocation:
    """Of a vehicle's own rotors."""
    rotors = vehicle.rotors
    return allocation_of(vehicle.allocation, rotors.max_thrust, rotors.thrust(rotors.idle_speed))


@inline
def shares(allocation: Allocation, wrench: Wrench) -> PerRotor:
    """The shares that would give `wrench` if rotors had no limits."""
    thrust, roll, pitch, yaw = wrench
    return allocation.thrust * thrust + allocation.roll * roll + allocation.pitch * pitch + allocation.yaw * yaw


@inline
def wrench_of_thrusts(rotors: RotorWrenches, thrusts: PerRotor) -> Wrench:
    """What the rotors give together, for thrusts in N."""
    thrust, roll = total(thrusts * rotors.thrust), total(thrusts * rotors.roll)
    return Wrench(thrust, roll, total(thrusts * rotors.pitch), total(thrusts * rotors.yaw))


@inline
def _room(share: PerRotor, change: PerRotor, slack: float) -> float:
    """The fraction of `change`, at most 1, that keeps every share within `slack` of [0, 1]."""
    up = (maximum(1.0 - share, 0.0) + slack) / (maximum(change, 0.0) + _TINY)
    down = (maximum(share, 0.0) + slack) / (maximum(-change, 0.0) + _TINY)
    return minimum(smallest(minimum(up, down)), 1.0)


@subroutine
def mix(allocation: Allocation, wrench: Wrench) -> PerRotor:
    """Rotor commands for `wrench`. Under saturation yaw is given up first, then thrust, and roll and pitch last."""
    if allocation.idles:  # what lies above idle is shared as if it began at zero
        wrench = (wrench - allocation.idle_wrench) / (1.0 - allocation.idle)
    thrust, roll, pitch, yaw = wrench
    lift, tilt = allocation.thrust, allocation.roll * roll + allocation.pitch * pitch
    least = -smallest(tilt / lift)  # the thrust at which the slowest rotor stops
    excess = maximum(-smallest(-(lift * least + tilt)), 1.0)
    tilt = tilt / excess
    level = lift * clip(thrust, least / excess, smallest((1.0 - tilt) / lift)) + tilt
    twist = allocation.yaw * yaw
    level += twist * _room(level, twist, _NO_SLACK)
    if allocation.count > 4:
        level = _with_spare_rotors(allocation, wrench, level)
    if allocation.idles:
        level = allocation.idle + (1.0 - allocation.idle) * level
    # A stopped rotor is made exactly so, as its speed is a square root, which would magnify the rounding.
    return clip(2.0 * level - 1.0 - 1e-11 * clip(2.0 - 1e12 * level, 0.0, 1.0), -1.0, 1.0)


@inline
def _project(allocation: Allocation, index: int, latest: tuple[PerRotor, PerRotor]) -> tuple[PerRotor, PerRotor]:
    whole, last = latest
    ahead = whole + index / (index + 3.0) * (whole - last)
    step = clip(ahead, 0.0, 1.0) - ahead
    return ahead + step - shares(allocation, wrench_of_thrusts(allocation.rotors, step * allocation.max_thrust)), whole


@inline
def _with_spare_rotors(allocation: Allocation, wrench: Wrench, level: PerRotor) -> PerRotor:
    """Goes from `level` toward the whole wrench, by shifting thrust among the rotors in ways that give none.

    The shift is found by projecting in turn onto the limits and onto the shares that give the wrench, with
    Nesterov's momentum.
    """
    whole = shares(allocation, wrench)
    if any_of(smallest(minimum(whole, 1.0 - whole)) < 0.0):
        whole = iterate(_project, allocation, _PROJECTIONS, (whole, whole))[0]
    return level + (whole - level) * _room(level, whole - level, _SLACK)


@inline
def unmix(allocation: Allocation, command: PerRotor) -> Wrench:
    """The wrench that rotor commands give once the rotors have caught up."""
    return wrench_of_thrusts(allocation.rotors, (command + 1.0) * (0.5 * allocation.max_thrust))


@kernel
def _mix_into(allocation: Floats, wrench: Floats, commands: Floats) -> None:
    mixed = mix(view(allocation, Allocation), resized(wrench, NO_WRENCH))
    for index in range(len(commands)):
        commands[index] = mixed[index]


def finite_numbers(values: ArrayLike, count: int, what: str) -> Floats:
    """A new array of `values`, which must be `count` finite numbers."""
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.shape != (count,) or not all(map(math.isfinite, array.tolist())):  # five times quicker than NumPy's
        shown = f"one of shape {array.shape}" if array.size > 8 or array.ndim > 1 else repr(values)
        number = "four" if count == 4 else count
        raise BadOutput(f"{what} should be {number} finite numbers, shape ({count},); got {shown}")
    return array


@cached
def _mixing(vehicle: Vehicle) -> tuple[Any, Any]:
    return vehicle.allocation, vehicle_allocation(vehicle)


class Mixer:
    """`mixer(wrench)` gives a command for each rotor.

    Attributes:
        matrix: (4, rotors), from the thrusts in N to the wrench.
    """

    def __init__(self, vehicle: Vehicle) -> None:
        self.matrix, self.allocation = (part.copy() for part in _mixing(vehicle))

    def __call__(self, wrench: ArrayLike) -> Floats:
        commands = np.empty(self.matrix.shape[1])
        _mix_into(self.allocation.buffer, finite_numbers(wrench, 4, "a wrench"), commands)
        return commands

    def wrench(self, command: ArrayLike) -> Floats:
        """The wrench that rotor commands give, (4,)."""
        commands = finite_numbers(command, self.matrix.shape[1], "a rotor command")
        return self.matrix @ (0.5 * self.allocation.max_thrust * (commands + 1.0))
