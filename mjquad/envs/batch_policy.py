"""Any controller as a policy for a whole batch, with a memory for each environment."""

from typing import Any

import numpy as np

from mjquad.compiled.jit import kernel
from mjquad.compiled.records import Floats, Integers, assign, view
from mjquad.compiled.vectors import MAX_ROTORS, STOPPED, ZERO, resized
from mjquad.control.baseline import run_law
from mjquad.control.controller import CompiledController, Controller, Instance
from mjquad.control.inner_loops import Integrals
from mjquad.control.nominal import InnerGains, inner_gains
from mjquad.control.retargeting import retargeted
from mjquad.envs.carrying import carried, modes_for
from mjquad.errors import InputError
from mjquad.sim.batch import BatchSimulation, Reals
from mjquad.sim.draws import Constants, fill_preview, params_of
from mjquad.sim.extensions import slices_of
from mjquad.tasks.references import Target
from mjquad.tasks.sensors import Observation


@kernel
def _act(
    constants: Constants,
    law: int,
    gains: Floats,
    memories: Floats,
    integrals: Floats,
    modes: tuple[int, int],
    scratch: tuple[Floats, Floats],
    flat_index: Integers,
    steps: Integers,
    observations: Reals,
    actions: Floats,
) -> None:
    """With no `law`, `actions` holds a Python controller's outputs, and `memories` its inner loops' gains."""
    (seen, spare), observation = scratch, view(scratch[0], Observation)
    for row in range(len(actions)):
        params, output = params_of(constants, row), resized(actions[row], STOPPED)
        for column in range(len(flat_index)):
            seen[flat_index[column]] = observations[row, column]
        if law:
            preview = constants[3][row * params.table.stride + steps[row] :]
            if params.table.pieces:
                fill_preview(params, constants[3], row, steps[row], spare)
                preview = spare
            preview = retargeted(params.nominal, observation, ZERO, ZERO, preview, spare)
            output = run_law(law, gains, memories[row], params.nominal, observation, preview[0])
        elif modes[0] != modes[1]:
            assign(params.nominal.inner, view(memories[row], InnerGains))
        action = carried(params.nominal, modes, output, observation, view(integrals[row], Integrals))
        for column in range(MAX_ROTORS):
            actions[row, column] = action[column]


class BatchPolicy:
    """Call `act` once for each step of its batch. An environment's memory starts afresh with each of its episodes."""

    def __init__(self, controller: Controller, simulation: BatchSimulation) -> None:
        self.controller, self._simulation, count = controller, simulation, simulation.count
        self._shapes = simulation.observation_shapes()
        self._slices, self._episodes = slices_of(self._shapes), np.full((3, count), -1)  # seeds, numbers and steps
        self._integrals, self._instances = np.zeros((count, Integrals.size)), dict[int, Instance]()
        self._gains, memory, rows, self._modes = np.zeros(0), InnerGains().buffer, 0, (0, 0)
        if isinstance(controller, CompiledController):
            (self._gains, memory), rows = controller.buffers, controller.preview_rows
            self._modes = modes_for(controller, controller.action)
        self._memories = np.zeros((count, len(memory)))
        self._scratch = Observation().buffer, np.zeros((rows, Target.size))

    def act(self, observations: Any) -> Reals:
        """The actions, (num_envs, size), for the batch's latest observations. Their targets may have been replaced."""
        simulation, (*_, last) = self._simulation, self._slices.values()
        values = np.ascontiguousarray(observations, float)
        if values.shape != (shape := (simulation.count, last.stop)):
            raise InputError(f"observations should be the batch's own, of shape {shape}; got {values.shape}")
        steps = simulation.integers("step")
        now = np.array([simulation.seeds[: simulation.count], simulation.numbers[: simulation.count], steps])
        fresh = (now[:2] != self._episodes[:2]).any(axis=0) | (steps < self._episodes[2]) | (steps == 0)
        self._start(np.flatnonzero(fresh))
        self._episodes, actions = now, np.zeros((simulation.count, MAX_ROTORS))
        if self._instances:
            self._ask(values, steps, actions)
        (params, places, own, targets), law = (
            simulation.draws.constants,
            (self.controller.law, self._gains, self._memories),
        )
        wiring: Any = self._integrals, self._modes, self._scratch, simulation.compiled.flat_index
        _act((params.copy(), places, own, targets), *law, *wiring, steps, values, actions)  # type: ignore[call-arg]
        actions[np.flatnonzero(simulation.current_statuses())] = 0.0  # the next step only restarts these
        return actions[:, : simulation.action_size].astype(simulation.dtype)

    __call__ = act

    def _start(self, rows: Integers) -> None:
        controller, draws = self.controller, self._simulation.draws
        self._integrals[rows] = 0.0
        if isinstance(controller, CompiledController) and not (controller.source.prepare and draws.compiled.reshapes):
            self._memories[rows] = controller.buffers[1]
            return
        for row in rows.tolist():
            task = draws.compiled.with_drawn(draws.drawn, row) if controller.law else draws.task_of(row)
            self.close([row])
            instance = controller.for_task(task).instance()
            if controller.law:
                self._memories[row] = instance.memory
            else:
                self._instances[row], self._modes = instance, modes_for(controller, instance.action)
                lag = task.dt + task.vehicle.rotors.time_constant * (task.plant == "rotors")
                self._memories[row] = inner_gains(instance.inner_loop or task.inner_loop, lag).buffer

    def _ask(self, observations: Floats, steps: Integers, outputs: Floats) -> None:
        """Calls each environment's instance of a user's class."""
        statuses = self._simulation.current_statuses()
        with self.controller.scope():
            for row, instance in self._instances.items():
                if not statuses[row]:
                    flat, instance.logbook.step = observations[row].copy(), int(steps[row]) - 1
                    named = {name: flat[part].reshape(self._shapes[name]) for name, part in self._slices.items()}
                    output = instance.output(named.copy)
                    outputs[row, : len(output)] = output

    def close(self, rows: Any = None) -> None:
        """Calls the `close` of a user's controller, in these environments or in all."""
        with self.controller.scope():
            for row in self._instances.keys() & (self._instances if rows is None else rows):
                self._instances[row].close()
