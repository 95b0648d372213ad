"""The learners' hyperparameters, and each learned baseline's defaults. Nothing here needs torch."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from mjquad.compiled.mlp import MAX_WIDTH
from mjquad.model.spec import LISTED, LOWER, NonNegative, Positive, Spec

Fraction = Annotated[NonNegative, Field(le=1)]
Rate = Annotated[Positive, Field(le=1)]
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=MAX_WIDTH)], ...], LISTED, Field(min_length=1, max_length=6)]
TASK = "task"  # the preset that pays the task's own reward


class DdpgSettings(Spec):
    preset: Annotated[str, LOWER] = "paper"  # of the gain-tuning environment
    hidden: Widths = (32, 32)  # neither paper gives a size
    discount: Fraction = 0.99
    actor_rate: Rate = 1e-3
    critic_rate: Rate = 1e-4
    target_rate: Rate = 1e-3  # τ
    batch: int = Field(64, ge=1, le=4096)
    capacity: int = Field(100_000, ge=1, le=2_000_000)
    replay: Annotated[Literal["uniform", "hybrid"], LOWER] = "uniform"
    balance: Fraction = 0.2  # λ, the TD error's share of hybrid replay
    cell_size: Positive = 0.25  # of the grid that measures rarity, in scaled observations
    noise: NonNegative = 0.3  # σ, on an action in [−1, 1]
    noise_retention: Fraction = 0.0  # φ in N ← φ N + σ ε: Gaussian noise at 0, Ornstein-Uhlenbeck above
    noise_decay: Fraction = 0.0  # the share of σ that is lost at each step
    reward_scale: Positive = 1.0
    period: Annotated[NonNegative, Field(le=10)] = 0.0  # s between decisions; 0 for every control step
    reach: Annotated[NonNegative, Field(le=100)] = 0.0  # see `scheduling.around`
    warm_up: int = Field(0, ge=0)  # decisions in which only the critic learns
    root: bool = False  # whether the critic learns the square root of the cost to go
    penalty: NonNegative = 0.0  # on the square of each output before its tanh
    mismatch: Annotated[NonNegative, Field(le=0.5)] = 0.0  # of the plants on which half of the episodes are flown


class PpoSettings(Spec):
    hidden: Widths = (64, 64)
    environments: int = Field(256, ge=1, le=16_384)  # for each seed and task
    horizon: int = Field(32, ge=2, le=1024)  # steps between updates
    epochs: int = Field(2, ge=1, le=100)
    batch: int = Field(512, ge=2, le=65_536)
    critic_rate: Rate = 3e-3  # it falls linearly to zero
    divergence: Rate = 0.03  # the KL divergence of an update, which falls likewise
    discount: Annotated[NonNegative, Field(lt=1)] = 0.99
    trace_decay: Fraction = 0.85  # λ of the advantage estimate
    clip: Rate = 0.2
    noise: Positive = 0.5  # σ at the start, and at the end: it falls geometrically
    final_noise: Positive = 0.1
    guidance: Fraction = 0.6  # the guide's share of the reward falls from 1 to this within half of the run


Settings = DdpgSettings | PpoSettings


class Recipe(NamedTuple):
    """What `mjquad train` does for a baseline unless it is told otherwise."""

    tasks: tuple[str, ...]
    samples: int  # control steps for each seed
    seeds: int
    settings: Settings


def _ddpg(*groups: dict[str, Any], **own: Any) -> DdpgSettings:
    return DdpgSettings.model_construct(**{name: value for group in (*groups, own) for name, value in group.items()})


# The ADRC paper gives no learning rates, so these are those of DDPG's own paper.
_USUAL_RATES = {"actor_rate": 1e-4, "critic_rate": 1e-3}
_ADRC = _ddpg(_USUAL_RATES, noise_decay=1e-5, reward_scale=1e-4)
_BSM = {"noise_retention": 0.15, "period": 0.1, "penalty": 0.002, "root": True}
_BEST = {"preset": TASK, "actor_rate": 3e-5, "critic_rate": 1e-3, "target_rate": 0.005, "discount": 0.9, "root": True}
_BEST |= {"noise_retention": 0.3, "reward_scale": 0.1, "period": 0.2, "penalty": 0.005, "warm_up": 15_000}
_BEST |= {"reach": 2.0, "mismatch": 0.2}
_SCENARIOS = ("hover", "spiral", "gyro_noise", "gust")

RECIPES = {
    "ddpg_adrc": Recipe(("attitude_ideal",), 150_000, 10, _ADRC),  # 300 episodes of 500 steps
    # 800 episodes. The paper gives no budget, but its slower variant converges by episode 583.
    "ddpg_bsm": Recipe(_SCENARIOS, 2_600_000, 10, _ddpg(_BSM, preset="plain")),
    "hpr_ddpg_bsm": Recipe(_SCENARIOS, 2_600_000, 10, _ddpg(_BSM, replay="hybrid")),
    "ppo": Recipe(("hover",), 4_000_000, 1, PpoSettings.model_construct()),
}
# With `settings.preset=task`: on the task's reward, around the tuned gains, and on randomised plants.
BEST_RECIPES = {
    "ddpg_adrc": Recipe(("attitude", "attitude_ideal"), 1_200_000, 3, _ddpg(_BEST, period=0.05)),
    "ddpg_bsm": Recipe(_SCENARIOS, 4_000_000, 3, _ddpg(_BEST)),
    "hpr_ddpg_bsm": Recipe(_SCENARIOS, 4_000_000, 3, _ddpg(_BEST, replay="hybrid")),
}
