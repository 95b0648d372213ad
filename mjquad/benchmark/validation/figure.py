"""The evidence on one page."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from mjquad.benchmark.validation.check import Check
from mjquad.benchmark.validation.replay import WINDOW, Replay
from mjquad.reporting.plotting import COLOURS, style

# Each group that has curves: its title and its axes' labels.
_PANELS = {
    "accelerations": ("Accelerations at random states", "Percentile", "Relative error"),
    "order": ("Convergence", "Time step (ms)", "Largest error"),
    "trajectories": ("Trajectories at the task's step", "Time (s)", "Largest angle so far (rad)"),
    "trajectories, fine RK4": ("Trajectories with RK4 and a fine step", "Time (s)", "Largest angle so far (rad)"),
}
_PASSED, _FAILED, _FLOOR = COLOURS[2], COLOURS[4], 1e-7


@style()
def checks_figure(checks: Sequence[Check], title: str) -> Figure:
    """Dashes are bounds."""
    figure = Figure(figsize=(15, 8), layout="constrained")
    a, b, c, d = _PANELS
    layout: list = [[a, b, "all"], [c, d, "all"]]
    panels = figure.subplot_mosaic(layout, width_ratios=(1, 1, 0.6))
    for group, (heading, x, y) in _PANELS.items():
        _draw_curves(panels[group], [check for check in checks if check.group == group])
        panels[group].set(title=heading, xlabel=x, ylabel=y)
    _draw_margins(panels["all"], checks)
    for axes in panels.values():
        for axis in (axes.xaxis, axes.yaxis):
            if axis.get_scale() == "log":  # the default labels are mathtext, which the style leaves unparsed
                axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    figure.suptitle(title)
    return figure


def _draw_curves(axes: Axes, checks: Sequence[Check]) -> None:
    for check, colour in zip(checks, COLOURS, strict=False):
        assert check.curve is not None
        x, y = check.curve
        if check.group == "order":
            axes.loglog(1000 * x, y, "o-", color=colour, label=f"{check.name}: {check.note}")
            axes.set_xscale("log", base=2)
            continue
        if check.group != "accelerations":
            x, y = x[1:], np.maximum.accumulate(y)[1:]  # the largest so far: the error itself crosses zero
        axes.semilogy(x, np.where(y > 0.0, y, np.nan), color=colour, label=check.name)
        axes.plot(x, np.full(len(x), check.bound), color="0.3", linestyle="--", linewidth=0.8)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=3 if len(checks) > 4 else 2)


def _draw_margins(axes: Axes, checks: Sequence[Check]) -> None:
    shares = np.nan_to_num([check.error / (check.bound or 1e-300) for check in checks], nan=np.inf).clip(
        2 * _FLOOR, 1e3
    )
    colours = [_PASSED if check.passed else _FAILED for check in checks]
    axes.barh(range(len(checks)), shares - _FLOOR, left=_FLOOR, color=colours, log=True)
    axes.set_yticks(range(len(checks)), [f"{check.group}: {check.name}" for check in checks], fontsize=7)
    axes.axvline(1.0, color="black", linestyle="--", linewidth=0.8)
    axes.set(title="Every check", xlabel="Error over its bound", ylim=(len(checks), -1))
    axes.grid(False, axis="y")


@style()
def replay_figure(flight: Replay, title: str) -> Figure:
    """Grey is where a marker was lost."""
    figure = Figure(figsize=(11, 7), layout="constrained")
    *sides, errors = np.ravel(figure.subplots(3, sharex=True))
    for axis, axes in enumerate(sides):
        for payload, label in ((flight.measured, "measured"), (flight.predicted, f"MuJoCo, {WINDOW:g} s windows")):
            axes.plot(flight.time, (payload - flight.vehicle)[:, axis], label=label)
        axes.set_title(f"Payload from the vehicle, {'xy'[axis]} (m)")
    sides[0].legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97))
    for payload, rmse, label, colour in (
        (flight.unfitted, flight.unfitted_rmse, "no drag or offset", "0.65"),
        (flight.predicted, flight.payload_rmse, "fitted to other windows", COLOURS[2]),
    )[: 1 + (flight.constants is not None)]:
        distance = np.linalg.norm(payload - flight.measured, axis=1)
        errors.plot(flight.time, distance, color=colour, linewidth=1, label=f"{label}: {1000 * rmse:.1f} mm RMS")
    errors.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 0.97))
    errors.set(title="Distance between the two (m)", xlabel="Time (s)", xlim=flight.time[[0, -1]], ylim=(0, None))
    for axes in (*sides, errors):
        for span in flight.lost[:200]:
            axes.axvspan(*span, color="0.85", linewidth=0)
    figure.suptitle(title)
    return figure
