"""What a vehicle's accelerometer and gyroscope would read under logged commands, rates and velocities.

These are the plant's force laws over arrays of time. Nothing is integrated but the rotors' speed, so an error cannot
grow, and a fit gains nothing by ignoring the motors.
"""

import dataclasses
from typing import Literal, NamedTuple

import numpy as np
from scipy import signal

from mjquad.compiled.records import Floats
from mjquad.learning.identification.clocks import shifted
from mjquad.learning.identification.stretches import Stretch
from mjquad.model.curves import value_at
from mjquad.model.scene import Scene
from mjquad.model.vehicle import AIR_DENSITY, Vehicle

# Both engines hold a torque over each step of the physics, so the body feels the rotors half a step late.
_HALF_STEP = 0.5 * Scene.model_fields["timestep"].default


@dataclasses.dataclass(frozen=True)
class Wiring:
    """What a log's commands mean. It belongs to the flight controller and its logger, and not to the vehicle."""

    linear_in: Literal["thrust", "speed"] = "thrust"
    by_voltage: bool = False  # whether the speed also goes with the logged voltage
    # By how many of the log's rows a command acts later than over the period that leads to its row. A run's is 0, a
    # sample from a faster loop has ½, and a command that is held until the next row has 1.
    command_rows: float = 0.0
    command_skew: float = 0.0  # s, further to that
    accelerometer_delay: float = 0.0  # s by which the accelerometer trails the gyroscope

    @property
    def description(self) -> str:
        return f"linear in {self.linear_in}" + ", with speed in proportion to the voltage" * self.by_voltage


class Speeds(NamedTuple):
    """Each is (rotors, n)."""

    final: Floats  # rad/s, at each row
    mean: Floats  # over the period that leads to it
    change: Floats  # rad/s², likewise
    final_thrust: Floats  # what the curves give at those speeds, over what they give at full speed
    mean_thrust: Floats
    mean_torque: Floats


def rotor_speeds(vehicle: Vehicle, wiring: Wiring, stretch: Stretch) -> Speeds:
    """Passes the commands through the command's map, the delay, the battery and the lag."""
    rotors, stride, commands = vehicle.rotors, stretch.stride, stretch.commands
    asked = rotors.speed(commands * rotors.max_thrust) if wiring.linear_in == "thrust" else commands * rotors.max_speed
    later = (rotors.delay + wiring.command_skew) * stride / stretch.period + wiring.command_rows
    asked = np.maximum(asked, rotors.idle_speed) if rotors.idle_speed else asked
    target = shifted(asked, -later, axis=1)[:, : -stretch.run_up * stride]
    if vehicle.battery and stretch.voltage is not None:
        share = np.repeat(stretch.voltage / (vehicle.battery.full - vehicle.battery.sag), stride)
        if wiring.by_voltage:
            target = target * share
        elif vehicle.battery.compensated and wiring.linear_in == "thrust":
            target = np.minimum(target, rotors.max_speed * share)
    decay, first = np.exp(-stretch.period / stride / rotors.time_constant), stretch.run_up * stride
    speed = signal.lfilter([1.0 - decay], [1.0, -decay], target, zi=decay * target[:, :1])[0][:, first - 1 :: stride]
    change = np.diff(speed, axis=1) / stretch.period
    mean = sum(target[:, first + row :: stride] for row in range(stride)) / stride - rotors.time_constant * change
    final, mean, thrust, torque = speed[:, 1:], mean - _HALF_STEP * change, rotors.thrust_curve, rotors.torque_curve
    pairs = (thrust, final), (thrust, mean), (torque, mean)
    shares = (value_at(curve, at) / value_at(curve, rotors.max_speed) for curve, at in pairs)
    return Speeds(final, mean, change * (1.0 + _HALF_STEP / rotors.time_constant), *shares)


def _cross(a: Floats, b: Floats) -> Floats:
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


class Predictor:
    """A vehicle's constants, as arrays."""

    def __init__(self, vehicle: Vehicle, wiring: Wiring) -> None:
        rotors = vehicle.rotors
        self.vehicle, self.wiring, self.axes = vehicle, wiring, rotors.directions.T
        self.levers, self.spins = _cross(vehicle.hubs.T, self.axes), self.axes * rotors.spins
        self.strength = 1.0 + np.array(rotors.trim or np.zeros(rotors.count))[:, np.newaxis]
        self.inertia, hover = vehicle.inertia_matrix, vehicle.hover_speed
        self.inverse_inertia = np.linalg.inv(self.inertia)
        self.inflow = rotors.inflow * rotors.thrust(hover) / hover
        self.thrust, self.torque = rotors.max_thrust, value_at(rotors.torque_curve, rotors.max_speed)
        area, rotor, self.angular_drag = (
            np.c_[[*vehicle.drag.along_axes(name)]] for name in ("area", "rotor", "angular")
        )
        self.body_drag, self.rotor_drag = 0.5 * AIR_DENSITY * area / vehicle.mass, rotor / (rotors.count * hover)

    def motion(self, stretch: Stretch, speeds: Speeds, wind: Floats | None = None) -> Floats:
        """(6, n), to compare with `stretch.motion`. `wind` is (2,) m/s along world x and y."""
        rotors, rates = self.vehicle.rotors, stretch.rates
        air = np.zeros_like(rates) if stretch.velocity is None else stretch.velocity
        if wind is not None and stretch.heading is not None:
            air = air - wind[0] * stretch.heading[0] - wind[1] * stretch.heading[1]
        inflow = self.inflow * (self.axes.T @ air + self.levers.T @ rates)
        final = self.strength * (self.thrust * speeds.final_thrust - inflow * speeds.final)
        mean = self.strength * (self.thrust * speeds.mean_thrust - inflow * speeds.mean)
        force = self.axes @ final / self.vehicle.mass
        force[2] = shifted(force[2], -self.wiring.accelerometer_delay / stretch.period)
        force -= (self.body_drag * np.sqrt((air * air).sum(axis=0)) + self.rotor_drag * speeds.final.sum(axis=0)) * air

        twist = self.strength * self.torque * speeds.mean_torque
        twist += rotors.acceleration_torque * rotors.inertia * speeds.change
        torque = self.levers @ mean - self.spins @ twist
        # The rates in mid-period are extrapolated: a measured one would hold the very noise that is being predicted.
        rates = rates + 0.5 * stretch.period * self.inverse_inertia @ torque
        momentum = self.inertia @ rates + rotors.inertia * self.spins @ speeds.mean
        return np.vstack([force, self.inverse_inertia @ (torque + _cross(momentum, rates) - self.angular_drag * rates)])
