"""The time that a compiled control law takes. A clock in the episode loop would cost more than most laws do."""

import time

import numpy as np

from mjquad.compiled.jit import kernel
from mjquad.compiled.records import Floats, view
from mjquad.control.baseline import run_law
from mjquad.sim.compiled_task import TaskParams
from mjquad.sim.flight import Flight
from mjquad.tasks.sensors import Observation

_MAX_RECORDED = 20_000  # control steps


@kernel
def _replay(params: Floats, targets: Floats, law: int, gains: Floats, memory: Floats, seen: Floats) -> None:
    nominal = view(params, TaskParams).nominal
    for step in range(len(seen)):
        run_law(law, gains, memory, nominal, view(seen[step], Observation), targets[step])


def time_law(flight: Flight) -> float:
    """Flies a baseline's new `flight` to its end, then runs the law again on what it saw. CPU seconds for each step."""
    controller, (params, targets, _, _) = flight.flown, flight.simulation.arrays
    observation = flight.simulation.episode.observation.buffer
    seen, steps = np.empty((min(flight.task.steps, _MAX_RECORDED), Observation.size)), 0
    while steps < len(seen) and not flight.done:
        seen[steps] = observation
        flight.advance(1)
        steps += 1
    flight.advance()
    fresh = controller.instance()
    arguments = params, targets, controller.law, fresh.gains, fresh.memory
    _replay(*arguments, seen[:0])  # loads the kernel
    start = time.thread_time()
    _replay(*arguments, seen[:steps])
    return (time.thread_time() - start) / max(steps, 1)
