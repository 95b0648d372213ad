"""`pid_bsm` with all 18 gains set at every step by a DDPG actor, from 15 tracking errors.

`ddpg_bsm` was trained with constant reward weights and uniform replay; `hpr_ddpg_bsm` with the velocity-sensitive and
dynamic integral weights and hybrid prioritised replay. They differ only in their weights.
"""

from mjquad.baselines import pid_bsm
from mjquad.compiled.jit import inline
from mjquad.compiled.mlp import Signals
from mjquad.compiled.records import Record, assign, elements, local, view
from mjquad.compiled.rotations import euler_rates, to_euler, wrap
from mjquad.compiled.vectors import ZERO, Vec, Wrench
from mjquad.control.baseline import Baseline, Learned, needs_position
from mjquad.control.nominal import Nominal
from mjquad.control.scheduling import GainRange, Schedule, act, schedule_of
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


class _Parameters(pid_bsm.Gains):
    trained: Trained


class Memory(pid_bsm.Memory):
    kp: Vec
    ki: Vec
    kd: Vec
    c: Vec
    rho: Vec
    epsilon: Vec
    schedule: Schedule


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
def law(gains: pid_bsm.Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """`pid_bsm`'s wrench, with the gains that the actor sets."""
    signals, tuned = local(Signals), local(pid_bsm.Gains)
    observe(memory, observation, view(signals, Features))
    assign(tuned, gains)
    act(view(gains, _Parameters).trained, signals, memory.schedule, elements(tuned, 0, _GAINS))
    memory.kp, memory.ki, memory.kd = tuned.kp, tuned.ki, tuned.kd
    memory.c, memory.rho, memory.epsilon = tuned.c, tuned.rho, tuned.epsilon
    return pid_bsm.law(tuned, memory, nominal, observation, preview)


def _prepare(gains: pid_bsm.Gains, memory: Memory, task: Task) -> None:
    memory.schedule = schedule_of(pid_bsm.Gains, GAIN_RANGES)


def _preset(task: Task) -> str | None:
    return None if task.payload else "position"


_LEARNED = Learned(((Features.size, len(GAIN_RANGES)),), _preset, needs_position)


def _baseline(name: str, description: str) -> Baseline:
    return Baseline(
        description,
        law,
        pid_bsm.Gains,
        Memory,
        logged=(*pid_bsm.PID_BSM.logged, *_POSITION_RANGES, *_ATTITUDE_RANGES),
        refusal=lambda task: refusal_of(name, _LEARNED, task),
        prepare=_prepare,
        learned=_LEARNED,
    )


DDPG_BSM = _baseline("ddpg_bsm", "pid_bsm with 18 gains set by plain DDPG")
HPR_DDPG_BSM = _baseline("hpr_ddpg_bsm", "The same, trained with a shaped reward and hybrid prioritised replay")
