"""From a wrench (thrust in N, then roll, pitch and yaw torque in N·m) to four rotor commands, and back.

A rotor command lies in [−1, 1] and is linear in thrust: −1 is stopped and +1 is full speed.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mjquad.compiled.jit import inline, kernel
from mjquad.compiled.records import Floats, Record, view
from mjquad.compiled.vectors import Four, clip, clip_four, four, smallest, total
from mjquad.errors import BadOutput
from mjquad.model.vehicle import Rotors


class Allocation(Record):
    # Each rotor's share of its full thrust, for one unit of the wrench.
    thrust: Four
    roll: Four
    pitch: Four
    yaw: Four
    # Each rotor's torque for one newton of its thrust.
    roll_arm: Four
    pitch_arm: Four
    yaw_arm: Four
    max_thrust: float


@inline
def shares(allocation: Allocation, wrench: Four) -> Four:
    """The shares of full thrust that would give `wrench` if rotors had no limits."""
    thrust, roll, pitch, yaw = wrench
    return allocation.thrust * thrust + allocation.roll * roll + allocation.pitch * pitch + allocation.yaw * yaw


@inline
def mix(allocation: Allocation, wrench: Four) -> Four:
    """Rotor commands for `wrench`. Under saturation yaw is given up first, then thrust, and roll and pitch last."""
    thrust, roll, pitch, yaw = wrench
    lift, tilt = allocation.thrust, allocation.roll * roll + allocation.pitch * pitch
    least = -smallest(tilt / lift)  # the thrust at which the slowest rotor stops
    excess = max(-smallest(-(lift * least + tilt)), 1.0)
    tilt = tilt / excess
    level = lift * clip(thrust, least / excess, smallest((1.0 - tilt) / lift)) + tilt
    twist = allocation.yaw * yaw
    room = Four(_room(level.a, twist.a), _room(level.b, twist.b), _room(level.c, twist.c), _room(level.d, twist.d))
    return clip_four(2.0 * (level + twist * smallest(room)) - 1.0, -1.0, 1.0)


@inline
def _room(share: float, change: float) -> float:
    """The fraction of `change` that keeps a rotor's share within [0, 1]."""
    free = max(1.0 - share if change > 0.0 else share, 0.0)
    return free / abs(change) if abs(change) > free else 1.0


@inline
def wrench_of_thrusts(allocation: Any, thrusts: Four) -> Four:
    """For an `Allocation`, or any record with its three arms."""
    return Four(
        total(thrusts),
        total(thrusts * allocation.roll_arm),
        total(thrusts * allocation.pitch_arm),
        total(thrusts * allocation.yaw_arm),
    )


@inline
def unmix(allocation: Allocation, command: Four) -> Four:
    """The wrench that rotor commands give once the rotors have caught up."""
    return wrench_of_thrusts(allocation, (command + 1.0) * (0.5 * allocation.max_thrust))


@kernel
def _mix_in_place(allocation: Floats, values: Floats) -> None:
    values[0], values[1], values[2], values[3] = mix(view(allocation, Allocation), four(values))


def four_numbers(values: ArrayLike, what: str) -> Floats:
    """A new array of `values`, which must be four finite numbers."""
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        array = np.empty(0)
    # x − x is zero for every finite x and NaN otherwise; this is three times quicker than np.isfinite.
    if array.shape != (4,) or any(value - value for value in array.tolist()):
        shown = f"one of shape {array.shape}" if array.size > 8 or array.ndim > 1 else repr(values)
        raise BadOutput(f"{what} should be four finite numbers, shape (4,); got {shown}")
    return array


class Mixer:
    """`mixer(wrench)` gives the four rotor commands.

    Attributes:
        matrix: (4, 4), from the four thrusts in N to the wrench.
    """

    def __init__(self, rotors: Rotors) -> None:
        self.matrix = rotors.allocation
        columns = np.linalg.inv(self.matrix).T / rotors.max_thrust
        self.allocation = Allocation(np.concatenate([columns, self.matrix[1:], [rotors.max_thrust]], axis=None))

    def __call__(self, wrench: ArrayLike) -> Floats:
        values = four_numbers(wrench, "a wrench")
        _mix_in_place(self.allocation.buffer, values)
        return values

    def wrench(self, command: ArrayLike) -> Floats:
        """The wrench that four rotor commands give."""
        return np.array(unmix(self.allocation, Four(*four_numbers(command, "a rotor command"))))
