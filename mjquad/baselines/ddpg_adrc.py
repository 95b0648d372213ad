"""`adrc` with β₁ set in flight by a DDPG actor.

The paper's actor sees (e, ė, φ, φ̇) of roll, and adds up to ±30 to that channel's weak β₁. One with 16 inputs sees the
same of pitch, yaw and height, and sets all four β₁.
"""

import collections
from typing import Annotated

from mjquad.baselines import adrc
from mjquad.compiled.jit import inline
from mjquad.compiled.mlp import Signals
from mjquad.compiled.records import Record, elements, local, view
from mjquad.compiled.rotations import euler_rates, to_euler, wrap
from mjquad.compiled.vectors import Elementwise, Wrench
from mjquad.control.baseline import Baseline, Gain, Learned
from mjquad.control.nominal import Nominal
from mjquad.control.scheduling import GainRange, Schedule, act, around, is_due, schedule_of, steps_in
from mjquad.control.weights import Trained, refusal_of
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task

_ROLL_REACH = 30.0
_OTHER_REACH = 0.75  # of each channel's own β₁, as 30 is of the weak roll gain
_GAINS = adrc.Gains.size


class Channel(Elementwise, collections.namedtuple("_Channel", "error error_rate value rate")):  # type: ignore[misc]
    """What the actor sees of one angle, or of the height."""


class Features(Record):
    """The actor's inputs."""

    roll: Channel
    pitch: Channel
    yaw: Channel
    height: Channel


class Gains(adrc.Gains):
    period: Annotated[float, Gain(0.0)]  # s between the actor's decisions; 0 for every control step
    reach: Annotated[float, Gain(0.0)]  # the factor by which it may move a gain either way; 0 for the paper's range


class _Parameters(Gains):
    trained: Trained


class Memory(adrc.Memory):
    beta1: adrc.Channels
    schedule: Schedule
    tuned: adrc.Gains


def dials(gains: adrc.Gains, reach: float) -> list[GainRange]:
    """β₁ of roll, pitch, yaw and height."""
    spans = {1: _ROLL_REACH} | {channel: _OTHER_REACH * gains.beta1[channel] for channel in (2, 3, 0)}
    linear = [
        GainRange("beta1", channel, max(gains.beta1[channel] - span, 0.0), gains.beta1[channel] + span)
        for channel, span in spans.items()
    ]
    return around(gains, linear, reach)


@inline
def observe(memory: adrc.Memory, observation: Observation, seen: Features) -> None:
    """Fills the actor's inputs."""
    angles, wanted = to_euler(observation.orientation), observation.target_attitude
    rates, height, climb = (
        euler_rates(angles, observation.angular_velocity),
        observation.position.z,
        observation.velocity.z,
    )
    seen.roll = Channel(wrap(wanted.x - angles.x), -rates.x, angles.x, rates.x)
    seen.pitch = Channel(wanted.y - angles.y, -rates.y, angles.y, rates.y)
    seen.yaw = Channel(wrap(wanted.z - angles.z), -rates.z, angles.z, rates.z)
    seen.height = Channel(observation.target_position.z - height, observation.target_velocity.z - climb, height, climb)


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """`adrc`'s wrench, with the gains that the actor last set."""
    if is_due(memory.schedule):
        signals = local(Signals)
        observe(memory, observation, view(signals, Features))
        act(view(gains, _Parameters).trained, signals, memory.schedule, elements(memory.tuned, 0, _GAINS))
        memory.beta1 = memory.tuned.beta1
    return adrc.law(memory.tuned, memory, nominal, observation, preview)


def _prepare(gains: Gains, memory: Memory, task: Task) -> None:
    memory.schedule = schedule_of(adrc.Gains, dials(gains, gains.reach), steps_in(gains.period, task.dt))
    memory.tuned = adrc.Gains(gains.buffer)


def _preset(task: Task) -> str | None:
    return "attitude" if task.reference.tracks == "attitude" else None


_LEARNED = Learned(((4, 1), (16, 4)), _preset)
DDPG_ADRC = Baseline(
    "adrc with β₁ set in flight by DDPG",
    law,
    Gains,
    Memory,
    logged=(*adrc.ADRC.logged, "beta1"),
    refusal=lambda task: refusal_of("ddpg_adrc", _LEARNED, task),
    prepare=_prepare,
    learned=_LEARNED,
)
