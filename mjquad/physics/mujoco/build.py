"""A scene as a MuJoCo model, or as MJCF text."""

import copy
import functools
import math
from typing import Any
from xml.etree import ElementTree

import mujoco
import mujoco.batch

from mjquad.errors import InputError
from mjquad.model.scene import Scene, compilable_inertia, compose, principal_inertia
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.ground_effect import ground_effect_params
from mjquad.physics.mujoco.model_guard import is_free
from mjquad.physics.mujoco.plugins import Numeric, UserData, register_plugins
from mjquad.physics.state import airframe_of, nominal_plant

LEFT_OUT = (
    "drag, wind, ground effect, inflow, trim and the rotors' inertia; each control is a thrust in N, and the lag acts"
    " on that thrust, not on rotor speed"
)
_FASTEST_TURN = 30.0  # rad/s, up to which an offset hook keeps a taut cable taut


def build_spec(scene: Scene) -> mujoco.MjSpec:
    """The composed scene, with the data that its plugins read."""
    register_plugins()
    spec = compose(scene)
    numeric = Numeric(plant=nominal_plant(scene), airframe=airframe_of(scene))
    spec.add_numeric(name="plant", data=numeric.buffer, size=numeric.size)
    effect = ground_effect_params(scene)
    floor = {"objtype": [mujoco.mjtObj.mjOBJ_GEOM] * effect.size, "objname": ["floor"] * effect.size}
    spec.add_tuple(name="ground_effect", objprm=effect.buffer, **floor)
    for cable in spec.tendons:  # see `plugins._keep_cable_taut`
        cable.margin = math.hypot(*scene.vehicle.hook_offset) * (_FASTEST_TURN * cable.solref_limit[0]) ** 2
    spec.nuserdata = UserData.size
    return spec


def build_model(scene: Scene) -> mujoco.MjModel:
    """A model of the scene that is the caller's own."""
    return copy.copy(_compiled(scene.scene()))


@functools.lru_cache(maxsize=16)
def _compiled(scene: Scene) -> mujoco.MjModel:
    spec = build_spec(scene)
    for rotor in spec.actuators if scene.plant == "rotors" else ():  # it pushes with no gain, and a site's is slow
        rotor.trntype, rotor.target = mujoco.mjtTrn.mjTRN_JOINT, "root"
    model = spec.compile()
    if _is_over_bound(scene):
        model.body("quadrotor").inertia = principal_inertia(scene.vehicle)[0]
        mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def arrays_of(scene: Scene, like: mujoco.MjModel) -> dict[str, Any]:
    """The arrays of a scene's model that its numbers decide, for another model of the same shape. Do not write them."""
    model = _compiled(scene)
    if model.nbuffer != like.nbuffer:
        raise InputError("MuJoCo's model changes its shape within these ranges; make the environment again with them")
    return {name: getattr(model, name) for name in _sized_arrays(model.ntendon > 0)}


@functools.cache
def _sized_arrays(slung: bool) -> list[str]:
    groups = ("body_", "bvh_", "geom_", "site_", "dof_", "qpos", "actuator_", "numeric_data", "tuple_objprm")
    fields = (name for name in mujoco.batch.MODEL_FIELDS if name.startswith(groups + ("tendon_",) * slung))
    return sorted(name for name in fields if not is_free(name))


def _is_over_bound(scene: Scene) -> bool:
    return bool((compilable_inertia(scene.vehicle) != principal_inertia(scene.vehicle)[0]).any())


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
        for actuator, spin in zip(spec.actuators, rotors.spins, strict=True):
            actuator.gear[5] = -spin * rotors.square_law(scene.vehicle.mass * GRAVITY)[1]
            actuator.gainprm[0], actuator.ctrlrange = 1.0, (0.0, rotors.max_thrust)
    spec.compile()
    document = ElementTree.fromstring(spec.to_xml())
    note = "Call mjquad.register_plugins() before loading this model. Keep the quadrotor its first body."
    if not plugins:
        note = f"This model needs no plugin. It leaves out {LEFT_OUT}."
        remove_plugins(document)
    if _is_over_bound(scene):
        note += (
            f" MJCF cannot hold the inertia {list(scene.vehicle.inertia)}, so this has the nearest that it can. For"
            " the exact one, set the quadrotor's body_inertia after loading and call mj_setConst."
        )
    ElementTree.indent(document)
    return f"<!-- Written by mjquad export, format 2. {note} -->\n{ElementTree.tostring(document, 'unicode')}\n"
