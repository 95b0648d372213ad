"""A task laid out as arrays for compiled code. Episodes share one, and never change it."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from mjquad.compiled.records import Floats, Integers, Record
from mjquad.control.nominal import Nominal, inner_gains, nominal_of
from mjquad.kane.engine import KaneModel, kane_model
from mjquad.model.battery import BatteryParams, battery_params
from mjquad.physics.geometry import CollisionShape, collision_shape
from mjquad.physics.state import Plant, nominal_plant
from mjquad.tasks import courses
from mjquad.tasks.action_modes import InnerLoop
from mjquad.tasks.avionics import AvionicsParams, avionics_params
from mjquad.tasks.contacts import ContactParams, contact_params
from mjquad.tasks.disturbances import MAX_SOURCES, DisturbanceParams, disturbance_params
from mjquad.tasks.hooks import LOADS
from mjquad.tasks.mismatch import MismatchParams, mismatch_params
from mjquad.tasks.pieces import Quintic, TargetTable
from mjquad.tasks.plant_change import ChangeParams, change_params
from mjquad.tasks.ranges import draw_ranges, frozen
from mjquad.tasks.references import Target
from mjquad.tasks.reward import RewardParams, Tracking, reward_params, tracking_of
from mjquad.tasks.sensors import Observation, SensorNoise, observed_places, sensor_noise
from mjquad.tasks.spec import Task
from mjquad.tasks.start import StartParams, start_params
from mjquad.tasks.termination import Limits, limits_of


class Delay(Record):
    """In control steps."""

    steps: int
    varies: int  # if episodes differ in it, or it is not a whole number; then `steps` is zero
    drawn: float


class TaskParams(Record):
    """An episode's constants. The step may branch on the ints, which all episodes of a task share."""

    steps: int
    substeps: int
    sensor_delay: Delay
    command_delay: Delay
    hooked: int  # whether a hook adds loads
    table: TargetTable
    nominal: Nominal
    tracking: Tracking
    reward: RewardParams
    limits: Limits
    shape: CollisionShape
    contacts: ContactParams
    plant: Plant
    battery: BatteryParams
    mismatch: MismatchParams
    change: ChangeParams
    start: StartParams
    sensors: SensorNoise
    avionics: AvionicsParams
    disturbance_count: int
    disturbances: Annotated[Sequence[DisturbanceParams], MAX_SOURCES]


class FlightParams(TaskParams):
    """With the Kane engine's, which a range on the vehicle changes too."""

    kane: KaneModel


def _delay(seconds: Any, dt: float) -> Delay:
    steps = np.round(seconds / dt, 5)
    return Delay(varies=1, drawn=steps) if np.ndim(steps) or steps % 1 else Delay(steps=round(steps))


def _battery(task: Task) -> BatteryParams:
    vehicle, rotors = task.vehicle, task.vehicle.rotors
    if not task.battery:
        return BatteryParams()
    return battery_params(task.battery, vehicle.hover_speed, rotors.max_speed, rotors.count, task.dt)


def _params_of(task: Task, table: TargetTable) -> FlightParams:
    disturbances = disturbance_params(task)
    return FlightParams(
        steps=task.steps,
        substeps=task.substeps,
        sensor_delay=_delay(task.sensors.delay, task.dt),
        command_delay=_delay(task.command_delay + task.motor_delay, task.dt),
        hooked=any(getattr(task.hooks, name) for name in LOADS),
        table=table,
        nominal=nominal_of(task),
        tracking=tracking_of(task),
        reward=reward_params(task),
        limits=limits_of(task),
        shape=collision_shape(task),
        contacts=contact_params(task),
        plant=nominal_plant(task),
        battery=_battery(task),
        mismatch=mismatch_params(task.mismatch, task.randomize),
        change=change_params(task),
        start=start_params(task),
        sensors=sensor_noise(task),
        avionics=avionics_params(task),
        disturbance_count=len(disturbances),
        disturbances=disturbances,
        kane=kane_model(task.scene()),
    )


def with_inner_loop(params: FlightParams, loop: InnerLoop) -> FlightParams:
    """A copy of one episode's, with a controller's own settings of the inner loops."""
    params = params.copy()
    params.nominal.inner = inner_gains(
        loop, params.nominal.time_constant + params.nominal.motor_delay + params.nominal.dt
    )
    return params


class Derived(NamedTuple):
    """What some episodes have of their own, with the episodes on the first axis."""

    values: Floats  # those of `CompiledTask.places`
    targets: Floats  # (episodes, stride, width)
    tasks: Sequence[Task]  # each one's task, if that had to be made anyway


class CompiledTask:
    """A task's constants and its tabulated reference.

    Attributes:
        params: what all episodes share. Each fills in `places` with values of its own.
        form: of the targets: "shared", or for each episode "pieces" or "tables".
        targets: the shared table: a row of `Target` for each control step, and the last one's preview.
        delay_rows: of an episode's delay buffer; none if nothing is delayed.
        spans: where each of the task's observations lies in an `Observation`.
        flat_index: the same, end to end.
    """

    def __init__(self, task: Task) -> None:
        self.task, self.rows, keys = task, courses.table_rows(task), np.arange(2)
        self.reshapes = any(name.startswith(("vehicle.", "payload.")) for name in task.ranges)
        many = self._many(self.draw(keys))
        self.form = courses.course_form(task, many)
        self.stride, self.width = {"shared": 0, "tables": self.rows}.get(self.form, 0), Target.size
        if self.form == "pieces":
            many = courses.with_start(task, many)
            self.stride, self.width = courses.pieces_of(task, many, keys).shape[1], Quintic.size
        elif self.form == "tables":
            many = _starting_as(many, [task] * len(keys))
        table = TargetTable(stride=self.stride, pieces=self.form == "pieces", last_step=self.rows - 1, dt=task.dt)
        self.params, self.places = _params_of(many, table).split()
        self.targets = task.path.table(task.dt, self.rows) if self.form == "shared" else np.zeros((0, self.width))
        longest = task.with_values({name: task.ranges[name][1] for name in task.ranges if name.endswith("delay")})
        steps = math.ceil(max(longest.sensors.delay, longest.command_delay + longest.motor_delay) / task.dt - 5e-6)
        self.delay_rows = (
            steps + 1 if steps or self.params.sensor_delay.varies or self.params.command_delay.varies else 0
        )
        self.has_imperfect_sensors = bool(self.params.sensors.count or longest.sensors.delay or task.filtered)
        places = observed_places(task)
        self.spans = {
            name: slice(each.start, each.stop) if Observation.fields[name].shape else (each.start, ...)
            for name, each in places.items()
        }
        self.flat_index = np.concatenate(list(places.values()))

    def draw(self, keys: Integers) -> dict[str, Floats]:
        """The value of each field with a range, in the episodes of these keys."""
        if self.task.randomize:
            return draw_ranges(self.task.ranges, keys, self.task.dt)
        return {name: np.array([self.task.value_of(name)] * len(keys)) for name in self.task.ranges}

    def _many(self, drawn: Mapping[str, Floats]) -> Task:
        if (inertia := drawn.get("vehicle.inertia")) is not None and inertia.ndim == 2:
            drawn = {**drawn, "vehicle.inertia": inertia[..., np.newaxis] * np.eye(3)}
        return self.task.with_values(drawn) if drawn else self.task

    def with_drawn(self, drawn: Mapping[str, Floats], index: int) -> Task:
        """The task with one episode's numbers in place of its ranges."""
        return self.task.with_values({name: frozen(values[index]) for name, values in drawn.items()} | {"ranges": {}})

    @property
    def example(self) -> Task:
        """One that has the shape of every episode's scene, which the middle of a range may lack."""
        return self.with_drawn(self.draw(np.arange(1)), 0) if self.reshapes else self.task

    def derive(self, drawn: Mapping[str, Floats], keys: Integers) -> Derived:
        """The constants and the targets of the episodes with these keys and drawn values."""
        task, many, tasks = self.task, self._many(drawn), list[Task]()
        targets = np.empty((len(keys), self.stride, self.width))
        if self.form == "pieces":
            many = courses.with_start(task, many)
            targets = courses.pieces_of(task, many, keys)
        elif self.form == "tables":
            for index, key in enumerate(keys.tolist()):
                own = self.with_drawn(drawn, index)
                tasks.append(own := courses.with_hooked_path(own, key) if task.hooks.reference else own)
                targets[index] = own.path.table(task.dt, self.rows)
            many = _starting_as(many, tasks)
        columns = _params_of(many, self.params.table).buffer[self.places] if self.places.size else ()
        return Derived(np.array(list(columns)).reshape(len(self.places), len(keys)).T, targets, tasks)

    def named(self, observation: Floats) -> dict[str, Floats]:
        """The task's observations by name, from a copy of an `Observation`'s buffer."""
        values = observation.copy()
        return {name: values[span] for name, span in self.spans.items()}

    def __reduce__(self) -> tuple[object, ...]:
        return compile_task, (self.task,)


def _starting_as(many: Task, tasks: Sequence[Task]) -> Task:
    starts = {"start.position": [each.start_position for each in tasks]}
    starts["start.velocity"] = [each.start_velocity for each in tasks]  # type: ignore[misc]
    starts["start.attitude"] = [each.start.attitude for each in tasks]
    return many.with_values({name: np.array(values) for name, values in starts.items()})


@functools.lru_cache(maxsize=16)
def compile_task(task: Task) -> CompiledTask:
    """Callers share the result, so they must not change it."""
    return CompiledTask(task)
