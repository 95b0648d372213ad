"""Trains the landing compensator as the paper does: fly landings, label them from the accelerometer, and fit.

It uses only what a controller has, which is its commands, its noisy observations and the nominal vehicle.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

from mjquad.baselines.super_twisting import Memory, rotor_height
from mjquad.baselines.super_twisting_dnn import CEILING, commanded_speeds
from mjquad.compiled import mlp
from mjquad.compiled.records import Floats
from mjquad.compiled.rotations import to_world
from mjquad.compiled.vectors import UP
from mjquad.control.controller import load_controller
from mjquad.control.nominal import nominal_of
from mjquad.errors import InputError
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.geometry import clearance, collision_shape
from mjquad.sim.flight import Flight
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.seeds import TUNING
from mjquad.tasks.spec import Task

SAMPLES, _FEWEST, _MOST = 48_000, 5000, 1_000_000
_BEYOND = 1.25  # the paper trains below 2 m, and extrapolates to 2.5 m
_STEPS = 5000
_CLEAR = 0.003  # m: nearer than this, the accelerometer may feel the floor itself


@dataclasses.dataclass(frozen=True)
class Landings:
    """Training samples: a row for each control step in the air."""

    inputs: Floats  # the compensator's five
    force: Floats  # upward, in weights
    altitude: Floats  # m


@dataclasses.dataclass(frozen=True)
class Training:
    """A compensator, the paper's polynomial in altitude fitted to the same flights, and other flights to test both."""

    network: Floats
    polynomial: np.polynomial.Polynomial
    samples: int
    test: Landings
    weight: float  # N
    ceiling: float  # of the training flights, m

    def estimates(self) -> dict[str, Floats]:
        """Each model's upward force on the test flights, (samples,) in weights. Inputs are not clipped."""
        network = mlp.evaluate(self.network, self.test.inputs)[:, 0]
        return {"network": network, "polynomial": self.polynomial(self.test.altitude)}

    @property
    def learned(self) -> bool:
        """Whether the network explains the test flights better than no compensation does."""
        return bool(np.square(self.estimates()["network"] - self.test.force).sum() < np.square(self.test.force).sum())

    def errors(self) -> dict[str, dict[str, float]]:
        """Each model's RMSE in N on the test flights, below and above `ceiling`, accelerometer noise included."""
        ranges = {"trained": self.test.altitude <= self.ceiling, "extrapolated": self.test.altitude > self.ceiling}
        return {
            name: {
                key: self.weight * float(np.sqrt(np.mean((f - self.test.force)[rows] ** 2)))
                for key, rows in ranges.items()
            }
            for name, f in self.estimates().items()
        }


def train_compensator(
    task: Task, samples: int = SAMPLES, seed: int = 0, progress: Callable[[int, int], None] = lambda done, total: None
) -> Training:
    """Fits the compensator to at least `samples` control steps of landings, with the task's vehicle and sensors."""
    from mjquad.learning.identification.spectral import fit_network

    if not task.landing or task.payload or task.plant != "rotors":
        raise InputError(f"{task.name} is not a landing on rotors without a payload, as task=landing is")
    if not _FEWEST <= samples <= _MOST:
        raise InputError(f"samples = {samples}: the compensator takes {_FEWEST:,} to {_MOST:,}")
    ceiling = max(CEILING * task.vehicle.rotors.radius, 4.0 * task.vehicle.standing_height)
    rng, total = np.random.default_rng(seed), samples + samples // 4
    flown = fly_landings(task, samples, (0.5 * ceiling, ceiling), rng, lambda done: progress(done, total))
    test = fly_landings(task, samples // 4, (_BEYOND * ceiling,) * 2, rng, lambda done: progress(samples + done, total))
    network = fit_network(flown.inputs, flown.force, seed, steps=min(samples // 10, _STEPS))
    polynomial = np.polynomial.Polynomial.fit(flown.altitude, flown.force, 5)
    return Training(network, polynomial, len(flown.force), test, task.mass * GRAVITY, ceiling)


def fly_landings(
    task: Task, samples: int, starts: tuple[float, float], rng: np.random.Generator, progress: Callable[[int], None]
) -> Landings:
    """Uncompensated landings from heights within `starts`, each with its own speed and drift, and a hop at the end."""
    rows: list[list[float]] = []
    idle = 0
    while len(rows) < samples:
        descent, radius = rng.uniform(2.0, 5.0), task.vehicle.rotors.radius
        hop = radius * rng.uniform((-1.0, -1.0, 0.5), (1.0, 1.0, 4.0))
        path = {
            "kind": "waypoints",
            "tracks": "feet",
            "times": np.cumsum([descent, *rng.uniform(0.8, 1.6, 2)]),
            "points": [[0.0, 0.0, 0.2 * radius], hop, [0.0, 0.0, -0.02]],
        }
        start = [*rng.uniform(-5.0, 5.0, 2) * radius, rng.uniform(*starts)]
        landing = load_task(task, {"reference": path, "start.position": start, "duration": descent + 6.0})
        flight = Flight(load_controller("super_twisting", landing, "default"), TUNING[rng.integers(2**40)])
        new = [row for row in _measure(flight) if row[-1] <= starts[1]]
        rows += new
        idle = 0 if len(new) >= 10 else idle + 1
        if idle == 10:
            raise InputError(f"super_twisting cannot fly {task.name}, so there are no landings to learn from")
        progress(min(len(rows), samples))
    table = np.array(rows)
    return Landings(table[:, :5], table[:, 5], table[:, 6])


def _measure(flight: Flight) -> list[list[float]]:
    """Flies until the first touch. The label is the vertical part of R (m a − f) / m g, with f the rotors' thrust."""
    task, rows = flight.task, []
    nominal, shape, memory = nominal_of(task), collision_shape(task), Memory(flight.instance.memory)
    observation = flight.simulation.episode.observation
    while not flight.done:
        flight.advance(1)
        if clearance(shape, observation) < _CLEAR:
            break
        thrust = sum(map(task.vehicle.rotors.thrust, observation.rotor_speed))
        force = to_world(observation.orientation, observation.accelerometer - thrust / task.mass * UP).z / GRAVITY
        inputs = rotor_height(memory, observation), *commanded_speeds(nominal, memory.command)
        rows.append([*inputs, force, observation.position.z])
    return rows
