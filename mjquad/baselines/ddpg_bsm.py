"""`pid_bsm` with 18 gains set in flight by a DDPG actor, from 15 tracking errors.

`ddpg_bsm` and `hpr_ddpg_bsm` differ only in their weights: the second was trained with hybrid prioritised replay and,
in its `paper` preset, with the velocity-sensitive and dynamic integral weights in its reward.
"""

from typing import Annotated

from mjquad.baselines import pid_bsm
from mjquad.compiled.jit import inline
from mjquad.compiled.mlp import Signals
from mjquad.compiled.records import Record, elements, local, view
from mjquad.compiled.rotations import euler_rates, to_euler, wrap
from mjquad.compiled.vectors import ZERO, Vec, Wrench
from mjquad.control.baseline import Baseline, Gain, Learned, needs_position
from mjquad.control.nominal import Nominal
from mjquad.control.scheduling import GainRange, Schedule, act, around, is_due, schedule_of, steps_in
from mjquad.control.weights import Trained, refusal_of
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task

# The paper gives the order of the action but no ranges. These surround gains that fly its three tasks well.
_POSITION_RANGES = {"kp": (1.0, 10.0), "ki": (0.0, 2.0), "kd": (2.0, 6.0)}
_ATTITUDE_RANGES = {"c": (2.0, 12.0), "rho": (0.0, 3.0), "epsilon": (2.0, 12.0)}
GAIN_RANGES = [GainRange(gain, axis, *span) for axis in range(3) for gain, span in _POSITION_RANGES.items()]
GAIN_RANGES += [GainRange(gain, axis, *span) for gain, span in _ATTITUDE_RANGES.items() for axis in range(3)]
_GAINS = pid_bsm.Gains.size


class Features(Record):
    """Errors, each as wanted less actual."""

    position: Vec
    velocity: Vec
    attitude: Vec
    attitude_rate: Vec
    integral: Vec


class Gains(pid_bsm.Gains):
    period: Annotated[float, Gain(0.0)]  # s between the actor's decisions; 0 for every control step
    reach: Annotated[float, Gain(0.0)]  # the factor by which it may move a gain either way; 0 for the ranges above


class _Parameters(Gains):
    trained: Trained


class Memory(pid_bsm.Memory):
    kp: Vec
    ki: Vec
    kd: Vec
    c: Vec
    rho: Vec
    epsilon: Vec
    schedule: Schedule
    tuned: pid_bsm.Gains


def dials(gains: pid_bsm.Gains, reach: float) -> list[GainRange]:
    """What each element of the action sets."""
    return around(gains, GAIN_RANGES, reach)


@inline
def observe(memory: pid_bsm.Memory, observation: Observation, seen: Features) -> None:
    """The wanted attitude and the integral are those of the controller's latest step."""
    angles = to_euler(observation.orientation)
    offset = memory.wanted_attitude - angles if memory.started else ZERO
    seen.position = observation.target_position - observation.position
    seen.velocity = observation.target_velocity - observation.velocity
    seen.attitude = Vec(wrap(offset.x), offset.y, wrap(offset.z))
    seen.attitude_rate = memory.wanted_rate - euler_rates(angles, observation.angular_velocity)
    seen.integral = memory.integral


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """`pid_bsm`'s wrench, with the gains that the actor last set."""
    tuned = memory.tuned
    if is_due(memory.schedule):
        signals = local(Signals)
        observe(memory, observation, view(signals, Features))
        act(view(gains, _Parameters).trained, signals, memory.schedule, elements(tuned, 0, _GAINS))
        memory.kp, memory.ki, memory.kd = tuned.kp, tuned.ki, tuned.kd
        memory.c, memory.rho, memory.epsilon = tuned.c, tuned.rho, tuned.epsilon
    return pid_bsm.law(tuned, memory, nominal, observation, preview)


def _prepare(gains: Gains, memory: Memory, task: Task) -> None:
    memory.schedule = schedule_of(pid_bsm.Gains, dials(gains, gains.reach), steps_in(gains.period, task.dt))
    memory.tuned = pid_bsm.Gains(gains.buffer)


def _preset(task: Task) -> str | None:
    return None if task.payload else task.gains_family if task.gains_family in ("agile", "landing") else "position"


_LEARNED = Learned(((Features.size, len(GAIN_RANGES)),), _preset, needs_position)


def _baseline(name: str, description: str) -> Baseline:
    return Baseline(
        description,
        law,
        Gains,
        Memory,
        logged=(*pid_bsm.PID_BSM.logged, *_POSITION_RANGES, *_ATTITUDE_RANGES),
        refusal=lambda task: refusal_of(name, _LEARNED, task),
        prepare=_prepare,
        learned=_LEARNED,
    )


DDPG_BSM = _baseline("ddpg_bsm", "pid_bsm with 18 gains set in flight by DDPG")
HPR_DDPG_BSM = _baseline("hpr_ddpg_bsm", "The same, trained with hybrid prioritised replay")
