"""A vehicle on a rig, for tests of one force at a time."""

import numpy as np

import mjquad
from mjquad.benchmark.validation.rig import MujocoRig, control_for, hover_wrench, state_of

G = 9.81
NO_DRAG = {"vehicle.drag": {"area": 0.0, "rotor": 0.0, "angular": 0.0}}
SLUNG = {"payload": {"mass": 0.2, "cable_length": 0.8, "drag_coefficient": 0.0}}


def scene_of(overrides=None):
    """The carrier, with no drag unless it is asked for."""
    return mjquad.load_task("hover", {"vehicle": "carrier", **NO_DRAG, **(overrides or {})}).scene()


def trim(scene):
    return control_for(scene, hover_wrench(scene))


def fly(scene, control, duration, state=None, wind=(0.0, 0.0, 0.0), **start):
    """Times and states at every physics step, under one control."""
    rig, steps = MujocoRig(scene), round(duration / scene.timestep)
    rig.world.external.wind = wind
    flown = rig.fly(state or state_of(scene, control, **start), np.tile(np.array(control, float), (steps, 1)), 1)
    return scene.timestep * np.arange(steps + 1), flown
