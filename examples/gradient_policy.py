"""Learns to hover by backpropagation through the simulator, and ranks the policy on MuJoCo. Needs JAX and optax.

python examples/gradient_policy.py [UPDATES [SEEDS]]
"""

import functools
import sys
import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import mjquad

# Half the control rate and a long physics step make a gradient cheap. The policy is ranked on the unchanged task.
TRAINING = {"control_rate": 50, "timestep": 0.01, "ground_effect": "none"}
FEATURES, HIDDEN, STARTS = 13, 16, 2048


class Trained(NamedTuple):
    controller: type
    compile_time: float  # s, with loading the task and drawing the starts
    training_time: float  # s


def act(where: dict[str, slice], mixing: np.ndarray, weights: list[jax.Array], observation: jax.Array) -> jax.Array:
    """Rotor commands from errors in the body frame, each scaled to about 1."""
    seen = {name: observation[span] for name, span in where.items()}
    w, x, y, z = seen["orientation"]
    forward = [1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)]
    left = [2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)]
    up = [2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)]
    to_body, turn = jnp.array([forward, left, up]), jnp.sin(seen["target_yaw"] - jnp.arctan2(forward[1], forward[0]))
    error, velocity = to_body @ (seen["target_position"] - seen["position"]), to_body @ seen["velocity"]
    features = jnp.hstack([error, 0.4 * velocity, 2 * to_body[:2, 2], 0.25 * seen["angular_velocity"], turn, 1.0])
    hidden, output, direct = weights
    return jnp.tanh((0.3 * jnp.tanh(features @ hidden) @ output + features @ direct) @ mixing - 0.2)


def train(updates: int = 250, environments: int = 32, horizon: int = 100, seed: int = 0) -> Trained:
    """Each update flies `environments` starts for `horizon` control steps, and descends the loss's exact gradient."""
    began, rng, env = time.perf_counter(), np.random.default_rng(seed), mjquad.load_jax("hover", TRAINING)
    allocation = env.task.vehicle.allocation  # so that the network's outputs are thrust, roll, pitch and yaw
    mixing = allocation / np.abs(allocation).max(1, keepdims=True) * [[1.0], [0.5], [0.5], [0.5]]
    policy = functools.partial(act, env.observation_slices, mixing)
    schedule = optax.warmup_cosine_decay_schedule(0.0, 0.06, updates // 20, updates)
    optimizer = optax.chain(optax.clip_by_global_norm(0.3), optax.adam(schedule, b1=0.7, b2=0.95))

    def loss(weights: list[jax.Array], start: Any) -> jax.Array:
        def step(carried: Any, _: None) -> tuple[Any, jax.Array]:
            state, observation, reward, _ = env.step(carried[0], policy(weights, carried[1]))
            truth = env.read(state)  # the reward is flat far from the goal, so the distance leads there
            distance = jnp.sqrt(1e-3 + jnp.sum((truth["position"] - truth["target_position"]) ** 2))
            return (state, observation), 0.2 * distance + 1e-3 * jnp.sum(truth["angular_velocity"] ** 2) - reward

        return jax.lax.scan(step, start, length=horizon)[1].mean()

    def update(weights: list[jax.Array], moments: Any, starts: Any, rows: jax.Array) -> tuple[Any, Any]:
        chosen = jax.tree.map(lambda leaf: leaf[rows], starts)
        gradient = jax.grad(lambda weights: jax.vmap(loss, (None, 0))(weights, chosen).mean())(weights)
        changes, moments = optimizer.update(gradient, moments)
        return optax.apply_updates(weights, changes), moments

    # A random key never gives one of the seeds that evaluate.
    starts = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(seed), STARTS))
    weights = jax.device_put([rng.normal(0, 0.3, (FEATURES, HIDDEN)), np.zeros((HIDDEN, 4)), np.zeros((FEATURES, 4))])
    moments, batches = optimizer.init(weights), rng.integers(STARTS, size=(updates, environments))
    compiled = jax.jit(update).lower(weights, moments, starts, batches[0]).compile()
    ready = time.perf_counter()
    for rows in batches:
        weights, moments = compiled(weights, moments, starts, rows)
    learned = jax.jit(functools.partial(policy, jax.device_get(weights)))
    return Trained(mjquad.as_controller(learned, like=env, name="gradient"), ready - began, time.perf_counter() - ready)


def main(updates: int = 250, seeds: int = 20, workers: int | None = None) -> dict[str, float]:
    """Prints and returns the mean `hover` scores of the policy and of `pid`."""
    trained = train(updates)
    print(f"Compiled in {trained.compile_time:.1f} s, and trained in {trained.training_time:.1f} s")
    board = mjquad.leaderboard(trained.controller, tasks=["hover"], controllers=["pid"], seeds=seeds, workers=workers)
    print(board)
    return {name: scores["hover"] for name, scores in board.scores.items()}


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
