"""What a flight keeps of each step, and how that becomes a run's signals."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Floats, Record, assign, elements, view
from mjquad.compiled.vectors import PerRotor
from mjquad.physics.state import ExternalLoads, Measurement, State
from mjquad.sim.raw_sensors import report_signals
from mjquad.sim.simulation import Simulation
from mjquad.sim.step import Episode
from mjquad.tasks.avionics import Report
from mjquad.tasks.disturbances import source_names
from mjquad.tasks.ranges import frozen
from mjquad.tasks.references import Target


class Sample(Record):
    """The start of a row. The measurement follows it, unless that is the truth, and then the law's logged memory."""

    state: State
    external: ExternalLoads
    command: PerRotor
    reward: float
    peak_tension: float
    clearance: float


_SAMPLE, _MEASUREMENT = Sample.size, Measurement.size
_TARGETS = ("position", "velocity", "acceleration", "attitude")


@inline
def write_row(episode: Episode, measures: int, memory: int, logged_from: int, row: Floats) -> None:
    """`memory` is the address of the law's."""
    sample, start = view(row, Sample, episode), _SAMPLE + measures * _MEASUREMENT
    assign(sample.state, episode.world.state)
    assign(sample.external, episode.world.external)
    sample.command, sample.reward = episode.command, episode.reward
    sample.peak_tension = max(episode.world.peak_tension, sample.state.tension)
    sample.clearance = episode.contacts.clearance
    if measures:
        assign(view(row[_SAMPLE:], Measurement), episode.observation)
    logged = elements(memory, logged_from, len(row) - start)
    for index in range(len(logged)):
        row[start + index] = logged[index]


class FlightLog:
    """A row for each step of a simulation's present episode. `logged` gives the parts of a law's memory to keep."""

    _reports: Any = None

    def __init__(self, simulation: Simulation, logged: Mapping[str, slice]) -> None:
        self._task, self._spans, self._targets = simulation.task, simulation.compiled.spans, simulation.targets
        self.measures, self._logged = simulation.compiled.has_imperfect_sensors, logged
        self.logged_from = min((span.start for span in logged.values()), default=0)
        self.logged_to = max((span.stop for span in logged.values()), default=0)
        width = _SAMPLE + self.measures * _MEASUREMENT + self.logged_to - self.logged_from
        self.rows = np.empty((self._task.steps + 1, width))
        if simulation.raw:
            self._reports = np.empty((self._task.steps + 1, Report.size))
            self.keep(simulation)

    def keep(self, simulation: Simulation) -> None:
        """What the raw sensors and the filter report at this step."""
        assert simulation.raw
        self._reports[simulation.integer("step")] = simulation.raw.states[0, : Report.size]

    def signals(self, count: int, own: Mapping[str, Floats]) -> dict[str, Floats]:
        """Of the first `count` rows, with a Python controller's `own`."""
        task, log = self._task, self.rows[:count]
        sample, rotors = Sample.columns(log), task.vehicle.rotors.count
        state, target = State.columns(sample["state"]), Target.columns(self._targets[:count])
        measured = Measurement.columns(log[:, _SAMPLE:]) if self.measures else state
        external = ExternalLoads.columns(sample["external"])
        for columns, name in ((state, "rotor_speed"), (measured, "rotor_speed"), (external, "rotor_loss")):
            columns[name] = columns[name][:, :rotors]
        signals = {name: state[name] for name in self._spans if name in state}
        sensed = {f"measured.{name}": measured[name] for name in signals}
        signals |= {f"target_{name}": target[name].copy() for name in _TARGETS}
        signals["target_yaw"] = signals["target_attitude"][:, 2]
        if task.payload:
            signals |= {"tension": state["tension"], "peak_tension": sample["peak_tension"]}
        if task.battery:
            signals["charge"] = state["charge"]
        if task.needs_contact:
            signals["clearance"] = sample["clearance"]
        signals |= {"command": sample["command"][:, : task.controls], "reward": sample["reward"]} | external | sensed
        if self._reports is not None:
            signals |= report_signals(task, self._reports[:count])
        offset = log.shape[1] - self.logged_to
        logged = {name: log[:, span.start + offset : span.stop + offset] for name, span in self._logged.items()}
        return signals | {f"controller.{name}": values for name, values in (logged | dict(own)).items()}


def _sources(simulation: Simulation) -> list[tuple[str, Any, Any]]:
    """The name, the constants and the draws of each disturbance that is present."""
    if not (count := simulation.params.disturbance_count):
        return []
    parts = source_names(simulation.task), simulation.params.disturbances[:count], simulation.episode.disturbances
    return [source for source in zip(*parts, strict=False) if source[1].present]


def onset_of(simulation: Simulation) -> float:
    """When the first disturbance began that does not begin with the flight, s."""
    onsets = [state.onset for _, params, state in _sources(simulation) if params.onset]
    onsets += [simulation.params.change.onset] * (0 < simulation.params.change.onset < simulation.task.steps)
    return min(onsets, default=0) / simulation.task.control_rate


def drawn_by(simulation: Simulation) -> dict[str, Any]:
    """What the episode's seed chose, by the dotted name of its field. The start is in the signals."""
    task, draws, episode = simulation.task, simulation.draws, simulation.episode
    drawn = {
        f"mismatch.{name}": getattr(episode.deviations, name) for name, bounds in vars(task.mismatch).items() if bounds
    }
    for name, params, state in _sources(simulation):
        if params.turn:
            drawn[f"{name}.direction"] = math.atan2(state.heading.y, state.heading.x)
        if params.onset_spread:
            drawn[f"{name}.onset"] = state.onset / task.control_rate
        if name == "rotor_fault" and not params.rotor:
            drawn[f"{name}.rotor"] = int(state.rotor)
    if draws:
        drawn = {name: frozen(values[0]) for name, values in draws.drawn.items()} | drawn
        if task.reference.kind.startswith("random"):
            times = np.cumsum([0.0, *(piece.duration for piece in simulation.flown.reference.pieces)])[:-1]
            points = simulation.flown.path(times).position - simulation.flown.path_shift
            drawn |= {"reference.times": frozen(times), "reference.points": frozen(points)}
    return drawn
