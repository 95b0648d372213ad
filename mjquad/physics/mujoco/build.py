"""A scene as a MuJoCo model, or as MJCF text."""

import copy
import functools
import math
from xml.etree import ElementTree

import mujoco

from mjquad.model.scene import Scene, compilable_inertia, compose
from mjquad.physics.ground_effect import ground_effect_params
from mjquad.physics.mujoco.plugins import UserData, register_plugins
from mjquad.physics.state import nominal_plant

LEFT_OUT = (
    "drag, wind, ground effect and rotor gyroscopic torque; each control is a thrust in N, and the lag acts on that"
    " thrust, not on rotor speed"
)
_FASTEST_TURN = 30.0  # rad/s, up to which an offset hook keeps a taut cable taut


def build_spec(scene: Scene) -> mujoco.MjSpec:
    """The composed scene, with the data that its plugins read."""
    register_plugins()
    spec = compose(scene)
    plant = nominal_plant(scene)
    spec.add_numeric(name="plant", data=plant.buffer, size=plant.size)
    effect = ground_effect_params(scene)
    floor = {"objtype": [mujoco.mjtObj.mjOBJ_GEOM] * effect.size, "objname": ["floor"] * effect.size}
    spec.add_tuple(name="ground_effect", objprm=effect.buffer, **floor)
    for cable in spec.tendons:  # see `plugins._keep_cable_taut`
        cable.margin = math.hypot(*scene.vehicle.hook) * (_FASTEST_TURN * cable.solref_limit[0]) ** 2
    spec.nuserdata = UserData.size
    return spec


def build_model(scene: Scene) -> mujoco.MjModel:
    """A model of the scene that is the caller's own."""
    return copy.copy(_compiled(scene.scene()))


@functools.lru_cache(maxsize=16)
def _compiled(scene: Scene) -> mujoco.MjModel:
    model = build_spec(scene).compile()
    if compilable_inertia(scene.vehicle) != scene.vehicle.inertia:
        model.body("quadrotor").inertia = scene.vehicle.inertia
        mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def remove_plugins(document: ElementTree.Element) -> None:
    """From MJCF, with their data. It works on the text, as MjSpec.delete crashes on a body's plugin."""
    for parent in list(document.iter()):
        parent[:] = [child for child in parent if child.tag not in ("extension", "plugin", "custom")]


def export_mjcf(scene: Scene, plugins: bool = True) -> str:
    """The scene as one MJCF document. Without `plugins` it loads in any MuJoCo, and lacks what LEFT_OUT says."""
    spec = build_spec(scene)
    for cable in () if plugins else spec.tendons:
        cable.margin = 0.0
    if not plugins and scene.plant == "rotors":
        rotors = scene.vehicle.rotors
        for actuator, yaw_arm in zip(spec.actuators, rotors.allocation[3], strict=True):
            actuator.gainprm[0], actuator.gear[5], actuator.ctrlrange = 1.0, yaw_arm, (0.0, rotors.max_thrust)
    spec.compile()
    document = ElementTree.fromstring(spec.to_xml())
    note = "Call mjquad.register_plugins() before loading this model. Keep the quadrotor its first body."
    if not plugins:
        note = f"This model needs no plugin. It leaves out {LEFT_OUT}."
        remove_plugins(document)
    if compilable_inertia(scene.vehicle) != scene.vehicle.inertia:
        note += (
            f" MJCF cannot hold the inertia {list(scene.vehicle.inertia)}, so this has the nearest that it can. For"
            " the exact one, set the quadrotor's body_inertia after loading and call mj_setConst."
        )
    ElementTree.indent(document)
    return f"<!-- Written by mjquad export, format 1. {note} -->\n{ElementTree.tostring(document, 'unicode')}\n"
