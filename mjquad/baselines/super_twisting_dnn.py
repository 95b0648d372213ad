"""The landing paper's own controller: super-twisting, less the ground effect that a second network estimates.

The compensator takes the rotors' height in radii and the four commanded speeds over that in hover, and gives the
upward force in weights. It is learned from flights in the simulator, and never sees the plant's network.
"""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from mjquad import files
from mjquad.baselines import super_twisting
from mjquad.baselines.gains import PRESETS
from mjquad.baselines.steering import total_mass
from mjquad.baselines.super_twisting import SUPER_TWISTING, Gains, compensated, rotor_height
from mjquad.compiled import mlp
from mjquad.compiled.jit import inline
from mjquad.compiled.records import Floats, Record, local
from mjquad.compiled.vectors import Four, clip
from mjquad.errors import InputError
from mjquad.model.ground_effect import WIDTHS
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.actions import Nominal
from mjquad.tasks.references import Preview
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task

SHIPPED = PRESETS / "super_twisting_dnn" / "compensator.npz"
_KIND, _FORMAT, _INPUTS = "compensator", 1, WIDTHS[0]


class Compensator(Record):
    # The range of each input in training. In flight it is held within that, as a ReLU network runs on without bound.
    low: Annotated[Floats, _INPUTS]
    high: Annotated[Floats, _INPUTS]
    network: Annotated[Floats, mlp.packed_size(WIDTHS)]


class Memory(super_twisting.Memory):
    compensator: Compensator


def save_compensator(compensator: Compensator, path: Path, about: Mapping[str, Any]) -> None:
    files.write_arrays(path, _KIND, _FORMAT, about, Compensator.columns(compensator.buffer))


def read_compensator(path: Path) -> Compensator:
    _, arrays = files.read_arrays(path, _KIND, _FORMAT)
    try:
        compensator = Compensator(**{name: arrays[name] for name in Compensator.fields})
        mlp.unpack(compensator.network)
    except (KeyError, ValueError):
        raise InputError(f"{path} does not hold a {'-'.join(map(str, WIDTHS))} network and its ranges") from None
    return compensator


@inline
def commanded_speeds(nominal: Nominal, command: Four) -> Four:
    """Over the speed in hover."""
    a, b, c, d = (command + 1.0) * (2.0 * nominal.allocation.max_thrust / (total_mass(nominal) * GRAVITY))
    return Four(math.sqrt(a), math.sqrt(b), math.sqrt(c), math.sqrt(d))


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Four:
    signals, compensator = local(mlp.Signals), memory.compensator
    a, b, c, d = commanded_speeds(nominal, memory.command)
    for index, value in enumerate((rotor_height(memory, observation), a, b, c, d)):
        signals.values[index] = clip(value, compensator.low[index], compensator.high[index])
    mlp.forward(compensator.network, signals)
    return compensated(gains, memory, nominal, observation, signals.values[0])


def prepare(gains: Gains, memory: Memory, task: Task) -> None:
    super_twisting.prepare(gains, memory, task)
    memory.compensator = read_compensator(SHIPPED)


SUPER_TWISTING_DNN = dataclasses.replace(
    SUPER_TWISTING,
    description="Super-twisting, less the ground effect that a network estimates",
    law=law,
    memory=Memory,
    prepare=prepare,
)
