"""The linear-quadratic regulator of the Kane linearisation at hover, with the rotors' lag and integral action.

It regulates the error from the state that flatness asks for, taken in the frame of the wanted attitude, so that one
gain matrix serves along a fast path. Inputs are weighed as accelerations, so one set of weights serves any vehicle.
"""

import functools
import math
from typing import Annotated

import numpy as np

from mjquad.baselines.flatness import ahead, body_motion, carried_mass, flat
from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip
from mjquad.compiled.records import Floats, Record, elements, local
from mjquad.compiled.rotations import body_up, to_body
from mjquad.compiled.vectors import NO_WRENCH, UP, ZERO, Pair, Quat, Vec, Wrench, dot, norm
from mjquad.control.baseline import Baseline, Gain
from mjquad.control.nominal import Nominal, nominal_of
from mjquad.control.steering import (
    acting_wrench,
    attitude_error,
    load_hangs,
    steer,
    total_mass,
    wrench_for,
    wrench_inertia,
)
from mjquad.errors import InputError
from mjquad.kane.dynamics import Dynamics
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.geometry import cable_motion
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task

_MOST_TILT = 0.9  # rad, from the wanted attitude
_INTEGRAL_ERROR, _MOST_INTEGRAL = 0.1, 1.0  # the integrals see at most this error, and hold at most this


class Gains(Record):
    """The diagonal of Q, for errors in SI units, and of R. A thrust of 1 m/s² costs 1."""

    position: Annotated[float, Gain(30.0, 0.5, 2000.0)]
    height: Annotated[float, Gain(150.0, 5.0, 5000.0)]
    velocity: Annotated[float, Gain(5.0, 0.05, 200.0)]
    climb: Annotated[float, Gain(10.0, 0.1, 300.0)]
    tilt: Annotated[float, Gain(50.0, 1.0, 1e5)]
    yaw: Annotated[float, Gain(30.0, 1.0, 1000.0)]
    rate: Annotated[float, Gain(0.5, 0.005, 50.0)]
    swing: Annotated[float, Gain(200.0, 1.0, 2e4)]
    swing_rate: Annotated[float, Gain(10.0, 0.1, 1000.0)]
    integral: Annotated[float, Gain(0.3, 0.01, 300.0)]  # 1/s², times the weight of what is integrated
    height_integral: Annotated[float, Gain(0.3, 0.01, 300.0)]
    torque: Annotated[float, Gain(0.01, 1e-4, 1.0)]
    yaw_torque: Annotated[float, Gain(0.1, 3e-3, 10.0)]
    most_position_error: Annotated[float, Gain(1.0, 0.3, 4.0)]  # larger errors are seen as this, m
    most_velocity_error: Annotated[float, Gain(2.5, 1.0, 8.0)]
    latency: Annotated[float, Gain(0.005, 0.0, 0.03)]  # s by which the measured position is carried forward
    lead: Annotated[float, Gain(0.02, 0.0, 0.12)]  # s by which the feed-forward is taken early


class Error(Record):
    """The regulator's state: Kane's, less q_w and with the attitude as an angle, then the lag and the integrals."""

    position: Vec
    velocity: Vec
    attitude: Vec
    angular_velocity: Vec
    swing: Pair
    swing_rate: Pair
    acting: Wrench  # the wrench, as accelerations
    integral: Wrench  # of x, y, z and yaw; on an attitude task, of roll, pitch, z and yaw


SIZE, _ROLL = Error.size, Error.fields["attitude"].start


class Memory(Record):
    integral: Wrench
    matrices: Annotated[Floats, 2, 4, SIZE]  # K for the vehicle alone, and with its load hanging


@inline
def _within(v: Vec, most: float) -> Vec:
    return v * (most / max(norm(v), most))


@inline
def _feedback(k: Floats, state: Floats) -> Wrench:
    """K x, with the tilt that position and velocity ask for held within what can be flown."""
    travel = rest = NO_WRENCH
    for index in range(SIZE):
        term = state[index] * Wrench(k[0, index], k[1, index], k[2, index], k[3, index])
        if index < _ROLL:
            travel += term
        else:
            rest += term
    tilt = math.hypot(travel.roll / k[1, _ROLL], travel.pitch / k[2, _ROLL + 1])
    share = _MOST_TILT / max(tilt, _MOST_TILT)
    return rest + travel * Wrench(1.0, share, share, 1.0)


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """The wrench for one control step."""
    hanging, error = load_hangs(nominal, observation), local(Error)
    now, early = ahead(preview, nominal, observation, 0.0), ahead(preview, nominal, observation, gains.lead)
    load = carried_mass(nominal, observation, now)
    follow = 1.0 if hanging and nominal.tracks_payload else 0.0
    target = flat(nominal, now, load, ZERO, follow)
    force = flat(nominal, early, load, ZERO, follow).thrust
    thrust, wanted = steer(nominal, observation, force / total_mass(nominal) - GRAVITY * UP)
    rate, angular_acceleration = body_motion(early, observation.orientation)
    feed = wrench_for(nominal, observation, max(thrust, 0.0), angular_acceleration)

    # Torques act about the body's own axes, so errors are taken in the wanted attitude turned to the actual heading.
    error.attitude = -attitude_error(observation.orientation, wanted)
    half_turn = 0.5 * error.attitude.z
    frame = wanted * Quat(math.sqrt(max(1.0 - half_turn * half_turn, 0.0)), 0.0, 0.0, half_turn)
    offset = observation.position + gains.latency * observation.velocity - target.position
    drift = observation.velocity - target.velocity
    if nominal.tracks_attitude:
        offset, drift = offset * UP, drift * UP
    else:
        offset, drift = to_body(frame, offset), to_body(frame, drift)
    error.position, error.velocity = (
        _within(offset, gains.most_position_error),
        _within(drift, gains.most_velocity_error),
    )
    error.angular_velocity = observation.angular_velocity - rate
    cable, cable_rate = cable_motion(observation.swing, observation.swing_rate)
    swing, swing_rate = to_body(frame, cable - target.cable), to_body(frame, cable_rate - target.cable_rate)
    error.swing, error.swing_rate = Pair(swing.x, swing.y), Pair(swing_rate.x, swing_rate.y)
    inertia = wrench_inertia(nominal)
    error.acting = (acting_wrench(nominal, observation, feed) - feed) / inertia
    level = error.attitude if nominal.tracks_attitude else offset
    held = clip(Wrench(level.x, level.y, offset.z, error.attitude.z), -_INTEGRAL_ERROR, _INTEGRAL_ERROR)
    error.integral = memory.integral = clip(memory.integral + nominal.dt * held, -_MOST_INTEGRAL, _MOST_INTEGRAL)

    thrust, x, y, z = feed - inertia * _feedback(memory.matrices[int(hanging)], elements(error, 0, SIZE))
    # What the linear model cannot know: a tilt costs lift, and thrust that points the wrong way only does harm.
    aligned = dot(body_up(observation.orientation), body_up(wanted))
    return Wrench(thrust * max(aligned, 0.0) / max(aligned * aligned, 0.25), x, y, z)


@functools.lru_cache(maxsize=16)
def plant(scene: Scene, dt: float, attitude: bool) -> tuple[Floats, Floats, list[int]]:
    """(A, B) over one control period, and which of the entries of `Error` they are about."""
    from scipy.linalg import expm

    at = {name: list(range(SIZE)[field.span]) for name, field in Error.fields.items()}
    a, b = Dynamics(scene.vehicle, scene.payload).linearize()
    kept, scale = np.delete(np.arange(len(a)), 6), np.ones(len(a) - 1)
    scale[at["attitude"]] = 2.0  # a small angle is twice the quaternion's vector
    rigid = slice(len(kept))
    system = np.zeros((SIZE + 4, SIZE + 4))
    system[rigid, rigid] = scale[:, None] * a[np.ix_(kept, kept)] / scale
    push = scale[:, None] * b[kept] * [scene.mass, *scene.vehicle.moments]
    used = [*range(len(kept)), *at["integral"]]
    if scene.plant == "ideal":
        system[rigid, SIZE:] = push
    else:
        system[rigid, at["acting"]], used = push, used + at["acting"]
        system[at["acting"], at["acting"]] = -1 / scene.vehicle.rotors.time_constant
        system[at["acting"], range(SIZE, SIZE + 4)] = 1 / scene.vehicle.rotors.time_constant
    level = at["attitude" if attitude else "position"][:2]
    system[at["integral"], [*level, at["position"][2], at["attitude"][2]]] = 1.0
    if attitude:
        free = [*at["position"][:2], *at["velocity"][:2], *at["swing"], *at["swing_rate"]]
        used = [index for index in used if index not in free]
    step = expm(system * dt)
    return step[np.ix_(used, used)], step[used, SIZE:], used


def weights(gains: Gains, attitude: bool) -> tuple[Floats, Floats]:
    """The diagonals of Q and R."""
    level = gains.integral * (gains.tilt if attitude else gains.position)
    q = Error(
        position=(gains.position, gains.position, gains.height),
        velocity=(gains.velocity, gains.velocity, gains.climb),
        attitude=(gains.tilt, gains.tilt, gains.yaw),
        angular_velocity=gains.rate,
        swing=gains.swing,
        swing_rate=gains.swing_rate,
        integral=(level, level, gains.height_integral * gains.height, gains.height_integral * gains.yaw),
    )
    return q.buffer, np.array([1.0, gains.torque, gains.torque, gains.yaw_torque])


def design(gains: Gains, memory: Memory, task: Task) -> None:
    """Solves the discrete Riccati equation."""
    from scipy.linalg import solve_discrete_are

    attitude, scene = task.reference.tracks == "attitude", task.scene()
    q, r = weights(gains, attitude)
    r[1:] /= nominal_of(task).agility ** 4  # slow rotors would saturate, which a linear model cannot know
    if min(q.min(), r.min()) < 0 or not (r.all() and q[Error.fields["integral"].span].all()):
        raise InputError("lqr's weights must not be negative, and those on position, torque and integrals not zero")
    for slot in range(2 if task.payload else 1):
        a, b, used = plant(scene if slot else scene.model_copy(update={"payload": None}), task.dt, attitude)
        cost = solve_discrete_are(a, b, np.diag(q[used]), np.diag(r))
        memory.matrices[slot][:, used] = np.linalg.solve(np.diag(r) + b.T @ cost @ b, b.T @ cost @ a)


LQR = Baseline(
    "LQR from the Kane linearisation, with rotor lag and integral action",
    law,
    Gains,
    Memory,
    prepare=design,
    lookahead=lambda gains: gains.lead,
)
