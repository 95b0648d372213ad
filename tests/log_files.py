"""A simulated flight, and writers that save it as CSV, as a Crazyflie's SD-card log and as a PX4 ULog."""

import functools
import struct
import zlib

import numpy as np
from scipy.spatial.transform import Rotation

import mjquad

NAMES = {
    "motors": "m1,m2,m3,m4",
    "accelerometer": "ax,ay,az",
    "gyro": "gx,gy,gz",
    "position": "x,y,z",
    "velocity": "u,v,w",
    "orientation": "q0,q1,q2,q3",
    "setpoint": "sx,sy,sz",
    "setpoint_yaw": "syaw",
    "voltage": "volts",
}
KEYS = NAMES | {"time": "time", "command_range": "0,1"}
_FLIP = Rotation.from_euler("x", np.pi)


@functools.cache
def _flown(noisy):
    run = mjquad.run("figure_eight", "geometric", overrides={"duration": 6})
    signals, prefix = run.signals, "measured." * noisy
    sensed = {"gyro": "angular_velocity"} | {
        key: key for key in ("accelerometer", "position", "velocity", "orientation")
    }
    return {key: signals[prefix + name] for key, name in sensed.items()} | {
        "time": run.time,
        "motors": 0.5 + 0.5 * signals["command"],
        "setpoint": signals["target_position"],
        "setpoint_yaw": 0.05 * run.time,
        "voltage": 16.0 - 0.1 * run.time,
    }


def flight(noisy=False):
    """Six seconds at 100 Hz, by the keys of a log's format, in SI units with z up."""
    return {key: values.copy() for key, values in _flown(noisy).items()}


def in_ned(data):
    """The same flight as an autopilot with z down logs it."""
    turned = {key: _FLIP.apply(data[key]) for key in ("accelerometer", "gyro", "position", "velocity", "setpoint")}
    orientation = _FLIP * Rotation.from_quat(data["orientation"], scalar_first=True) * _FLIP.inv()
    return (
        data | turned | {"orientation": orientation.as_quat(scalar_first=True), "setpoint_yaw": -data["setpoint_yaw"]}
    )


def write_csv(path, data, digits="%.9g", **names):
    header = ",".join(({"time": "time"} | NAMES | names)[key] for key in data)
    np.savetxt(path, np.column_stack(list(data.values())), digits, ",", header=header, comments="")
    path.write_text(path.read_text().replace("nan", ""))
    return path


def sd_bytes(events, version=2):
    """`events` holds (id, times in s, {"name(code)": values}) for each event type."""
    content, records = struct.pack("<BHH", 0xBC, version, len(events)), []
    for identity, times, fields in events:
        content += struct.pack("<H", identity) + b"event\0" + struct.pack("<H", len(fields))
        content += b"".join(name.encode() + b"\0" for name in fields)
        layout = "<H" + "IQ"[version > 1] + "".join(name[-2] for name in fields)
        for time, *row in zip(times, *(column.tolist() for column in fields.values()), strict=True):
            records.append((time, struct.pack(layout, identity, round(time * (1e6 if version > 1 else 1e3)), *row)))
    return with_checksum(content + b"".join(record for _, record in sorted(records)))


def with_checksum(content):
    return content + struct.pack("<I", zlib.crc32(content))


def ulog_bytes(topics, **parameters):
    """`topics` holds (times in s, {field: (rows,) or (rows, size) values}) by name. Fields are floats or booleans."""

    def message(kind, payload):
        return struct.pack("<Hc", len(payload), kind) + payload

    definitions, added, samples = [], [], []
    for name, value in parameters.items():
        key, code = (f"float {name}", "<f") if isinstance(value, float) else (f"int32_t {name}", "<i")
        definitions.append(message(b"P", bytes([len(key)]) + key.encode() + struct.pack(code, value)))
    for identity, (topic, (times, fields)) in enumerate(topics.items()):
        fields = {name: it if it.dtype == bool else it.astype("<f4") for name, it in fields.items()}
        declared = "".join(
            f"{'bool' if it.dtype == bool else 'float'}{f'[{it.shape[1]}]' if it.ndim > 1 else ''} {name};"
            for name, it in fields.items()
        )
        definitions.append(message(b"F", f"{topic}:uint64_t timestamp;{declared}".encode()))
        added.append(message(b"A", struct.pack("<BH", 0, identity) + topic.encode()))
        for row, time in enumerate(times):
            values = b"".join(it[row].tobytes() for it in fields.values())
            samples.append((time, message(b"D", struct.pack("<HQ", identity, round(1e6 * (time + 20))) + values)))
    return b"".join([b"ULog\x01\x12\x35\x01", bytes(8), *definitions, *added, *(it for _, it in sorted(samples))])
