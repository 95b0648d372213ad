"""A plant that changes in flight: its mass, its rotors' strength or its load. No controller is told."""

from typing import TYPE_CHECKING, Annotated

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip
from mjquad.compiled.records import Record
from mjquad.model.episodes import is_set
from mjquad.model.mismatch import Signed
from mjquad.model.spec import SECONDS, Positive, Spec, Time
from mjquad.physics.state import Plant

if TYPE_CHECKING:
    from mjquad.tasks.spec import Task


class PlantChange(Spec):
    """Each true value grows by its fraction, evenly over `duration` from `onset`. Mass comes and goes at rest."""

    mass: Signed = 0.0  # at the centre of mass, so the inertia stays
    thrust: Signed = 0.0  # of every rotor, with its reaction torque
    payload_mass: Signed = 0.0
    onset: Time = 0.0
    duration: Annotated[Positive, SECONDS] = 1.0

    @property
    def present(self) -> bool:
        return is_set(self.mass, self.thrust, self.payload_mass)


class ChangeParams(Record):
    """With time in control steps."""

    present: int
    mass: float
    thrust: float
    payload_mass: float
    onset: float
    duration: float


def change_params(task: "Task") -> ChangeParams:
    """The constants of a task's change."""
    change = task.change
    if not change.present:
        return ChangeParams()
    times = {"onset": change.onset / task.dt, "duration": np.maximum(change.duration / task.dt, 1.0)}
    return ChangeParams(present=True, **dict(change) | times)


@inline
def _growth(fraction: float, before: float, now: float) -> float:
    return (1.0 + fraction * now) / (1.0 + fraction * before)


@inline
def change_plant(change: ChangeParams, plant: Plant, step: int) -> None:
    """Takes the plant from what it was in the step before `step` to what it is in that one."""
    now = (step - change.onset) / change.duration
    before, now = clip(now - 1.0 / change.duration, 0.0, 1.0), clip(now, 0.0, 1.0)
    plant.mass *= _growth(change.mass, before, now)
    plant.thrust_coefficient *= _growth(change.thrust, before, now)
    plant.payload_mass *= _growth(change.payload_mass, before, now)
