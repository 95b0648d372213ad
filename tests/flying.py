"""Helpers that several test folders share."""

import json
from pathlib import Path

import numpy as np

from mjquad import cli

CASES = Path(__file__).parent / "cases"


class Trim:
    """Holds the nominal hover thrust, whatever happens."""

    action = "wrench"

    def __init__(self, info):
        self.thrust = 9.81 * (info.vehicle.mass + (info.payload.mass if info.payload else 0.0))

    def __call__(self, observation):
        return [self.thrust, 0.0, 0.0, 0.0]


def fly(env, policy):
    """Every time step of one episode."""
    steps = [env.reset()]
    while not steps[-1].last():
        steps.append(env.step(policy(steps[-1])))
    return steps


def stacked(steps, name):
    return np.array([step.observation[name] for step in steps])


def command(capsys, line, *more):
    """The exit status, standard output and standard error of a command line."""
    capsys.readouterr()
    status = cli.main([*line.split(), *map(str, more)])
    return status, *capsys.readouterr()


def document(capsys, line, *more):
    status, out, err = command(capsys, line, *more, "json=true")
    assert status == 0, err
    return json.loads(out)


def vehicle_text(mass=1.2, lag=0.03, layout="x", thrust_to_weight=2.2):
    """A sound vehicle file, scaled as real ones are."""
    arm = 0.19 * mass**0.42
    speed = 100.0 / (0.55 * arm)
    thrust = thrust_to_weight * mass * 9.81 / 4 / speed**2
    return f"""mass = {mass}
inertia = [{0.27 * mass * arm**2}, {0.29 * mass * arm**2}, {0.5 * mass * arm**2}]

[rotors]
layout = "{layout}"
arm = {arm}
radius = {0.55 * arm}
thrust_coefficient = {thrust}
torque_coefficient = {0.08 * arm * thrust}
max_speed = {speed}
time_constant = {lag}
"""
