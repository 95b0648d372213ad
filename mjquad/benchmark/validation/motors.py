"""From commands to rotor speeds on both engines: the thrust curve, idle, the delay, the battery and the lag.

These laws are stated here a second time, from the vehicle's declaration.
"""

import itertools
import math

import numpy as np
from scipy.optimize import brentq

from mjquad.benchmark.validation.check import Check
from mjquad.benchmark.validation.reference import hover_speed, polynomial
from mjquad.benchmark.validation.rig import HEIGHT
from mjquad.compiled.records import Floats
from mjquad.model.scene import Scene
from mjquad.sim.engines import ENGINES, make_engine
from mjquad.sim.simulation import Simulation
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.spec import Task

BOUND, DURATION = 1e-9, 0.6


def check_motors(scene: Scene, control_rate: float, seed: int = 0) -> list[Check]:
    """Under random commands, among which some are to stop."""
    free = {"payload": None, "integrator": "implicitfast", "termination.distance": None, "termination.tilt": None}
    held = {"start.position": (0, 0, HEIGHT), "duration": DURATION + 1 / control_rate, "control_rate": control_rate}
    task = load_task("hover", {**dict(scene), **free, **held})
    random = np.random.default_rng(seed)
    commands = random.uniform(-1.0, 1.0, (task.steps, 1)) * np.ones(scene.controls)
    commands[random.uniform(size=task.steps) < 0.1] = -1.0
    errors = []
    for engine in ENGINES:
        simulation = Simulation(task, make_engine(engine, task))
        simulation.reset(seed)
        state, first = simulation.episode.world.state, np.array(simulation.episode.command[: scene.controls])
        expected = _expected(task, np.array(state.rotor_speed[: scene.controls]), state.voltage, first, commands)
        for command, (speeds, voltage) in zip(commands, expected, strict=True):
            simulation.step(command)
            errors.append(np.abs(state.rotor_speed[: scene.controls] - speeds).max() / scene.vehicle.rotors.max_speed)
            errors.append(abs(state.voltage - voltage) / max(voltage, 1.0))
    note = f"{task.steps} random commands, both engines"
    return [
        Check("closed forms", "rotor speeds" + " and voltage" * bool(scene.battery), np.max(errors), BOUND, note=note)
    ]


def _asked(task: Task, command: float) -> float:
    """The speed at which a rotor gives the thrust that a command stands for."""
    rotors = task.vehicle.rotors
    thrust = polynomial(rotors.thrust_coefficient, rotors.max_speed)
    wanted = 0.5 * (command + 1.0) * thrust(rotors.max_speed)
    speed = brentq(lambda at: thrust(at) - wanted, 0.0, 1.001 * rotors.max_speed) if wanted > 0.0 else 0.0
    return max(speed, rotors.idle_speed)


def _expected(
    task: Task, speeds: Floats, voltage: float, first: Floats, commands: Floats
) -> list[tuple[Floats, float]]:
    """The speeds and the voltage after each step, from those at the start, where the command has long been `first`."""
    rotors, battery, rows = task.vehicle.rotors, task.battery, []
    whole, part = divmod(round(rotors.delay / task.dt, 5), 1.0)
    history, charge = np.vstack([[first] * (int(whole) + 1), commands]), battery.charge if battery else 0.0
    for older, newer in itertools.pairwise(history[: len(commands) + 1]):
        asked = np.array([_asked(task, command) for command in part * older + (1.0 - part) * newer])
        if battery:
            share = voltage / (battery.full - battery.sag)
            limited = np.minimum(asked, share * rotors.max_speed)
            asked = limited if battery.compensated else np.minimum(share * asked, rotors.max_speed)
        speeds = asked + (speeds - asked) * math.exp(-task.dt / rotors.time_constant)
        if battery:
            load = float(np.mean((speeds / hover_speed(task.vehicle)) ** 3))
            charge -= load * task.dt / battery.endurance
            at_rest = battery.empty + (battery.full - battery.empty) * charge + 20.0 * battery.empty * min(charge, 0.0)
            voltage = max(at_rest - battery.sag * load, 0.0)
        rows.append((speeds, voltage))
    return rows
