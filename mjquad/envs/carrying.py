"""From a controller's output to the action of an environment, whose mode may be a lower one."""

from typing import Any

from mjquad.compiled.jit import subroutine
from mjquad.compiled.vectors import PerRotor
from mjquad.control.actions import to_action, to_command
from mjquad.control.controller import Controller
from mjquad.control.inner_loops import ROTORS, WRENCH, Integrals
from mjquad.control.nominal import Nominal, wrench_of
from mjquad.errors import InputError
from mjquad.sim.extensions import Extensible
from mjquad.tasks.action_modes import ACTION_MODES
from mjquad.tasks.sensors import Observation


def simulation_of(env: Any) -> Any:
    """That of one of mjquad's environments or batches, under any wrappers."""
    inner = getattr(env, "unwrapped", env)
    for owner in (inner, getattr(inner, "task", None), getattr(inner, "batch", None)):
        if isinstance(simulation := getattr(getattr(owner, "unwrapped", owner), "simulation", None), Extensible):
            return simulation
    raise InputError(f"{env!r:.80} is not an environment or a batch of mjquad's")


def modes_for(controller: Controller, action: str) -> tuple[int, int]:
    """The mode of a controller's output and that of its task's environments, if those can carry it."""
    task = controller.task
    own, wanted = ACTION_MODES.index(action), ACTION_MODES.index(task.action_mode)
    if wanted not in (own, WRENCH) and (wanted != ROTORS or task.plant == "ideal"):
        raise InputError(
            f"{controller.name} commands {action}, which an environment with action={task.action_mode} cannot carry;"
            f" load it with action={action}"
        )
    return own, wanted


@subroutine
def carried(
    nominal: Nominal, modes: tuple[int, int], output: PerRotor, seen: Observation, integrals: Integrals
) -> PerRotor:
    """The action in [−1, 1], for the `modes_for` the controller."""
    own, wanted = modes
    action = to_action(nominal, own, output)
    if own != wanted:
        action = to_command(nominal, own, action, seen, integrals)
        if wanted == WRENCH and not nominal.ideal:
            action = to_action(nominal, WRENCH, wrench_of(nominal, action))
    return action
