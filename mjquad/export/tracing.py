"""Runs a baseline's own law, its inner loops and the mixer on symbols, with the gains and the vehicle as constants."""

import dataclasses
import math
import types
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, cast

from mjquad.compiled.maths import where
from mjquad.compiled.records import Record
from mjquad.compiled.rotations import from_euler, pointing
from mjquad.compiled.vectors import UP, Vec, dot
from mjquad.control.actions import to_action, to_command
from mjquad.control.controller import CompiledController, baseline_controller
from mjquad.control.gains import GainsLike
from mjquad.control.inner_loops import ATTITUDE, Integrals
from mjquad.control.nominal import Nominal, nominal_of, rotor_speeds, thrust_shares
from mjquad.control.registry import baseline_names
from mjquad.errors import InputError, unknown
from mjquad.export.graph import Graph, Node
from mjquad.model.vehicle import GRAVITY
from mjquad.physics.state import Measurement
from mjquad.tasks.action_modes import ACTION_MODES
from mjquad.tasks.preview import Preview
from mjquad.tasks.references import Target
from mjquad.tasks.sensors import Observation, observed_places, show_target
from mjquad.tasks.spec import Task

# The laws that choose between states only with `where`, and whose memory starts at zero.
EXPORTABLE = ("pid", "geometric", "indi", "ppo")
_MOTION = ("position", "velocity", "acceleration", "jerk", "snap")
_ANGLES = ("roll", "pitch", "yaw", "yaw_rate")
_LARGEST = 3.4e38  # that single precision holds


class Port(NamedTuple):
    """A named array of numbers. `nodes` has them in row-major order."""

    name: str
    shape: tuple[int, ...]
    nodes: Sequence[Node]


@dataclasses.dataclass(frozen=True)
class Program:
    """One control step, from the inputs and the memory to the outputs and the next memory.

    Attributes:
        steps: the nodes that are computed, in order.
        memory: it is zero at the start of a flight.
        preview_steps: how many control periods ahead each row of a `preview_` input lies.
    """

    controller: CompiledController
    steps: Sequence[Node]
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    memory: Sequence[Port]
    next_memory: Sequence[Port]
    preview_steps: Sequence[int]


class _Targets(dict[int, Target]):
    """The rows of a preview, each made when the law first reads it."""

    def __init__(self, graph: Graph, nominal: Nominal) -> None:
        self.graph, self.nominal = graph, nominal

    def __missing__(self, step: int) -> Target:
        self[step] = target = Target.generic()
        for name in _MOTION:
            setattr(target, name, [self.graph.input(f"reference_{name}", step, axis) for axis in range(3)])
        roll, pitch, yaw, yaw_rate = (self.graph.input(f"reference_{name}", step, 0) for name in _ANGLES)
        attitude, lift = Vec(roll, pitch, yaw), target.acceleration + GRAVITY * UP
        lift = where(dot(lift, lift) > 0.0, lift, UP)  # a target in free fall is level
        target.attitude, target.yaw_rate = attitude, yaw_rate
        target.orientation = from_euler(attitude) if self.nominal.tracks_attitude else pointing(lift, attitude.z)
        return target


def exportable_controller(name: str, task: Task, gains: GainsLike = None) -> CompiledController:
    """The baseline of this name, unless it or the task cannot be exported."""
    if (lowered := name.lower()) not in EXPORTABLE:
        if lowered in baseline_names() or ":" in name or lowered.endswith(".py"):
            raise InputError(f"{name} cannot be exported; those that can are {', '.join(EXPORTABLE)}")
        raise unknown("controller to export", name, EXPORTABLE)
    if task.plant == "ideal":
        raise InputError(f"{task.name} has the ideal plant, which takes no rotor commands; add plant=rotors")
    controller = baseline_controller(lowered, task, gains)
    if ACTION_MODES.index(controller.action) >= ATTITUDE:  # whose inner loops have a memory of their own
        raise InputError(f"weights that command {controller.action} cannot be exported")
    return controller


def _port(graph: Graph, name: str, values: Any) -> Port:
    shape = (len(values),) if isinstance(values, tuple | list) else ()
    return Port(name, shape, [graph.number(value) for value in (values if shape else [values])])


def _fields(graph: Graph, record: Record) -> list[Port]:
    return [_port(graph, name, getattr(record, name)) for name in record.fields]


def _fill(graph: Graph, record: Record, sizes: dict[str, int]) -> list[Port]:
    """Puts a symbol in each of the first elements of these fields."""
    ports = []
    for name, size in sizes.items():
        field, symbols = record.fields[name], [graph.input(name, index) for index in range(size)]
        for index, symbol in enumerate(symbols):
            record.buffer[field.start + index] = symbol
        ports.append(_port(graph, name, symbols if field.shape else symbols[0]))
    return ports


def _reference_ports(graph: Graph, prefix: str, steps: Sequence[int], rows: bool) -> Iterable[Port]:
    for name in (*_MOTION, *_ANGLES):
        shape = (3,) if name in _MOTION else ()
        symbols = [graph.input(f"reference_{name}", step, axis) for step in steps for axis in range(math.prod(shape))]
        yield Port(f"{prefix}_{name}", (len(steps), *shape) if rows else shape, list(map(graph.number, symbols)))


def _nodes(ports: Iterable[Port]) -> list[Node]:
    return [node for port in ports for node in port.nodes]


def _read_by(steps: Iterable[Node], ports: Sequence[Port]) -> list[int]:
    numbers = {node.number for node in steps}
    return [index for index, port in enumerate(ports) if any(node.number in numbers for node in port.nodes)]


def _memory_that_counts(graph: Graph, outputs: list[Port], before: list[Port], after: list[Port]) -> list[int]:
    """The fields that the outputs read, those that their next values read, and so on."""
    kept: list[int] = []
    while kept != (more := _read_by(graph.needed_for(_nodes([*outputs, *(after[i] for i in kept)])), before)):
        kept = more
    return kept


def trace(controller: CompiledController) -> Program:
    """`controller` is from `exportable_controller`. Inputs and memory that cannot affect a rotor are left out."""
    graph, task, source = Graph(), controller.task, controller.source
    nominal, count, mode = nominal_of(task), task.vehicle.rotors.count, ACTION_MODES.index(controller.action)
    gains, memory, integrals = source.gains(), source.memory.generic(), Integrals.generic()
    gains.buffer = controller.buffers[0]  # with any weights after them
    observation, targets = Observation.generic(), _Targets(graph, nominal)
    sensed = {name: len(places) for name, places in observed_places(task).items() if name in Measurement.fields}
    inputs = _fill(graph, observation, sensed)
    before = _fill(graph, memory, {name: math.prod(field.shape) for name, field in memory.fields.items()})
    show_target(observation, targets[0])
    try:
        output = source.law(gains, memory, nominal, observation, cast(Preview, types.SimpleNamespace(targets=targets)))
    except OverflowError:
        raise InputError(f"with these gains, {controller.name} has a constant that overflows") from None
    command = to_command(nominal, mode, to_action(nominal, mode, output), observation, integrals)
    speed = rotor_speeds(nominal, command)
    thrust = thrust_shares(nominal, speed) * nominal.allocation.max_thrust
    results = {"command": command, "thrust": thrust, "speed": speed}
    outputs, after = [_port(graph, name, values[:count]) for name, values in results.items()], _fields(graph, memory)

    kept = _memory_that_counts(graph, outputs, before, after)
    before, after = [before[index] for index in kept], [after[index] for index in kept]
    steps = graph.needed_for(_nodes([*outputs, *after]))
    if any(node.operation == "constant" and not abs(node.detail) <= _LARGEST for node in steps):
        raise InputError(f"with these gains, {controller.name} has a constant that overflows")
    rows = {node.detail[1] for node in steps if node.operation == "input" and node.detail[0].startswith("reference_")}
    ahead = sorted(rows - {0})
    inputs += [*_reference_ports(graph, "target", [0], False), *_reference_ports(graph, "preview", ahead, True)]
    return Program(controller, steps, [inputs[i] for i in _read_by(steps, inputs)], outputs, before, after, ahead)
