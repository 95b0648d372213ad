"""The reference engine. Compiled code reaches MuJoCo's arrays and functions through a `Handle` of addresses."""

import functools
from typing import Any

import mujoco
import numpy as np

from mjquad.compiled.jit import call, callback, inline, kernel
from mjquad.compiled.records import Floats, Record, assign, view
from mjquad.compiled.rotations import normalised
from mjquad.compiled.vectors import UP, Quat, Vec
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.geometry import hook_motion, measure_swing
from mjquad.physics.mujoco import native
from mjquad.physics.mujoco.plugins import Channels, Freedoms, UserData, register_plugins
from mjquad.physics.state import ADVANCE, DIVERGED, Plant, World

ARRAYS = ("qpos", "qvel", "act", "ctrl", "userdata", "mocap_pos", "sensordata")
# The model's arrays that `write_plant` changes.
PLANT_ARRAYS = ("numeric_data", "body_mass", "body_inertia", "actuator_dynprm", "tendon_range")


class Handle(Record):
    """Addresses: first of the ARRAYS of one simulation, alone or as a row of a batch."""

    qpos: int
    qvel: int
    act: int
    ctrl: int
    userdata: int
    mocap_pos: int
    sensordata: int
    model: int
    data: int
    mj_step: int
    mj_forward: int
    cable_softness: float  # the stretch for each m/s² that the cable restrains, s²
    standing_depth: float  # by which the feet sink into the ground under the vehicle's weight, m


class _Positions(Record):
    position: Vec
    orientation: Quat
    payload: Vec


class _Sensors(Record):
    accelerometer: Vec
    tension: float


class _Mocap(Record):
    target: Vec


@inline
def write_inputs(handle: Handle, world: World) -> None:
    view(handle.ctrl, Channels).values = world.control
    view(handle.mocap_pos, _Mocap).target = world.marker
    userdata = view(handle.userdata, UserData)
    assign(userdata, world.external)
    userdata.intact = 1.0


@inline
def write_state(handle: Handle, world: World) -> None:
    """Places the bodies. A taut cable starts at its static stretch, and standing feet at their static depth.

    MuJoCo's constraints are soft, and give no force at exactly their limit.
    """
    plant, state = world.plant, world.state
    positions, velocities = view(handle.qpos, _Positions), view(handle.qvel, Freedoms)
    positions.position, positions.orientation = state.position, state.orientation
    velocities.linear, velocities.angular = state.velocity, state.angular_velocity
    positions.position -= (world.standing * handle.standing_depth) * UP
    if not plant.ideal:
        view(handle.act, Channels).values = state.rotor_speed
    if plant.payload_mass > 0.0:
        stretch = handle.cable_softness * GRAVITY * (1.0 + plant.payload_mass / plant.mass)
        cable = state.payload_position - hook_motion(plant.hook, state)[0]
        positions.payload = state.payload_position + cable * (stretch / plant.cable_length)
        velocities.payload = state.payload_velocity


@inline
def read_state(handle: Handle, world: World) -> None:
    plant, state, sensors = world.plant, world.state, view(handle.sensordata, _Sensors)
    positions, velocities = view(handle.qpos, _Positions), view(handle.qvel, Freedoms)
    state.position, state.orientation = positions.position, normalised(positions.orientation)
    state.velocity, state.angular_velocity = velocities.linear, velocities.angular
    state.accelerometer = sensors.accelerometer
    if not plant.ideal:
        state.rotor_speed = view(handle.act, Channels).values
    if plant.payload_mass > 0.0:
        state.payload_position, state.payload_velocity = positions.payload, velocities.payload
        state.tension = sensors.tension
        measure_swing(plant, state)
    if not view(handle.userdata, UserData).intact:
        world.fault = DIVERGED


def _advance(address: int, world: World, steps: int) -> None:
    handle = view(address, Handle)
    write_inputs(handle, world)
    world.peak_tension = 0.0
    for _ in range(steps):
        call(handle.mj_step, (handle.model, handle.data), None)
        if world.plant.payload_mass > 0.0:
            world.peak_tension = max(world.peak_tension, view(handle.sensordata, _Sensors).tension)
    call(handle.mj_forward, (handle.model, handle.data), None)
    read_state(handle, world)


@functools.cache
def _compiled_advance() -> Any:
    return callback(_advance, ADVANCE)


@kernel
def _write_state(handle: Floats, world: Floats) -> None:
    write_state(view(handle, Handle), view(world, World))


def softness(model: mujoco.MjModel) -> dict[str, float]:
    """A `Handle`'s last fields, from MuJoCo's constraint model at impedance d, time constant τ and critical damping.

    The cable stretches by (1 − d) τ² for each m/s². Four feet, each on a pyramid of friction μ, sink by
    g (1 − d) (τ d_max / d)² μ² (1 + μ²) / 8.
    """
    cable = (1 - model.tendon_solimp_lim[0, 1]) * model.tendon_solref_lim[0, 0] ** 2 if model.ntendon else 0.0
    (d, d_max), mu = model.geom_solimp[0, :2].tolist(), model.geom_friction.item(0)  # the floor's, and the legs'
    tau = max(model.geom_solref.item(0), 2 * model.opt.timestep)
    depth = GRAVITY * (1 - d) * (tau * d_max / d) ** 2 * mu**2 * (1 + mu**2) / 8
    return {"cable_softness": float(cable), "standing_depth": depth}


def write_plant(arrays: Any, plants: Floats, model: mujoco.MjModel, rows: Any = ...) -> None:
    """Writes plants into the PLANT_ARRAYS of a model, or into `rows` of a batch's. `mj_setConst` must follow."""
    plant, quadrotor = Plant.columns(plants), model.body("quadrotor").id
    arrays.numeric_data[rows, : Plant.size] = plants
    arrays.body_mass[rows, quadrotor] = plant["mass"]
    arrays.body_inertia[rows, quadrotor, :] = plant["inertia"]
    if model.na:
        arrays.actuator_dynprm[rows, :, 0] = plant["time_constant"][..., np.newaxis]
    if model.ntendon:
        arrays.body_mass[rows, model.body("payload").id] = plant["payload_mass"]
        arrays.tendon_range[rows, 0, 1] = plant["cable_length"]


class MujocoEngine:
    """Moves a world with one model and its data, which stay open to the caller."""

    contact = True

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData | None = None) -> None:
        self.model, self.data = model, data or mujoco.MjData(model)
        self.handle = Handle(
            **{name: getattr(self.data, name).ctypes.data for name in ARRAYS},
            model=model._address,
            data=self.data._address,
            mj_step=native.function_address("mj_step"),
            mj_forward=native.function_address("mj_forward"),
            **softness(model),
        )
        self.advance: int = _compiled_advance().address

    def start(self, world: World) -> None:
        plant = world.plant.buffer
        if not np.array_equal(plant, self.model.numeric_data[: Plant.size]):
            write_plant(self.model, plant, self.model)
            mujoco.mj_setConst(self.model, self.data)
        mujoco.mj_resetData(self.model, self.data)
        _write_state(self.handle.buffer, world.buffer)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (_PluginsFirst(), self.model, self.data)


class _PluginsFirst:
    """Registers the plugins as it is unpickled, ahead of the model that names them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return register_plugins, ()


def _unpickled(plugins: None, model: mujoco.MjModel, data: mujoco.MjData) -> MujocoEngine:
    return MujocoEngine(model, data)
