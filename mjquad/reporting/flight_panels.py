"""What each panel of a flight's figure shows."""

from typing import NamedTuple

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.sim.run import Run
from mjquad.tasks.metrics import euler_angles

_AXES = ("x", "y", "z")
_DISTURBANCES = {
    "wind": "Wind (m/s)",
    "force": "Force on the vehicle (N)",
    "payload_force": "Force on the payload (N)",
    "torque": "Torque on the vehicle (N·m)",
    "rotor_loss": "Rotor thrust lost",
}
_RATES = {"velocity": "Velocity (m/s)", "angular_velocity": "Body rates (rad/s)"}  # shown if measured imperfectly
_MOST_LABELS = 8
_LARGEST = 1e100  # Matplotlib's axes overflow near the largest float


class Panel(NamedTuple):
    """`values` is (rows,) or (rows, n), and `targets` and `measured` are (rows, n)."""

    title: str
    values: Floats
    labels: tuple[str, ...] = ()
    targets: Floats | None = None
    measured: Floats | None = None
    band: tuple[float, float] | None = None
    start: int = 0  # the first row that has a value


def panels_of(run: Run) -> list[Panel]:
    """The state, the command, the disturbances, what the controller logged, and the reward."""
    signals, bands, rotors = run.signals, run.task.metrics, tuple("12345678"[: run.task.vehicle.rotors.count])
    panels = [
        _place(run),
        Panel("Distance from the target (m)", run.trace.distance, band=(0.0, bands.position_band)),
        _attitude(run),
        Panel("Command", signals["command"], ("thrust", *_AXES) if run.task.plant == "ideal" else rotors),
    ]
    for name, title in _RATES.items():
        if (measured := _measured(run, name)) is not None:
            panels.append(Panel(title, signals[name], _AXES, measured=measured))
    if run.task.payload:
        band = -bands.swing_band, bands.swing_band
        panels.append(Panel("Swing (rad)", signals["swing"], ("α", "β"), measured=_measured(run, "swing"), band=band))
        panels.append(Panel("Cable tension (N)", signals["tension"]))
    if "voltage" in signals:
        panels.append(Panel("Battery (V)", signals["voltage"]))
    for name, values in signals.items():
        if name.startswith("controller."):
            panels.append(_logged(name.partition(".")[2], values))
        elif name in _DISTURBANCES and values.any():
            panels.append(Panel(_DISTURBANCES[name], values, rotors if name == "rotor_loss" else _AXES))
    return [*panels, Panel("Reward", signals["reward"], start=1)]


def _measured(run: Run, name: str) -> Floats | None:
    """What the sensors gave, unless that is the truth."""
    measured = run.signals.get(f"measured.{name}")
    return None if measured is None or np.allclose(measured, run.signals[name], 0.0, 1e-9) else measured


def _place(run: Run) -> Panel:
    signals, tracks = run.signals, run.task.reference.tracks
    position, target, measured = signals["position"], signals["target_position"], _measured(run, "position")
    if tracks == "attitude":
        return Panel("Height (m)", position[:, 2:], (), target[:, 2:], None if measured is None else measured[:, 2:])
    if tracks == "payload":
        load, measured = signals["payload_position"], _measured(run, "payload_position")
        return Panel("Position of the load (m)", load, _AXES, target - run.task.hang, measured)
    return Panel("Position (m)", position, _AXES, target, measured)


def _attitude(run: Run) -> Panel:
    target, measured = run.signals["target_attitude"], _measured(run, "orientation")
    angles = target + run.trace.attitude_error  # unwrapped as the target is
    if measured is not None:
        measured = angles + (euler_angles(measured) - angles + np.pi) % (2 * np.pi) - np.pi
    return Panel("Attitude (rad)", angles, ("roll", "pitch", "yaw"), target, measured)


def _logged(name: str, values: Floats) -> Panel:
    """A signal of any shape, with its elements end to end."""
    shape, flat = values.shape[1:], values.reshape(len(values), -1)
    title, labels = f"Controller: {name}", tuple(str(list(index)).replace(" ", "") for index in np.ndindex(shape))
    if shape in ((2,), (3,)):
        labels = _AXES[: shape[0]]
    elif not 1 < len(labels) <= _MOST_LABELS:
        title, labels = title + f" ({' × '.join(map(str, shape))})" * (len(shape) > 1), ()
    return Panel(title, np.where(np.abs(flat) < _LARGEST, flat, np.nan), labels, start=1)
