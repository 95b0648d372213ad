"""Predicts a slung load over a short window with MuJoCo's cable, whose upper end is driven along a measured path."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import savgol_filter

from mjquad.benchmark.validation.rig import HEIGHT, MujocoRig, varied, without_drag
from mjquad.compiled.records import Floats
from mjquad.compiled.vectors import ZERO
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY, Payload, load_vehicle

WINDOW, SMOOTHING = 1.0, 0.2  # s
_PATH_SMOOTHING = 0.6  # s. Jitter in the time stamps is noise in the path, but cancels between the two markers
_STEP = 0.002  # s


class LoadConstants(NamedTuple):
    """What a measured flight adds to an ideal pendulum under the vehicle's marker."""

    drag: float = 0.0  # 1/s: the load's deceleration over its speed
    hook_x: float = 0.0  # m from the vehicle's marker, in axes that tilt with the vehicle and keep the world's heading
    hook_y: float = 0.0
    hook_z: float = 0.0


@dataclasses.dataclass(frozen=True)
class Window:
    """Up to WINDOW seconds of flight. The smoothed arrays have a row for each step, and one more at each end."""

    rows: np.ndarray  # (samples,) of the flight
    time: Floats  # (samples,) s from the window's start
    measured: Floats  # (samples, 3) the load
    marker: Floats  # (steps, 3) the vehicle's
    cable: Floats  # (steps, 3) from the vehicle's marker to the load's
    up: Floats  # (steps, 3) the thrust axis that the vehicle's acceleration implies

    def offset(self, constants: LoadConstants) -> Floats:
        """(steps, 3) from the vehicle's marker to the hook, turned by the shortest rotation from the vertical."""
        hook, axis = np.array(constants[1:]), np.cross((0.0, 0.0, 1.0), self.up)
        turned = np.cross(axis, hook)
        return hook + turned + np.cross(axis, turned) / np.maximum(1.0 + self.up[:, 2:], 1e-3)


def windows_of(rows: np.ndarray, time: Floats, vehicle: Floats, payload: Floats) -> Iterator[Window]:
    """Splits the consecutive `rows` of a flight, which span WINDOW or more."""
    time, vehicle, payload = time[rows] - time[rows[0]], vehicle[rows], payload[rows]
    grid, steps = _STEP * np.arange(-1, math.ceil(time[-1] / _STEP) + 3), round(WINDOW / _STEP)
    marker = _smoothed(time, vehicle, grid, _PATH_SMOOTHING, 5)
    cable = _smoothed(time, payload - vehicle, grid, SMOOTHING, 3)
    thrust = np.gradient(np.gradient(marker, _STEP, axis=0, edge_order=2), _STEP, axis=0, edge_order=2)
    thrust = _smoothed(grid, thrust + (0.0, 0.0, GRAVITY), grid, _PATH_SMOOTHING, 2)
    up = thrust / np.maximum(np.linalg.norm(thrust, axis=1, keepdims=True), 1e-9)
    starts = WINDOW * np.arange(max(math.ceil(time[-1] / WINDOW), 1))
    for index, samples in enumerate(np.split(np.arange(len(time)), np.searchsorted(time, starts[1:]))):
        part = slice(index * steps, (index + 1) * steps + 3)
        elapsed = time[samples] - starts[index]
        yield Window(rows[samples], elapsed, payload[samples], marker[part], cable[part], up[part])


def _smoothed(time: Floats, values: Floats, grid: Floats, span: float, degree: int) -> Floats:
    """Local polynomials over `span` seconds, on the even `grid`."""
    inside = grid[(grid >= 0.0) & (grid <= time[-1])]
    even = np.column_stack([np.interp(inside, time, column) for column in values.T])
    return CubicSpline(inside, savgol_filter(even, round(span / _STEP) + 1, degree, axis=0))(grid)


class LoadModel:
    """The shipped cable, under a vehicle so heavy that the load does not move it. So neither mass matters."""

    def __init__(self, distance: float, windows: Sequence[Window]) -> None:
        """`distance` is between the markers, in m. The `windows` show by how much a hook's offset shortens that."""
        vehicle = load_vehicle("carrier").model_copy(update={"mass": 1e6, "inertia": (1e6, 1e6, 1e6)})
        payload = Payload(mass=1.0, cable_length=distance)
        scene = Scene.model_construct(vehicle=vehicle, payload=payload, timestep=_STEP)
        self._distance, self._rig = distance, MujocoRig(without_drag(varied(scene, hook=ZERO)))
        cable, up = (np.vstack([getattr(window, name)[::50] for window in windows]) for name in ("cable", "up"))
        self._poses = dataclasses.replace(windows[0], cable=cable, up=up)

    def length(self, constants: LoadConstants) -> float:
        """From the hook to the load's marker, m."""
        cable = self._poses.cable
        change = np.linalg.norm(cable - self._poses.offset(constants), axis=1) - np.linalg.norm(cable, axis=1)
        return self._distance + float(change.mean())

    def predict(self, windows: Sequence[Window], constants: LoadConstants) -> list[Floats]:
        """(samples, 3) for each window: the load, from its measured position and velocity at the start."""
        model, length, predicted = self._rig.model, self.length(constants), []
        model.tendon_range[0, 1], model.dof_damping[6:] = length, constants.drag
        for window in windows:
            offset = window.offset(constants)
            top, cable = window.marker + offset, (window.cable - offset)[:2]
            flown = self._fly(top, top[:2] + cable * length * (1.0 + 1e-7) / np.linalg.norm(cable, axis=1)[:, None])
            grid = _STEP * np.arange(len(flown))
            predicted.append(np.column_stack([np.interp(window.time, grid, column) for column in flown.T]))
        return predicted

    def _fly(self, top: Floats, load: Floats) -> Floats:
        """From the second row to the last but one. MuJoCo's velocity is the last step's displacement over the step."""
        model, data, shift = self._rig.model, self._rig.data, (0.0, 0.0, HEIGHT) - top[1]
        mujoco.mj_resetData(model, data)
        data.qpos[:3], data.qpos[7:] = top[1] + shift, load[1] + shift
        data.qvel[:3], data.qvel[6:] = (top[1] - top[0]) / _STEP, (load[1] - load[0]) / _STEP
        pushes = model.body("quadrotor").mass * (np.diff(top, 2, axis=0) / _STEP**2 + (0.0, 0.0, GRAVITY))
        flown, applied, position = np.empty_like(pushes), data.qfrc_applied[:3], data.qpos[7:]
        for row, push in enumerate(pushes):
            flown[row], applied[:] = position, push
            mujoco.mj_step(model, data)
        return flown - shift
