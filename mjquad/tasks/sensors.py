"""What a controller sees: the state with noise and bias, and the target."""

from typing import Annotated

import numpy as np

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Floats, Record, view
from mjquad.compiled.rng import normal, stream
from mjquad.compiled.rotations import normalised
from mjquad.compiled.vectors import Vec
from mjquad.physics.state import Measurement
from mjquad.tasks.parts import Errors
from mjquad.tasks.references import Target
from mjquad.tasks.spec import Task

_CHANNELS = Measurement.size


class Observation(Measurement):
    target_position: Vec
    target_velocity: Vec
    target_acceleration: Vec
    target_yaw: float
    target_attitude: Vec


class FlatObservation(Record):
    values: Annotated[Floats, Observation.size]


class SensorNoise(Record):
    """Standard deviations on each channel of a `Measurement`."""

    present: int
    turns: int  # whether the orientation is among them
    noise: Annotated[Floats, _CHANNELS]
    bias: Annotated[Floats, _CHANNELS]


def observed_names(task: Task) -> list[str]:
    """The observations that `task` gives, in order."""
    extras = ["payload_position", "payload_velocity", "swing", "swing_rate"]
    names = [name for name in Observation.fields if name not in (*extras, "target_attitude")]
    return names + extras * (task.payload is not None) + ["target_attitude"] * (task.reference.tracks == "attitude")


def flaws_of(task: Task) -> SensorNoise:
    def channels(errors: Errors) -> Floats:
        deviations = Measurement(**dict(errors))
        deviations.orientation *= 0.5  # a quaternion's components move by half the angle
        return deviations.buffer

    noise, bias = task.sensors.noise, task.sensors.bias
    flaws = SensorNoise(turns=bool(noise.orientation or bias.orientation), noise=channels(noise), bias=channels(bias))
    flaws.present = bool(np.any(flaws.noise) or np.any(flaws.bias))
    return flaws


@inline
def corrupt(flaws: SensorNoise, measurement: Measurement, key: int, step: int) -> None:
    """Adds the episode's bias and this step's noise."""
    values, noise_key = view(measurement, FlatObservation).values, stream(key, _CHANNELS + step)
    for channel in range(_CHANNELS):
        if flaws.bias[channel]:
            values[channel] += flaws.bias[channel] * normal(key, channel)
        if flaws.noise[channel]:
            values[channel] += flaws.noise[channel] * normal(noise_key, channel)
    if flaws.turns:
        measurement.orientation = normalised(measurement.orientation)


@inline
def show_target(observation: Observation, target: Target) -> None:
    observation.target_position = target.position
    observation.target_velocity = target.velocity
    observation.target_acceleration = target.acceleration
    observation.target_yaw = target.attitude.z
    observation.target_attitude = target.attitude
