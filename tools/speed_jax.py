"""The JAX environment beside crazyflow, for tools/speed.py, which runs this in a process of its own.

Both take rotor commands at 100 Hz over 500 Hz physics, in float32, under `scan`. mjquad also computes its reward,
observation and termination, and crazyflow only its physics. The last line is JSON: ns for one environment's step.
"""

import contextlib
import json
import sys
from collections.abc import Callable
from typing import Any

import crazyflow  # first: it must set a variable before SciPy is imported
import jax
import jax.numpy as jnp
import numpy as np
from crazyflow.sim import functional
from timing import best_time

import mjquad

COUNT, STEPS = 4096, 100
Rollout = tuple[Callable[[Any, Any], Any], Any, Any]  # (start, actions) to a number, and those two
_JITTER = np.random.default_rng(0).uniform(-0.01, 0.01, (STEPS, COUNT, 4)).astype(np.float32)


def ours(task: str) -> Rollout:
    env = mjquad.load_jax(task)

    def step(carry: Any, actions: Any) -> Any:
        state, observations, rewards, _ = jax.vmap(env.step)(carry[0], actions)
        return (state, observations), rewards

    def total(start: Any, actions: Any) -> Any:
        (_, observations), rewards = jax.lax.scan(step, start, actions)
        return rewards.sum() + observations.sum()

    trim = mjquad.run(task, "pid", overrides={"duration": 0.01}).signals["command"][0]
    return total, jax.vmap(env.reset)(jnp.arange(COUNT)), jnp.asarray(trim + _JITTER)


def theirs() -> Rollout:
    sim = crazyflow.Sim(n_worlds=COUNT, control=crazyflow.Control.rotor_vel)
    advance, speed = sim.build_step_fn(), 15_000.0  # rpm, about that of a hover
    states = sim.data.states.replace(pos=sim.data.states.pos + 5.0, rotor_vel=sim.data.states.rotor_vel + speed)

    def step(data: Any, speeds: Any) -> Any:
        data = advance(functional.rotor_vel_control(data, speeds), 5)
        return data, data.states.pos.sum()

    def total(start: Any, actions: Any) -> Any:
        return jax.lax.scan(step, start, actions)[1].sum()

    return total, sim.data.replace(states=states), jnp.asarray(speed * (1.0 + _JITTER[:, :, np.newaxis]))


def measure(total: Callable[[Any, Any], Any], *arguments: Any) -> list[float]:
    functions = jax.jit(total), jax.jit(jax.grad(total, 1))
    times = [best_time(lambda it=it: jax.block_until_ready(it(*arguments))) for it in functions]  # type: ignore[misc]
    return [1e9 * time / (COUNT * STEPS) for time in times]


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        figures = {"crazyflow": measure(*theirs())} | {task: measure(*ours(task)) for task in sys.argv[1:]}
    print(json.dumps(figures))
