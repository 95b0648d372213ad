"""Nonlinear model-predictive control on the generated Kane equations, with each rotor's command held within its limits.

At every control step it estimates the disturbances from its last prediction's error, shifts its plan, and takes one
Gauss-Newton step on a horizon of 18 intervals that grow from 20 to 150 ms, about 1.5 s in all.
"""

import math
from typing import Annotated

import numpy as np

from mjquad.baselines import mpc_model, mpc_solver
from mjquad.baselines.flatness import ahead, body_motion, flat
from mjquad.baselines.mpc_model import NO_COMMAND, STATES, Point, Residual, States, command_near, drive
from mjquad.baselines.mpc_solver import NODES, Problem
from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip_axes
from mjquad.compiled.records import Floats, Record, assign, local, view
from mjquad.compiled.rotations import body_up, from_euler, pointing
from mjquad.compiled.vectors import (
    NO_WRENCH,
    UP,
    ZERO,
    Pair,
    PerQuadRotor,
    Vec,
    Wrench,
    dot,
    norm,
    resized,
    times,
    with_torque,
)
from mjquad.control.baseline import Baseline, Gain
from mjquad.control.nominal import Nominal, hover_wrench, nominal_of
from mjquad.control.steering import acting_wrench, attitude_error, feasible_lift, load_hangs, total_mass
from mjquad.kane.engine import kane_model
from mjquad.model.mixer import allocation_of, shares
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.geometry import cable_motion
from mjquad.physics.state import nominal_plant
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task

_FIRST_ITERATIONS = 12
_GOOD_ENOUGH = 1e-5  # a plan that costs less is within about 0.2 mm of the reference, and is left as it is
_FAR = 2.5  # m: a target further off is planned for as if it were this far
_MOST_SURPRISE = 3.0 * GRAVITY  # m/s²: a cable's snap or a landing's jolt is over before it could be answered


class Gains(Record):
    """Weights on squared errors in SI units. A thrust of 1 m/s² costs 1."""

    position: Annotated[float, Gain(300.0, 1.0, 2e4)]
    height: Annotated[float, Gain(400.0, 10.0, 2e4)]
    velocity: Annotated[float, Gain(8.0, 0.1, 300.0)]
    tilt: Annotated[float, Gain(20.0, 0.5, 2000.0)]
    yaw: Annotated[float, Gain(60.0, 3.0, 2000.0)]
    rate: Annotated[float, Gain(0.5, 0.001, 30.0)]
    torque: Annotated[float, Gain(0.01, 3e-4, 0.3)]
    yaw_torque: Annotated[float, Gain(0.1, 3e-3, 3.0)]
    terminal: Annotated[float, Gain(0.5)]  # s that the last node stands for
    force_filter: Annotated[float, Gain(5.0, 0.3, 60.0)]  # the disturbance estimates' corners, rad/s
    torque_filter: Annotated[float, Gain(8.0, 0.5, 200.0)]
    latency: Annotated[float, Gain(0.005, 0.0, 0.03)]  # s by which the measured state is carried forward
    lead: Annotated[float, Gain(0.002, 0.0, 0.02)]  # and the reference
    load_position: Annotated[float, Gain(30.0, 1.0, 2e4)]
    load_velocity: Annotated[float, Gain(60.0, 0.3, 3000.0)]
    swing: Annotated[float, Gain(1000.0, 3.0, 1e5)]
    load_filter: Annotated[float, Gain(8.0, 0.3, 100.0)]
    load_memory: Annotated[float, Gain(0.3, 0.01, 10.0)]  # s for which a push on the load is expected to last
    follow: Annotated[float, Gain(0.5, 0.0, 1.0)]  # how far the vehicle gives way to keep the load on its path


class Memory(Record):
    started: int
    last: Point
    command: PerQuadRotor
    force_estimate: Vec
    torque_estimate: Vec
    load_force_estimate: Vec
    problem: Problem


@inline
def _measure(memory: Memory, nominal: Nominal, observation: Observation, point: Point) -> None:
    point.position, point.velocity = observation.position, observation.velocity
    point.angular_velocity, q, before = observation.angular_velocity, observation.orientation, memory.last.orientation
    point.orientation = -q if q.w * before.w + q.x * before.x + q.y * before.y + q.z * before.z < 0.0 else q
    still, hanging = Pair(0.0, 0.0), load_hangs(nominal, observation)
    point.swing, point.swing_rate = (observation.swing, observation.swing_rate) if hanging else (still, still)
    point.acting = memory.command
    if not nominal.ideal:
        acting = shares(memory.problem.model.nominal.allocation, acting_wrench(nominal, observation, NO_WRENCH))
        point.acting = resized(2.0 * acting - 1.0, NO_COMMAND)


@inline
def _estimate(gains: Gains, memory: Memory, nominal: Nominal, now: Point) -> None:
    """Moves each disturbance toward what would have made the last step's prediction right."""
    model, expected, dt = memory.problem.model, local(Point), nominal.dt
    model.external.payload_force = memory.load_force_estimate
    acted = now.acting if nominal.ideal else 0.5 * (now.acting + memory.last.acting)
    mpc_model.coast(model, memory.last, drive(model, acted), dt, expected)
    surprise = clip_axes((now.velocity - expected.velocity) / dt, _MOST_SURPRISE)
    angular_acceleration = (now.angular_velocity - expected.angular_velocity) / dt
    swing_change = cable_motion(now.swing, now.swing_rate)[1] - cable_motion(expected.swing, expected.swing_rate)[1]
    # Along the cable the two bodies cannot be told apart, and the vehicle's estimate takes it all.
    cable, load = cable_motion(now.swing, now.swing_rate)[0], model.plant.payload_mass
    on_load = load * clip_axes(surprise + nominal.cable_length * swing_change / dt, _MOST_SURPRISE)
    across = on_load - dot(on_load, cable) * cable
    memory.force_estimate += (1.0 - math.exp(-gains.force_filter * dt)) * (nominal.mass * surprise + on_load - across)
    memory.torque_estimate += (1.0 - math.exp(-gains.torque_filter * dt)) * times(nominal.inertia, angular_acceleration)
    estimate = memory.load_force_estimate + (1.0 - math.exp(-gains.load_filter * dt)) * across
    memory.load_force_estimate = Vec(estimate.x, estimate.y, 0.0)


@inline
def _set_aims(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> None:
    problem, seconds, load = memory.problem, 0.0, memory.problem.model.plant.payload_mass
    gap = observation.position - observation.target_position
    nearer = ZERO if nominal.tracks_attitude else gap * (1.0 - _FAR / max(norm(gap), _FAR))
    follow = 1.0 if nominal.tracks_payload else gains.follow
    for k in range(NODES + 1):
        stage, motion = problem.stages[k], ahead(preview, nominal, observation, seconds + gains.lead)
        stage.payload_force = memory.load_force_estimate * math.exp(-seconds / gains.load_memory)
        target = flat(nominal, motion, load, stage.payload_force, follow)
        force = target.thrust - memory.force_estimate
        lift = feasible_lift(nominal, force / total_mass(nominal) - GRAVITY * UP)
        wanted = from_euler(observation.target_attitude) if nominal.tracks_attitude else pointing(lift, motion.yaw)
        rate, angular_acceleration = body_motion(motion, wanted)
        thrust = force.z / body_up(wanted).z if nominal.tracks_attitude else dot(force, body_up(wanted))
        torque = times(nominal.inertia, angular_acceleration) - memory.torque_estimate
        command = command_near(problem.model, with_torque(thrust, torque))
        mpc_model.set_aim(stage.aim, target, wanted, rate, command)
        stage.aim.position += nearer
        seconds += stage.h


@inline
def _shift(problem: Problem, dt: float) -> None:
    """Moves each node of the plan one control step along it."""
    for k in range(NODES):
        share, node, after = dt / problem.stages[k].h, problem.plan.nodes[k], problem.plan.nodes[k + 1]
        now, then = view(node, States).values, view(after, States).values
        for i in range(STATES):
            now[i] += share * (then[i] - now[i])
        if k + 1 < NODES:
            node.command += share * (after.command - node.command)


@inline
def _level_off(problem: Problem, nominal: Nominal, start: Point) -> float:
    """A plain plan, into the trial: a gentle attitude loop about the reference's commands. Returns its cost."""
    assign(problem.trial.nodes[0].point, start)
    for k in range(NODES):
        stage, node = problem.stages[k], problem.trial.nodes[k]
        pace, point = min(12.0 * nominal.agility, 0.6 / stage.h), node.point
        error = attitude_error(point.orientation, stage.aim.orientation)
        wanted = pace * (pace * error + 1.5 * (stage.aim.angular_velocity - point.angular_velocity))
        wrench = drive(problem.model, stage.aim.command) + with_torque(0.0, times(nominal.inertia, wanted))
        node.command = command_near(problem.model, wrench)
        mpc_solver.advance(problem, problem.trial, k)
    return mpc_solver.cost(problem, problem.trial)


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """The first wrench of the improved plan."""
    problem, now, start = memory.problem, local(Point), local(Point)
    model, load = problem.model, nominal.payload_mass * load_hangs(nominal, observation)
    fresh = not memory.started or load != model.plant.payload_mass  # the load has just left the ground, or met it
    if not memory.started:
        memory.started, memory.command = 1, command_near(model, hover_wrench(nominal))
    _measure(memory, nominal, observation, now)
    if not fresh:
        _estimate(gains, memory, nominal, now)
    elif load:  # the pull that was a disturbance is now in the model
        memory.force_estimate = Vec(memory.force_estimate.x, memory.force_estimate.y, 0.0)
    assign(memory.last, now)
    model.plant.payload_mass, model.kane.airframe.slung, model.rotor_speed = (
        load,
        1.0 * (load > 0.0),
        observation.rotor_speed,
    )
    model.external.force, model.external.torque = memory.force_estimate, memory.torque_estimate
    mpc_model.predict(problem.model, now, memory.command, max(gains.latency, 1e-9), start)
    _set_aims(gains, memory, nominal, observation, preview)

    _shift(problem, nominal.dt)
    cost = math.inf if fresh else mpc_solver.roll_out(problem, start, 0.0)
    assign(problem.plan, problem.trial)
    plain = _level_off(problem, nominal, start)
    if not cost <= plain:
        assign(problem.plan, problem.trial)
        cost = plain
    for _ in range(_FIRST_ITERATIONS if fresh else 1):
        if cost > _GOOD_ENOUGH:
            cost = mpc_solver.improve(problem, cost)
    memory.command = problem.plan.nodes[0].command
    return drive(model, memory.command)


def _four_rotors(task: Task) -> tuple[Floats, float]:
    """The allocation matrix and the full thrust of the vehicle's rotors, or of four with the same authority."""
    matrix, max_thrust = task.vehicle.allocation, task.vehicle.rotors.max_thrust
    if matrix.shape[1] == 4:
        return matrix, max_thrust
    authority = 1.0 / np.abs(np.linalg.pinv(matrix)).max(axis=0)
    signs = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]])
    return signs * (authority / authority[0])[:, np.newaxis], 0.25 * authority[0] * max_thrust


def set_up(gains: Gains, memory: Memory, task: Task) -> None:
    """Builds the model, the horizon and the weights."""
    problem, attitude = memory.problem, task.reference.tracks == "attitude"
    model, scene, (matrix, max_thrust) = (
        problem.model,
        task.scene().model_copy(update={"plant": "ideal"}),
        _four_rotors(task),
    )
    model.kane, model.plant, model.nominal = kane_model(scene), nominal_plant(scene), nominal_of(task)
    model.plant.thrust_coefficient, model.time_constant = 0.0, model.nominal.time_constant
    model.nominal.allocation = allocation_of(matrix, max_thrust)
    for k, stage in enumerate(problem.stages):
        stage.h = max(task.dt, min(0.02 * 1.17**k, 0.15))
        stage.weight = stage.h if k < NODES else gains.terminal
    level = np.array([not attitude, not attitude, True]) * np.abs([gains.position, gains.position, gains.height])
    slung = task.payload is not None and not attitude
    weights = Residual(
        position=level,
        velocity=gains.velocity * (level > 0),
        attitude=(gains.tilt, gains.tilt, gains.yaw) * np.array(1000.0 if attitude else 1.0),
        angular_velocity=gains.rate,
        load_position=gains.load_position * slung,
        load_velocity=gains.load_velocity * slung,
        cable=gains.swing * slung,
    )
    problem.weights = Residual(np.sqrt(np.abs(weights.buffer)))
    wrench = np.diag(task.ideal_limits) if task.plant == "ideal" else 0.5 * max_thrust * matrix
    acceleration = wrench / np.array([task.mass, *task.vehicle.moments])[:, np.newaxis]
    problem.effort = (
        acceleration.T @ np.diag(np.abs([1.0, gains.torque, gains.torque, gains.yaw_torque])) @ acceleration
    )


MPC = Baseline(
    "Nonlinear MPC on the Kane equations, with rotor limits and a disturbance estimate",
    law,
    Gains,
    Memory,
    logged=("force_estimate", "torque_estimate", "load_force_estimate"),
    prepare=set_up,
    lookahead=lambda gains: math.inf,
)
