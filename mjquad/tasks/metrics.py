"""The physical metrics, each defined once. They use the true state, never the sensors.

The window of a disturbance metric opens at the onset: when the first disturbance that does not begin with the
flight begins, as the seed drew it, or time 0 if there is none. A metric that never happened is None.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.compiled.rotations import tilt_of, to_euler, wrap
from mjquad.compiled.vectors import Quat, Vec, Wrench, norm
from mjquad.model.mixer import Mixer, shares
from mjquad.model.spec import LOWER, Positive, Spec, degrees_over
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.contacts import LIFTED
from mjquad.tasks.reward import position_error, tracking_of

if TYPE_CHECKING:
    from mjquad.tasks.spec import Task

Signals = Mapping[str, Floats]


class Metrics(Spec):
    main: Annotated[str, LOWER] = "position_rmse"  # the one that tables lead with
    position_band: Positive = 0.02
    swing_band: Annotated[Positive, degrees_over(1.0)] = 0.02
    attitude_band: Annotated[Positive, degrees_over(1.0)] = 0.025


def rms(values: Floats) -> float:
    """Over time, of the length of each row."""
    flat = values.ravel()
    return float(np.sqrt(np.einsum("i,i", flat, flat) / len(values)))


def settling_time(time: Floats, error: Floats, band: float, onset: float, hold: float) -> float | None:
    """From `onset` until `error` enters `band` for good; 0 if it never leaves.

    None unless it then stays for at least `hold` seconds: an oscillation that ends on a zero crossing has not settled.
    """
    first = int(np.searchsorted(time, onset))
    outside = np.flatnonzero(~(np.abs(error[first:]) <= band))
    settled = first + (outside[-1] + 1 if outside.size else 0)
    if settled >= len(time) or time[-1] - time[settled] < hold - 1e-9:
        return None
    return round(float(time[settled] - time[first]), 9)


def euler_angles(orientation: Floats) -> Floats:
    """Roll, pitch and yaw of each row's quaternion."""
    return np.transpose(to_euler(Quat(*np.ascontiguousarray(orientation.T))))


class Trace:
    """A flight's signals, with the errors that metrics and plots share."""

    def __init__(self, task: Task, time: Floats, signals: Signals, onset: float = 0.0, whole: bool = True) -> None:
        self.task, self.time, self.signals, self.onset, self.whole = task, time, signals, onset, whole
        self.bands = task.metrics

    @functools.cached_property
    def distance(self) -> Floats:
        """From the target: the payload's if the task tracks that, and on an attitude task in height alone."""
        position, target = self.signals["position"], self.signals["target_position"]
        vectors = (Vec(*each.T) for each in (position, self.signals.get("payload_position", position), target))
        return np.asarray(norm(position_error(tracking_of(self.task), *vectors)))

    @functools.cached_property
    def attitude_error(self) -> Floats:
        """Roll, pitch and yaw less their targets, within ±π."""
        error: Any = euler_angles(self.signals["orientation"]) - self.signals["target_attitude"]
        return np.asarray(wrap(error))

    @functools.cached_property
    def swing_angle(self) -> Floats:
        """Of the cable from the vertical; zero while the load lies on the ground."""
        alpha, beta = self.signals["swing"].T
        return np.arccos(np.cos(alpha) * np.cos(beta)) * self.load_airborne

    @functools.cached_property
    def load_airborne(self) -> Any:
        return self.load_clearance > 0

    @functools.cached_property
    def load_clearance(self) -> Floats:
        assert self.task.payload is not None
        return self.signals["payload_position"][:, 2] - self.task.payload.radius

    def touchdown(self, measure: Callable[[int], Any]) -> float | None:
        """`measure` of the first row in which the vehicle touches the ground, having been clear of it."""
        clear = self.signals["clearance"] > 0
        rows = np.flatnonzero(clear[:-1] & ~clear[1:]) + 1
        return float(measure(rows[0])) if rows.size else None

    def speed_before(self, row: int, signal: str = "velocity") -> float:
        """Contact has begun to brake a body by the row that shows it, so its speed is that of the row before."""
        return float(np.linalg.norm(self.signals[signal][row - 1]))

    def tilt(self, row: int) -> float:
        return tilt_of(Quat(*self.signals["orientation"][row]))

    def offset(self, row: int) -> float:
        return math.dist(self.signals["position"][row, :2], self.signals["target_position"][row, :2])

    def set_down(self, measure: Callable[[Any], Any]) -> float | None:
        """`measure` of the rows in which the load comes down, if it was lifted and ends on the ground."""
        lifted = np.maximum.accumulate(self.load_clearance) > LIFTED
        rows = np.flatnonzero(lifted[:-1] & self.load_airborne[:-1] & ~self.load_airborne[1:]) + 1
        return float(measure(rows)) if rows.size and not self.load_airborne[-1] else None

    def placement_error(self) -> float | None:
        delivery = self.task.delivery
        assert delivery is not None
        return self.set_down(lambda _: math.dist(self.signals["payload_position"][-1, :2], delivery.mark))

    def peak(self, values: Floats) -> float | None:
        after = values[np.searchsorted(self.time, self.onset) :]
        return float(after.max()) if after.size else None

    def settling(self, error: Floats, band: float, onset: float) -> float | None:
        """A flight that ended early has not settled. The band must hold for a second, and for half a swing."""
        half_swing = math.pi * math.sqrt(self.task.payload.cable_length / GRAVITY) if self.task.payload else 0.0
        return settling_time(self.time, error, band, onset, max(1.0, half_swing)) if self.whole else None

    def command_rate(self) -> float:
        """On the ideal plant, as the rotors would have to follow it, which is how the reward charges for it."""
        changes, task = np.diff(self.signals["command"], axis=0), self.task
        if task.plant == "ideal":
            needed = shares(Mixer(task.vehicle).allocation, Wrench(*(changes * task.ideal_limits).T))
            changes = 2 * np.transpose(needed[: task.vehicle.rotors.count])
        return rms(changes) / math.sqrt(changes.shape[1]) / task.dt if len(changes) else 0.0


class Metric(NamedTuple):
    unit: str
    applies: Callable[[Task], object]
    measure: Callable[[Trace], float | None]


def _always(task: Task) -> bool:
    return True


def _slung(task: Task) -> bool:
    return task.payload is not None


def _lands(task: Task) -> bool:
    return task.landing is not None


def _delivers(task: Task) -> bool:
    return task.delivery is not None


def _disturbed(task: Task) -> bool:
    return task.disturbed and not _attitude(task)


def _undisturbed(task: Task) -> bool:
    return not _disturbed(task)


def _attitude(task: Task) -> bool:
    return task.reference.tracks == "attitude"


def _angle_rmse(axis: int) -> Metric:
    return Metric("rad", _always, lambda f: rms(f.attitude_error[:, axis]))


def _angle_settling(axis: int) -> Metric:
    return Metric("s", _attitude, lambda f: f.settling(f.attitude_error[:, axis], f.bands.attitude_band, 0.0))


METRICS = {
    "position_rmse": Metric("m", _always, lambda f: rms(f.distance)),
    "final_error": Metric("m", _always, lambda f: float(f.distance[-1])),
    "settling_time": Metric("s", _undisturbed, lambda f: f.settling(f.distance, f.bands.position_band, 0.0)),
    "peak_deviation": Metric("m", _always, lambda f: f.peak(f.distance)),
    "recovery_time": Metric("s", _disturbed, lambda f: f.settling(f.distance, f.bands.position_band, f.onset)),
    "roll_rmse": _angle_rmse(0),
    "pitch_rmse": _angle_rmse(1),
    "yaw_rmse": _angle_rmse(2),
    "roll_settling_time": _angle_settling(0),
    "pitch_settling_time": _angle_settling(1),
    "yaw_settling_time": _angle_settling(2),
    "swing_rms": Metric("rad", _slung, lambda f: rms(f.swing_angle)),
    "peak_swing": Metric("rad", _slung, lambda f: f.peak(f.swing_angle)),
    "swing_settling_time": Metric(
        "s", _slung, lambda f: f.settling(np.maximum(*np.abs(f.signals["swing"].T)), f.bands.swing_band, f.onset)
    ),
    "peak_tension": Metric("N", _slung, lambda f: float(f.signals["peak_tension"].max())),
    "slack_time": Metric(
        "s", _slung, lambda f: float(np.sum(f.load_airborne & (f.signals["tension"] <= 0))) * f.task.dt
    ),
    "placement_error": Metric("m", _delivers, Trace.placement_error),
    "set_down_speed": Metric(
        "m/s",
        _delivers,
        lambda f: f.set_down(lambda rows: max(f.speed_before(row, "payload_velocity") for row in rows)),
    ),
    "touchdown_time": Metric("s", _lands, lambda f: f.touchdown(f.time.item)),
    "touchdown_speed": Metric("m/s", _lands, lambda f: f.touchdown(f.speed_before)),
    "touchdown_tilt": Metric("rad", _lands, lambda f: f.touchdown(f.tilt)),
    "touchdown_offset": Metric("m", _lands, lambda f: f.touchdown(f.offset)),
    "bounce": Metric("m", _lands, lambda f: f.touchdown(lambda row: max(0.0, f.signals["clearance"][row:].max()))),
    "command_rate": Metric("1/s", _always, Trace.command_rate),
}


def metrics_of(task: Task) -> list[str]:
    """The names of the metrics that mean something on `task`."""
    return [name for name, metric in METRICS.items() if metric.applies(task)]
