"""What is drawn around the bodies: the reference, trails, cables, and arrows for whatever pushes."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from mjquad.compiled.records import Floats
from mjquad.sim.compiled_task import compile_task
from mjquad.sim.run import Run
from mjquad.tasks.references import Target
from mjquad.tasks.spec import Task
from mjquad.viewer.player import COLOURS, Player, weight

REFERENCE, DISTURBANCE, PUSH = (0.85, 0.35, 0.42), (0.95, 0.2, 0.2), (0.55, 0.2, 0.85)
_CABLE = (0.1, 0.1, 0.12)
_TRAIL_SECONDS, _REFERENCE_PIECES, _TRAIL_PIECES = 4.0, 240, 320  # Studio draws no more than 1024 marks


class Mark(NamedTuple):
    """A rod or an arrow between two (3,) points in the world frame, m."""

    start: Floats
    end: Floats
    radius: float
    colour: tuple[float, ...]
    arrow: bool = False

    def write(self, geom: mujoco.MjvGeom) -> mujoco.MjvGeom:
        """Sets `geom` to draw this mark, and returns it."""
        kind, end = mujoco.mjtGeom.mjGEOM_CYLINDER, self.end
        if self.arrow:  # MuJoCo draws an arrow to half of the length that it is given
            kind, end = mujoco.mjtGeom.mjGEOM_ARROW, 2 * self.end - self.start
        mujoco.mjv_initGeom(geom, kind, _ZERO, _ZERO, _IDENTITY, np.array((*self.colour, 1.0), np.float32))
        mujoco.mjv_connector(geom, kind, self.radius, self.start, end)
        geom.emission, geom.specular, geom.castshadow = 0.15, 0.0, False
        return geom


_ZERO, _IDENTITY = np.zeros(3), np.eye(3).ravel()


def add_to_scene(marks: Sequence[Mark], scene: mujoco.MjvScene) -> None:
    """Appends the marks to the scene's geoms."""
    scene.ngeom += len(marks)
    for mark, geom in zip(marks, scene.geoms[scene.ngeom - len(marks) : scene.ngeom], strict=True):
        mark.write(geom)


class Load(NamedTuple):
    """An active disturbance. `size` is its (3,) world vector, divided by a value that is strong for this task."""

    caption: str
    body: str
    size: Floats


def loads(run: Run, row: int) -> list[Load]:
    """The disturbances that act at a row of the run."""
    task, signals = run.task, run.signals
    kinds = {
        "wind": ("Wind {:.2g} m/s", "quadrotor", 5.0),
        "force": ("Force on the vehicle {:.2g} N", "quadrotor", 0.2 * weight(task, "quadrotor")),
        "payload_force": ("Force on the payload {:.2g} N", "payload", 0.3 * weight(task, "payload")),
        "torque": ("Torque {:.2g} N·m", "quadrotor", 0.05 * weight(task, "quadrotor") * task.vehicle.reach),
    }
    found = []
    for name, (caption, body, strong) in kinds.items():
        if (value := signals[name][row]).any():
            vector = _to_world(signals["orientation"][row], value) if name == "torque" else value
            found.append(Load(caption.format(np.linalg.norm(value)), body, vector / strong))
    for rotor in np.flatnonzero(signals["rotor_loss"][row]):
        found.append(Load(f"Rotor {rotor + 1} has lost {signals['rotor_loss'][row, rotor]:.0%}", "quadrotor", _ZERO))
    return found


def judged_offset(task: Task) -> Floats:
    """The (3,) world offset (m) from the tracked body to the vehicle: zero unless the payload is tracked."""
    return np.array(task.hang) if task.reference.tracks == "payload" else np.zeros(3)


def _place(run: Run, row: int, body: str) -> Floats:
    return run.signals["payload_position" if body == "payload" else "position"][row]


class Marks:
    """A player's marks, sized for a scene that spans `extent` metres."""

    def __init__(self, player: Player, extent: float) -> None:
        self._player, self._extent = player, extent
        self._drawn: tuple[Task | None, list[Mark]] = None, []

    def _reference(self, task: Task) -> list[Mark]:
        """Of the task as it is flown, which changes if `hooks.reference` is edited."""
        if task is not self._drawn[0]:
            path = Target.columns(compile_task(task).targets[: task.steps + 1])["position"] - judged_offset(task)
            corners = path[:0] if task.reference.tracks == "attitude" else _corners(path, _REFERENCE_PIECES)
            self._drawn = task, list(_line(corners, 0.003 * self._extent, REFERENCE))
        return self._drawn[1]

    def at(self, shown: Sequence[int], followed: int) -> list[Mark]:
        """The marks at the current step: trails and cables of the tracks `shown`, and arrows on the one `followed`."""
        player = self._player
        marks = list(self._reference(player.tracks[followed].run.task))
        for index in shown:
            track = player.tracks[index]
            marks += self._trails(track.run, player.row(track), COLOURS[index], len(shown))
            if player.task.payload:
                marks += _line(_cable(track.run, player.row(track)), 0.003 * self._extent, _CABLE)
        run, row = player.tracks[followed].run, player.row(player.tracks[followed])
        for load in loads(run, row):
            marks += self._arrow(_place(run, row, load.body), load.size, DISTURBANCE)
        if push := player.push:
            marks += self._arrow(_place(run, row, push.body), push.force / (0.3 * weight(run.task, push.body)), PUSH)
        return marks

    def _trails(self, run: Run, row: int, colour: tuple[float, ...], count: int) -> Iterator[Mark]:
        """They taper with age. Their points are at fixed steps, so that they do not crawl."""
        span = round(_TRAIL_SECONDS / run.task.dt)
        stride = max(1, span // min(60, _TRAIL_PIECES // (2 * count)))
        rows = np.array([*range(max(0, row - span) // stride * stride, row, stride), row])
        radii = 0.005 * self._extent * np.clip(1.0 - (row - rows[1:]) / max(span, 1), 0.1, 1.0)
        for name in ("position", "payload_position") if run.task.payload else ("position",):
            yield from _line(run.signals[name][rows], radii, colour)

    def _arrow(self, at: Floats, size: Floats, colour: tuple[float, ...]) -> Iterator[Mark]:
        """It starts at the body, and its length levels off, so that a gale stays in view."""
        if (strength := float(np.linalg.norm(size))) > 1e-3:
            length = 0.6 * self._extent * np.sqrt(strength / (1.0 + strength))
            yield Mark(at, at + length * size / strength, min(0.014 * self._extent, 0.06 * length), colour, arrow=True)


def _line(points: Floats, radii: Floats | float, colour: tuple[float, ...]) -> Iterator[Mark]:
    each = itertools.repeat(radii) if isinstance(radii, float) else radii
    for (start, end), radius in zip(itertools.pairwise(points), each, strict=False):
        if abs(end - start).max() > 0.1 * radius:
            yield Mark(start, end, radius, colour)


def _corners(path: Floats, pieces: int) -> Floats:
    """The ends of a path, and up to `pieces` points between, at equal angles of its turning."""
    path = path[np.r_[True, np.linalg.norm(np.diff(path, axis=0), axis=1) > 1e-7]]
    steps = np.diff(path, axis=0)
    headings = steps / np.linalg.norm(steps, axis=1, keepdims=True)
    turned = np.r_[0.0, np.linalg.norm(np.diff(headings, axis=0), axis=1).cumsum()]
    bends = np.flatnonzero(np.diff(turned // max(0.05, turned[-1] / pieces))) + 1
    return path[np.r_[0, bends, -1]]


def _cable(run: Run, row: int) -> Floats:
    """Straight under tension. Slack, it sags as a parabola of about its length, and lies on the ground."""
    signals, payload = run.signals, run.task.payload
    hook = signals["position"][row] + _to_world(signals["orientation"][row], np.array(run.task.vehicle.hook_offset))
    load = signals["payload_position"][row]
    if payload is None or signals["tension"][row] > 0.0:
        return np.array([hook, load])
    along = np.linspace(0.0, 1.0, 13)
    sag = 0.43 * np.sqrt(max(payload.cable_length**2 - np.sum((load - hook) ** 2), 0.0))
    points = hook + np.outer(along, load - hook)
    points[:, 2] = np.maximum(points[:, 2] - 4 * sag * along * (1 - along), 0.005)
    return points


def _to_world(orientation: Floats, vector: Floats) -> Floats:
    result = np.zeros(3)
    mujoco.mju_rotVecQuat(result, np.ascontiguousarray(vector), np.ascontiguousarray(orientation))
    return result
