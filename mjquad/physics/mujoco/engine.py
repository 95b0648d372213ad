"""The reference engine. Compiled code reaches MuJoCo's arrays and functions through a `Handle` of addresses."""

import ctypes
import functools
from typing import Any

import mujoco
import numpy as np
from numba import types

from mjquad.compiled.jit import call, callback, inline, kernel
from mjquad.compiled.records import Floats, Record, assign, elements, view
from mjquad.compiled.rotations import normalised, to_world
from mjquad.compiled.vectors import UP, Inertia, Quat, Vec, dot, times
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.geometry import hook_motion, measure_swing
from mjquad.physics.mujoco import native
from mjquad.physics.mujoco.build import arrays_of
from mjquad.physics.mujoco.plugins import Freedoms, Numeric, UserData, read_rotors, register_plugins
from mjquad.physics.state import ADVANCE, DIVERGED, Airframe, EngineHandle, ExternalLoads, Plant, World

ARRAYS = ("qpos", "qvel", "act", "ctrl", "userdata", "mocap_pos", "sensordata")
# The model's arrays that `write_plant` changes.
PLANT_ARRAYS = ("numeric_data", "body_mass", "body_inertia", "actuator_dynprm", "tendon_range")
_NO_CONTACT, _NO_SENSORS = int(mujoco.mjtDisableBit.mjDSBL_CONTACT), int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
_LOADS, _DISABLEFLAGS = ExternalLoads.size, native.DISABLEFLAGS


class Handle(EngineHandle):
    """The addresses of the ARRAYS of one simulation, alone or as a row of a batch, and what it needs of the model."""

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
    mj_step2: int  # zero with RK4, which it does not do
    mj_forward: int
    reach: float  # with its centre above this the vehicle touches nothing; infinite with a payload
    timer: int  # where MuJoCo keeps `mjcb_time`
    default_timer: int
    idle_timer: int
    airframe: int
    controls: int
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
    """Gives MuJoCo the world's control, marker and external loads."""
    for index in range(handle.controls):
        elements(handle.ctrl, 0, handle.controls)[index] = world.control[index]
    view(handle.mocap_pos, _Mocap).target = world.marker
    userdata = view(handle.userdata, UserData)
    assign(userdata.external, world.external)
    userdata.intact = 1.0


@inline
def write_state(handle: Handle, world: World) -> None:
    """Places the bodies. A taut cable starts at its static stretch, and standing feet at their static depth.

    MuJoCo's constraints are soft, and give no force at exactly their limit.
    """
    airframe, plant, state = view(handle.airframe, Airframe), world.plant, world.state
    positions, velocities = view(handle.qpos, _Positions), view(handle.qvel, Freedoms)
    positions.position, positions.orientation = state.position, state.orientation
    velocities.linear, velocities.angular = state.velocity, state.angular_velocity
    positions.position -= (world.standing * handle.standing_depth) * UP
    for index in range(0 if airframe.ideal else handle.controls):
        elements(handle.act, 0, handle.controls)[index] = state.rotor_speed[index]
    if airframe.slung:
        stretch = handle.cable_softness * GRAVITY * (1.0 + plant.payload_mass / plant.mass)
        cable = state.payload_position - hook_motion(plant.hook, state)[0]
        positions.payload = state.payload_position + cable * (stretch / plant.cable_length)
        velocities.payload = state.payload_velocity


@inline
def read_state(handle: Handle, world: World) -> None:
    """Sets the world's state, and any fault, from MuJoCo's."""
    airframe, state, sensors = view(handle.airframe, Airframe), world.state, view(handle.sensordata, _Sensors)
    positions, velocities = view(handle.qpos, _Positions), view(handle.qvel, Freedoms)
    state.position, state.orientation = positions.position, normalised(positions.orientation)
    state.velocity, state.angular_velocity = velocities.linear, velocities.angular
    state.accelerometer = sensors.accelerometer
    state.rotor_speed = read_rotors(airframe, handle.act)
    if airframe.slung:
        state.payload_position, state.payload_velocity = positions.payload, velocities.payload
        state.tension = sensors.tension
        hook, hook_velocity = hook_motion(world.plant.hook, state)
        measure_swing(state, state.payload_position - hook, state.payload_velocity - hook_velocity)
    if not view(handle.userdata, UserData).intact:
        world.fault = DIVERGED


class _Word(Record):
    value: int


@inline
def _swap_timer(handle: Handle, old: int, new: int) -> None:
    """MuJoCo's Python bindings time every stage of a step, which takes a third of it. A user's own timer stays."""
    timer = view(handle.timer, _Word)
    if timer.value == old:
        timer.value = new


def _no_time() -> float:
    return 0.0


@functools.cache
def _timers() -> tuple[dict[str, int], Any]:
    """A `Handle`'s fields, once an `MjData` has installed the default timer, and what keeps the idle one alive."""
    idle, address = callback(_no_time, types.float64()), native.function_address("mjcb_time")
    default = -1 if mujoco.get_mjcb_time() else ctypes.c_int64.from_address(address).value
    return {"timer": address, "default_timer": default, "idle_timer": idle.address}, idle


def _advance(address: int, world_address: int, steps: int) -> None:
    """`mj_step` so many times and then `mj_forward`, less the work that cannot change the result."""
    handle, world = view(address, Handle), view(world_address, World)
    old, new = elements(view(handle.userdata, UserData).external, 0, _LOADS), elements(world.external, 0, _LOADS)
    # The last call's mj_forward did half of the first step, unless the loads have changed or depend on the control.
    half_done = handle.mj_step2 != 0 and not view(handle.airframe, Airframe).spins_up
    for index in range(_LOADS):
        half_done &= old[index] == new[index]
    write_inputs(handle, world)
    flags, slung = view(handle.model + _DISABLEFLAGS, _Word), view(handle.airframe, Airframe).slung
    usual, world.peak_tension = flags.value, 0.0
    _swap_timer(handle, handle.default_timer, handle.idle_timer)
    for step in range(steps + 1):
        clear = view(handle.qpos, _Positions).position.z > handle.reach
        flags.value = usual | _NO_CONTACT * clear | _NO_SENSORS * (step < steps and not slung)
        stage = handle.mj_forward if step == steps else handle.mj_step2 if half_done and not step else handle.mj_step
        call(stage, (handle.model, handle.data), None)
        if slung and step < steps:
            world.peak_tension = max(world.peak_tension, view(handle.sensordata, _Sensors).tension)
    flags.value = usual
    _swap_timer(handle, handle.idle_timer, handle.default_timer)
    read_state(handle, world)


@functools.cache
def _compiled_advance() -> Any:
    return callback(_advance, ADVANCE)


@kernel
def _write_state(handle: Floats, world: Floats) -> None:
    write_state(view(handle, Handle), view(world, World))


def _reach(model: mujoco.MjModel) -> float:
    own = model.geom_bodyid == model.body("quadrotor").id
    reaches = np.linalg.norm(model.geom_pos, axis=1) + model.geom_rbound + model.geom_margin
    return np.inf if model.ntendon else 1.01 * float(reaches[own].max())


def model_fields(model: mujoco.MjModel) -> dict[str, float]:
    """A `Handle`'s last fields, from MuJoCo's constraint model at impedance d, time constant τ and critical damping.

    The cable stretches by (1 − d) τ² for each m/s². n feet, each on a pyramid of friction μ, sink by
    g (1 − d) (τ d_max / d)² μ² (1 + μ²) / 2n.
    """
    airframe = Numeric(model.numeric_data).airframe
    cable = (1 - model.tendon_solimp_lim[0, 1]) * model.tendon_solref_lim[0, 0] ** 2 if model.ntendon else 0.0
    (d, d_max), mu = model.geom_solimp[0, :2].tolist(), model.geom_friction.item(0)  # the floor's, and the legs'
    tau = max(model.geom_solref.item(0), 2 * model.opt.timestep)
    depth = GRAVITY * (1 - d) * (tau * d_max / d) ** 2 * mu**2 * (1 + mu**2) / (2 * airframe.rotor_count)
    sizes = {"airframe": airframe.buffer.ctypes.data, "controls": model.nu}
    return sizes | {"cable_softness": float(cable), "standing_depth": depth}


def write_plant(arrays: Any, plants: Floats, model: mujoco.MjModel, rows: Any = ..., turns: Any = None) -> None:
    """Writes plants into the PLANT_ARRAYS of a model, or into `rows` of a batch's. `mj_setConst` must follow.

    `turns` is a batch's `body_iquat`, if its simulations differ in that.
    """
    plant, quadrotor = Plant.columns(plants), model.body("quadrotor").id
    arrays.numeric_data[rows, : Plant.size] = plants
    arrays.body_mass[rows, quadrotor] = plant["mass"]
    turn = Quat(*(model.body_iquat if turns is None else turns)[rows if turns is not None else ..., quadrotor, :].T)
    inertia = Inertia(*plant["inertia"].T)
    for index, unit in enumerate(np.eye(3).tolist()):  # the principal moments are the diagonal of Rᵀ J R
        axis = to_world(turn, Vec(*unit))
        arrays.body_inertia[rows, quadrotor, index] = dot(axis, times(inertia, axis))
    if model.na:
        arrays.actuator_dynprm[rows, :, 0] = plant["time_constant"][..., np.newaxis]
    if model.ntendon:
        arrays.body_mass[rows, model.body("payload").id] = plant["payload_mass"]
        arrays.tendon_range[rows, 0, 1] = plant["cable_length"]


class MujocoEngine:
    """Moves a world with one model and its data, which stay open to the caller."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData | None = None) -> None:
        self.model, self.data = model, data or mujoco.MjData(model)
        self.handle = Handle(
            **{name: getattr(self.data, name).ctypes.data for name in ARRAYS},
            advance=_compiled_advance().address,
            contact=True,
            model=model._address,
            data=self.data._address,
            mj_step=native.function_address("mj_step"),
            mj_step2=native.function_address("mj_step2") * (model.opt.integrator != mujoco.mjtIntegrator.mjINT_RK4),
            reach=_reach(model),
            mj_forward=native.function_address("mj_forward"),
            **model_fields(model) | _timers()[0],
        )

    def start(self, world: World) -> None:
        if self._takes(world.plant.buffer):
            mujoco.mj_setConst(self.model, self.data)
        mujoco.mj_resetData(self.model, self.data)
        _write_state(self.handle.buffer, world.buffer)

    def follow(self, world: World) -> None:
        """Takes up a plant that has changed in flight."""
        if self._takes(world.plant.buffer):
            mujoco.mj_setConst(self.model, self._scratch)
            mujoco.mj_forward(self.model, self.data)

    def _takes(self, plant: Floats) -> bool:
        """Writes a plant into the model, and says whether that is news."""
        if differs := plant.tobytes() != self.model.numeric_data[: Plant.size].tobytes():
            write_plant(self.model, plant, self.model)
        return differs

    @functools.cached_property
    def _scratch(self) -> mujoco.MjData:
        return mujoco.MjData(self.model)

    def reshaped(self, scene: Scene, kane_model: Any) -> "MujocoEngine":
        """The model is changed in place, and keeps the edits that users may make."""
        for name, values in arrays_of(scene, self.model).items():
            getattr(self.model, name)[:] = values
        return MujocoEngine(self.model, self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (_PluginsFirst(), self.model, self.data)


class _PluginsFirst:
    """Registers the plugins as it is unpickled, ahead of the model that names them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return register_plugins, ()


def _unpickled(plugins: None, model: mujoco.MjModel, data: mujoco.MjData) -> MujocoEngine:
    return MujocoEngine(model, data)
