"""Composes the MJCF files in assets/ and sizes them to a vehicle and its payload."""

from typing import Annotated, Literal

import mujoco
import numpy as np
from pydantic import Field

from mjquad import files
from mjquad.compiled.records import Floats
from mjquad.model.battery import Battery
from mjquad.model.ground_effect import GroundEffect
from mjquad.model.spec import LOWER, Positive, Spec, milliseconds_over
from mjquad.model.vehicle import GRAVITY, Payload, Vehicle

# The ideal plant's limits: thrust in weights, either way, and angular acceleration in rad/s².
IDEAL_THRUST, IDEAL_ANGULAR_ACCELERATION = 10.0, 5000.0
Timestep = Annotated[Positive, milliseconds_over(0.1), Field(ge=1e-6, le=0.01)]


class Scene(Spec):
    """All that decides the MuJoCo model."""

    vehicle: Vehicle
    payload: Payload | None = None
    plant: Annotated[Literal["rotors", "ideal"], LOWER] = "rotors"
    ground_effect: GroundEffect = "learned"
    timestep: Timestep = 0.002
    integrator: Annotated[Literal["implicitfast", "rk4"], LOWER] = "implicitfast"

    @property
    def mass(self) -> float:
        """Of the vehicle and its payload."""
        return self.vehicle.mass + (self.payload.mass if self.payload else 0.0)

    @property
    def battery(self) -> Battery | None:
        """The ideal plant needs none."""
        return self.vehicle.battery if self.plant == "rotors" else None

    @property
    def motor_delay(self) -> float:
        """From a command to the motors, s."""
        return self.vehicle.rotors.delay if self.plant == "rotors" else 0.0

    @property
    def ideal_limits(self) -> tuple[float, ...]:
        torques = (IDEAL_ANGULAR_ACCELERATION * moment for moment in self.vehicle.moments)
        return (IDEAL_THRUST * GRAVITY * self.mass, *torques)

    @property
    def controls(self) -> int:
        """The plant's inputs: one for each rotor, or the ideal plant's wrench."""
        return 4 if self.plant == "ideal" else self.vehicle.rotors.count

    def scene(self) -> "Scene":
        """These fields alone, of a spec that has more."""
        return Scene.model_construct(**{name: getattr(self, name) for name in Scene.model_fields})


def compose(scene: Scene) -> mujoco.MjSpec:
    """The scene's MJCF. Its plugins must be registered already; `physics.build` sees to that and fills their data."""
    parts = ["ground.xml", "quadrotor.xml", f"{scene.plant}.xml"]
    if scene.payload:
        parts.append("payload.xml")
    includes = "".join(f'<include file="{part}"/>' for part in parts)
    contents = {part: (files.DATA / "assets" / part).read_bytes() for part in parts}
    spec = mujoco.MjSpec.from_string(f'<mujoco model="mjquad">{includes}</mujoco>', include=contents)
    spec.option.timestep = scene.timestep
    spec.option.gravity = (0.0, 0.0, -GRAVITY)
    if scene.integrator == "rk4":
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_RK4
    _size_airframe(spec, scene.vehicle)
    _size_actuators(spec, scene)
    if scene.payload:
        _size_payload(spec, scene, scene.payload)
    _aim_cameras(spec, scene)
    return spec


def principal_inertia(vehicle: Vehicle) -> tuple[Floats, Floats]:
    """The principal moments, and the rotation from their axes to the body's, (3, 3)."""
    matrix = vehicle.inertia_matrix
    if not (matrix - np.diag(matrix.diagonal())).any():
        return matrix.diagonal(), np.eye(3)
    moments, axes = np.linalg.eigh(matrix)
    return moments, axes * np.sign(np.linalg.det(axes))


def compilable_inertia(vehicle: Vehicle) -> Floats:
    """The principal moments, or the nearest that MuJoCo's compiler accepts: none over the other two summed."""
    moments = principal_inertia(vehicle)[0]
    bound = np.sort(moments)[:2].sum()
    return np.where(moments <= bound, moments, bound * (1 - 2e-5))  # the margin outlasts MJCF's six digits


def _size_airframe(spec: mujoco.MjSpec, vehicle: Vehicle) -> None:
    """The body's frame is at the centre of mass."""
    body, reach, origin = spec.body("quadrotor"), vehicle.reach, vehicle.hubs.mean(axis=0)
    origin[2] -= 0.12 * reach  # of the hull
    body.mass, body.inertia = vehicle.mass, compilable_inertia(vehicle)
    mujoco.mju_mat2Quat(body.iquat, principal_inertia(vehicle)[1].ravel())
    spec.site("hook").pos = vehicle.hook_offset
    for name in ("hull", "nose"):
        spec.geom(name).size *= reach
        spec.geom(name).pos = origin + reach * spec.geom(name).pos
    spec.geom("hull").size[2] = min(spec.geom("hull").size[2], 0.8 * vehicle.standing_height)
    spec.geom("target").size *= reach
    parts = zip(vehicle.hubs, vehicle.rotors.directions, vehicle.feet, strict=True)
    for number, (hub, axis, foot) in enumerate(parts, start=1):
        mount, turn = hub - 0.12 * reach * axis, np.empty(4)
        mujoco.mju_quatZ2Vec(turn, axis)
        body.add_site(name=f"rotor{number}", pos=hub, quat=turn)
        shapes = {
            "arm": {"fromto": (*origin, *mount), "size": (0.035 * reach, 0, 0)},
            "motor": {
                "fromto": (*(mount - 0.04 * reach * axis), *(hub + 0.02 * reach * axis)),
                "size": (0.065 * reach, 0, 0),
            },
            "disc": {"pos": hub, "quat": turn, "size": np.multiply(vehicle.rotors.radius, (1, 0.01, 0))},
            "leg": {"fromto": (*(0.5 * (origin + mount)), *foot), "size": (vehicle.foot_radius, 0, 0)},
        }
        for name, shape in shapes.items():
            body.add_geom(spec.find_default(name), name=f"{name}{number}", **shape)


def _size_actuators(spec: mujoco.MjSpec, scene: Scene) -> None:
    if scene.plant == "ideal":
        for actuator, limit in zip(spec.actuators, scene.ideal_limits, strict=True):
            actuator.ctrlrange = (-limit, limit)
        return
    rotors, site = scene.vehicle.rotors, mujoco.mjtTrn.mjTRN_SITE
    for name in (f"rotor{number + 1}" for number in range(rotors.count)):
        actuator = spec.add_actuator(spec.find_default("rotor"), name=name, trntype=site, target=name)
        actuator.ctrlrange, actuator.dynprm[0] = (0.0, rotors.max_speed), rotors.time_constant
        if scene.integrator == "rk4":  # the exact filter is only first order inside RK4's stages
            actuator.dyntype = mujoco.mjtDyn.mjDYN_FILTER


def _size_payload(spec: mujoco.MjSpec, scene: Scene, payload: Payload) -> None:
    body, quadrotor, cable = spec.body("payload"), spec.body("quadrotor"), spec.tendon("cable")
    quadrotor.pos[2] += payload.cable_length
    body.pos = quadrotor.pos + np.array(scene.vehicle.hook_offset) - np.array([0.0, 0.0, payload.cable_length])
    body.mass, body.inertia = payload.mass, np.full(3, 0.4 * payload.mass * payload.radius**2)
    for joint, coordinate in zip(body.joints, body.pos, strict=True):
        joint.ref = coordinate  # so that the three slides read as the world position
    spec.geom("load").size[0] = payload.radius
    cable.range = (0.0, payload.cable_length)
    cable.width *= scene.vehicle.reach
    cable.solref_limit[0] = 2 * scene.timestep  # the stiffest that MuJoCo integrates stably


def _aim_cameras(spec: mujoco.MjSpec, scene: Scene) -> None:
    drop = scene.payload.cable_length if scene.payload else 0.0
    extent = max(4.0 * scene.vehicle.reach, 1.2 * drop)
    spec.stat.extent = extent
    for camera in spec.cameras:
        camera.pos = extent * camera.pos - (0.0, 0.0, 0.4 * drop)
