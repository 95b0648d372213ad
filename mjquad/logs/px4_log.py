"""Reads a PX4 ULog file. PX4's world is north-east-down, and its body forward-right-down."""

import contextlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mjquad import files
from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.logs.recording import MAX_BYTES, Channel, Recording

MAGIC = b"ULog\x01\x12\x35"
_LEAST_RATE = 45.0  # Hz: a nominal 50, which resolves a motor's lag and the band that identification uses
_LEAST_FLIGHT, _LEAST_COMMAND = 2.0, 0.05  # s, with the mean command above this
_MOTOR_1 = 101  # the value of PWM_MAIN_FUNCn for the first motor
_MULTIROTORS = (2, 13, 14)  # MAV_TYPE of four, six and eight rotors
_CURE = (
    "Set SDLOG_PROFILE to 17 (default and high rate), or list actuator_motors and sensor_combined with no interval in"
    " etc/logging/logger_topics.txt on the SD card. Then take off and fly for a minute, with quick stick movements in"
    " throttle, roll, pitch and yaw"
)


def _array(name: str, count: int) -> tuple[str, ...]:
    return tuple(f"{name}[{index}]" for index in range(count))


# The topic and fields of each quantity, in order of preference.
_SOURCES: dict[str, list[tuple[str, tuple[str, ...]]]] = {
    "accelerometer": [("sensor_combined", _array("accelerometer_m_s2", 3))],
    "gyro": [("sensor_combined", _array("gyro_rad", 3))],
    "voltage": [("battery_status", ("voltage_v",))],
    "position": [("vehicle_local_position", ("x", "y", "z"))],
    "velocity": [("vehicle_local_position", ("vx", "vy", "vz"))],
    "orientation": [("vehicle_attitude", _array("q", 4))],
    "setpoint": [("vehicle_local_position_setpoint", ("x", "y", "z")), ("trajectory_setpoint", _array("position", 3))],
    "setpoint_yaw": [("vehicle_local_position_setpoint", ("yaw",)), ("trajectory_setpoint", ("yaw",))],
}
_TOPICS = ["actuator_motors", "actuator_outputs", *{topic for sources in _SOURCES.values() for topic, _ in sources}]
Fields = Mapping[str, np.ndarray]


def read_px4_log(path: Path) -> Recording:
    """The first instance of each topic. A log with too little in it is refused, with what to log and how to fly."""
    topics, parameters = _parse(path)
    if parameters.get("MAV_TYPE", _MULTIROTORS[0]) not in _MULTIROTORS:
        raise InputError(f"{path}: MAV_TYPE is {parameters['MAV_TYPE']}, which is no vehicle of 4, 6 or 8 rotors")
    recording = Recording(path, {}, frame="ned", accelerometer_unit="m/s^2", gyro_unit="rad/s")
    found = {"commands": [_motors(topics, parameters), _outputs(topics, parameters)]}
    found["commands"].sort(key=lambda channel: channel is None or channel.period > 1.0 / _LEAST_RATE)
    for quantity, sources in _SOURCES.items():
        found[quantity] = [_measured(topic, topics.get(topic, {}), fields) for topic, fields in sources]
    recording.channels = {key: next(filter(None, each)) for key, each in found.items() if any(each)}
    if lacks := _shortcomings(recording.channels):
        raise InputError(f"{path}: {', and '.join(lacks)}. {_CURE}")
    if not 4 <= (rotors := recording.channels["commands"].values.shape[1]) <= 8:
        raise InputError(f"{path}: it drives {rotors} motors, and 4 to 8 are supported")
    if absent := [quantity for quantity in _SOURCES if quantity not in recording.channels]:
        recording.notes.append(f"has no topics for {', '.join(absent)}")
    return recording


def _parse(path: Path) -> tuple[dict[str, Fields], dict[str, Any]]:
    """The fields of each topic, and the parameters at the start."""
    import pyulog

    content = files.read_bytes(path, MAX_BYTES)
    if not content.startswith(MAGIC):
        raise InputError(f"{path}: it does not begin as a ULog file does")
    if not _has_whole_definitions(content):
        raise InputError(f"{path}: it is truncated or corrupt before its first sample")
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints its warnings
            log = pyulog.ULog(io.BytesIO(content), _TOPICS)
    except Exception as error:  # a damaged header raises errors of many kinds, and Exception itself
        raise InputError(f"{path}: it is truncated or corrupt ({error!s:.80})") from None
    if log.file_corruption:
        raise InputError(f"{path}: it is truncated or corrupt; some of its messages cannot be decoded")
    if not log.data_list:
        raise InputError(f"{path}: it is truncated, or has no samples of the motors or the IMU. {_CURE}")
    first = sorted(log.data_list, key=lambda topic: -topic.multi_id)
    parameters = {name: value for name, value in log.initial_parameters.items() if isinstance(value, int | float)}
    return {topic.name: topic.data for topic in first}, parameters


def _has_whole_definitions(content: bytes) -> bool:
    """Whether sound messages lead from the header to the data. On others there, pyulog can loop for ever."""
    at = 16  # after the header, each message has a u16 size and a letter for its type
    while (kind := content[at + 2 : at + 3]).isupper():
        size = int.from_bytes(content[at : at + 2], "little")
        if (at := at + 3 + size) > len(content) or (kind not in b"FIM" and not 0 < size <= 10_000):
            return False
        if kind in b"ALC":
            return True
    return False


def _channel(name: str, stamps: np.ndarray, values: Floats) -> Channel | None:
    """The finite samples whose stamps, in µs, rise; None if there are under two."""
    time = stamps.astype(float) * 1e-6
    sound = np.isfinite(values).all(axis=1) & (np.diff(time, append=np.inf) >= 0.0)  # one wild stamp costs one sample
    time, values = time[sound], values[sound]
    rising = np.diff(np.maximum.accumulate(time), prepend=-np.inf) > 0.0
    return Channel(time[rising], values[rising], name) if rising.sum() > 1 else None


def _measured(topic: str, data: Fields, fields: Sequence[str]) -> Channel | None:
    """Estimates are dated by the sample that they come from, where the topic has it."""
    if not {"timestamp", *fields} <= set(data):
        return None
    stamps = data["timestamp_sample"] if np.all(data.get("timestamp_sample", 0)) else data["timestamp"]
    values = np.column_stack([data[field] for field in fields]).astype(float)
    if "xy_valid" in data and "z_valid" in data:
        values[data["z_valid"] == 0] = np.nan
        if not data["xy_valid"].any():  # as indoors, with a barometer alone
            height = _channel(topic, stamps, values[:, 2:])
            return height and height._replace(values=height.values * [np.nan, np.nan, 1.0])
        values[data["xy_valid"] == 0] = np.nan
    if topic == "battery_status":
        values[values <= 0.0] = np.nan  # unknown
    return _channel(topic, stamps, values)


def _motors(topics: Mapping[str, Fields], parameters: Mapping[str, Any]) -> Channel | None:
    """actuator_motors holds thrusts of 0 to 1, and NaN for a motor that is stopped or absent.

    The output drivers turn each into the signal s for which thrust = f s² + (1 − f) s, where f is THR_MDL_FAC.
    """
    data = topics.get("actuator_motors", {})
    fields = [field for field in _array("control", 12) if field in data and np.isfinite(data[field]).any()]
    if not (fields := fields[: parameters.get("CA_ROTOR_COUNT") or None]):
        return None
    signals = np.nan_to_num(np.column_stack([data[field] for field in fields]).astype(float)).clip(0.0, 1.0)
    if 0.0 < (factor := parameters.get("THR_MDL_FAC", 0.0)) <= 1.0:
        signals = (np.sqrt((1.0 - factor) ** 2 + 4.0 * factor * signals) - (1.0 - factor)) / (2.0 * factor)
    return _channel("actuator_motors", data["timestamp"], signals)


def _outputs(topics: Mapping[str, Fields], parameters: Mapping[str, Any]) -> Channel | None:
    """actuator_outputs holds the main pins' pulse widths in µs. Before PX4 1.13, the motors are on the first pins."""
    data = topics.get("actuator_outputs", {})
    functions = {pin: parameters.get(f"PWM_MAIN_FUNC{pin}") for pin in range(1, 17)}
    if any(function is not None for function in functions.values()):
        motors = sorted((it, pin) for pin, it in functions.items() if it and _MOTOR_1 <= it < _MOTOR_1 + 12)
        pins = [pin for _, pin in motors]
    else:
        pins = list(range(1, 1 + {13: 6, 14: 8}.get(parameters.get("MAV_TYPE", 0), 4)))
    if not pins or not {"timestamp", *(f"output[{pin - 1}]" for pin in pins)} <= set(data):
        return None

    def limit(end: str, pin: int, otherwise: float) -> float:
        values = (parameters.get(name, -1) for name in (f"PWM_MAIN_{end}{pin}", f"PWM_MAIN_{end}", f"PWM_{end}"))
        return next((value for value in values if value > 0), otherwise)

    least, most = np.array([(limit("MIN", pin, 1000.0), limit("MAX", pin, 2000.0)) for pin in pins]).T
    widths = np.column_stack([data[f"output[{pin - 1}]"] for pin in pins])
    return _channel("actuator_outputs", data["timestamp"], ((widths - least) / np.maximum(most - least, 1)).clip(0, 1))


def _shortcomings(channels: Mapping[str, Channel]) -> list[str]:
    lacks = []
    for quantity, topic in {"commands": "actuator_motors", "accelerometer": "sensor_combined"}.items():
        if quantity not in channels:
            lacks.append(f"it has no {topic}")
        elif (rate := 1.0 / channels[quantity].period) < _LEAST_RATE:
            lacks.append(f"{channels[quantity].name} is logged at {rate:.0f} Hz, where 50 Hz or more is needed")
    commands = channels.get("commands")
    if commands and (commands.values.mean(axis=1) > _LEAST_COMMAND).sum() * commands.period < _LEAST_FLIGHT:
        lacks.insert(0, "it never flies")
    return lacks
