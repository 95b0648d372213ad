"""A task laid out as arrays for compiled code. Episodes share one, and never change it."""

import functools
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from mjquad.compiled.records import Floats, Record
from mjquad.control.actions import Nominal, nominal_of
from mjquad.physics.geometry import CollisionShape, collision_shape
from mjquad.physics.state import Plant, nominal_plant
from mjquad.tasks.contacts import ContactParams, contact_params
from mjquad.tasks.disturbances import MAX_SOURCES, DisturbanceParams, disturbance_params
from mjquad.tasks.mismatch import Mismatch
from mjquad.tasks.preview import preview_steps
from mjquad.tasks.reward import RewardParams, Tracking, reward_params, tracking_of
from mjquad.tasks.sensors import Observation, SensorNoise, observed_places, sensor_noise
from mjquad.tasks.spec import Task
from mjquad.tasks.start import StartParams, start_params
from mjquad.tasks.termination import Limits, limits_of


class TaskParams(Record):
    """A task's constants: all that the step may branch on."""

    steps: int
    substeps: int
    sensor_delay: int  # in control steps
    command_delay: int
    nominal: Nominal
    tracking: Tracking
    reward: RewardParams
    limits: Limits
    shape: CollisionShape
    contacts: ContactParams
    plant: Plant
    mismatch: Mismatch
    start: StartParams
    sensors: SensorNoise
    disturbance_count: int
    disturbances: Annotated[Sequence[DisturbanceParams], MAX_SOURCES]


class CompiledTask:
    """A task's constants and its tabulated reference.

    Attributes:
        targets: one row of `Target` for each control step, and the last one's preview.
        timed: the disturbances that do not begin with the flight.
        delay_rows: of an episode's delay buffer; none if nothing is delayed.
        spans: where each of the task's observations lies in an `Observation`.
        flat_index: the same, end to end.
    """

    def __init__(self, task: Task) -> None:
        self.task, disturbances = task, disturbance_params(task)
        self.targets = task.path.table(task.dt, task.steps + preview_steps(task.dt))
        self.params = TaskParams(
            steps=task.steps,
            substeps=task.substeps,
            sensor_delay=round(task.sensors.delay / task.dt),
            command_delay=round(task.command_delay / task.dt),
            nominal=nominal_of(task),
            tracking=tracking_of(task),
            reward=reward_params(task),
            limits=limits_of(task),
            shape=collision_shape(task),
            contacts=contact_params(task),
            plant=nominal_plant(task),
            mismatch=task.mismatch if task.randomize else Mismatch(),
            start=start_params(task),
            sensors=sensor_noise(task),
            disturbance_count=len(disturbances),
        )
        for slot, disturbance in zip(self.params.disturbances, disturbances, strict=False):
            slot.buffer[:] = disturbance.buffer
        self.timed = [index for index, disturbance in enumerate(disturbances) if disturbance.onset]
        longest = max(self.params.sensor_delay, self.params.command_delay)
        self.delay_rows = longest and longest + 1
        places = observed_places(task)
        self.spans = {
            name: slice(each.start, each.stop) if Observation.fields[name].shape else (each.start, ...)
            for name, each in places.items()
        }
        self.flat_index = np.concatenate(list(places.values()))

    def named(self, observation: Floats) -> dict[str, Floats]:
        """The task's observations by name, from a copy of an `Observation`'s buffer."""
        values = observation.copy()
        return {name: values[span] for name, span in self.spans.items()}

    def __reduce__(self) -> tuple[object, ...]:
        return compile_task, (self.task,)


@functools.lru_cache(maxsize=16)
def compile_task(task: Task) -> CompiledTask:
    """Callers share the result, so they must not change it."""
    return CompiledTask(task)
