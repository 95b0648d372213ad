"""A controller flying a task, in one compiled loop that calls the control law and the engine by address."""

import numpy as np

from mjquad.compiled.jit import call, inline, kernel
from mjquad.compiled.records import Floats, Record, assign, view
from mjquad.compiled.vectors import IDLE, Four, four
from mjquad.control.actions import to_action
from mjquad.control.baseline import Baseline
from mjquad.control.controller import Controller, ControllerLike, default_controller, load_controller
from mjquad.control.gains import GainsLike
from mjquad.control.generators import GlobalGenerators
from mjquad.physics.state import DIVERGED, FLYING, OK, ExternalLoads, State
from mjquad.sim.compiled_task import TaskParams
from mjquad.sim.engines import make_engine
from mjquad.sim.run import Run
from mjquad.sim.simulation import Simulation
from mjquad.sim.step import Episode, actuate, conclude
from mjquad.tasks.catalogue import Overrides, TaskLike, load_task
from mjquad.tasks.references import Target
from mjquad.tasks.seeds import check_seed
from mjquad.tasks.sensors import observed_names
from mjquad.tasks.spec import ACTION_MODES


class Sample(State):
    """The start of a row of the log. The controller's logged memory follows it."""

    external: ExternalLoads
    command: Four
    reward: float
    peak_tension: float
    clearance: float


class _Wiring(Record):
    advance: int
    contact: int
    law: int  # zero for a Python controller, whose output is then given
    level: int
    logged_from: int  # where in the memory the logged fields start


@inline
def _record(episode: Episode, memory: Floats, logged_from: int, row: Floats) -> None:
    sample = view(row, Sample)
    assign(sample, episode.world.state)
    assign(sample.external, episode.world.external)
    sample.command, sample.reward = episode.command, episode.reward
    sample.peak_tension = max(episode.world.peak_tension, sample.tension)
    sample.clearance = episode.contacts.clearance
    for index in range(len(row) - _SAMPLE):
        row[_SAMPLE + index] = memory[logged_from + index]


_SAMPLE = Sample.size


@kernel
def _fly(
    constants: Floats,
    targets: Floats,
    state: Floats,
    pipeline: Floats,
    wires: Floats,
    handle: Floats,
    gains: Floats,
    memory: Floats,
    log: Floats,
    given: Floats,
    steps: int,
) -> int:
    """Flies up to `steps` control steps, and returns the status."""
    params, episode, wiring = view(constants, TaskParams), view(state, Episode), view(wires, _Wiring)
    output, last = four(given), episode.step + steps
    while True:
        _record(episode, memory, wiring.logged_from, log[episode.step])
        if episode.status != FLYING or episode.step == last:
            return episode.status
        if wiring.law:
            output = call(wiring.law, (gains, memory, params.nominal, episode.observation, targets[episode.step]), IDLE)
        actuate(params, targets, episode, pipeline, wiring.level, to_action(params.nominal, wiring.level, output))
        call(wiring.advance, (handle, episode.world, params.substeps), None)
        conclude(params, targets, episode, pipeline, wiring.contact)


class Flight:
    """One controller on one task, which can be flown a little at a time, and again with another seed."""

    def __init__(self, controller: Controller, seed: int = 0, engine: str = "mujoco") -> None:
        self.task, self.engine_name = controller.task, engine
        self.simulation = Simulation(self.task, make_engine(engine, self.task))
        self.reset(seed, controller)

    def reset(self, seed: int | None = None, controller: Controller | None = None) -> None:
        """Starts again, with the same seed and controller unless others are given. Earlier results stay as they are."""
        self.seed: int = self.seed if seed is None else check_seed(seed)
        self.controller: Controller = controller or self.controller
        source, engine = self.controller.source, self.simulation.engine
        self._logged = {}
        wiring = _Wiring(
            advance=engine.advance, contact=engine.contact, level=ACTION_MODES.index(self.controller.action)
        )
        if isinstance(source, Baseline):
            wiring.law = source.address
            self._logged = {name: source.memory.fields[name].span for name in source.logged}
        wiring.logged_from = self._logged_from = min((span.start for span in self._logged.values()), default=0)
        width = max((span.stop for span in self._logged.values()), default=0) - self._logged_from
        gains, memory = self.controller.buffers
        self.memory, self._log = memory.copy(), np.empty((self.task.steps + 1, Sample.size + width))
        self._arguments = (*self.simulation.arrays, wiring.buffer, engine.handle.buffer, gains, self.memory, self._log)
        self.simulation.reset(self.seed)
        self.done = bool(_fly(*self._arguments, _NOTHING, 0))
        self._instance, self._generators = None, GlobalGenerators(self.seed)
        if not isinstance(source, Baseline):
            with self.controller.scope, self._generators:
                self._instance = self.controller.instance()

    def advance(self, steps: int | None = None) -> None:
        """Flies `steps` more control steps, or to the end."""
        steps = self.task.steps if steps is None else steps
        if self._instance is None:
            self.done = bool(_fly(*self._arguments, _NOTHING, steps))
            return
        instance, observe, arguments = self._instance, self.simulation.observation, self._arguments
        output_of, first = self.controller.output_of, self.simulation.episode.step == 0
        with self.controller.scope, self._generators:
            for _ in range(steps):
                if self.done:
                    return
                self.done, first = bool(_fly(*arguments, output_of(instance(observe()), first), 1)), False

    def result(self) -> Run:
        """The flight so far."""
        task, episode = self.task, self.simulation.episode
        status = self.simulation.status
        log = self._log[: episode.step + (status != DIVERGED)]  # the state that diverged means nothing
        sample, target = Sample.columns(log), Target.columns(self.simulation.compiled.targets[: len(log)])
        signals = {name: sample[name] for name in observed_names(task) if name in sample}
        signals |= {f"target_{name}": target[name].copy() for name in _TARGETS}
        signals["target_yaw"] = signals["target_attitude"][:, 2]
        extras = ["tension", "peak_tension"] * bool(task.payload) + ["clearance"] * task.needs_contact
        signals |= {name: sample[name] for name in (*extras, "command", "reward")}
        signals |= ExternalLoads.columns(sample["external"])
        offset = Sample.size - self._logged_from
        for name, span in self._logged.items():
            signals[f"controller.{name}"] = log[:, span.start + offset : span.stop + offset]
        onsets = [episode.gusts[index].onset for index in self.simulation.compiled.timed]
        reason = self.simulation.reason
        if reason and self.controller.assumes_rotors:
            reason += f" {self.controller.name} sets no action, so its output was taken for rotor commands in [-1, 1]."
        return Run(
            task=task,
            controller=self.controller.name,
            gains=dict(self.controller.gains),
            seed=self.seed,
            engine=self.engine_name,
            status=status.name.lower(),
            score=1000.0 * float(sample["reward"].sum()) / task.steps if status <= OK else 0.0,
            onset=min(onsets, default=0) / task.control_rate,
            time=np.arange(len(log)) / task.control_rate,
            signals=signals,
            reason=reason,
        )


_NOTHING = np.zeros(4)
_TARGETS = ("position", "velocity", "acceleration", "attitude")


def run(
    task: TaskLike,
    controller: ControllerLike | Controller | None = None,
    seed: int = 0,
    engine: str = "mujoco",
    gains: GainsLike = None,
    overrides: Overrides | None = None,
) -> Run:
    """Flies one episode.

    Args:
        task: a task's name, or a TOML file.
        controller: a baseline's name, "file.py:Class" or a class; by default a baseline that suits the task.
        seed: decides the start, the disturbances, the sensors' errors and the true plant.
        engine: "mujoco", or "kane" for the generated equations.
        gains: a preset's name, a gains file, or a mapping of gains to change.
        overrides: task fields to change, by dotted name.
    """
    resolved = load_task(task, overrides)
    flight = Flight(
        load_controller(controller or default_controller(resolved), resolved, gains), check_seed(seed), engine
    )
    flight.advance()
    return flight.result()
