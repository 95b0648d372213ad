"""What a gain-tuning agent sees, sets and is paid: as in the two DDPG papers, or as the task itself has it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mjquad.baselines import adrc, ddpg_adrc, ddpg_bsm, pid_bsm
from mjquad.compiled.jit import inline
from mjquad.compiled.mlp import Signals
from mjquad.compiled.records import view
from mjquad.compiled.vectors import Wrench, dot, smallest, total
from mjquad.control.nominal import Nominal, hover_wrench, wrench_of
from mjquad.control.scheduling import GainRange
from mjquad.sim.step import Episode

# Neither paper says what failing costs, and with negative rewards it would pay. Each is about the worst discounted
# return, at γ = 0.99, of a flight that stays within the limits.
ADRC_FAILURE, BSM_FAILURE = -1e5, -4e3
_MAX_ANGLE, _MAX_RATE = 0.8, 5.0
_HEIGHT_AS_ANGLE = 0.05  # rad for each metre, when all channels are rewarded alike


class Verdict(Signals):
    """The observation, with the reward for the step that led to it."""

    reward: float
    failed: int


class Preset(NamedTuple):
    """`assess(memory, nominal, episode, verdict)` fills the verdict, whose `failed` the task has already set."""

    assess: Callable[[Any, Nominal, Episode, Verdict], None]
    observations: int
    dials: Callable[[Any, float], Sequence[GainRange]]  # from the gains and a reach
    gains: str | None  # the preset that it starts from; None for the tuned one
    duration: float | None = None
    reach: float = 0.0  # see `scheduling.around`


@inline
def _channel_reward(channel: ddpg_adrc.Channel) -> float:
    """−(10⁴ e² + 10 φ̇²), and 5 more within 0.01 rad."""
    error, rate = channel.error, channel.rate
    return 5.0 * (abs(error) < 0.01) - 1e4 * error * error - 10.0 * rate * rate


@inline
def _out_of_bounds(channel: ddpg_adrc.Channel) -> bool:
    return abs(channel.value) > _MAX_ANGLE or abs(channel.rate) > _MAX_RATE


def _assess_roll(memory: adrc.Memory, nominal: Nominal, episode: Episode, verdict: Verdict) -> None:
    seen = view(verdict, ddpg_adrc.Features)
    ddpg_adrc.observe(memory, episode.observation, seen)
    verdict.failed |= _out_of_bounds(seen.roll)
    verdict.reward = _channel_reward(seen.roll) + ADRC_FAILURE * verdict.failed


def _assess_channels(memory: adrc.Memory, nominal: Nominal, episode: Episode, verdict: Verdict) -> None:
    seen = view(verdict, ddpg_adrc.Features)
    ddpg_adrc.observe(memory, episode.observation, seen)
    verdict.failed |= _out_of_bounds(seen.roll) or _out_of_bounds(seen.pitch)
    angles = _channel_reward(seen.roll) + _channel_reward(seen.pitch) + _channel_reward(seen.yaw)
    verdict.reward = angles + _channel_reward(_HEIGHT_AS_ANGLE * seen.height) + ADRC_FAILURE * verdict.failed


@inline
def _assess_bsm(memory: pid_bsm.Memory, nominal: Nominal, episode: Episode, verdict: Verdict, shaped: bool) -> None:
    """−(2 |e_p|² + 0.5 |e_v|² + w_a |e_a|² + 0.01 |u|² + w_i |e_i|²).

    Shaped, w_a = 1.5 (1 + 0.1 |e_v|²), and w_i rises from 0.2 to 1 as |e_i| rises to 0.5. Otherwise both keep their
    values at rest. u is the thrust less the weight, the roll and pitch torques over the arm, and the yaw torque.
    """
    seen, arm = view(verdict, ddpg_bsm.Features), -smallest(nominal.allocation.rotors.roll)
    ddpg_bsm.observe(memory, episode.observation, seen)
    velocity, integral = dot(seen.velocity, seen.velocity), dot(seen.integral, seen.integral)
    attitude_weight = 1.5 * (1.0 + shaped * 0.1 * velocity)
    integral_weight = 0.2 + shaped * (1.0 - 0.2) * min(math.sqrt(integral) / 0.5, 1.0)
    effort = (wrench_of(nominal, episode.command) - hover_wrench(nominal)) / Wrench(1.0, arm, arm, 1.0)
    verdict.reward = BSM_FAILURE * verdict.failed - (
        2.0 * dot(seen.position, seen.position)
        + 0.5 * velocity
        + attitude_weight * dot(seen.attitude, seen.attitude)
        + 0.01 * total(effort * effort)
        + integral_weight * integral
    )


def _assess_shaped(memory: pid_bsm.Memory, nominal: Nominal, episode: Episode, verdict: Verdict) -> None:
    _assess_bsm(memory, nominal, episode, verdict, True)


def _assess_plain(memory: pid_bsm.Memory, nominal: Nominal, episode: Episode, verdict: Verdict) -> None:
    _assess_bsm(memory, nominal, episode, verdict, False)


def _observe_adrc(memory: adrc.Memory, nominal: Nominal, episode: Episode, verdict: Verdict) -> None:
    ddpg_adrc.observe(memory, episode.observation, view(verdict, ddpg_adrc.Features))


def _observe_bsm(memory: pid_bsm.Memory, nominal: Nominal, episode: Episode, verdict: Verdict) -> None:
    ddpg_bsm.observe(memory, episode.observation, view(verdict, ddpg_bsm.Features))


def _roll_dial(gains: adrc.Gains, reach: float) -> Sequence[GainRange]:
    return ddpg_adrc.dials(gains, reach)[:1]


_ADRC, _BSM = (ddpg_adrc.Features.size, ddpg_adrc.dials), (ddpg_bsm.Features.size, ddpg_bsm.dials)
PRESETS: dict[str, dict[str, Preset]] = {
    "adrc": {
        "paper": Preset(_assess_roll, 4, _roll_dial, "paper", duration=2.5),
        "all_channels": Preset(_assess_channels, *_ADRC, "paper", duration=2.5),
        "task": Preset(_observe_adrc, *_ADRC, None, reach=2.0),
    },
    "pid_bsm": {
        "paper": Preset(_assess_shaped, *_BSM, "paper"),
        "plain": Preset(_assess_plain, *_BSM, "paper"),
        "task": Preset(_observe_bsm, *_BSM, None, reach=2.0),
    },
}
