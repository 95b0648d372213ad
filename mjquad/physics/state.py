"""The records that pass between an engine and the task layer. Vectors are in the world frame unless they say."""

import enum
import math
from typing import Annotated, Protocol

from numba import types

from mjquad.compiled.records import Floats, Record
from mjquad.compiled.vectors import Four, Pair, Quat, Vec
from mjquad.model.scene import Scene
from mjquad.model.vehicle import AIR_DENSITY, GRAVITY


class Status(enum.IntEnum):
    """How an episode stands. Its name in lower case is a run's status."""

    FLYING = 0
    OK = 1
    CRASHED = 2
    DIVERGED = 3  # the integration became unstable
    # Where the Kane engine's equations stop being true:
    CONTACT = 4
    SLACK = 5
    SINGULAR = 6  # the cable lay along y, where its two angles cannot describe it


# As plain integers, for compiled code.
FLYING, OK, CRASHED, DIVERGED, CONTACT, SLACK, SINGULAR = map(int, Status)


class Plant(Record):
    """The true parameters of one episode's vehicle and payload."""

    mass: float
    inertia: Vec
    ideal: float  # 1 for the ideal plant; a float, as the record is stored in the MJCF
    thrust_coefficient: float
    roll_arm: Four  # each rotor's torque for one newton of its thrust
    pitch_arm: Four
    yaw_arm: Four
    rotor_momentum: Four  # each rotor's angular momentum about body z for one rad/s
    time_constant: float
    body_drag: float  # N / (m/s)²
    rotor_drag: float  # N / (m/s), for each rad/s of summed rotor speed
    angular_drag: float
    payload_mass: float  # zero without a payload
    cable_length: float
    payload_drag: float  # N / (m/s)²
    hook: Vec  # body frame


class CollisionShape(Record):
    """The parts that can touch the ground, in the body frame."""

    reach: float  # no part is further from the centre of mass
    foot_radius: float
    rotor_radius: float
    payload_radius: float
    feet: Annotated[Floats, 4, 3]
    hubs: Annotated[Floats, 4, 3]


class ExternalLoads(Record):
    """What acts on the plant from outside, held over a control step. All zero is still air and sound rotors."""

    wind: Vec
    force: Vec
    payload_force: Vec
    torque: Vec  # body frame
    rotor_loss: Four  # the fraction of each rotor's thrust that is lost


class Measurement(Record):
    """All that a sensor can report."""

    position: Vec
    velocity: Vec
    orientation: Quat
    angular_velocity: Vec  # body frame
    rotor_speed: Four
    accelerometer: Vec  # specific force, body frame
    payload_position: Vec
    payload_velocity: Vec
    swing: Pair  # (α, β): the payload hangs at l (sin α cos β, sin β, −cos α cos β) from the hook
    swing_rate: Pair


class State(Measurement):
    """The truth at one instant."""

    tension: float


class World(Record):
    """An engine reads the plant, the surroundings and the control, and writes the state and any fault."""

    plant: Plant
    external: ExternalLoads
    control: Four  # rotor speed commands in rad/s, or the ideal plant's wrench
    marker: Vec  # where the scene shows the target
    state: State
    standing: int  # whether the episode starts on its feet
    fault: int  # a Status
    peak_tension: float  # over the physics steps of the last control step: a snap is shorter than one
    # The latest angular and swing accelerations, which the Kane engine carries from step to step.
    turning: Vec
    swinging: Pair


# advance(address of the engine's own data, world, physics steps). With no steps it only brings the state up to date.
ADVANCE = types.void(types.int64, World.numba_type, types.int64)


class Engine(Protocol):
    """What moves one `World`."""

    contact: bool  # whether it models the ground and a slack cable
    advance: int  # the address of an ADVANCE function

    @property
    def handle(self) -> Record:
        """That function's own data."""

    def start(self, world: World) -> None:
        """Takes up a new episode's plant and starting state, and forgets the last episode."""


def nominal_plant(scene: Scene) -> Plant:
    vehicle, rotors = scene.vehicle, scene.vehicle.rotors
    hover_speed = math.sqrt(vehicle.mass * GRAVITY / (4 * rotors.thrust_coefficient))
    _, roll_arm, pitch_arm, yaw_arm = rotors.allocation
    plant = Plant(
        mass=vehicle.mass,
        inertia=vehicle.inertia,
        ideal=scene.plant == "ideal",
        thrust_coefficient=rotors.thrust_coefficient,
        roll_arm=roll_arm,
        pitch_arm=pitch_arm,
        yaw_arm=yaw_arm,
        rotor_momentum=[rotors.inertia * spin for spin in rotors.spins],
        time_constant=rotors.time_constant,
        body_drag=0.5 * AIR_DENSITY * vehicle.drag.area,
        rotor_drag=vehicle.drag.rotor * vehicle.mass / (4 * hover_speed),
        angular_drag=vehicle.drag.angular,
        hook=Vec(*vehicle.hook),
    )
    if payload := scene.payload:
        plant.payload_mass, plant.cable_length = payload.mass, payload.cable_length
        plant.payload_drag = 0.5 * AIR_DENSITY * payload.drag_coefficient * math.pi * payload.radius**2
    return plant


def outline(scene: Scene) -> CollisionShape:
    vehicle, rotors = scene.vehicle, scene.vehicle.rotors
    return CollisionShape(
        reach=max(math.hypot(*point) for point in (*vehicle.feet, *rotors.hubs)) + rotors.radius + vehicle.foot_radius,
        foot_radius=vehicle.foot_radius,
        rotor_radius=rotors.radius,
        payload_radius=scene.payload.radius if scene.payload else 0.0,
        feet=vehicle.feet,
        hubs=rotors.hubs,
    )
