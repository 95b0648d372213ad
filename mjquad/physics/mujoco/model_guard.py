"""Notices edits to a MuJoCo model that a flight would get wrong, ignore or undo.

The task, the plugins and the controller each hold the plant's constants too, so those change through the task alone.
"""

import itertools

import mujoco
import numpy as np
from numpy.typing import NDArray

from mjquad.compiled.jit import kernel
from mjquad.compiled.records import elements
from mjquad.errors import InputError
from mjquad.physics.mujoco import native

# What MuJoCo alone reads, at every step or frame. An edit to one of these takes effect, and outlasts a reset.
_LOOKS = ("cam_", "light_", "mat_", "tex_", "tendon_width", "site_size")
_LOOKS_BY_SUFFIX = ("_rgba", "_matid", "_group")
_FORCES = ("dof_damping", "geom_friction", "opt.gravity", "opt.density", "opt.viscosity")
_PADDING = 64  # bytes, at most, between two arrays
_CURES = {
    "body_mass": "vehicle.mass or payload.mass",
    "body_inertia": "vehicle.inertia",
    "actuator_": "vehicle.rotors.* or rotor_fault.*",
    "tendon_range": "payload.cable_length",
    "opt.timestep": "timestep",
    "opt.integrator": "integrator",
    "opt.wind": "wind.speed and wind.direction",
}


@kernel
def _scan(spans: NDArray[np.int64], copies: NDArray[np.uint64], remember: bool) -> int:
    """Goes through each row of (address, words). Gives the address of the first word that differs from its copy."""
    start = 0
    for row in range(len(spans)):
        now = elements(spans[row, 0], 0, spans[row, 1]).view(np.uint64)
        kept, differences = copies[start : start + len(now)], np.uint64(0)
        for index in range(len(now)):
            differences |= now[index] ^ kept[index]
        for index in range(len(now) if differences else 0):
            if remember:
                kept[index] = now[index]
            elif now[index] != kept[index]:
                return spans[row, 0] + 8 * index
        start += len(now)
    return 0


class ModelGuard:
    """Holds a copy of all of `model` that may not be edited."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.model, self._layout, spans = model, native.model_layout(model), list[list[int]]()
        for free, fields in itertools.groupby(self._layout, lambda field: is_free(field[2])):
            for index, (start, end, _) in enumerate(() if free else fields):
                if index and start - spans[-1][1] < _PADDING:
                    spans[-1][1] = end
                else:
                    spans.append([start, end])
        self._spans = np.array([(start, -((start - end) // 8)) for start, end in spans])
        self._copies = np.zeros(self._spans[:, 1].sum(), np.uint64)
        self.accept()

    def accept(self) -> None:
        """Takes the model as it is now for the right one."""
        _scan(self._spans, self._copies, True)

    def check(self, model: mujoco.MjModel) -> None:
        """Refuses `model` if it is another, or has been edited."""
        if model is not self.model:
            raise InputError("physics has another model than its task was loaded with; load the task again")
        if address := _scan(self._spans, self._copies, False):
            name = next(name for _, end, name in self._layout if end > address)
            field = next((cure for key, cure in _CURES.items() if name.startswith(key)), "the task's fields")
            raise InputError(
                f"physics.model.{name} was edited, and the flight would not follow that; undo it, and set {field} in"
                " overrides"
            )


def is_free(name: str) -> bool:
    """Whether users may edit this array or option of a model."""
    return name.startswith(_LOOKS) or name.endswith(_LOOKS_BY_SUFFIX) or name in _FORCES
