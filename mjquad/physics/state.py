"""The records that pass between an engine and the task. Vectors are in the world frame unless they say."""

import enum
import functools
import math
from typing import Any, Protocol

import numpy as np
from numba import types

from mjquad.compiled.records import Floats, Record, Shared
from mjquad.compiled.vectors import Inertia, Pair, PerRotor, Quat, Vec
from mjquad.model.curves import Curve, curve_of
from mjquad.model.episodes import either, has_elements, is_set, parts, plain
from mjquad.model.mixer import RotorWrenches, rotor_wrenches
from mjquad.model.scene import Scene
from mjquad.model.vehicle import AIR_DENSITY, GRAVITY, Drag


class Status(enum.IntEnum):
    """How an episode stands. Its name in lower case is a run's status."""

    FLYING = 0
    OK = 1
    CRASHED = 2
    DIVERGED = 3  # the integration became unstable
    # Where the Kane engine's equations stop being true:
    CONTACT = 4
    SLACK = 5


# As plain integers, for compiled code.
FLYING, OK, CRASHED, DIVERGED, CONTACT, SLACK = map(int, Status)


class Airframe(Record):
    """What mismatch leaves as it is. It is stored in the MJCF, as floats."""

    ideal: Shared  # 1 for the ideal plant
    slung: Shared  # 1 with a payload
    tilted: Shared  # 1 if a rotor pushes sideways
    rotor_count: Shared
    present: PerRotor  # 1 for each rotor
    rotors: RotorWrenches
    forward: PerRotor  # the part of each thrust that lies along body x
    left: PerRotor
    momentum: PerRotor  # each rotor's angular momentum along its axis, for one rad/s
    # The rest is read only if the vehicle is `detailed`: it has more than square laws and equal drag on its axes.
    detailed: Shared
    spins_up: Shared  # 1 if the body feels the torque that changes a rotor's speed
    levers: RotorWrenches  # without the reaction torque
    spins: PerRotor
    strength: PerRotor  # 1 + trim
    thrust_curve: Curve  # both over the nominal `thrust_coefficient`
    torque_curve: Curve
    inflow: float  # likewise, the thrust lost for each rad/s and each m/s along the axis
    body_drag: Vec  # on each body axis, over the plant's
    rotor_drag: Vec
    angular_drag: Vec


class Plant(Record):
    """The true parameters of one episode's vehicle and payload."""

    mass: float
    inertia: Inertia
    inverse_inertia: Inertia
    thrust_coefficient: float  # thrust over speed squared; of a curve, in hover
    time_constant: float
    body_drag: float  # N / (m/s)². Each drag is that of the axis with the most
    rotor_drag: float  # N / (m/s), for each rad/s of summed rotor speed
    angular_drag: float
    payload_mass: float  # zero without a payload
    cable_length: float
    payload_drag: float  # N / (m/s)²
    hook: Vec  # body frame


class ExternalLoads(Record):
    """What acts on the plant from outside, held over a control step. All zero is still air and sound rotors."""

    wind: Vec
    force: Vec
    payload_force: Vec
    torque: Vec  # body frame
    rotor_loss: PerRotor  # the fraction of each rotor's thrust that is lost


class Measurement(Record):
    """All that a sensor can report."""

    position: Vec
    velocity: Vec
    orientation: Quat
    angular_velocity: Vec  # body frame
    rotor_speed: PerRotor
    accelerometer: Vec  # specific force, body frame
    payload_position: Vec
    payload_velocity: Vec
    swing: Pair  # (α, β): the payload hangs at l (sin α cos β, sin β, −cos α cos β) from the hook
    swing_rate: Pair
    voltage: float  # of the battery


class State(Measurement):
    """The truth at one instant."""

    tension: float
    charge: float  # the share of the battery's that is left


class World(Record):
    """An engine reads the plant, the external loads and the control, and writes the state and any fault."""

    plant: Plant
    external: ExternalLoads
    control: PerRotor  # rotor speed commands in rad/s, or the ideal plant's wrench
    marker: Vec  # where the scene shows the target
    state: State
    standing: int  # whether the episode starts on its feet
    fault: int  # a Status
    peak_tension: float  # over the physics steps of the last control step: a snap is shorter than one
    # What the Kane engine carries from step to step.
    catch_up: float  # the share of a rotor's lag that one physics step makes up
    angular_acceleration: Vec
    cable: Vec  # the unit vector from the hook to the payload
    cable_rate: Vec
    cable_acceleration: Vec


# advance(address of the engine's own data, address of a world, physics steps). With no steps it takes up the state.
ADVANCE = types.void(types.int64, types.int64, types.int64)


class Engine(Protocol):
    """What moves one `World`."""

    @property
    def handle(self) -> "EngineHandle":
        """Its data for compiled code."""

    def start(self, world: World) -> None:
        """Takes up a new episode's plant and starting state, and forgets the last episode."""

    def reshaped(self, scene: Scene, kane_model: Any) -> "Engine":
        """The engine for a scene that differs only in its numbers, whose `KaneModel` this is. This one is spent."""


class EngineHandle(Record):
    """The start of each engine's own data."""

    advance: int  # the address of an ADVANCE function
    contact: int  # whether it models the ground and a slack cable


SYMMETRIC = [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]  # the rows and columns of an `Inertia`'s elements


def packed(matrix: Floats) -> Inertia:
    """A symmetric (3, 3) matrix."""
    return Inertia(*parts(matrix[..., *SYMMETRIC]))


def airframe_of(scene: Scene) -> Airframe:
    """Of a scene's vehicle."""
    rotors = scene.vehicle.rotors
    forward, left = rotors.directions[..., 0], rotors.directions[..., 1]
    return Airframe(
        ideal=scene.plant == "ideal",
        slung=scene.payload is not None,
        tilted=is_set(*parts(forward), *parts(left)),
        rotor_count=rotors.count,
        present=np.ones(rotors.count),
        rotors=rotor_wrenches(scene.vehicle.allocation),
        forward=forward,
        left=left,
        momentum=np.multiply.outer(rotors.inertia, rotors.spins),
        **_details(scene),
    )


def _most(drag: Drag, name: str) -> Any:
    return plain(functools.reduce(np.maximum, drag.along_axes(name)))


def _details(scene: Scene) -> dict[str, Any]:
    vehicle, rotors, drag = scene.vehicle, scene.vehicle.rotors, scene.vehicle.drag
    own = rotors.curved, rotors.acceleration_torque, rotors.inflow, rotors.trim is not None
    if not is_set(*own, *(has_elements(value) for _, value in drag)):
        return {}
    unit, names = rotors.square_law(vehicle.mass * GRAVITY)[0], {"body": "area", "rotor": "rotor", "angular": "angular"}
    return {
        "detailed": True,
        "spins_up": rotors.acceleration_torque and scene.plant == "rotors",
        "levers": rotor_wrenches(rotors.allocation(vehicle.centre_of_mass, 0.0)),
        "spins": rotors.spins,
        "strength": np.add(1.0, either(rotors.trim, np.zeros(rotors.count))),
        "thrust_curve": curve_of(rotors.thrust_coefficient, rotors.max_speed, unit),
        "torque_curve": curve_of(rotors.torque_coefficient, rotors.max_speed, unit),
        "inflow": rotors.inflow * vehicle.hover_speed,
    } | {f"{part}_drag": drag.along_axes(name) / (_most(drag, name) + 1e-300) for part, name in names.items()}


def nominal_plant(scene: Scene) -> Plant:
    """The plant as it is declared, with no mismatch."""
    vehicle, rotors, load = scene.vehicle, scene.vehicle.rotors, {}
    if payload := scene.payload:
        drag = 0.5 * AIR_DENSITY * payload.drag_coefficient * math.pi * payload.radius**2
        load = {"payload_mass": payload.mass, "cable_length": payload.cable_length, "payload_drag": drag}
    return Plant(
        mass=vehicle.mass,
        inertia=packed(vehicle.inertia_matrix),
        inverse_inertia=packed(np.linalg.inv(vehicle.inertia_matrix).astype(float)),
        thrust_coefficient=rotors.square_law(vehicle.mass * GRAVITY)[0],
        time_constant=rotors.time_constant,
        body_drag=0.5 * AIR_DENSITY * _most(vehicle.drag, "area"),
        rotor_drag=_most(vehicle.drag, "rotor") * vehicle.mass / (rotors.count * vehicle.hover_speed),
        angular_drag=_most(vehicle.drag, "angular"),
        hook=vehicle.hook_offset,
        **load,
    )
