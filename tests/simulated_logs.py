"""Flight logs that the simulator makes, for vehicles whose constants are known."""

from pathlib import Path

import numpy as np
from flying import vehicle_text

import mjquad
from mjquad.logs.flight_logs import Log

NOISE = {"position": 0.002, "velocity": 0.01, "orientation": 0.002, "angular_velocity": 0.02, "accelerometer": 0.2}
NOISY = {f"sensors.noise.{name}": value for name, value in NOISE.items()}
TOUR = NOISY | {
    "reference.kind": "random_smooth",
    "reference.extent": [4, 4, 2],
    "reference.effort": 0.5,
    "reference.max_yaw_rate": 1.0,
    "start.position": [0, 0, 20],
    "duration": 30,
}
# Every effect that the plant has: lines of [rotors], and further tables.
DETAILS = (
    "inertia = 2e-5\nacceleration_torque = true\ndelay = 0.015\ninflow = 0.03\ntrim = [0.03, -0.03, -0.03, 0.03]",
    "[drag]\nrotor = [0.3, 0.4, 0]\narea = 0.02\n[battery]\nfull = 16.8\nempty = 13.6\nsag = 1.0\nendurance = 300",
)


def write_vehicle(path, mass=1.2, lag=0.03, rotors="", rest=""):
    """`rotors` holds further lines of that table, and `rest` further tables."""
    path.write_text(f"{vehicle_text(mass, lag)}{rotors}\n{rest}\n")
    return path


def fly(vehicle, overrides=TOUR, seed=0, controller="geometric", task="hover", engine="kane"):
    run = mjquad.run(task, controller, seed=seed, engine=engine, overrides={"vehicle": str(vehicle)} | overrides)
    assert run.status == "ok", run.reason
    return run


def log_of(run, order=slice(None), name="run"):
    """As the sensors saw it. `order` gives the rotor of each column."""

    def seen(signal):
        return run.signals[f"measured.{signal}"]

    return Log(
        path=Path(f"{name}{run.seed}.csv"),
        time=run.time,
        commands=0.5 * (run.signals["command"][:, order] + 1.0),
        accelerometer=seen("accelerometer"),
        gyro=seen("angular_velocity"),
        voltage=run.signals.get("voltage"),
        position=seen("position"),
        velocity=seen("velocity"),
        orientation=seen("orientation"),
        setpoint=None,
        setpoint_yaw=None,
        trusted=np.ones(len(run.time), bool),
    )


def constants_of(vehicle):
    """By their names in a report."""
    rotors, drag = vehicle.rotors, vehicle.drag
    constants = {
        "max_thrust": rotors.max_thrust,
        "torque_ratio": rotors.square_law(9.81 * vehicle.mass)[1],
        "drag.angular.xy": drag.along_axes("angular").x,
        "drag.angular.z": drag.along_axes("angular").z,
    }
    constants |= {f"rotors.{it}": getattr(rotors, it) for it in ("time_constant", "delay", "inflow", "idle_speed")}
    constants |= {"rotors.inertia": rotors.inertia} if rotors.acceleration_torque else {}
    for kind in ("rotor", "area"):
        constants |= {f"drag.{kind}.{axis}": it for axis, it in zip("xyz", drag.along_axes(kind), strict=True)}
    for pair in ("xx", "yy", "zz", "xy", "xz", "yz"):
        constants[f"inertia.{pair}"] = vehicle.inertia_matrix[*map("xyz".index, pair)]
    if vehicle.battery:
        constants |= {"battery.sag": vehicle.battery.sag, "battery.endurance": vehicle.battery.endurance}
    return constants
