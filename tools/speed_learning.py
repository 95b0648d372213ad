"""Times mjquad's learners beside Stable-Baselines3's, on one thread. `tools/speed.py learning` prints the rows."""

import functools
import math
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
from stable_baselines3 import DDPG, PPO
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import mjquad
from mjquad.control.controller import learned_controller
from mjquad.control.weights import Weights
from mjquad.envs.gymnasium_env import QuadrotorEnv
from mjquad.learning.rl.learner import Plan
from mjquad.learning.rl.settings import RECIPES, DdpgSettings
from mjquad.learning.rl.training import make_learner, one_thread
from mjquad.tasks.seeds import TUNING, VALIDATION

Row = tuple[str, float, float, str]  # work, ours, the peer's, unit
SEEDS = VALIDATION[:5]
PATIENCE = 5.0  # the peer's PPO is stopped after this many times the length of our whole run


def _seconds(work: Callable[[], object]) -> float:
    """Processor time, which on one thread of an idle machine is the wall time."""
    start = time.process_time()
    work()
    return time.process_time() - start


def _our_ddpg(settings: DdpgSettings, seeds: int) -> float:
    learner = make_learner(Plan("ddpg_bsm", (mjquad.load_task("hover"),), tuple(range(seeds)), 4000, settings))
    with one_thread():
        times = [_seconds(functools.partial(learner.train, index)) for index in range(learner.rounds)]
    return seeds * learner.round_samples / min(times[1:])


def _their_ddpg(settings: DdpgSettings) -> float:
    model = DDPG(
        "MlpPolicy",
        mjquad.GainTuningEnv("hover", "pid_bsm", settings.preset, engine="kane"),
        buffer_size=settings.capacity,
        learning_starts=settings.batch,
        batch_size=settings.batch,
        tau=settings.target_rate,
        action_noise=NormalActionNoise(np.zeros(18), np.full(18, settings.noise)),
        policy_kwargs={"net_arch": list(settings.hidden)},
        seed=TUNING[0],
    )
    times = [_seconds(lambda: model.learn(1000, reset_num_timesteps=False)) for _ in range(4)]
    return 1000 / min(times[1:])


def ddpg() -> Iterator[Row]:
    """The same environment, networks and batch, with one update for each step."""
    for hidden in ((32, 32), (64, 64)):
        settings = DdpgSettings.parse({"preset": "plain", "hidden": hidden})
        theirs = _their_ddpg(settings)
        for seeds in (1, 5):
            work = f"DDPG, {hidden[0]} × {hidden[1]}, {seeds} {'seeds at once' if seeds > 1 else 'seed'}"
            yield work, _our_ddpg(settings, seeds), theirs, "steps/s, over all seeds"


def _our_ppo(goal: float) -> tuple[float, float, float]:
    """The default run: when it first reached the goal, when it ended, and its score then."""
    task, recipe = mjquad.load_task("hover"), RECIPES["ppo"]
    with one_thread():  # compiles
        make_learner(Plan("ppo", (task,), (0,), 1, recipe.settings)).train(0)
    learner, spent, reached = make_learner(Plan("ppo", (task,), (0,), recipe.samples, recipe.settings)), 0.0, math.inf
    for index in range(learner.rounds):
        with one_thread():
            spent += _seconds(functools.partial(learner.train, index))
        controller = learned_controller(Weights("ppo", learner.action, {}, {}, learner.network(0)), task)
        score = float(np.mean([mjquad.run(task, controller, seed, "kane").score for seed in SEEDS]))
        reached = min(reached, spent) if score >= goal else reached
    return reached, spent, score


def _their_ppo(goal: float, limit: float) -> tuple[float, float]:
    """When it reached the goal, or infinity, and its best score. It has its defaults, and normalised observations."""
    envs = VecNormalize(DummyVecEnv([lambda: QuadrotorEnv("hover", "kane")]))
    model = PPO("MlpPolicy", envs, policy_kwargs={"log_std_init": -2.0}, seed=TUNING[0])
    env, spent, best = QuadrotorEnv("hover", "kane"), 0.0, 0.0
    while spent < limit and best < goal:
        spent += _seconds(lambda: model.learn(20 * model.n_steps, reset_num_timesteps=False))
        earned = 0.0
        for seed in SEEDS:
            seen, ended = env.reset(seed=seed)[0], False
            while not ended:
                action, _ = model.predict(envs.normalize_obs(seen), deterministic=True)
                seen, reward, failed, timed_out, _ = env.step(action)
                earned, ended = earned + reward, failed or timed_out
        best = max(best, 1000 * earned / (len(SEEDS) * env.task.steps))
    return spent if best >= goal else math.inf, best


def ppo() -> Iterator[Row]:
    """Training time on `hover`, validation left out, with 64 × 64 networks. The goal is 90 % of tuned `pid`'s score."""
    goal = 0.9 * float(np.mean([mjquad.run("hover", "pid", seed, "kane").score for seed in SEEDS]))
    reached, spent, score = _our_ppo(goal)
    limit = PATIENCE * spent
    theirs, best = _their_ppo(goal, limit)
    yield f"PPO on `hover`, to a score of {goal:.0f} (inf: not within {limit:.0f} s)", reached, theirs, "s"
    yield f"PPO on `hover`, ours after {spent:.0f} s and the peer's best in that longer run", score, best, "score"


def rows() -> Iterator[Row]:
    torch.set_num_threads(1)
    yield from ddpg()
    yield from ppo()
