"""The numbers that a fit varies, and the vehicle that they make.

Each is free of the vehicle's size: the logarithm of a positive constant, or a ratio, a rate or a time. The second of a
pair, such as `rotor_y`, is an excess over the first, so that zero leaves a simple vehicle.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.learning.identification.prediction import Wiring
from mjquad.model.vehicle import AIR_DENSITY, GRAVITY, Vehicle

Values = dict[str, float]


class Unknown(NamedTuple):
    scale: float  # how far it may lie from a guess, as a standard deviation
    low: float = -np.inf
    high: float = np.inf
    least: float = 0.0  # the smallest effect that is worth writing


UNKNOWNS = {
    "thrust": Unknown(2.0),  # log of one rotor's at full speed
    "linear": Unknown(0.7, -0.6, 1.0, 0.05),  # the shares of it that go with the speed, and that are constant
    "constant": Unknown(0.05, -0.3, 0.06, 0.01),
    "lag": Unknown(1.5, np.log(0.002), np.log(0.5)),
    "delay": Unknown(0.05, -0.1, 0.3),
    "accelerometer_delay": Unknown(0.02, -0.05, 0.05),
    "roll_inertia": Unknown(2.0),
    "pitch_inertia": Unknown(2.0),
    "flatness": Unknown(0.12, 0.4, 1.05),  # Izz / (Ixx + Iyy)
    "product_xy": Unknown(0.03, -0.3, 0.3, 0.01),  # of inertia, over the root of the two moments' product
    "product_xz": Unknown(0.03, -0.3, 0.3, 0.01),
    "product_yz": Unknown(0.03, -0.3, 0.3, 0.01),
    "torque_ratio": Unknown(2.0),  # log of torque over thrust, over Izz
    "rotor_inertia": Unknown(10.0, 0.0, least=0.2),  # times full speed, over Izz: rad/s
    "rotor_momentum": Unknown(3.0, 0.0, least=0.1),  # likewise, a further part that gives only the gyroscopic torque
    "trim_roll": Unknown(0.1, -0.2, 0.2, 0.002),
    "trim_pitch": Unknown(0.1, -0.2, 0.2, 0.002),
    "trim_yaw": Unknown(0.1, -0.2, 0.2, 0.002),
    "inflow": Unknown(0.05, 0.0, 0.5, 0.002),
    "rotor": Unknown(0.3, 0.0, least=0.005),
    "rotor_y": Unknown(0.05, least=0.01),
    "rotor_z": Unknown(0.2, 0.0, least=0.02),
    "area": Unknown(0.02, 0.0, least=0.0005),  # deceleration over speed squared, 1/m
    "area_y": Unknown(0.005, least=0.001),
    "area_z": Unknown(0.02, least=0.002),
    "angular": Unknown(1.0, 0.0, least=0.1),  # over the mean of Ixx and Iyy, 1/s
    "angular_z": Unknown(1.0, least=0.1),
}
PRODUCTS = {"product_xy": (0, 1), "product_xz": (0, 2), "product_yz": (1, 2)}
TRIMS = ("trim_roll", "trim_pitch", "trim_yaw")
OF_SPEEDS = ("linear", "constant", "lag", "delay")  # those that the rotors' speeds depend on


def _trim_patterns(vehicle: Vehicle) -> Floats:
    """(rotors, 3): the least trims that give roll, pitch or yaw alone, scaled to a mean square of 1."""
    patterns = np.linalg.pinv(vehicle.rotors.allocation(vehicle.centre_of_mass, 0.1 * vehicle.reach))[:, 1:]
    return patterns / np.sqrt((patterns**2).mean(axis=0))


def values_of(vehicle: Vehicle) -> Values:
    """The inverse of `Model.vehicle`."""
    rotors, (roll, pitch, yaw) = vehicle.rotors, vehicle.moments
    curve, top = rotors.thrust_curve, rotors.max_thrust
    trims = np.linalg.lstsq(_trim_patterns(vehicle), rotors.trim or np.zeros(rotors.count))[0]
    values = {
        "thrust": np.log(top),
        "linear": curve.linear * rotors.max_speed / top,
        "constant": curve.constant / top,
        "lag": np.log(rotors.time_constant),
        "delay": rotors.delay,
        "accelerometer_delay": 0.0,
        "roll_inertia": np.log(roll),
        "pitch_inertia": np.log(pitch),
        "flatness": yaw / (roll + pitch),
        "torque_ratio": np.log(rotors.square_law(vehicle.mass * GRAVITY)[1] / yaw),
        "rotor_inertia": rotors.inertia * rotors.max_speed / yaw * rotors.acceleration_torque,
        "rotor_momentum": rotors.inertia * rotors.max_speed / yaw * (not rotors.acceleration_torque),
        **dict(zip(TRIMS, trims, strict=True)),
        "inflow": rotors.inflow,
    }
    matrix = vehicle.inertia_matrix
    values |= {name: matrix[i, j] / np.sqrt(matrix[i, i] * matrix[j, j]) for name, (i, j) in PRODUCTS.items()}
    x, y, z = vehicle.drag.along_axes("rotor")
    values |= {"rotor": x, "rotor_y": y - x, "rotor_z": z}
    x, y, z = 0.5 * AIR_DENSITY / vehicle.mass * vehicle.drag.along_axes("area")
    values |= {"area": x, "area_y": y - x, "area_z": z - x}
    x, y, z = 2.0 / (roll + pitch) * vehicle.drag.along_axes("angular")
    values |= {"angular": 0.5 * (x + y), "angular_z": z - 0.5 * (x + y)}
    return {name: float(value) for name, value in values.items()}


@dataclasses.dataclass(frozen=True)
class Model:
    """A candidate: `frame` gives all that the values do not, such as the mass, the hubs and the spins."""

    frame: Vehicle
    commands: Wiring
    values: Values
    banded: bool = False  # whether it is fitted to the band alone, and not to whitened residuals

    def with_values(self, values: Mapping[str, float]) -> "Model":
        return dataclasses.replace(self, values={**self.values, **values})

    def with_frame(self, fields: Mapping[str, Any]) -> "Model":
        return dataclasses.replace(self, frame=self.frame.with_values(fields))

    @property
    def wiring(self) -> Wiring:
        return dataclasses.replace(self.commands, accelerometer_delay=self.values["accelerometer_delay"])

    @property
    def vehicle(self) -> Vehicle:
        """Not checked, as a step of the fit may pass through one that cannot exist."""
        it, frame, full = self.values, self.frame, self.frame.rotors.max_speed
        roll, pitch, top = (float(np.exp(it[name])) for name in ("roll_inertia", "pitch_inertia", "thrust"))
        yaw = it["flatness"] * (roll + pitch)
        shape = (1.0 - it["linear"] - it["constant"]) / full**2, it["linear"] / full, it["constant"]
        trim = _trim_patterns(frame) @ [it[name] for name in TRIMS]

        def curve(most: float) -> Any:
            return tuple(most * term for term in shape) if any(shape[1:]) else most * shape[0]

        def by_axis(unit: float, x: float, y: float, z: float, plain_z: float) -> Any:
            return unit * x if (y, z) == (x, plain_z) else (unit * x, unit * y, unit * z)

        inertia: Any = (roll, pitch, yaw)
        if any(it[name] for name in PRODUCTS):
            matrix = np.diag(inertia)
            for name, (i, j) in PRODUCTS.items():
                matrix[i, j] = matrix[j, i] = it[name] * np.sqrt(inertia[i] * inertia[j])
            inertia = tuple(map(tuple, matrix.tolist()))
        rotor, area, angular = it["rotor"], it["area"], it["angular"]
        momentum = it["rotor_inertia"] + it["rotor_momentum"]
        fields = {
            "inertia": inertia,
            "rotors.thrust_coefficient": curve(top),
            "rotors.torque_coefficient": curve(top * float(np.exp(it["torque_ratio"])) * yaw),
            "rotors.time_constant": float(np.exp(it["lag"])),
            "rotors.delay": it["delay"],
            "rotors.inertia": momentum * yaw / full,
            "rotors.acceleration_torque": it["rotor_inertia"] and it["rotor_inertia"] / momentum,  # 0 or 1 in the end
            "rotors.trim": tuple(trim.tolist()) if trim.any() else None,
            "rotors.inflow": it["inflow"],
            "drag.rotor": by_axis(1.0, rotor, rotor + it["rotor_y"], it["rotor_z"], 0.0),
            "drag.area": by_axis(2.0 * frame.mass / AIR_DENSITY, area, area + it["area_y"], area + it["area_z"], area),
            "drag.angular": by_axis(0.5 * (roll + pitch), angular, angular, angular + it["angular_z"], angular),
        }
        return frame.with_values(fields)
