"""The learners' hyperparameters, and each learned baseline's defaults. Nothing here needs torch."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from mjquad.compiled.mlp import MAX_WIDTH
from mjquad.model.spec import LISTED, LOWER, NonNegative, Positive, Spec

Fraction = Annotated[NonNegative, Field(le=1)]
Rate = Annotated[Positive, Field(le=1)]
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=MAX_WIDTH)], ...], LISTED, Field(min_length=1, max_length=6)]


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

    task: str
    samples: int  # for each seed
    seeds: int
    settings: Settings


RECIPES = {
    # 300 episodes of 500 steps. The paper gives no learning rates, so these are those of DDPG's own paper.
    "ddpg_adrc": Recipe(
        "attitude_ideal",
        150_000,
        5,
        DdpgSettings.model_construct(actor_rate=1e-4, critic_rate=1e-3, noise_decay=1e-5, reward_scale=1e-4),
    ),
    # 600 episodes of 10 s. The paper gives no budget, but its slower variant converges by episode 583.
    "ddpg_bsm": Recipe(
        "hover", 600_000, 5, DdpgSettings.model_construct(preset="plain", noise_retention=0.15, reward_scale=0.05)
    ),
    "hpr_ddpg_bsm": Recipe(
        "hover", 600_000, 5, DdpgSettings.model_construct(replay="hybrid", noise_retention=0.15, reward_scale=0.05)
    ),
    "ppo": Recipe("hover", 4_000_000, 1, PpoSettings.model_construct()),
}
