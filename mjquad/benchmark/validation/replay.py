"""A measured flight against MuJoCo's cable.

The payload is predicted over windows that each start from its measured state. Its drag and the hook's offset are
fitted, and no window is predicted with constants that were fitted to it.
"""

import dataclasses
import itertools
import math
from pathlib import Path

import numpy as np

from mjquad.benchmark.validation.load_fit import fit_load
from mjquad.benchmark.validation.load_model import SMOOTHING, WINDOW, LoadConstants, LoadModel, Window, windows_of
from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.tables import Table, read_table

COLUMNS = ("time", "x", "y", "z", "payload_x", "payload_y", "payload_z")
MAX_GAP, MAX_DURATION = 0.15, 3600.0  # s
LEAST_FITTED, MOST_FITTED = 3.5, 30  # s of flight, and windows
TAUT = 0.05  # the share of its length by which a taut cable's measured ends may be nearer or further apart
_FROZEN, _JUMP = 0.08, 0.01  # s, m


@dataclasses.dataclass(frozen=True)
class Replay:
    """Arrays have a row for each sample of the flight.

    Attributes:
        predicted: the payload's position; NaN where it is not scored.
        unfitted: the same with no drag, and the hook at the vehicle's marker.
        cable_length: between the markers, m.
        constants: fitted to the whole flight, or given; None if it is too short to fit.
        hook_length: from the hook that `constants` places, m.
        lost: (from, to) in seconds, for each time that a marker was lost or the cable was not taut.
    """

    time: Floats
    vehicle: Floats
    measured: Floats
    predicted: Floats
    unfitted: Floats
    cable_length: float
    constants: LoadConstants | None
    hook_length: float
    lost: list[tuple[float, float]]

    @property
    def scored(self) -> np.ndarray:
        return np.isfinite(self.predicted[:, 0])

    @property
    def payload_rmse(self) -> float:
        return self._rmse(self.predicted)

    @property
    def unfitted_rmse(self) -> float:
        return self._rmse(self.unfitted)

    @property
    def hanging_rmse(self) -> float:
        """Of taking the load to hang straight down, which any model should beat."""
        return self._rmse(self.vehicle - (0.0, 0.0, self.cable_length))

    def _rmse(self, guess: Floats) -> float:
        return float(np.sqrt(((guess - self.measured)[self.scored] ** 2).sum(axis=1).mean()))


def replay(path: Path, cable_length: float | None = None, constants: LoadConstants | None = None) -> Replay:
    """The cable's length is the median distance between the two markers, and `constants` are fitted, unless given."""
    table = read_table(path, COLUMNS, gaps=COLUMNS[1:])
    time, (vehicle, payload) = table["time"], np.hsplit(np.column_stack([table[name] for name in COLUMNS[1:]]), 2)
    measured_length = _check_flight(table, vehicle, payload)
    taut = np.abs(np.linalg.norm(payload - vehicle, axis=1) - measured_length) <= TAUT * measured_length
    sound = taut & ~_frozen(time, vehicle) & ~_frozen(time, payload)
    seen, windows = np.flatnonzero(sound), list[Window]()
    for rows in np.split(seen, np.flatnonzero((np.diff(seen) > 1) | (np.diff(time[seen]) > MAX_GAP)) + 1):
        if len(rows) > 1 and time[rows[-1]] - time[rows[0]] >= WINDOW:
            windows += windows_of(rows, time, vehicle, payload)
    if not windows:
        raise InputError(f"{path}: there is no {WINDOW:g} s in which both markers are tracked and the cable is taut")
    length, fitted_on = cable_length or measured_length, windows[:: math.ceil(len(windows) / MOST_FITTED)]
    model, chosen = LoadModel(length, fitted_on), dict[int, LoadConstants]()
    if constants is None and sum(window.time[-1] for window in fitted_on) >= LEAST_FITTED:
        constants, held_out = fit_load(model, fitted_on)
        chosen = {window.rows[0]: each for window, each in zip(fitted_on, held_out, strict=True)}
    predicted, unfitted = np.full((2, *payload.shape), np.nan)
    for window in windows:
        unfitted[window.rows] = predicted[window.rows] = model.predict([window], LoadConstants())[0]
        if constants:
            predicted[window.rows] = model.predict([window], chosen.get(window.rows[0], constants))[0]
    edges = np.flatnonzero(np.diff(sound, prepend=True, append=True)).reshape(-1, 2)
    lost = [(time[first], time[after - 1]) for first, after in edges]
    lost += [(time[row], time[row + 1]) for row in np.flatnonzero(np.diff(time) > MAX_GAP)]
    spans, hook_length = sorted((float(a), float(b)) for a, b in lost), model.length(constants or LoadConstants())
    return Replay(time, vehicle, payload, predicted, unfitted, length, constants, hook_length, spans)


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
