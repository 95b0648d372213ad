"""A controller flying a task, in one compiled loop that calls the control law and the engine by address."""

import numpy as np

from mjquad.compiled.jit import inline, kernel
from mjquad.compiled.records import Floats, Record, assign, view
from mjquad.compiled.vectors import PerRotor
from mjquad.control.actions import to_action
from mjquad.control.baseline import run_law
from mjquad.control.controller import Controller, ControllerLike, default_controller, load_controller
from mjquad.control.gains import GainsLike
from mjquad.control.generators import GlobalGenerators
from mjquad.physics.state import DIVERGED, FLYING, OK, EngineHandle, ExternalLoads, State
from mjquad.sim.compiled_task import TaskParams
from mjquad.sim.engines import make_engine
from mjquad.sim.run import Run
from mjquad.sim.simulation import Simulation, set_action, step_one
from mjquad.sim.step import Episode
from mjquad.tasks.catalogue import Overrides, TaskLike, load_task
from mjquad.tasks.references import Target
from mjquad.tasks.seeds import check_seed
from mjquad.tasks.spec import ACTION_MODES


class Sample(Record):
    """The start of a row of the log. The controller's logged memory follows it."""

    state: State
    external: ExternalLoads
    command: PerRotor
    reward: float
    peak_tension: float
    clearance: float


class _Wiring(Record):
    law: int  # zero for a Python controller, whose output is then given
    mode: int
    logged_from: int  # where in the memory the logged fields start


_SAMPLE = Sample.size
_NOTHING = np.zeros(0)
_TARGETS = ("position", "velocity", "acceleration", "attitude")


@inline
def _record(episode: Episode, memory: Floats, logged_from: int, row: Floats) -> None:
    sample = view(row, Sample)
    assign(sample.state, episode.world.state)
    assign(sample.external, episode.world.external)
    sample.command, sample.reward = episode.command, episode.reward
    sample.peak_tension = max(episode.world.peak_tension, sample.state.tension)
    sample.clearance = episode.contacts.clearance
    for index in range(len(row) - _SAMPLE):
        row[_SAMPLE + index] = memory[logged_from + index]


@kernel
def _fly(
    constants: Floats,
    targets: Floats,
    state: Floats,
    delays: Floats,
    engine: Floats,
    wires: Floats,
    log: Floats,
    gains: Floats,
    memory: Floats,
    given: Floats,
    steps: int,
) -> int:
    """Flies up to `steps` control steps, and returns the status."""
    params, episode, wiring = view(constants, TaskParams), view(state, Episode), view(wires, _Wiring)
    set_action(episode, given)
    output, last = episode.action, episode.step + steps
    while True:
        _record(episode, memory, wiring.logged_from, log[episode.step])
        if episode.status != FLYING or episode.step == last:
            return episode.status
        if wiring.law:
            output = run_law(wiring.law, gains, memory, params.nominal, episode.observation, targets[episode.step])
        episode.action = to_action(params.nominal, wiring.mode, output)
        step_one(params, targets, episode, delays, wiring.mode, view(engine, EngineHandle))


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
        spans = self.controller.logged.values()
        self._logged_from = min((span.start for span in spans), default=0)
        width = max((span.stop for span in spans), default=0) - self._logged_from
        mode = ACTION_MODES.index(self.controller.action)
        wiring = _Wiring(law=self.controller.law, mode=mode, logged_from=self._logged_from)
        self._log = np.empty((self.task.steps + 1, Sample.size + width))
        self._arguments = (*self.simulation.arrays, self.simulation.engine.handle.buffer, wiring.buffer, self._log)
        self.simulation.reset(self.seed)
        self.done = bool(_fly(*self._arguments, _NOTHING, np.zeros(self._logged_from + width), _NOTHING, 0))
        self._generators = GlobalGenerators(self.seed)
        self.instance = self.controller.instance(self._generators)  # last, so that `result` works if it fails
        _fly(*self._arguments, self.instance.gains, self.instance.memory, _NOTHING, 0)

    def advance(self, steps: int | None = None) -> None:
        """Flies `steps` more control steps, or to the end."""
        steps, instance, observe = (
            self.task.steps if steps is None else steps,
            self.instance,
            self.simulation.observation,
        )
        arguments, stride = (*self._arguments, instance.gains, instance.memory), min(instance.steps_at_once, steps)
        with self.controller.scope(self._generators):
            for _ in range(0, steps, max(stride, 1)):
                if self.done:
                    return
                self.done = bool(_fly(*arguments, instance.output(observe), stride))

    def _signals(self, log: Floats) -> dict[str, Floats]:
        task, compiled, sample = self.task, self.simulation.compiled, Sample.columns(log)
        state, target = State.columns(sample["state"]), Target.columns(compiled.targets[: len(log)])
        signals = {name: state[name] for name in compiled.spans if name in state}
        signals |= {f"target_{name}": target[name].copy() for name in _TARGETS}
        signals["target_yaw"] = signals["target_attitude"][:, 2]
        if task.payload:
            signals |= {"tension": state["tension"], "peak_tension": sample["peak_tension"]}
        if task.needs_contact:
            signals["clearance"] = sample["clearance"]
        signals |= {"command": sample["command"][:, : task.controls], "reward": sample["reward"]}
        signals |= ExternalLoads.columns(sample["external"])
        signals |= {name: signals[name][:, : task.vehicle.rotors.count] for name in ("rotor_speed", "rotor_loss")}
        offset = Sample.size - self._logged_from
        for name, span in self.controller.logged.items():
            signals[f"controller.{name}"] = log[:, span.start + offset : span.stop + offset]
        return signals

    def result(self) -> Run:
        """The flight so far."""
        task, episode, status = self.task, self.simulation.episode, self.simulation.status
        signals = self._signals(self._log[: episode.step + (status != DIVERGED)])  # a diverged state means nothing
        onsets = [episode.disturbances[index].onset for index in self.simulation.compiled.timed]
        reason = self.simulation.reason
        return Run(
            task=task,
            controller=self.controller.name,
            gains=dict(self.controller.gains),
            seed=self.seed,
            engine=self.engine_name,
            status=status.name.lower(),
            score=1000.0 * float(signals["reward"].sum()) / task.steps if status <= OK else 0.0,
            onset=min(onsets, default=0) / task.control_rate,
            time=np.arange(len(signals["reward"])) / task.control_rate,
            signals=signals,
            reason=reason and f"{reason} {self.controller.hint}".rstrip(),
        )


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
