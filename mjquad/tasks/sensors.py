"""What a controller sees: the state with noise and bias, and the target."""

import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record, elements
from mjquad.compiled.rng import fold_in, normal
from mjquad.compiled.rotations import normalised
from mjquad.compiled.vectors import Vec
from mjquad.model.episodes import is_set
from mjquad.model.spec import Delay, NonNegative, Spec, degrees_over
from mjquad.physics.state import Measurement
from mjquad.tasks.aiding import Barometer, Gps, Magnetometer, Mocap
from mjquad.tasks.avionics import Estimate
from mjquad.tasks.imu import Imu
from mjquad.tasks.references import Target

if TYPE_CHECKING:
    from mjquad.tasks.spec import Task

_CHANNELS = Measurement.size
# Each sensor's first stream of random numbers, for up to four values. They are fixed, so a seed keeps its noise.
_STREAMS = {"position": 0, "velocity": 3, "orientation": 6, "angular_velocity": 10, "rotor_speed": 13}
_STREAMS |= {"accelerometer": 17, "payload_position": 20, "payload_velocity": 23, "swing": 26, "swing_rate": 28}
_FIRST_STEP = 30  # the streams from here are the control steps'. Any further channel has a negative one, by its name


class Errors(Spec):
    """A standard deviation on each axis of each sensor. The orientation's is an angle."""

    position: NonNegative = 0.0
    velocity: NonNegative = 0.0
    orientation: Annotated[NonNegative, degrees_over(1.0), Field(le=1)] = 0.0
    angular_velocity: NonNegative = 0.0
    rotor_speed: NonNegative = 0.0
    accelerometer: NonNegative = 0.0
    payload_position: NonNegative = 0.0
    payload_velocity: NonNegative = 0.0
    swing: Annotated[NonNegative, degrees_over(1.0)] = 0.0
    swing_rate: NonNegative = 0.0
    voltage: NonNegative = 0.0


def _switched(value: Any) -> Any:
    """`true` stands for a sensor with its defaults."""
    return {"true": {}, "false": None}.get(str(value).lower(), value) if isinstance(value, bool | str) else value


_SWITCH = BeforeValidator(_switched)


class Sensors(Spec):
    noise: Errors = Errors.model_construct()  # drawn at every control step
    bias: Errors = Errors.model_construct()  # drawn once an episode
    delay: Delay = 0.0
    imu: Annotated[Imu | None, _SWITCH] = None
    mocap: Annotated[Mocap | None, _SWITCH] = None
    gps: Annotated[Gps | None, _SWITCH] = None
    barometer: Annotated[Barometer | None, _SWITCH] = None
    magnetometer: Annotated[Magnetometer | None, _SWITCH] = None


RAW_SENSORS = ("imu", "mocap", "gps", "barometer", "magnetometer")


class Observation(Measurement):
    target_position: Vec
    target_velocity: Vec
    target_acceleration: Vec
    target_yaw: float
    target_attitude: Vec


class _Channel(Record):
    """One element of a `Measurement`, with its standard deviations."""

    place: int
    stream: int
    noisy: int
    biased: int
    noise: float
    bias: float


class SensorNoise(Record):
    count: int
    turns: int  # whether the orientation is among the channels
    channels: Annotated[Sequence[_Channel], _CHANNELS]


def observed_places(task: "Task") -> dict[str, range]:
    """The observations that `task` gives, in order, and where each lies in an `Observation`."""
    slung = ["payload_position", "payload_velocity", "swing", "swing_rate"]
    names = [name for name in Observation.fields if name not in (*slung, "voltage", "target_attitude")]
    names += slung if task.payload else []
    names += ["target_attitude"] if task.reference.tracks == "attitude" else []
    names += ["voltage"] if task.battery else []
    places = {name: range(Observation.size)[Observation.fields[name].span] for name in names}
    return places | {"rotor_speed": places["rotor_speed"][: task.vehicle.rotors.count]}


def sensor_noise(task: "Task") -> SensorNoise:
    """The channels that have noise or a bias."""
    filtered = dict.fromkeys(Estimate.fields if task.filtered else (), 0.0)
    noise, bias = dict(task.sensors.noise) | filtered, dict(task.sensors.bias) | filtered
    channels = []
    for name, places in observed_places(task).items():
        scale = 0.5 if name == "orientation" else 1.0  # a quaternion's components move by half the angle
        flags = {"noisy": is_set(noise.get(name)), "biased": is_set(bias.get(name))}
        for index, place in enumerate(places if any(flags.values()) else ()):
            known = name in _STREAMS and index < 4
            stream = _STREAMS[name] + index if known else -zlib.crc32(f"{name}.{index}".encode())
            channels.append(
                _Channel(place=place, stream=stream, noise=scale * noise[name], bias=scale * bias[name], **flags)
            )
    return SensorNoise(count=len(channels), turns=is_set(noise["orientation"], bias["orientation"]), channels=channels)


@inline
def corrupt(sensors: SensorNoise, measurement: Measurement, key: int, step: int) -> None:
    """Adds the episode's bias and this step's noise."""
    values, noise_key = elements(measurement, 0, _CHANNELS), fold_in(key, _FIRST_STEP + step)
    for index in range(sensors.count):
        channel = sensors.channels[index]
        if channel.biased:
            values[channel.place] = values[channel.place] + channel.bias * normal(key, channel.stream)
        if channel.noisy:
            values[channel.place] = values[channel.place] + channel.noise * normal(noise_key, channel.stream)
    if sensors.turns:
        measurement.orientation = normalised(measurement.orientation)


@inline
def show_target(observation: Observation, target: Target) -> None:
    """Writes the target into an observation."""
    observation.target_position = target.position
    observation.target_velocity = target.velocity
    observation.target_acceleration = target.acceleration
    observation.target_yaw = target.attitude.z
    observation.target_attitude = target.attitude
