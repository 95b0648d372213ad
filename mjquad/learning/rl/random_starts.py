"""Short training episodes from scattered states.

On a long, calm task every environment soon hovers on its target. The critic then learns nothing of the states around
it, and the policy drifts until it cannot fly. So most of the time is spent on sorties: a few hundred steps,
from a random moment of the task and a state that has been knocked off the reference.
"""

import numpy as np

from mjquad.compiled.blocks import Access
from mjquad.compiled.jit import inline, kernel
from mjquad.compiled.records import Floats, Integers, local, view
from mjquad.compiled.rng import fold_in, uniform, uniform_vec
from mjquad.compiled.vectors import Pair
from mjquad.physics.state import State
from mjquad.sim.batch import BatchSimulation
from mjquad.sim.draws import Constants, params_of
from mjquad.sim.kane_batch import KaneBatch, look_first, place
from mjquad.sim.step import Delayed, Episode
from mjquad.tasks.pieces import target_at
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
def _choose(steps: int, episodes: Floats, rows: Integers, lasts: Integers) -> None:
    odds = _SHARE / (1.0 - _SHARE) * steps / STEPS
    for at in range(len(rows)):
        key = fold_in(view(episodes[at], Episode).sensor_key, -1)
        first = int(abs(uniform(key, 1)) * max(steps - STEPS, 0))
        lasts[rows[at]] = first + STEPS if abs(uniform(key, 2)) < odds / (1.0 + odds) else WHOLE


@kernel
def _scatter(
    constants: Constants,
    lanes: tuple[Access, Access],
    episodes: Floats,
    delays: Floats,
    rows: Integers,
    lasts: Integers,
) -> None:
    for at in range(len(rows)):
        if lasts[rows[at]] != WHOLE:
            episode = view(episodes[at], Episode)
            episode.step, key = lasts[rows[at]] - STEPS, fold_in(episode.sensor_key, -1)
            params = params_of(constants, rows[at])
            start = target_at(params.table, constants[3], rows[at], 0, local(Target))
            now = target_at(params.table, constants[3], rows[at], episode.step, local(Target))
            _knock(episode.world.state, start, now, key)
            look_first(params, now, episode, delays)
            place(lanes, rows[at], episodes[at], delays)


def launch(simulation: BatchSimulation, rows: Integers, lasts: Integers) -> None:
    """Makes sorties of most of these new episodes, and writes the step at which each is to be cut off.

    On MuJoCo, where what has happened on the ground matters, a sortie starts at the start and is only cut short.
    """
    if not isinstance(simulation, KaneBatch):
        return _choose(simulation.task.steps, simulation.read()[rows], rows, lasts)
    episodes, delays = simulation.copies(rows), np.zeros((simulation.compiled.delay_rows, Delayed.size))
    _choose(simulation.task.steps, episodes, rows, lasts)
    _scatter(simulation.constants, simulation.lanes, episodes, delays, rows, lasts)
    simulation.filter(np.isin(np.arange(simulation.count), rows), False)
