"""One flight on one page."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mjquad.compiled.records import Floats
from mjquad.reporting.formats import with_overrides
from mjquad.reporting.plotting import COLOURS, style, wrap
from mjquad.sim.run import Run

_DISTURBANCES = {
    "wind": "Wind (m/s)",
    "force": "Force on the vehicle (N)",
    "payload_force": "Force on the payload (N)",
    "torque": "Torque on the vehicle (N·m)",
    "rotor_loss": "Rotor thrust lost",
}


class _Panel(NamedTuple):
    title: str
    values: Floats
    labels: tuple[str, ...] = ()
    targets: Floats | None = None
    band: tuple[float, float] | None = None


def _panels(run: Run) -> list[_Panel]:
    signals, bands = run.signals, run.task.metrics
    position, target, axes = signals["position"], signals["target_position"], ("x", "y", "z")
    if run.task.reference.tracks == "attitude":
        place = _Panel("Height (m)", position[:, 2:], (), target[:, 2:])
    elif run.task.reference.tracks == "payload":
        place = _Panel("Position of the load (m)", signals["payload_position"], axes, target - run.task.hang)
    else:
        place = _Panel("Position (m)", position, axes, target)
    angles = signals["target_attitude"] + run.trace.attitude_error  # unwrapped as the target is
    panels = [
        place,
        _Panel("Distance from the target (m)", run.trace.distance, band=(0.0, bands.position_band)),
        _Panel("Attitude (rad)", angles, ("roll", "pitch", "yaw"), signals["target_attitude"]),
        _Panel(
            "Command",
            signals["command"],
            ("thrust", *axes) if run.task.plant == "ideal" else tuple("12345678"[: run.task.controls]),
        ),
    ]
    if run.task.payload:
        panels.append(_Panel("Swing (rad)", signals["swing"], ("α", "β"), band=(-bands.swing_band, bands.swing_band)))
        panels.append(_Panel("Cable tension (N)", signals["tension"]))
    for name, values in signals.items():
        labels = (
            ()
            if values.ndim == 1
            else {2: axes[:2], 3: axes, 4: tuple("12345678"[: run.task.controls])}.get(values.shape[1], ())
        )
        if name.startswith("controller."):
            panels.append(_Panel(f"Controller: {name.partition('.')[2].replace('_', ' ')}", values, labels))
        elif name in _DISTURBANCES and values.any():
            panels.append(_Panel(_DISTURBANCES[name], values, labels))
    return [*panels, _Panel("Reward", signals["reward"])]


def _draw(axes: Axes, run: Run, panel: _Panel) -> None:
    start = int(panel.title == "Reward" or panel.title.startswith("Controller"))  # these have no value at time 0
    lines = axes.plot(run.time[start:], panel.values[start:])
    if panel.targets is not None:
        for target, colour in zip(panel.targets.T, COLOURS, strict=False):
            axes.plot(run.time, target, color=colour, linestyle="--", linewidth=0.8)
    if panel.band:
        axes.axhspan(*panel.band, color="0.85", linewidth=0)
    if run.onset:
        axes.axvline(run.onset, color="0.4", linestyle=":", linewidth=1)
    if panel.labels:
        axes.legend(lines, panel.labels, ncols=4, loc="lower right", bbox_to_anchor=(1, 0.97), handlelength=1)
    axes.set_title(panel.title)
    axes.set_xlim(0, max(run.time[-1], run.task.dt))


@style()
def flight_figure(run: Run, overrides: Mapping[str, Any] | None = None) -> Figure:
    """A run's signals against time. Dashes are targets, grey is the settling band, and dots the disturbance's onset."""
    panels = _panels(run)
    rows = math.ceil(len(panels) / 2)
    figure = Figure(figsize=(11, 0.6 + 1.9 * rows), layout="constrained")
    grid = np.ravel(figure.subplots(rows, 2))
    for axes, panel in zip(grid, panels, strict=False):
        _draw(axes, run, panel)
    for axes in grid[len(panels) - 2 : len(panels)]:
        axes.set_xlabel("Time (s)")
    for axes in grid[len(panels) :]:
        axes.remove()
    title = f"{run.controller} on {run.task.name}, seed {run.seed}: {run.status}, score {run.score:.1f}"
    lines = filter(None, [with_overrides(title, overrides), run.reason])
    figure.suptitle("\n".join(wrap(line, 10, 11) for line in lines), fontsize=11)
    return figure
