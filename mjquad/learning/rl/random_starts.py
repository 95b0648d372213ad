"""Short training episodes from scattered states.

On a long, calm task every environment soon hovers on its target. The critic then learns nothing of the states around
it, and the policy drifts until it cannot fly. So most of the time is spent on sorties: a few hundred steps,
from a random moment of the task and a state that has been knocked off the reference.
"""

import numpy as np

from mjquad.compiled.jit import call, inline, kernel
from mjquad.compiled.records import Floats, view
from mjquad.compiled.rng import stream, uniform, uniform_vec
from mjquad.compiled.vectors import Pair
from mjquad.physics.state import State
from mjquad.sim.batch import BatchSimulation, Integers, KaneBatch
from mjquad.sim.compiled_task import TaskParams
from mjquad.sim.step import Episode, sense
from mjquad.tasks.references import Target

STEPS = 400
_SHARE = 0.8  # of the time
WHOLE = -1  # the last step of an episode that is not a sortie


@inline
def _knock(state: State, start: Target, now: Target, key: int) -> None:
    """Keeps the start's own error, and adds to it, by much in some sorties and hardly at all in others."""
    size = uniform(key, 0) ** 2
    state.position += now.position - start.position + 0.6 * size * uniform_vec(key, 1)
    state.velocity += now.velocity - start.velocity + size * uniform_vec(key, 2)
    state.angular_velocity += size * uniform_vec(key, 3)
    if state.tension:
        x, y, _ = 1.5 * size * uniform_vec(key, 4)
        state.swing_rate += Pair(x, y)


@kernel
def _launch(
    constants: Floats,
    targets: Floats,
    episodes: Floats,
    pipelines: Floats,
    advance: int,
    handle: Floats,
    rows: Integers,
    lasts: Integers,
) -> None:
    params = view(constants, TaskParams)
    for row in rows:
        episode = view(episodes[row], Episode)
        key, odds = stream(episode.sensor_key, -1), _SHARE / (1.0 - _SHARE) * params.steps / STEPS
        first = int(abs(uniform(key, 1)) * max(params.steps - STEPS, 0))
        lasts[row] = first + STEPS if abs(uniform(key, 2)) < odds / (1.0 + odds) else WHOLE
        if advance and lasts[row] != WHOLE:
            _knock(episode.world.state, view(targets[0], Target), view(targets[first], Target), key)
            call(advance, (handle, episode.world, 0), None)
            for step in range(max(first - pipelines.shape[1], 0), first + 1):  # fills the sensors' delay line
                episode.step = step
                sense(params, targets, episode, pipelines[row])


def launch(simulation: BatchSimulation, rows: Integers, lasts: Integers) -> None:
    """Makes sorties of most of these new episodes, and writes the step at which each is to be cut off.

    On MuJoCo, where what has happened on the ground matters, a sortie starts at the start and is only cut short.
    """
    advance, handle = (
        (simulation.engine.advance, simulation.engine.handle.buffer)
        if isinstance(simulation, KaneBatch)
        else (0, np.zeros(1))
    )
    _launch(
        simulation.compiled.params.buffer,
        simulation.compiled.targets,
        simulation.episodes,
        simulation.pipelines,
        advance,
        handle,
        rows,
        lasts,
    )
