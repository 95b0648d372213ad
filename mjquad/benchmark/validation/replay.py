"""A measured flight against MuJoCo's cable.

The cable's upper end is driven along the vehicle's smoothed path, with no drag, so neither mass matters. The payload
is predicted over windows that each start from its measured state.
"""

import dataclasses
import itertools
import math
from pathlib import Path

import mujoco
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import savgol_filter

from mjquad.benchmark.validation.rig import HEIGHT, MujocoRig, varied, without_drag
from mjquad.compiled.records import Floats
from mjquad.compiled.vectors import ZERO
from mjquad.errors import InputError
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY, Payload, load_vehicle
from mjquad.tables import Table, read_table

COLUMNS = ("time", "x", "y", "z", "payload_x", "payload_y", "payload_z")
WINDOW, SMOOTHING, MAX_GAP, MAX_DURATION = 1.0, 0.2, 0.15, 3600.0  # s
TAUT = 0.05  # the share of its length by which a taut cable's measured ends may be nearer or further apart
_STEP, _FROZEN, _JUMP = 0.002, 0.08, 0.01  # s, s, m


@dataclasses.dataclass(frozen=True)
class Replay:
    """Arrays have a row for each sample of the flight.

    Attributes:
        predicted: the payload's position; NaN where it is not scored.
        lost: (from, to) in seconds, for each time that a marker was lost or the cable was not taut.
    """

    time: Floats
    vehicle: Floats
    measured: Floats
    predicted: Floats
    cable_length: float
    lost: list[tuple[float, float]]

    @property
    def scored(self) -> np.ndarray:
        return np.isfinite(self.predicted[:, 0])

    @property
    def payload_rmse(self) -> float:
        return self._rmse(self.predicted)

    @property
    def hanging_rmse(self) -> float:
        """Of taking the load to hang straight down, which any model should beat."""
        return self._rmse(self.vehicle - (0.0, 0.0, self.cable_length))

    def _rmse(self, guess: Floats) -> float:
        return float(np.sqrt(((guess - self.measured)[self.scored] ** 2).sum(axis=1).mean()))


def replay(path: Path, cable_length: float | None = None) -> Replay:
    """The cable's length is the median distance between the two markers, unless it is given."""
    table = read_table(path, COLUMNS, gaps=COLUMNS[1:])
    time, (vehicle, payload) = table["time"], np.hsplit(np.column_stack([table[name] for name in COLUMNS[1:]]), 2)
    measured_length = _check_flight(table, vehicle, payload)
    taut = np.abs(np.linalg.norm(payload - vehicle, axis=1) - measured_length) <= TAUT * measured_length
    sound = taut & ~_frozen(time, vehicle) & ~_frozen(time, payload)
    cable, predicted = _Cable(cable_length or measured_length), np.full_like(payload, np.nan)
    seen = np.flatnonzero(sound)
    for rows in np.split(seen, np.flatnonzero((np.diff(seen) > 1) | (np.diff(time[seen]) > MAX_GAP)) + 1):
        if len(rows) > 1 and time[rows[-1]] - time[rows[0]] >= WINDOW:
            predicted[rows] = cable.predict(time[rows] - time[rows[0]], vehicle[rows], payload[rows])
    if np.isnan(predicted).all():
        raise InputError(f"{path}: there is no {WINDOW:g} s in which both markers are tracked and the cable is taut")
    edges = np.flatnonzero(np.diff(sound, prepend=True, append=True)).reshape(-1, 2)
    lost = [(time[first], time[after - 1]) for first, after in edges]
    lost += [(time[row], time[row + 1]) for row in np.flatnonzero(np.diff(time) > MAX_GAP)]
    return Replay(time, vehicle, payload, predicted, cable.length, sorted((float(a), float(b)) for a, b in lost))


def _check_flight(table: Table, vehicle: Floats, payload: Floats) -> float:
    """Refuses other units and frames, and returns the measured length of the cable."""
    table.check_increasing("time")
    time, both = table["time"], np.isfinite(vehicle + payload).all(axis=1)
    if both.sum() < 2:
        raise InputError(f"{table.path}: fewer than two rows hold both positions")
    if (interval := np.median(np.diff(time))) > 0.25 * SMOOTHING:
        raise table.error(1, f"rows are {interval:.3g} apart; time should be in seconds, at 20 Hz or more")
    if time[-1] - time[0] > MAX_DURATION:
        raise table.error(-1, f"the flight lasts {time[-1] - time[0]:.6g} s, over the limit of {MAX_DURATION:g}")
    cable = (payload - vehicle)[both]
    if not 0.01 <= (length := float(np.median(np.linalg.norm(cable, axis=1)))) <= 30.0:
        raise InputError(f"{table.path}: the cable measures {length:.4g}; positions should be in metres (0.01 to 30)")
    if np.median(cable[:, 2]) > 0.0:
        raise InputError(f"{table.path}: the payload is above the vehicle; z should point up")
    return length


def _frozen(time: Floats, position: Floats) -> np.ndarray:
    """Where motion capture repeated its last position: one that is held for long, and then left by a jump."""
    moves = np.flatnonzero((np.diff(position, axis=0) != 0.0).any(axis=1)) + 1
    frozen = np.zeros(len(time), bool)
    for first, after in itertools.pairwise([0, *moves]):
        if time[after - 1] - time[first] > _FROZEN and math.dist(position[first], position[after]) > _JUMP:
            frozen[first:after] = True
    return frozen


class _Cable:
    """The shipped cable, under a vehicle so heavy that the load does not move it."""

    def __init__(self, length: float) -> None:
        vehicle = load_vehicle("carrier").model_copy(update={"mass": 1e6, "inertia": (1e6, 1e6, 1e6)})
        scene = Scene.model_construct(vehicle=vehicle, payload=Payload(mass=1.0, cable_length=length), timestep=_STEP)
        self.length, self._rig = length, MujocoRig(without_drag(varied(scene, hook=ZERO)))

    def predict(self, time: Floats, vehicle: Floats, payload: Floats) -> Floats:
        """The payload at each `time`, which starts at zero."""
        grid = _STEP * np.arange(-1, math.ceil(time[-1] / _STEP) + 3)
        top, cable = _smoothed(time, vehicle, grid), _smoothed(time, payload - vehicle, grid)
        cable *= self.length * (1.0 + 1e-7) / np.linalg.norm(cable, axis=1, keepdims=True)
        load, steps = top + cable, round(WINDOW / _STEP)
        predicted = load.copy()
        for first in range(1, len(grid) - 2, steps):
            window = slice(first - 1, first + steps + 1)
            flown = self._fly(top[window], load[window])
            predicted[first : first + len(flown)] = flown
        return np.column_stack([np.interp(time, grid[:-1], column[:-1]) for column in predicted.T])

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


def _smoothed(time: Floats, values: Floats, grid: Floats) -> Floats:
    """Local cubics over SMOOTHING seconds, on the even `grid`."""
    inside = grid[(grid >= 0.0) & (grid <= time[-1])]
    even = np.column_stack([np.interp(inside, time, column) for column in values.T])
    return CubicSpline(inside, savgol_filter(even, round(SMOOTHING / _STEP) + 1, 3, axis=0))(grid)
