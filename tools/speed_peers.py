"""The peers' side of tools/speed.py, which runs this in a process of its own. Its last line is JSON.

Each figure is simulated seconds a second, at 500 Hz physics and 100 Hz control where the peer allows.
"""

import contextlib
import json
import sys
from collections.abc import Callable
from typing import Any

import crazyflow  # first: it must set a variable before SciPy is imported
import jax
import numpy as np
from crazyflow.envs import ReachPosEnv
from timing import best_time


def _hovering() -> tuple[Any, Any]:
    sim, target = crazyflow.Sim(control=crazyflow.Control.state), np.zeros((1, 1, 16))
    target[..., :3], target[..., 12] = (0.5, 0.5, 0.8), 1.0  # a position, and a level quaternion
    return sim, target


def crazyflow_compiled() -> float:
    sim, target = _hovering()

    def episode() -> None:
        sim.reset()
        sim.state_control(target)
        sim.step(5000)
        jax.block_until_ready(sim.data)

    return 10 / best_time(episode)


def crazyflow_from_python() -> float:
    sim, target = _hovering()

    def episode() -> None:
        for _ in range(500):
            np.asarray(sim.data.states.pos)  # a controller has to look
            sim.state_control(target)
            sim.step(5)
        jax.block_until_ready(sim.data)

    return 5 / best_time(episode)


def crazyflow_environments(count: int) -> float:
    envs = ReachPosEnv(num_envs=count, freq=100)
    envs.reset(seed=0)
    actions = np.tile(0.5 * (envs.single_action_space.low + envs.single_action_space.high), (count, 1))

    def steps() -> None:
        for _ in range(50):
            jax.block_until_ready(envs.step(actions))

    return 0.5 * count / best_time(steps)


def udaan_slung() -> float:
    from udaan.models.quadrotor_cspayload import QuadrotorCsPayloadMujoco

    model = QuadrotorCsPayloadMujoco(cable_model="tendon", render=False)
    return 5 / best_time(lambda: model.simulate(5.0, payload_position=np.array([0.5, 0.5, 1.0])), repeats=3)


def rotorpy_environment() -> float:
    from rotorpy.vehicles.crazyflie_params import quad_params
    from rotorpy.vehicles.multirotor import Multirotor

    vehicle, command = Multirotor(quad_params), {"cmd_motor_speeds": np.full(4, 1788.5)}

    def steps() -> None:
        state = vehicle.initial_state
        for _ in range(100):
            state = vehicle.step(state, command, 0.01)

    return 1 / best_time(steps, repeats=3)


MEASURES: dict[str, Callable[[], float]] = {
    "crazyflow compiled": crazyflow_compiled,
    "crazyflow from Python": crazyflow_from_python,
    "crazyflow environment": lambda: crazyflow_environments(1),
    "crazyflow 4,096": lambda: crazyflow_environments(4096),
    "udaan": udaan_slung,
    "rotorpy": rotorpy_environment,
}

if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        figures = {name: measure() for name, measure in MEASURES.items()}
    print(json.dumps(figures))
