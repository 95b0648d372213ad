"""Simulated flights against the real ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mjquad.benchmark.validation.real_flights import LAG, SIMULATED, Reflight
from mjquad.reporting.plotting import COLOURS, add_caption, add_legend, style, wrap

_MARKERS = "os^D"


@style()
def reflight_figure(flights: Sequence[Reflight], caption: str) -> Figure:
    """The flight with the median path error in time, and every flight's two errors."""
    figure = Figure(figsize=(10, 5), layout="constrained")
    panels = figure.subplot_mosaic(
        [[axis, side] for axis, side in zip("xxyyzz", "aaabbb", strict=True)], width_ratios=(5, 3)
    )
    apart = np.nan_to_num([flight.errors(SIMULATED)["path_rmse"] for flight in flights], nan=np.inf)
    shown = flights[np.argsort(apart)[len(flights) // 2]]
    for index, axis in enumerate("xyz"):
        lines = panels[axis].plot(shown.time, shown.setpoint[:, index], color="0.6", linestyle="--", linewidth=0.9)
        lines += panels[axis].plot(shown.time, shown.measured[:, index], color="0.1")
        panels[axis].plot(shown.time, shown.paths[SIMULATED][:, index], color=COLOURS[4])
        panels[axis].set(ylabel=f"{axis}, m", xlim=(0.0, shown.time[-1]))
        panels[axis].tick_params(labelbottom=axis == "z")
    panels["x"].set_title(wrap(f"The median flight, {shown.log.name}", 5.5, 10))
    panels["z"].set_xlabel("time, s")

    names, measured = ["setpoint", "measured"], [flight.measured_rmse for flight in flights]
    for model, colour, marker in zip(shown.paths, (COLOURS[4], *COLOURS[:3]), _MARKERS, strict=False):
        errors = [flight.errors(model) for flight in flights]
        tracking, path = (np.array([each[key] for each in errors]) for key in ("simulated_rmse", "path_rmse"))
        look: dict[str, Any] = {"color": colour, "markersize": 4, "zorder": 3 if model == SIMULATED else 2}
        lines += panels["a"].plot(measured, tracking, marker, **look)
        panels["b"].plot(measured, path, marker, **look)
        label = {SIMULATED: "simulated", LAG: "a plain lag"}.get(model, f"on {model}")
        names.append(label + f" (crashes in {np.isnan(path).sum()})" * bool(np.isnan(path).any()))
    top = 1.25 * max(measured)
    panels["a"].update_datalim([(top, top)])
    panels["a"].autoscale_view()
    panels["a"].axline((0.0, 0.0), slope=1.0, color="0.25", linewidth=0.8)
    panels["a"].set(title="Every flight", ylabel="predicted tracking RMSE, m", xlim=(0.0, top), ylim=(0.0, None))
    panels["a"].tick_params(labelbottom=False)
    panels["b"].set(
        xlabel="measured tracking RMSE, m", ylabel="from the real path, m RMS", xlim=(0.0, top), ylim=(0.0, None)
    )
    add_legend(figure, lines, names)
    add_caption(figure, caption)
    return figure
