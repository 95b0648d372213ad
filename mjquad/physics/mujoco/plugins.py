"""The engine plugins that add, inside `mj_step`, the forces that MuJoCo lacks.

A plugin sees only the model and the data. The plant is the model's first numeric and the external loads are the data's
`userdata`, so copies, pickles and batches each carry their own. The quadrotor is the model's first body. Ground effect
is the model's first tuple, which a batch shares; its plugin runs first, and leaves its result for the other.
"""

import functools
import threading

import mujoco

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip
from mjquad.compiled.records import Record, elements, local, view
from mjquad.compiled.vectors import STOPPED, ZERO, PerRotor, Quat, Vec
from mjquad.physics.forces import total_loads
from mjquad.physics.ground_effect import GroundEffectParams, extra_thrust
from mjquad.physics.mujoco import native
from mjquad.physics.mujoco.native import array_at
from mjquad.physics.state import Airframe, ExternalLoads, Plant


class Numeric(Record):
    """The model's `numeric_data`."""

    plant: Plant
    airframe: Airframe


class UserData(Record):
    """The data's `userdata`."""

    external: ExternalLoads
    ground_effect: float
    intact: float  # MuJoCo resets an unstable simulation, and so gives itself away by zeroing this


class Freedoms(Record):
    """`qvel`, or a force on the same degrees of freedom. The last field exists only with a payload."""

    linear: Vec
    angular: Vec  # body frame
    payload: Vec


class _Orientations(Record):
    world: Quat
    quadrotor: Quat


class _Rotors(Record):
    values: PerRotor


@inline
def read_rotors(airframe: Airframe, address: int) -> PerRotor:
    """The rotors' speeds, from `act`, which the ideal plant lacks."""
    if airframe.ideal:
        return STOPPED
    rotors, count = local(_Rotors), int(airframe.rotor_count)
    rotors.values = STOPPED
    for index in range(count):
        elements(rotors, 0, count)[index] = elements(address, 0, count)[index]
    return rotors.values


@inline
def _commanded(airframe: Airframe, model: int, data: int) -> PerRotor:
    """`ctrl`, within the range that MuJoCo holds it to."""
    top = elements(array_at(model, native.ACTUATOR_CTRLRANGE), 0, 2)[1]
    return clip(read_rotors(airframe, array_at(data, native.CTRL)), 0.0, top)


@inline
def _keep_cable_taut(data: int) -> None:
    """Lets the cable's limit act from its margin, but about the cable's true length.

    MuJoCo leaves centripetal acceleration out of a tendon's limit. Where a turning hook makes that negative, the taut
    cable is a few micrometres short, and a limit with no margin would drop the load for a step and then snatch it.
    """
    rows = array_at(data, native.TENDON_EFCADR)
    row = native.first_int(rows) if rows else -1
    if row >= 0:
        elements(array_at(data, native.EFC_MARGIN), row, 1)[0] = 0.0


def _ground_effect(model: int, data: int, instance: int, capability: int) -> None:
    effect = view(array_at(model, native.TUPLE_OBJPRM), GroundEffectParams)
    userdata, z = view(array_at(data, native.USERDATA), UserData), elements(array_at(data, native.QPOS), 0, 3)[2]
    userdata.ground_effect = 0.0
    if z < effect.ceiling:
        speed = read_rotors(view(array_at(model, native.NUMERIC_DATA), Numeric).airframe, array_at(data, native.ACT))
        orientation = view(array_at(data, native.XQUAT), _Orientations).quadrotor
        userdata.ground_effect = extra_thrust(effect, z, orientation, speed)


def _aerodynamics(model: int, data: int, instance: int, capability: int) -> None:
    numeric = view(array_at(model, native.NUMERIC_DATA), Numeric)
    airframe, userdata = numeric.airframe, view(array_at(data, native.USERDATA), UserData)
    velocity = view(array_at(data, native.QVEL), Freedoms)
    loads = total_loads(
        airframe,
        numeric.plant,
        userdata.external,
        view(array_at(data, native.XQUAT), _Orientations).quadrotor,
        velocity.linear,
        velocity.angular,
        velocity.payload if airframe.slung else ZERO,
        read_rotors(airframe, array_at(data, native.ACT)),
        _commanded(airframe, model, data) if airframe.spins_up else STOPPED,
        userdata.ground_effect,
    )
    passive = view(array_at(data, native.QFRC_PASSIVE), Freedoms)
    passive.linear += loads.force
    passive.angular += loads.torque
    if airframe.slung:
        passive.payload += loads.payload_force
        _keep_cable_taut(data)


_NUMERIC = Numeric.size


def _check_layout(model: int, data: int, instance: int) -> int:
    """Refuses a model with too little data, such as an export of format 1, which would be read past its end."""
    return 0 if native.first_int(model + native.NNUMERICDATA) >= _NUMERIC else -1


_lock = threading.Lock()


def register_plugins() -> None:
    """Lets MuJoCo load models that name mjquad's plugins. Every mjquad interface calls this itself."""
    with _lock:
        _register_once()


@functools.cache
def _register_once() -> None:
    native.register_passive_plugin("mjquad.ground_effect", _ground_effect, _check_layout)
    native.register_passive_plugin("mjquad.aerodynamics", _aerodynamics, _check_layout)
    config = mujoco.MjLogConfig.get()
    if config.logfile == "MUJOCO_LOG.TXT":  # by default, an unstable flight would leave this in the working folder
        config.logto_file = False
        config.set()
