"""The simulator's side of every comparison: an engine with no task around it, far above the ground."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mjquad.compiled.records import Floats
from mjquad.compiled.vectors import STOPPED, Quat, Vec, resized
from mjquad.model.scene import Scene
from mjquad.model.vehicle import GRAVITY, Payload
from mjquad.physics.geometry import cable_motion, hang_payload
from mjquad.physics.mujoco.build import build_model
from mjquad.physics.mujoco.engine import MujocoEngine
from mjquad.physics.mujoco.plugins import Numeric
from mjquad.physics.state import Engine, Plant, State, World

HEIGHT = 3000.0  # above the longest cable and ten seconds of falling
_Advance = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)


class Rig:
    """Moves one `World`, through the same entry point as every episode."""

    def __init__(self, engine: Engine, plant: Plant) -> None:
        self.engine, self.world, self._advance = engine, World(plant=plant), _Advance(engine.handle.advance)
        self._addresses = engine.handle.buffer.ctypes.data, self.world.buffer.ctypes.data

    def start(self, state: State, control: ArrayLike) -> None:
        self.world.state, self.world.control, self.world.fault = state, resized(np.ravel(control), STOPPED), 0
        self.engine.start(self.world)
        self.advance(0)

    def advance(self, steps: int) -> None:
        self._advance(*self._addresses, steps)

    def fly(self, state: State, controls: Floats, steps: int) -> dict[str, Floats]:
        """Each field of `State`, at the start and after each of `controls` has been held for `steps`.

        From a fault on, they are NaN.
        """
        self.start(state, controls[0])
        now, log = self.world.state.buffer, np.full((len(controls) + 1, State.size), np.nan)
        log[0] = now
        for row, control in zip(log[1:], controls, strict=True):
            self.world.control = control
            self.advance(steps)
            if self.world.fault:
                break
            row[:] = now
        return State.columns(log)


class MujocoRig(Rig):
    """The plant is the compiled model's own, so that a fault in building the model is not papered over."""

    def __init__(self, scene: Scene) -> None:
        engine = MujocoEngine(build_model(scene))
        self.model, self.data = engine.model, engine.data
        super().__init__(engine, Numeric(self.model.numeric_data).plant)


def varied(scene: Scene, hook: Vec | None = None, **changes: Any) -> Scene:
    """The scene with other fields, or with its hook elsewhere, from the centre of mass."""
    if hook is not None:
        changes["vehicle"] = scene.vehicle.model_copy(update={"hook": tuple(hook + Vec(*scene.vehicle.centre_of_mass))})
    return scene.scene().model_copy(update=changes)


def without_drag(scene: Scene) -> Scene:
    """The scene with no drag on either body, and rotors that are alike and ignore the air."""
    still = scene.vehicle.drag.model_copy(update={"area": 0.0, "rotor": 0.0, "angular": 0.0})
    payload = scene.payload and scene.payload.model_copy(update={"drag_coefficient": 0.0})
    vehicle = scene.vehicle.with_values({"drag": still, "rotors.inflow": 0.0, "rotors.trim": None})
    return varied(scene, vehicle=vehicle, payload=payload)


def payload_of(scene: Scene) -> Payload:
    """Of a scene that is known to have one."""
    assert scene.payload is not None
    return scene.payload


def hover_wrench(scene: Scene) -> Floats:
    """What holds the vehicle level and still, with its load hanging."""
    (x, y, _), load = scene.vehicle.hook_offset, scene.payload.mass * GRAVITY if scene.payload else 0.0
    return np.array([scene.mass * GRAVITY, load * y, -load * x, 0.0])


def control_for(scene: Scene, wrench: Floats) -> Floats:
    """The rotor speeds that come nearest to each row's wrench; on the ideal plant, the wrench itself."""
    if scene.plant == "ideal":
        return np.clip(wrench, -np.array(scene.ideal_limits), scene.ideal_limits)
    rotors = scene.vehicle.rotors
    thrusts = wrench @ np.linalg.pinv(scene.vehicle.allocation).T / np.add(1.0, rotors.trim or 0.0)
    return rotors.speed(np.clip(thrusts, 0.0, rotors.max_thrust))


def state_of(scene: Scene, control: ArrayLike, **fields: Any) -> State:
    """Level and at rest but for `fields`, with the rotors up to `control` and any cable taut."""
    speed = control if scene.plant == "rotors" else np.zeros(4)
    level = {"position": (0.0, 0.0, HEIGHT), "orientation": Quat(1.0, 0.0, 0.0, 0.0), "rotor_speed": speed}
    state = State(**level | fields)
    if scene.payload:
        plant = Plant(hook=scene.vehicle.hook_offset, cable_length=scene.payload.cable_length)
        hang_payload(plant, state, *cable_motion(state.swing, state.swing_rate))
    return state
