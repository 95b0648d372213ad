"""A controller flying a task, in one compiled loop that calls the control law and the engine by address."""

import contextlib
import functools
from collections.abc import Callable

import numpy as np

from mjquad.compiled.jit import kernel
from mjquad.compiled.layouts import Layout, laid_out
from mjquad.compiled.records import Floats, Record, elements, view
from mjquad.compiled.vectors import STOPPED, resized
from mjquad.control.actions import to_action
from mjquad.control.baseline import run_law
from mjquad.control.controller import Controller, ControllerLike, Instance, default_controller, load_controller
from mjquad.control.gains import GainsLike
from mjquad.errors import InputError
from mjquad.generators import GlobalGenerators
from mjquad.physics.state import DIVERGED, FLYING, OK, EngineHandle
from mjquad.sim.compiled_task import TaskParams
from mjquad.sim.engines import make_engine
from mjquad.sim.flight_log import FlightLog, drawn_by, onset_of, write_row
from mjquad.sim.raw_sensors import ADVANCE, SKIP
from mjquad.sim.run import Run
from mjquad.sim.simulation import Simulation, set_action, step_one
from mjquad.sim.step import Delayed, Episode
from mjquad.tasks.action_modes import ACTION_MODES
from mjquad.tasks.catalogue import Overrides, TaskLike, load_task
from mjquad.tasks.references import Target
from mjquad.tasks.seeds import check_seed
from mjquad.user_files import one_line


class _Wiring(Record):
    """Arrays go by address, as numba would take a microsecond to unpack them in each call."""

    params: int
    targets: int
    target_rows: int
    episode: int
    delays: int
    delay_rows: int
    engine: int
    log: int
    width: int  # of a row of the log
    measures: int  # whether the row has the measurement
    law: int  # zero for a Python controller, whose output is then given
    mode: int
    gains: int
    memory: int
    logged_from: int  # where in the memory the logged fields start


_NOTHING = np.zeros(0)
_TARGET, _DELAYED = Target.size, Delayed.size


@functools.cache
def _flight_loop(quad: bool) -> Callable[[Floats, Floats, int], int]:
    """Four rotors have one of their own, which is a fifth quicker on the Kane engine."""
    params_kind, kind = laid_out(TaskParams, Layout(quad=quad)), laid_out(Episode, Layout(quad=quad))

    def fly_steps(wires: Floats, given: Floats, steps: int) -> int:
        """Flies up to `steps` control steps, and returns the status. With none, it writes the present log row."""
        wiring = view(wires, _Wiring)
        params, episode, engine = view(wiring.params, params_kind), view(wiring.episode, kind), wiring.engine
        targets = elements(wiring.targets, 0, wiring.target_rows * _TARGET).reshape((wiring.target_rows, _TARGET))
        delays = elements(wiring.delays, 0, wiring.delay_rows * _DELAYED).reshape((wiring.delay_rows, _DELAYED))
        if len(given):
            episode.action = resized(STOPPED, episode.action)
            set_action(episode, given)
        output, first = episode.action, episode.step
        while True:
            if episode.step > first or not steps:
                row = elements(wiring.log, episode.step * wiring.width, wiring.width)
                write_row(episode, wiring.measures, wiring.memory, wiring.logged_from, row)
            if episode.status != FLYING or episode.step == first + steps:
                return episode.status
            if wiring.law:
                preview = targets[episode.step]
                wanted = run_law(wiring.law, wiring.gains, wiring.memory, params.nominal, episode.observation, preview)
                output = resized(wanted, output)
            episode.action = to_action(params.nominal, wiring.mode, output)
            step_one(params, targets, episode, delays, wiring.mode, view(engine, EngineHandle))

    return kernel(fly_steps, quad)


class Flight:
    """One controller on one task, which can be flown a little at a time, and again with another seed.

    Attributes:
        flown: the controller for the task as this seed drew it.
        failure: the exception that stopped it, in one line.
    """

    def __init__(self, controller: Controller, seed: int = 0, engine: str = "mujoco") -> None:
        self.task, self.engine_name, self.instance = controller.task, engine, Instance("rotors", _NOTHING, _NOTHING)
        self.simulation, self.controller = Simulation(self.task, make_engine(engine, self.task)), controller
        self._fly = _flight_loop(self.task.vehicle.rotors.count == 4)
        self.reset(seed)

    def reset(self, seed: int | None = None, controller: Controller | None = None) -> None:
        """Starts again, with the same seed and controller unless others are given. Earlier results stay as they are."""
        self.close()
        self.seed: int = self.seed if seed is None else check_seed(seed)
        self.controller, self.failure, self.done = controller or self.controller, "", False
        self._generators, simulation = GlobalGenerators(self.seed), self.simulation
        with self.controller.scope(self._generators if self.task.hooks else None):
            simulation.reset(self.seed)
        self.flown = self.controller.for_task(simulation.flown) if self.task.varies else self.controller
        self._log = FlightLog(simulation, self.controller.logged)
        try:
            self.instance = self.flown.instance(self._generators)
        except BaseException:  # so that `result` still works
            self.instance = Instance("rotors", _NOTHING, np.zeros(self._log.logged_to))
            raise
        finally:
            self._wire()

    def _wire(self) -> None:
        simulation, instance, log = self.simulation, self.instance, self._log
        if instance.inner_loop:
            simulation.set_inner_loop(instance.inner_loop)
        arrays = dict(zip(("params", "targets", "episode", "delays"), simulation.arrays, strict=True))
        arrays |= {"engine": simulation.engine.handle.buffer, "gains": instance.gains, "memory": instance.memory}
        wires = {name: array.ctypes.data for name, array in (arrays | {"log": log.rows}).items()}
        wires |= {"target_rows": len(simulation.targets), "delay_rows": len(simulation.delays), "law": self.flown.law}
        wires |= {"width": log.rows.shape[1], "measures": log.measures, "logged_from": log.logged_from}
        wires["mode"] = ACTION_MODES.index(instance.action)
        self._wires, self._held = np.array([wires[name] for name in _Wiring.fields]).view(float), arrays
        self._fly(self._wires, _NOTHING, 0)

    def advance(self, steps: int | None = None) -> None:
        """Flies `steps` more control steps, or to the end. An exception is told the simulated time."""
        steps = self.task.steps if steps is None else steps
        with self.controller.scope(self._generators):
            try:
                self._advance(steps)
            except BaseException as error:
                self._fail(error)
                raise
            if self.done:
                self.instance.close()

    def _advance(self, steps: int) -> None:
        simulation, output, wires, observe = (
            self.simulation,
            self.instance.output,
            self._wires,
            self.simulation.observation,
        )
        after = simulation.judges or (simulation.observes and (not self.flown.law or self.task.hooks.observe))
        before, fly_steps, raw = simulation.prepares, self._fly, simulation.raw
        stride = 1 if after or before or raw else max(min(self.instance.steps_at_once, steps), 1)
        for _ in range(0, 0 if self.done else steps, stride):
            if before:
                simulation.before_step()
            status = fly_steps(wires, output(observe), stride)
            if after:
                simulation.after_step(status)
            elif raw:
                simulation.filter(SKIP if status == DIVERGED else ADVANCE)
            if raw:
                self._log.keep(simulation)
            if after or raw:
                status = fly_steps(wires, _NOTHING, 0)
            if status:
                self.done = True
                return

    def _fail(self, error: BaseException) -> None:
        when = f"at {self.simulation.episode.step / self.task.control_rate:g} s of simulated time"
        if isinstance(error, InputError):
            error.args = (f"{error} ({when})",)
        else:
            error.add_note(when)
        self.failure, self.done = one_line(error), True
        with contextlib.suppress(Exception):  # which would hide the first error
            self.instance.close()

    def close(self) -> None:
        """Lets the controller of an unfinished flight clean up."""
        if self.instance.steps_at_once == 1:
            with self.controller.scope():
                self.instance.close()

    def result(self) -> Run:
        """The flight so far."""
        simulation = self.simulation
        task, status, reason = simulation.flown, simulation.status, simulation.reason
        rows = simulation.episode.step + (status != DIVERGED)  # a diverged state means nothing
        signals = self._log.signals(rows, self.instance.logbook.signals(rows))
        rewards, drawn = signals["reward"], drawn_by(simulation)
        ended = status > OK or self.failure  # and then it scores no more than its worst step would have
        return Run(
            task=task,
            controller=self.controller.name,
            gains=dict(self.controller.gains),
            seed=self.seed,
            engine=self.engine_name,
            status="error" if self.failure else status.name.lower(),
            score=1000.0 * (float(rewards.min(initial=0.0)) if ended else float(rewards.sum()) / task.steps),
            onset=onset_of(simulation),
            time=np.arange(rows) / task.control_rate,
            signals=signals,
            reason=self.failure or (reason and f"{reason} {self.instance.hint}".rstrip()),
            drawn=drawn,
        )


def fly(flight: Flight) -> Run:
    """Flies to the end. An exception carries the flight so far as its attribute `run`."""
    try:
        flight.advance()
    except (Exception, SystemExit) as error:
        with contextlib.suppress(AttributeError):
            error.run = flight.result()  # type: ignore[union-attr]
        raise
    return flight.result()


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

    An exception from a controller or a hook carries the flight so far as its attribute `run`.
    """
    resolved = load_task(task, overrides)
    loaded = load_controller(controller or default_controller(resolved), resolved, gains)
    return fly(Flight(loaded, check_seed(seed), engine))
