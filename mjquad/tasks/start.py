"""The state that a seed draws to start from."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.compiled.rng import uniform, uniform_vec
from mjquad.compiled.rotations import from_euler
from mjquad.compiled.vectors import ZERO, Pair, Vec
from mjquad.model.episodes import either, parts
from mjquad.model.spec import ORIGIN, RADIANS, SPIN, THREE, TWO, Angles, NonNegative, Place, Spec, Spin, Tilt, Triple
from mjquad.physics.geometry import cable_motion, hang_payload
from mjquad.physics.state import Plant, State

if TYPE_CHECKING:
    from mjquad.tasks.spec import Task


class Spread(Spec):
    """Half-widths of the uniform ranges that a seed draws the start from, on each axis."""

    position: NonNegative = 0.0
    velocity: NonNegative = 0.0
    attitude: Annotated[NonNegative, RADIANS] = 0.0
    angular_velocity: Annotated[NonNegative, SPIN] = 0.0
    swing: Annotated[Tilt, Field(ge=0)] = 0.0


class Start(Spec):
    position: Triple | None = None  # on the reference unless given; for waypoints, (0, 0, 5)
    velocity: Triple | None = None  # the reference's, if it starts on it
    standing: bool = False  # on its feet below `position`, with the rotors stopped
    payload_position: Place | None = None  # where the load lies on the ground; it hangs unless this is given
    attitude: Angles = ORIGIN  # roll, pitch, yaw
    angular_velocity: Annotated[tuple[Spin, Spin, Spin], THREE] = ORIGIN
    swing: Annotated[tuple[Tilt, Tilt], TWO] = (0.0, 0.0)
    payload_clearance: NonNegative = 0.5  # a longer cable raises the start, so that the load hangs this high
    spread: Spread = Spread.model_construct()


class StartParams(Record):
    standing: int
    hanging: int  # whether a payload starts on a taut cable
    payload_position: Vec  # if it does not
    position: Vec
    velocity: Vec
    attitude: Vec
    angular_velocity: Vec
    swing: Pair
    spread: Spread


def start_params(task: "Task") -> StartParams:
    """The constants of a task's start."""
    start = task.start
    return StartParams(
        standing=start.standing,
        hanging=task.payload is not None and start.payload_position is None,
        payload_position=(
            *parts(either(start.payload_position, (0.0, 0.0))),
            task.payload.radius if task.payload else 0.0,
        ),
        position=task.start_position,
        velocity=task.start_velocity,
        attitude=start.attitude,
        angular_velocity=start.angular_velocity,
        swing=start.swing,
        spread=start.spread if task.randomize else Spread(),
    )


@inline
def draw_state(start: StartParams, plant: Plant, state: State, key: int) -> None:
    """A vehicle that stands is level and at rest, and varies only in place and heading."""
    free, spread = 0.0 if start.standing else 1.0, start.spread
    state.position = start.position + spread.position * uniform_vec(key, 0) * Vec(1.0, 1.0, free)
    state.velocity = free * (start.velocity + spread.velocity * uniform_vec(key, 1))
    state.orientation = from_euler((start.attitude + spread.attitude * uniform_vec(key, 2)) * Vec(free, free, 1.0))
    state.angular_velocity = free * (start.angular_velocity + spread.angular_velocity * uniform_vec(key, 3))
    state.payload_position, state.payload_velocity = start.payload_position, ZERO
    if start.hanging:
        state.swing = start.swing + spread.swing * Pair(uniform(key, 12), uniform(key, 13))
        state.swing_rate = Pair(0.0, 0.0)
        hang_payload(plant, state, cable_motion(state.swing, state.swing_rate)[0], ZERO)
