"""What `mjquad identify` writes: the vehicle's file, the report, and the figure of predicted against measured."""

import collections
import json
import re
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mjquad.learning.identification.findings import Finding
from mjquad.learning.identification.identify import Identification
from mjquad.learning.identification.least_squares import LEVEL
from mjquad.learning.identification.noise_model import BAND
from mjquad.learning.identification.scoring import Score
from mjquad.learning.identification.stretches import AXES, Flights
from mjquad.reporting.formats import Number, Table, counted, markdown, markdown_text, printable
from mjquad.reporting.plotting import COLOURS, add_caption, style, wrap

FIGURE = "fit.png"
_WINDOW, _MOST_POINTS = 8.0, 4000  # s
_FIELDS = {"max_thrust": "rotors.thrust_coefficient", "torque_ratio": "rotors.torque_coefficient"}


def _interval(finding: Finding) -> str:
    return "" if finding.low is None else f"{finding.low:z.3g} to {finding.high:z.3g}"


def _toml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(printable(value) if isinstance(value, str) else value, ensure_ascii=False)


def vehicle_text(result: Identification) -> str:
    """The vehicle's TOML file, with what was found of each field in a comment."""
    comments: dict[str, list[str]] = {}
    for each in result.findings:
        field, part = _FIELDS.get(each.name, each.name), each.name if each.name in _FIELDS else ""
        if field.count(".") == 2 or field.startswith("inertia."):  # one element of a list
            field, part = field.rsplit(".", 1)
        if each.status != "absent" and field != "rotors.trim":
            said = "not found" if each.status == "kept" else _interval(each) + " (assumed)" * (each.status == "assumed")
            comments.setdefault(field, []).append(f"{part} {said}".strip())
    lines = [
        f"# Written by mjquad identify. Rotor i is the logs' motor i. A comment gives the {100 * LEVEL:g} % interval."
    ]
    tables = {name: it for name, it in result.fields.items() if isinstance(it, dict)}
    for name, table in {"": {key: it for key, it in result.fields.items() if key not in tables}, **tables}.items():
        lines += [f"\n[{name}]"] * bool(name)
        for key, value in table.items():
            comment = "; ".join(comments.get(f"{name}.{key}".lstrip("."), ()))
            lines.append(f"{key} = {_toml(value)}" + f"   # {comment}" * bool(comment))
    return "\n".join(lines) + "\n"


def r_squared(value: float | None) -> str:
    """As text."""
    return "not excited" if value is None else f"{value:.3f}"


def _verdicts(score: Score) -> list[str]:
    """Each axis's R², or why it has none."""
    measured = [any(np.isfinite(each.measured[row, 0]) for each in score.comparisons) for row in range(len(AXES))]
    return [r_squared(it) if seen else "not measured" for it, seen in zip(score.fit.values(), measured, strict=True)]


def fit_table(score: Score) -> Table:
    """R² on each axis."""
    return Table(f"R² from {BAND[0]:g} to {BAND[1]:g} Hz", list(AXES), [[Number(it) for it in _verdicts(score)]])


def constants_table(result: Identification) -> Table:
    """Every constant. Effects that are absent come last."""
    findings = sorted(result.findings, key=lambda each: each.status == "absent")
    rows: list[list[str | Number]] = [
        [it.name, Number(f"{it.value:.4g}"), it.unit, _interval(it), it.status] for it in findings
    ]
    return Table("Constants", ["constant", "value", "unit", f"{100 * LEVEL:g} % interval", "status"], rows)


def manoeuvres(result: Identification) -> list[str]:
    """For each manoeuvre, the constants that it would find."""
    wanted: dict[str, list[str]] = {}
    for each in result.findings:
        wanted.setdefault(each.manoeuvre, []).append(each.name)
    return [f"{', '.join(names)}: {manoeuvre}." for manoeuvre, names in wanted.items() if manoeuvre]


def reading_notes(flights: Flights) -> list[str]:
    """What the readers inferred or missed, each once. A note's own count, in brackets, is left out."""
    counts = collections.Counter(re.sub(r" \(\d.*\)", "", note) for log in flights.logs for note in log.notes)
    return [f"Reading {counted(count, 'log')}: {note}." for note, count in counts.items()]


def summary(result: Identification) -> str:
    """What was fitted, in a sentence."""
    seconds, logs = result.flights.duration, counted(len(result.flights.logs), "log")
    return f"Used {seconds:.0f} s of free flight from {logs}, and held a quarter of it out."


def report_text(result: Identification, command: str) -> str:
    """The report, in Markdown."""

    def section(title: str, items: list[str]) -> list[str]:
        return [f"## {title}", "".join(f"- {markdown_text(item)}\n" for item in items)] if items else []

    flights = result.flights
    scatter = [
        f"{key}: ±{100 * it:.2g} %" for key, it in result.fields.get("mismatch", {}).items() if not isinstance(it, list)
    ]
    parts = [
        "# Identified vehicle",
        f"    {printable(command)}",
        f"{summary(result)} This is the {fit_table(result.score).title} of vehicle.toml on that quarter:",
        markdown(fit_table(result.score)),
        f"![Predicted against measured]({FIGURE})",
        "## Constants",
        "One that is *kept* has its given value, as the logs do not show it. One that is *absent* is off, and its"
        " interval bounds it. One that is *assumed* follows from a square law or a flat frame.",
        markdown(constants_table(result)),
        *section("What would find the rest", manoeuvres(result)),
        *section("Scatter from flight to flight", scatter),
        *section("Notes", result.notes),
        *section("Logs", [f"{log.path}" + "".join(f"; {note}" for note in log.notes) for log in flights.logs]),
        *section("Logs set aside", [f"{path}: {cause}" for path, cause in flights.set_aside.items()]),
    ]
    return "\n\n".join(part.rstrip("\n") for part in parts) + "\n"


@style()
def score_figure(score: Score) -> Figure:
    """For each axis, the seconds that move it most, and every scored sample against its prediction."""
    figure = Figure(figsize=(10, 8), layout="constrained")
    panels = figure.subplots(len(AXES), 2, width_ratios=(4, 1))
    for row, (name, (history, cloud)) in enumerate(zip(AXES, panels, strict=True)):
        windows = []
        for each in score.comparisons:
            rows = min(round(_WINDOW / each.stretch.period), len(each.scored))
            energy = np.cumsum(np.r_[0.0, np.nan_to_num(each.measured[row]) ** 2 * each.scored])
            first = int((energy[rows:] - energy[:-rows]).argmax())
            windows.append((energy[first + rows] - energy[first], each, slice(first, first + rows)))
        _, each, window = max(windows, key=lambda it: it[0])
        time = each.stretch.start + each.stretch.period * np.arange(len(each.scored))[window]
        shading = {"color": "0.93", "linewidth": 0, "transform": history.get_xaxis_transform()}
        history.fill_between(time, 0, 1, where=~each.scored[window], label="not scored", **shading)
        measured, predicted = np.where(each.stretch.trusted, [each.measured[row], each.predicted[row]], np.nan)
        history.plot(time, measured[window], color="0.25", label="measured")
        history.plot(time, predicted[window], color=COLOURS[4], label="predicted")
        unit = "specific force, m/s²" if row == 0 else "acceleration, rad/s²"
        history.set(title=wrap(f"{name}, in {each.stretch.path.name}", 7.0, 10), ylabel=unit, xlim=(time[0], time[-1]))
        pairs = np.hstack([np.array([it.measured[row], it.predicted[row]])[:, it.scored] for it in score.comparisons])
        cloud.plot(*pairs[:, :: 1 + pairs.shape[1] // _MOST_POINTS], ".", color=COLOURS[0], markersize=1.5, alpha=0.5)
        cloud.axline((0.0, 0.0), slope=1.0, color="0.25", linewidth=0.8)
        value = score.fit[f"{name}_r2"]
        cloud.set(title="R² " * (value is not None) + _verdicts(score)[row], ylabel="predicted")
    history.set_xlabel("time in the log, s")
    cloud.set_xlabel("measured")
    figure.legend(*history.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    caption = f"Measured, and predicted from the logged commands, both from {BAND[0]:g} to {BAND[1]:g} Hz."
    add_caption(figure, f"{caption} Gaps in the log and cuts of the throttle are left out.")
    return figure
