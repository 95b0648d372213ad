"""From flight logs and a rough vehicle to an identified one, with its intervals and its score on held-out data."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mjquad.errors import InputError
from mjquad.learning.identification.findings import PITCH, ROLL, YAW, Finding, findings_of
from mjquad.learning.identification.motor_order import Survey, survey
from mjquad.learning.identification.prediction import Wiring
from mjquad.learning.identification.rough_vehicle import Rough
from mjquad.learning.identification.scatter import scatter_of
from mjquad.learning.identification.scoring import Score, score_flights
from mjquad.learning.identification.stretches import ADVICE, Flights, usable_flights
from mjquad.learning.identification.unknowns import TRIMS, UNKNOWNS, Model
from mjquad.learning.identification.vehicle_fit import VehicleFit, fit_vehicle
from mjquad.logs.flight_logs import Log
from mjquad.model.vehicle import Vehicle

_FIGURES, _LEAST_DELAY = 5, 0.0015


@dataclasses.dataclass(frozen=True)
class Identification:
    fields: dict[str, Any]  # of the vehicle's file
    vehicle: Vehicle  # as that file declares it, with its rotors in the logs' order
    findings: list[Finding]
    score: Score  # of that vehicle, on the blocks that were held out
    order: list[int]  # the rough vehicle's rotor, from 0, that each column of commands drives
    wiring: Wiring
    flights: Flights
    notes: list[str]


def identify(rough: Rough, logs: Sequence[Log], set_aside: dict[Path, str] | None = None) -> Identification:
    """`set_aside` is that of `read_logs`. Raises InputError if the logs hold too little, or make no vehicle."""
    flights = usable_flights(logs, rough.vehicle, set_aside)
    found = survey(rough.vehicle, flights.stretches)
    fit = fit_vehicle(rough, flights, found)
    period = max(log.period for log in flights.logs)
    model, skew = _as_written(fit, period, rough.vehicle.rotors.delay)
    idle = _idle(model, flights, rough.vehicle)
    findings = [_with_timing(each, period) for each in findings_of(fit, model)] + [idle, *_battery(fit, rough.vehicle)]

    scatter = scatter_of(fit, flights)
    changes = {"rotors.idle_speed": idle.value, "battery": model.frame.battery or rough.vehicle.battery}
    fields = _fields(model.vehicle.with_values(changes | {f"mismatch.{key}": it for key, it in scatter.items()}))
    try:
        vehicle = Vehicle.parse(fields, check_units=True)
    except InputError as error:
        cure = "Check the mass and the geometry, command_range and the frame"
        raise InputError(f"the logs give a vehicle that cannot be: {error}. {cure}. {ADVICE}.") from None

    needs = {"roll": "roll_inertia", "pitch": "pitch_inertia"}
    excited = {axis: seen and needs.get(axis, "thrust") in fit.free for axis, seen in found.excited.items()}
    in_order = found._replace(order=sorted(found.order), excited=excited)
    score = score_flights(vehicle, flights, in_order, held_out=True, skew=skew)
    notes = [*rough.notes, *flights.notes, *_notes(rough, fit, found, flights, skew)]
    if poor := [name.removesuffix("_r2") for name, value in score.fit.items() if value is not None and value < 0.0]:
        notes.append(
            f"It predicts {' and '.join(poor)} worse than nothing, so distrust it there, and log sharper flight."
        )
    notes += [] if scatter else ["The scatter from flight to flight needs three flights or more."]
    return Identification(fields, vehicle, findings, score, found.order, fit.model.wiring, flights, notes)


def _as_written(fit: VehicleFit, period: float, given: float) -> tuple[Model, float]:
    """The model without trims that may be noise, and with the log's own timing out of its delay; and the skew, s.

    Commands that are linear in thrust are timed as a run's are, and others as samples from a faster loop.
    """
    values, equations = fit.model.values, fit.equations
    solution = equations.solve(fit.free)
    margins = {name: 1.25 * solution.margin(equations.unit(name)) for name in TRIMS if name in fit.free}
    changes = {name: 0.0 for name in margins if abs(values[name]) < max(margins[name], UNKNOWNS[name].least)}
    if "delay" not in equations.names or values["delay"] == given:
        return fit.model.with_values(changes), 0.0
    delay = values["delay"] - 0.5 * period * (fit.model.commands.linear_in == "speed")
    changes["delay"] = delay if delay > _LEAST_DELAY else 0.0
    return fit.model.with_values(changes), values["delay"] if values["delay"] < -0.5 * period else 0.0


def _with_timing(finding: Finding, period: float) -> Finding:
    """A log does not say when within a row its command was sent, so the delay may be a row shorter."""
    if finding.name != "rotors.delay" or finding.low is None or finding.high is None:
        return finding
    low, high = max(min(finding.low, finding.high - period) - 0.5 * period, 0.0), finding.high + 0.1 * period
    return finding._replace(low=low, high=high, manoeuvre="")


def _idle(model: Model, flights: Flights, rough: Vehicle) -> Finding:
    """The speed of the lowest command, if the commands rest on it. The given one holds unless they go below it."""
    rotors, commands = model.vehicle.rotors, np.concatenate([log.commands.ravel() for log in flights.logs])
    flown = min(
        float(each.commands[:, each.run_up * each.stride : -each.run_up * each.stride].min())
        for each in flights.stretches
    )
    lowest = min(flown, float(commands[commands > 0.0].min()))
    speed = float(
        rotors.speed(lowest * rotors.max_thrust) if model.commands.linear_in == "thrust" else lowest * rotors.max_speed
    )
    most, resting = (
        0.75 * model.vehicle.hover_speed,
        np.count_nonzero(np.abs(commands - lowest) < 1e-4) * flights.logs[0].period,
    )
    if lowest > 0.002 and speed < most and resting > 0.1:
        ends = (
            speed,
            rotors.max_speed * lowest ** (0.5 if model.commands.linear_in == "thrust" else 1.0),
        )  # a curve or none
        return Finding("rotors.idle_speed", "rad/s", speed, "found", 0.95 * min(ends), 1.05 * max(ends))
    if speed < rough.rotors.idle_speed or not speed:
        return Finding("rotors.idle_speed", "rad/s", 0.0, "absent", 0.0, speed)
    manoeuvre = "a second armed on the ground, or a drop at the lowest throttle"
    return Finding("rotors.idle_speed", "rad/s", min(rough.rotors.idle_speed, most), "kept", manoeuvre=manoeuvre)


def _battery(fit: VehicleFit, rough: Vehicle) -> list[Finding]:
    battery, intervals = fit.battery or (rough.battery, {})
    needs = {
        "sag": ("V", "the voltage logged from before take-off"),
        "endurance": ("s", "the voltage logged over a longer flight"),
    }
    findings = []
    for name, (unit, manoeuvre) in needs.items():
        value = float(getattr(battery, name, 0.0))
        if name in intervals:
            low, high = map(float, intervals[name])
            findings.append(Finding(f"battery.{name}", unit, value, "found", low, high))
        elif battery:
            findings.append(Finding(f"battery.{name}", unit, value, "kept", manoeuvre=manoeuvre))
    return findings


def _fields(vehicle: Vehicle) -> dict[str, Any]:
    """Rounded, and without what is off."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(each) for key, each in value.items() if each != {}}
        if isinstance(value, tuple | list):
            return [plain(each) for each in value]
        return float(f"{value:.{_FIGURES}g}") + 0.0 if isinstance(value, float) else value

    fields = vehicle.model_dump(exclude_defaults=True, exclude={"name"}, warnings=False)
    if "acceleration_torque" in fields["rotors"]:
        fields["rotors"]["acceleration_torque"] = True
    fields["drag"] = {"rotor": vehicle.drag.rotor, **fields.get("drag", {})}
    for name in set(fields["drag"]):
        fields["drag"][name] = np.maximum(fields["drag"][name], 0.0).tolist()
    return plain({"format": vehicle.format, **fields})


def _notes(rough: Rough, fit: VehicleFit, found: Survey, flights: Flights, skew: float) -> list[str]:
    vehicle, spins = fit.model.vehicle, [rough.vehicle.rotors.spins[index] for index in found.order]
    placed, order = found.excited["roll"] and found.excited["pitch"], ", ".join(str(it + 1) for it in found.order)
    notes = [
        f"The logs' motors are rotors {order} of the given vehicle, and the file lists them in the logs' order."
        + (not placed) * f" That is partly assumed; to find it, fly {ROLL} and {PITCH}.",
        f"Their spins are {found.spins}, "
        + ("as given." if spins == found.spins else "which is not as given.")
        + (not found.excited["yaw"]) * f" The logs do not show them; to find them, fly {YAW}.",
        f"The commands are {fit.model.wiring.description}."
        + (not found.excited["thrust"]) * " That is partly assumed, as the throttle hardly moves.",
        f"The mass is as given, and thrust and inertia are in proportion to it. The logs do not show rotor speed, so"
        f" its scale is set by max_speed = {vehicle.rotors.max_speed:.5g} rad/s.",
    ]
    if rough.guessed:
        notes.append(f"Began from guesses by the vehicle's size for {', '.join(sorted(rough.guessed))}.")
    if offsets := [1e3 * each for each in flights.offsets.values()]:
        low, middle, high = (round(each) for each in np.percentile(offsets, (0, 50, 100)))
        span = f" (it trails by {low} to {high} ms, by log)" * (low != high)
        verb = "leads" if middle < 0 else "trails"
        notes.append(f"Motion capture {verb} the IMU by {abs(middle)} ms{span}, which was taken out.")
    if skew:
        notes.append(f"The commands are logged at least {-1e3 * skew:.0f} ms after they act, which hides any delay.")
    if fit.battery:
        notes.append("The battery's full and empty voltages are given or assumed, and its endurance is between them.")
    if fit.model.banded:
        notes.append(
            "The vehicle has physics that the plant lacks, so the constants are those that predict it best from 0.5 to"
            " 8 Hz. Feedback can bias those, and so each interval also spans a fit that feedback does not bias."
        )
    return notes
