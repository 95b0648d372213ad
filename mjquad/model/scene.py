"""Composes the MJCF files in assets/ and sizes them to a vehicle and its payload."""

from typing import Annotated, Literal

import mujoco
import numpy as np
from pydantic import Field

from mjquad import files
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
    def ideal_limits(self) -> tuple[float, ...]:
        torques = (IDEAL_ANGULAR_ACCELERATION * moment for moment in self.vehicle.inertia)
        return (IDEAL_THRUST * GRAVITY * self.mass, *torques)

    def scene(self) -> "Scene":
        """These fields alone, of a spec that has more."""
        return Scene.model_construct(**{name: getattr(self, name) for name in Scene.model_fields})


def compose(scene: Scene) -> mujoco.MjSpec:
    """The scene's MJCF. Its plugins must be registered already; `physics.build` sees to that and fills their data."""
    parts = ["ground.xml", "quadrotor.xml", f"{scene.plant}.xml"] + ["payload.xml"] * (scene.payload is not None)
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


def compilable_inertia(vehicle: Vehicle) -> tuple[float, ...]:
    """The vehicle's moments, or the nearest that MuJoCo's compiler accepts: none over the other two summed."""
    bound = sum(sorted(vehicle.inertia)[:2])
    # The margin outlasts the rounding of MJCF to six digits.
    return tuple(moment if moment <= bound else bound * (1 - 2e-5) for moment in vehicle.inertia)


def _size_airframe(spec: mujoco.MjSpec, vehicle: Vehicle) -> None:
    body, reach, radius = spec.body("quadrotor"), vehicle.rotors.reach, vehicle.rotors.radius
    body.mass, body.inertia = vehicle.mass, compilable_inertia(vehicle)
    spec.site("hook").pos = vehicle.hook
    for name in ("hull", "nose"):
        spec.geom(name).size *= reach
        spec.geom(name).pos *= reach
    spec.geom("hull").size[2] = min(spec.geom("hull").size[2], 0.8 * vehicle.standing_height)
    spec.geom("target").size *= reach
    for number, (hub, foot) in enumerate(zip(vehicle.rotors.hubs, vehicle.feet, strict=True), start=1):
        mount = hub - (0.0, 0.0, 0.12 * reach)
        spec.site(f"rotor{number}").pos = spec.geom(f"disc{number}").pos = hub
        spec.geom(f"disc{number}").size[:2] = radius, 0.01 * radius
        spec.geom(f"arm{number}").fromto = (0.0, 0.0, 0.0, *mount)
        spec.geom(f"motor{number}").fromto = (*(mount - (0.0, 0.0, 0.04 * reach)), *(hub + (0.0, 0.0, 0.02 * reach)))
        spec.geom(f"leg{number}").fromto = (*(0.5 * mount), *foot)
        spec.geom(f"arm{number}").size[0] = 0.035 * reach
        spec.geom(f"motor{number}").size[0] = 0.065 * reach
        spec.geom(f"leg{number}").size[0] = vehicle.foot_radius


def _size_actuators(spec: mujoco.MjSpec, scene: Scene) -> None:
    rotors = scene.vehicle.rotors
    for actuator, limit in zip(spec.actuators, scene.ideal_limits, strict=True):
        if scene.plant == "ideal":
            actuator.ctrlrange = (-limit, limit)
            continue
        actuator.ctrlrange = (0.0, rotors.max_speed)
        actuator.dynprm[0] = rotors.time_constant
        if scene.integrator == "rk4":  # the exact filter is only first order inside RK4's stages
            actuator.dyntype = mujoco.mjtDyn.mjDYN_FILTER


def _size_payload(spec: mujoco.MjSpec, scene: Scene, payload: Payload) -> None:
    body, quadrotor, cable = spec.body("payload"), spec.body("quadrotor"), spec.tendon("cable")
    quadrotor.pos[2] += payload.cable_length
    body.pos = quadrotor.pos + scene.vehicle.hook - np.array([0.0, 0.0, payload.cable_length])
    body.mass, body.inertia = payload.mass, np.full(3, 0.4 * payload.mass * payload.radius**2)
    for joint, coordinate in zip(body.joints, body.pos, strict=True):
        joint.ref = coordinate  # so that the three slides read as the world position
    spec.geom("load").size[0] = payload.radius
    cable.range = (0.0, payload.cable_length)
    cable.width *= scene.vehicle.rotors.reach
    cable.solref_limit[0] = 2 * scene.timestep  # the stiffest that MuJoCo integrates stably


def _aim_cameras(spec: mujoco.MjSpec, scene: Scene) -> None:
    drop = scene.payload.cable_length if scene.payload else 0.0
    extent = max(4.0 * scene.vehicle.rotors.reach, 1.2 * drop)
    spec.stat.extent = extent
    for camera in spec.cameras:
        camera.pos = extent * camera.pos - (0.0, 0.0, 0.4 * drop)
