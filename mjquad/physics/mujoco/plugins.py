"""The engine plugins that add, inside `mj_step`, the forces that MuJoCo lacks.

A plugin sees only the model and the data. The `Plant` is the model's first numeric and the `ExternalLoads` are the
data's `userdata`, so copies, pickles and batches each carry their own. The quadrotor is the model's first body.
Ground effect is the model's first tuple, which a batch shares.
"""

import functools
import threading

import mujoco

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record, elements, view
from mjquad.compiled.rotations import body_up
from mjquad.compiled.vectors import IDLE, UP, Four, Quat, Vec, cross
from mjquad.physics import forces
from mjquad.physics.ground_effect import GroundEffectParams, extra_thrust
from mjquad.physics.mujoco import native
from mjquad.physics.mujoco.native import array_at
from mjquad.physics.state import ExternalLoads, Plant


class Freedoms(Record):
    """`qvel`, or a force on the same degrees of freedom. The last field exists only with a payload."""

    linear: Vec
    angular: Vec  # body frame
    payload: Vec


class Channels(Record):
    """`act` or `ctrl`."""

    values: Four


class UserData(ExternalLoads):
    intact: float  # MuJoCo resets an unstable simulation, and so gives itself away by zeroing this


class _Orientations(Record):
    world: Quat
    quadrotor: Quat


class _Position(Record):
    quadrotor: Vec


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


def _aerodynamics(model: int, data: int, instance: int, capability: int) -> None:
    plant = view(array_at(model, native.NUMERIC_DATA), Plant)
    external = view(array_at(data, native.USERDATA), ExternalLoads)
    orientation = view(array_at(data, native.XQUAT), _Orientations).quadrotor
    velocity = view(array_at(data, native.QVEL), Freedoms)
    passive = view(array_at(data, native.QFRC_PASSIVE), Freedoms)
    speed = IDLE if plant.ideal else view(array_at(data, native.ACT), Channels).values

    thrust, roll, pitch, yaw = forces.rotor_wrench(plant, external, speed)
    gyroscopic = cross(forces.rotor_momentum(plant, speed) * UP, velocity.angular)
    passive.linear += thrust * body_up(orientation)
    passive.linear += forces.outside_force(plant, external, orientation, velocity.linear, speed)
    passive.angular += Vec(roll, pitch, yaw) + gyroscopic + forces.outside_torque(plant, external, velocity.angular)
    if plant.payload_mass > 0.0:
        passive.payload += forces.payload_force(plant, external, velocity.payload)
        _keep_cable_taut(data)


def _ground_effect(model: int, data: int, instance: int, capability: int) -> None:
    plant, effect = (
        view(array_at(model, native.NUMERIC_DATA), Plant),
        view(array_at(model, native.TUPLE_OBJPRM), GroundEffectParams),
    )
    z = view(array_at(data, native.QPOS), _Position).quadrotor.z
    if z >= effect.ceiling or plant.ideal:
        return
    orientation = view(array_at(data, native.XQUAT), _Orientations).quadrotor
    speed = view(array_at(data, native.ACT), Channels).values
    thrust = forces.rotor_wrench(plant, view(array_at(data, native.USERDATA), ExternalLoads), speed).a
    passive = view(array_at(data, native.QFRC_PASSIVE), Freedoms)
    passive.linear += thrust * extra_thrust(effect, z, orientation, speed) * body_up(orientation)


_lock = threading.Lock()


def register_plugins() -> None:
    """Lets MuJoCo load models that name mjquad's plugins. Every mjquad interface calls this itself."""
    with _lock:
        _register_once()


@functools.cache
def _register_once() -> None:
    native.register_passive_plugin("mjquad.aerodynamics", _aerodynamics)
    native.register_passive_plugin("mjquad.ground_effect", _ground_effect)
    config = mujoco.MjLogConfig.get()
    if config.logfile == "MUJOCO_LOG.TXT":  # by default, an unstable flight would leave this in the working folder
        config.logto_file = False
        config.set()
