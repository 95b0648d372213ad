"""The data of the live plots, which the page, the window and the video each draw."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.tasks.metrics import Trace
from mjquad.tasks.spec import Task
from mjquad.viewer.labels import in_ascii
from mjquad.viewer.player import COLOURS, Player

_BINS = 200
_SHADES = (0.0, 0.6, -0.45, 0.3, -0.25, 0.85, -0.6, 0.45)  # of a track's colour, for each element: 1 is white, −1 black
_LARGEST = 1e30  # the window and the page draw in single precision
Colour = tuple[float, ...]


class Chart(NamedTuple):
    """Lines of time (s) and value, each (n, 2) and up to the current step. A value that is not finite is NaN."""

    title: str
    lines: list[Floats]
    colours: list[Colour]
    bottom: float
    top: float
    end: float  # of the time axis, s

    def strokes(self) -> list[tuple[Colour, Floats]]:
        """The parts of each line that lie between NaNs."""
        strokes = []
        for colour, line in zip(self.colours, self.lines, strict=True):
            edges = np.flatnonzero(np.diff(np.isnan(line[:, 1]), prepend=True, append=True))
            strokes += [(colour, line[start:stop]) for start, stop in edges.reshape(-1, 2)]
        return strokes

    def pixels(self, points: Floats, corner: tuple[float, float], width: float, height: float) -> Floats:
        """Points of a line, in a plot of this size whose lower left is at `corner`, with y down."""
        return corner + (points - (0.0, self.bottom)) * (width / self.end, -height / (self.top - self.bottom))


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
    """The task's plots, and then those of the logged signals on show, up to the player's current step."""
    shown = []
    for title, measure in _quantities(player.task).items():
        values = {index: measure(track.run.trace) for index, track in enumerate(player.tracks)}
        shown.append(_chart(player, title, values, least=0.01))
    return shown + [_logged_chart(player, name) for name in player.charted]


def _logged_chart(player: Player, name: str) -> Chart:
    found = (track.run.signals.get(f"controller.{name}") for track in player.tracks)
    values = {index: each for index, each in enumerate(found) if each is not None}
    size = max((each[0].size for each in values.values()), default=0)
    remark = f" ({len(_SHADES)} of {size})" if size > len(_SHADES) else "" if size else " (not logged)"
    return _chart(player, in_ascii(name) + remark, values, least=0.0)


def _chart(player: Player, title: str, values: Mapping[int, Floats], least: float) -> Chart:
    """Of signals of any shape, by the index of their track. The axis holds 0 and `least`."""
    width, lines, colours = max(1, player.last_step // _BINS), [], []
    for index, signal in values.items():
        track = player.tracks[index]
        elements = signal[: player.row(track) + 1].reshape(-1, signal[0].size)[:, : len(_SHADES)].T
        for element, series in enumerate(np.where(np.abs(elements) < _LARGEST, elements, np.nan)):
            rows = _extremes(series, width)
            lines.append(np.column_stack([track.run.time[rows], series[rows]]))
            colours.append(COLOURS[element] if len(player.tracks) == 1 else _shaded(COLOURS[index], _SHADES[element]))
    drawn = np.concatenate([(0.0, least), *(line[:, 1] for line in lines)])
    bottom, top = 1.15 * float(np.nanmin(drawn)), 1.15 * float(np.nanmax(drawn))
    limits = (bottom, top) if top - bottom > 1 / _LARGEST else (-1.0, 1.0)
    return Chart(title, lines, colours, *limits, max(player.last_step, 1) * player.task.dt)


def _shaded(colour: Colour, shade: float) -> Colour:
    return tuple(part + shade * (1.0 - part if shade > 0 else part) for part in colour)


def _extremes(values: Floats, width: int) -> np.ndarray:
    """The rows of the least and the greatest value in each bin, so that thinning loses no spike; and both ends."""
    bins = np.append(values, np.full(-len(values) % width, np.nan)).reshape(-1, width)
    starts, least, greatest = width * np.arange(len(bins)), np.fmin(bins, np.inf), np.fmax(bins, -np.inf)  # skip NaN
    return np.unique(np.concatenate([(0, len(values) - 1), starts + least.argmin(1), starts + greatest.argmax(1)]))
