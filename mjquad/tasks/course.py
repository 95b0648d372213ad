"""A task laid out as arrays for compiled code. Episodes share one course and never change it."""

import functools
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from mjquad.compiled.records import Floats, Record
from mjquad.physics.world import Outline, Plant, nominal_plant, outline
from mjquad.tasks.actions import Nominal, nominal_of
from mjquad.tasks.contacts import ContactRules, contact_rules_of
from mjquad.tasks.disturbances import MAX_PATTERNS, Pattern, patterns_of
from mjquad.tasks.preview import preview_steps
from mjquad.tasks.rules import Rules, rules_of
from mjquad.tasks.sensors import Flaws, Observation, flaws_of, observed_names
from mjquad.tasks.spec import Task
from mjquad.tasks.start import Mismatches, Starts, mismatches_of, starts_of


class Setup(Record):
    steps: int
    substeps: int
    sensor_delay: int  # in control steps
    command_delay: int
    disturbances: int
    nominal: Nominal
    rules: Rules
    outline: Outline
    contacts: ContactRules
    flaws: Flaws
    plant: Plant
    mismatches: Mismatches
    starts: Starts
    patterns: Annotated[Sequence[Pattern], MAX_PATTERNS]


class Course:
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
        self.setup = Setup(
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
        for slot, pattern in zip(self.setup.patterns, patterns, strict=False):
            slot.buffer[:] = pattern.buffer
        self.timed = [index for index, pattern in enumerate(patterns) if pattern.onset]
        self.pipeline_length = 1 + max(self.setup.sensor_delay, self.setup.command_delay)
        fields = {name: Observation.fields[name] for name in observed_names(task)}
        self.spans = {name: field.span if field.shape else (field.start, ...) for name, field in fields.items()}
        self.flat_index = np.concatenate([np.arange(Observation.size)[field.span] for field in fields.values()])

    def named(self, observation: Floats) -> dict[str, Floats]:
        """The task's observations by name, from a copy of an `Observation`'s buffer."""
        values = observation.copy()
        return {name: values[span] for name, span in self.spans.items()}

    def __reduce__(self) -> tuple[object, ...]:
        return course_of, (self.task,)


@functools.lru_cache(maxsize=16)
def course_of(task: Task) -> Course:
    return Course(task)
