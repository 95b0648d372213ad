"""A task laid out as arrays for compiled code. Episodes share one course and never change it."""

import functools
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from mjquad.compiled.records import Floats, Record
from mjquad.control.actions import Nominal, nominal_of
from mjquad.physics.state import CollisionShape, Plant, nominal_plant, outline
from mjquad.tasks.contacts import ContactRules, contact_rules_of
from mjquad.tasks.disturbances import MAX_PATTERNS, DisturbanceParams, patterns_of
from mjquad.tasks.preview import preview_steps
from mjquad.tasks.reward import Rules, rules_of
from mjquad.tasks.sensors import Observation, SensorNoise, flaws_of, observed_names
from mjquad.tasks.spec import Task
from mjquad.tasks.start import Mismatches, Starts, mismatches_of, starts_of


class TaskParams(Record):
    steps: int
    substeps: int
    sensor_delay: int  # in control steps
    command_delay: int
    disturbances: int
    nominal: Nominal
    rules: Rules
    outline: CollisionShape
    contacts: ContactRules
    flaws: SensorNoise
    plant: Plant
    mismatches: Mismatches
    starts: Starts
    patterns: Annotated[Sequence[DisturbanceParams], MAX_PATTERNS]


class CompiledTask:
    """A task's constants and its tabulated reference.

    Attributes:
        targets: one row of `Target` for each control step, and the last one's preview.
        timed: the disturbances that do not begin with the flight.
        spans: where each of the task's observations lies in an `Observation`.
        flat_index: the same, end to end.
    """

    def __init__(self, task: Task) -> None:
        self.task, patterns = task, patterns_of(task)
        self.targets = task.path.table(task.dt, task.steps + preview_steps(task.dt))
        self.params = TaskParams(
            steps=task.steps,
            substeps=task.substeps,
            sensor_delay=round(task.sensors.delay / task.dt),
            command_delay=round(task.command_delay / task.dt),
            disturbances=len(patterns),
            nominal=nominal_of(task),
            rules=rules_of(task),
            outline=outline(task),
            contacts=contact_rules_of(task),
            flaws=flaws_of(task),
            plant=nominal_plant(task),
            mismatches=mismatches_of(task),
            starts=starts_of(task),
        )
        for slot, pattern in zip(self.params.patterns, patterns, strict=False):
            slot.buffer[:] = pattern.buffer
        self.timed = [index for index, pattern in enumerate(patterns) if pattern.onset]
        self.delay_rows = 1 + max(self.params.sensor_delay, self.params.command_delay)
        fields = {name: Observation.fields[name] for name in observed_names(task)}
        self.spans = {name: field.span if field.shape else (field.start, ...) for name, field in fields.items()}
        self.flat_index = np.concatenate([np.arange(Observation.size)[field.span] for field in fields.values()])

    def named(self, observation: Floats) -> dict[str, Floats]:
        """The task's observations by name, from a copy of an `Observation`'s buffer."""
        values = observation.copy()
        return {name: values[span] for name, span in self.spans.items()}

    def __reduce__(self) -> tuple[object, ...]:
        return compile_task, (self.task,)


@functools.lru_cache(maxsize=16)
def compile_task(task: Task) -> CompiledTask:
    return CompiledTask(task)
