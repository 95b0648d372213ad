"""What a seed draws before the flight: the true plant and the starting state."""

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.compiled.rng import uniform, uniform_vec
from mjquad.compiled.rotations import from_euler
from mjquad.compiled.vectors import ZERO, Pair, Vec
from mjquad.physics.geometry import hang_payload
from mjquad.physics.state import Plant, State
from mjquad.tasks.spec import Task


class Starts(Record):
    standing: int
    lying: int  # whether the payload starts on the ground
    payload_position: Vec
    position: Vec
    velocity: Vec
    attitude: Vec
    angular_velocity: Vec
    swing: Pair
    position_spread: float
    velocity_spread: float
    attitude_spread: float
    angular_velocity_spread: float
    swing_spread: float


class Mismatches(Record):
    mass: float
    inertia: float
    thrust: float
    motor_lag: float
    payload_mass: float
    cable_length: float


def starts_of(task: Task) -> Starts:
    start = task.start
    return Starts(
        standing=start.standing,
        lying=start.payload_position is not None,
        payload_position=(*(start.payload_position or (0.0, 0.0)), task.payload.radius if task.payload else 0.0),
        position=task.start_position,
        velocity=task.start_velocity,
        **{name: getattr(start, name) for name in ("attitude", "angular_velocity", "swing")},
        **{f"{name}_spread": task.randomize * spread for name, spread in start.spread},
    )


def mismatches_of(task: Task) -> Mismatches:
    return Mismatches(**{name: task.randomize * fraction for name, fraction in task.mismatch})


@inline
def draw_plant(mismatches: Mismatches, plant: Plant, key: int) -> float:
    """Turns a nominal plant into a true one, and returns its thrust over the nominal thrust."""
    strength = 1.0 + mismatches.thrust * uniform(key, 0)
    plant.thrust_coefficient *= strength
    plant.mass *= 1.0 + mismatches.mass * uniform(key, 1)
    plant.inertia *= 1.0 + mismatches.inertia * uniform(key, 2)  # one factor, so that the body stays possible
    plant.time_constant *= 1.0 + mismatches.motor_lag * uniform(key, 3)
    plant.payload_mass *= 1.0 + mismatches.payload_mass * uniform(key, 4)
    plant.cable_length *= 1.0 + mismatches.cable_length * uniform(key, 5)
    return strength


@inline
def draw_state(starts: Starts, plant: Plant, state: State, key: int) -> None:
    """A vehicle that stands is level and at rest, and varies only in place and heading."""
    free = 0.0 if starts.standing else 1.0
    state.position = starts.position + starts.position_spread * uniform_vec(key, 0) * Vec(1.0, 1.0, free)
    state.velocity = free * (starts.velocity + starts.velocity_spread * uniform_vec(key, 1))
    attitude = starts.attitude + starts.attitude_spread * uniform_vec(key, 2)
    state.orientation = from_euler(attitude * Vec(free, free, 1.0))
    state.angular_velocity = free * (starts.angular_velocity + starts.angular_velocity_spread * uniform_vec(key, 3))
    if starts.lying:
        state.payload_position, state.payload_velocity = starts.payload_position, ZERO
    elif plant.payload_mass > 0.0:
        state.swing = starts.swing + starts.swing_spread * Pair(uniform(key, 12), uniform(key, 13))
        state.swing_rate = Pair(0.0, 0.0)
        hang_payload(plant, state)
