"""The data of the live plots, which the page, the window and the video each draw."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.tasks.metrics import Trace
from mjquad.tasks.spec import Task
from mjquad.viewer.player import Player

_BINS = 200


class Chart(NamedTuple):
    """One (n, 2) line of time (s) and value for each track, up to the current step. Values run from 0 to `top`."""

    title: str
    lines: list[Floats]
    top: float
    end: float  # of the time axis, s


def _quantities(task: Task) -> dict[str, Callable[[Trace], Floats]]:
    quantities: dict[str, Callable[[Trace], Floats]]
    if task.reference.tracks == "attitude":
        quantities = {
            "Attitude error (rad)": lambda trace: np.linalg.norm(trace.attitude_error, axis=1),
            "Height error (m)": lambda trace: trace.distance,
        }
    else:
        quantities = {"Position error (m)": lambda trace: trace.distance}
    if task.payload:
        quantities["Swing (rad)"] = lambda trace: trace.swing_angle
        quantities["Cable tension (N)"] = lambda trace: trace.signals["peak_tension"]  # shows a snap
    else:
        quantities["Speed (m/s)"] = lambda trace: np.linalg.norm(trace.signals["velocity"], axis=1)
    return quantities


def charts(player: Player) -> list[Chart]:
    """The task's plots, up to the player's current step."""
    width, end = max(1, player.last_step // _BINS), max(player.last_step, 1) * player.task.dt
    result = []
    for title, measure in _quantities(player.task).items():
        lines = []
        for track in player.tracks:
            values = measure(track.run.trace)[: player.row(track) + 1]
            rows = _extremes(values, width)
            lines.append(np.column_stack([track.run.time[rows], values[rows]]))
        result.append(Chart(title, lines, 1.15 * max(0.01, *(float(line[:, 1].max()) for line in lines)), end))
    return result


def _extremes(values: Floats, width: int) -> np.ndarray:
    """The rows of the least and the greatest value in each bin, so that thinning loses no spike; and both ends."""
    bins = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    starts = width * np.arange(len(bins))
    return np.unique(np.r_[0, starts + bins.argmin(axis=1), starts + bins.argmax(axis=1), len(values) - 1])
