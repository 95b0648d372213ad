"""What an exported file says of itself: the meaning of each input and output, the vehicle and the rotors."""

from typing import Any

from mjquad import __version__
from mjquad.export.tracing import Program
from mjquad.reporting.formats import plain

FORMAT = 1
WARNING = (
    "None of this has flown on hardware. It has been tested only in simulation, and it has no arming, failsafe or"
    " state estimator."
)
FRAMES = (
    "SI units. The world frame is right-handed with z up, and the ground is at z = 0. The body frame is x forward,"
    " y left, z up, at the centre of mass. Yaw is anticlockwise from above, from world x."
)
SPINS = "+1 is anticlockwise, seen from the side that the rotor pushes toward"
_REFERENCE = {
    "position": "m, world frame: where the vehicle's centre of mass should be",
    "velocity": "m/s, world frame",
    "acceleration": "m/s^2, world frame, without gravity",
    "jerk": "m/s^3, world frame",
    "snap": "m/s^4, world frame",
    "roll": "rad, z-y-x Euler angle",
    "pitch": "rad, z-y-x Euler angle",
    "yaw": "rad, with no jump of 2 pi between the target and the preview",
    "yaw_rate": "rad/s",
}
MEANINGS = {
    "position": "m, world frame, of the centre of mass",
    "velocity": "m/s, world frame",
    "orientation": "unit quaternion (w, x, y, z), from body to world",
    "angular_velocity": "rad/s, body frame",
    "rotor_speed": "rad/s, measured, positive whichever way a rotor spins",
    "accelerometer": "m/s^2, specific force in the body frame: (0, 0, 9.81) at rest",
    "voltage": "V, of the battery, measured under load",
    "payload_position": "m, world frame",
    "payload_velocity": "m/s, world frame",
    "swing": "rad, (a, b): the cable lies along world (sin a cos b, sin b, -cos a cos b)",
    "swing_rate": "rad/s, the rates of a and b",
    **{f"{when}_{name}": meaning for when in ("target", "preview") for name, meaning in _REFERENCE.items()},
    "command": "in [-1, 1] and linear in thrust: -1 is none and +1 is full",
    "thrust": "N, that the command asks for; never under that of the idle speed",
    "speed": "rad/s, that gives this thrust",
}


def describe(program: Program) -> dict[str, Any]:
    """As JSON's types. The names of the task and the vehicle are users' text."""
    controller, task = program.controller, program.controller.task
    vehicle, rotors = task.vehicle, task.vehicle.rotors
    placed = zip(vehicle.hubs.tolist(), rotors.directions.tolist(), rotors.spins, strict=True)
    inputs, outputs = (
        {port.name: {"shape": list(port.shape), "meaning": MEANINGS[port.name]} for port in ports}
        for ports in (program.inputs, program.outputs)
    )
    return {
        "format": FORMAT,
        "mjquad": __version__,
        "warning": WARNING,
        "controller": controller.name,
        "gains": {name: plain(value) for name, value in controller.gains.items()},
        "task": task.name,
        "follows": "roll, pitch, yaw and height" if task.reference.tracks == "attitude" else "position and yaw",
        "vehicle": vehicle.name,
        "mass": vehicle.mass,
        "payload": task.payload and {"mass": task.payload.mass, "cable_length": task.payload.cable_length},
        "period": task.dt,
        "frames": FRAMES,
        "rotors": [{"position": position, "axis": axis, "spin": spin} for position, axis, spin in placed],
        "spins": SPINS,
        "max_thrust": rotors.max_thrust,
        "max_speed": rotors.max_speed,
        "rated_voltage": task.battery and task.battery.full - task.battery.sag,
        "inputs": inputs,
        "preview_times": [round(step * task.dt, 12) for step in program.preview_steps],
        "outputs": outputs,
        "memory": {port.name: len(port.nodes) for port in program.memory},
    }
