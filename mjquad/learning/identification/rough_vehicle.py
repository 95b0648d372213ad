"""Reads a vehicle file that may hold only the mass and the geometry, and guesses the rest from its size."""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from mjquad import files
from mjquad.errors import InputError
from mjquad.model.rotors import Rotors
from mjquad.model.spec import Spec
from mjquad.model.vehicle import AIR_DENSITY, GRAVITY, VEHICLES, Mass, Vehicle

FLAT = 0.9  # Izz over Ixx + Iyy, of a frame that is nearly flat
_THRUST_TO_WEIGHT, _THRUST_COEFFICIENT = 2.5, 0.018  # the second is over ρ π R⁴ ω²
_PLACEHOLDERS = {
    "radius": 1.0,
    "thrust_coefficient": 1.0,
    "torque_coefficient": 1.0,
    "max_speed": 1.0,
    "time_constant": 0.1,
}
_FOUND_ANYWAY = ("inertia", "rotors.thrust_coefficient", "rotors.torque_coefficient")


class Rough(NamedTuple):
    vehicle: Vehicle
    guessed: frozenset[str] = frozenset()  # the dotted names of the fields that the file lacks
    notes: tuple[str, ...] = ()


class _Size(Spec):
    mass: Mass
    rotors: Rotors


def load_rough(name: files.Source, count: int | None = None) -> Rough:
    """A shipped vehicle or a TOML file. `count` is the number of rotors, if the file does not say.

    Inertia and coefficients that make no flyable vehicle are replaced by guesses, as the logs will decide them.
    """
    path = files.locate("vehicle", name, VEHICLES)
    given = {"name": path.stem, "rotors": {}, **files.read_toml(path)}
    if (
        count
        and isinstance(given["rotors"], dict)
        and not {"count", "positions", "spins", "axes"} & set(given["rotors"])
    ):
        given["rotors"] = {"count": count, **given["rotors"]}
    try:
        return _completed(given, path, ())
    except InputError as error:
        try:
            rough = _completed(given, path, _FOUND_ANYWAY)
        except InputError:
            raise error from None
        return rough._replace(notes=(f"Guessed the inertia and the rotors' coefficients, because of {error}.",))


def _completed(given: dict[str, Any], source: object, ignored: tuple[str, ...]) -> Rough:
    data = copy.deepcopy(given)
    if not isinstance(rotors := data["rotors"], dict):
        raise InputError(f"{source}: rotors should be a table of keys and values")
    for name in ignored:
        (rotors if "." in name else data).pop(name.rpartition(".")[2], None)
    geometry = {
        key: it for key, it in rotors.items() if key in ("count", "layout", "arm", "positions", "axes", "spins")
    }
    size = _Size.parse(
        {"rotors": _PLACEHOLDERS | geometry} | {key: data[key] for key in {"mass"} & set(data)}, source, True
    )
    mass, plan = size.mass, size.rotors.hubs[:, :2] - size.rotors.hubs[:, :2].mean(axis=0)
    gaps = np.linalg.norm(plan[:, np.newaxis] - plan, axis=-1)
    if not gaps.any():
        raise InputError(f"{source}: rotors.positions puts every rotor at one place")

    def number(key: str, guess: float) -> float:
        """The file's own, if it can be one; the vehicle's parser names any that cannot."""
        value = rotors.get(key, guess)
        return float(value) if isinstance(value, int | float) and 0 < value < 1e9 else guess

    radius, top = number("radius", 0.4 * float(gaps[gaps > 0].min())), _THRUST_TO_WEIGHT * mass * GRAVITY / len(plan)
    thrust = number("thrust_coefficient", _THRUST_COEFFICIENT * AIR_DENSITY * math.pi * radius**4)
    speed = number("max_speed", math.sqrt(top / thrust))
    thrust = number("thrust_coefficient", top / speed**2)
    guesses = {"radius": radius, "max_speed": speed, "thrust_coefficient": thrust}
    guesses |= {"torque_coefficient": 0.15 * radius * thrust, "time_constant": 0.05}
    guessed = {f"rotors.{key}" for key in guesses if key not in rotors} | ({"inertia"} - set(data))
    pitch, roll = 0.55 * mass * (plan**2).mean(axis=0)
    data = {"inertia": [roll, pitch, FLAT * (roll + pitch)], **data, "rotors": guesses | rotors}
    return Rough(Vehicle.parse(data, source, check_units=True), frozenset(guessed))
