"""Reads the binary log that a Crazyflie writes to its SD card.

Little-endian: byte 0xBC, u16 version, u16 count of event types. Each type has a u16 id, a name, a u16 count of fields,
and the fields as `name(c)`, where c is a `struct` code; names end in a zero byte. Each record has a u16 id, a time
(version 1: u32 ms; version 2: u64 µs) and its type's fields. The last four bytes are the CRC-32 of the rest.
"""

import io
import re
import struct
import zlib
from pathlib import Path

import numpy as np

from mjquad import files
from mjquad.errors import InputError
from mjquad.logs.recording import MAX_BYTES, Channel, Recording

MAGIC = b"\xbc"
_CLOCKS = {1: ("<u4", 1e-3), 2: ("<u8", 1e-6)}
_TYPES = dict(
    zip(
        "bBhHiIlLqQefd?",
        ["i1", "u1", "i2", "u2", "i4", "u4", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "u1"],
        strict=True,
    )
)
_NAME = re.compile(rb"([^\0]{0,255})\0")
_FULL_COMMAND = 65535


def _fields(prefix: str, axes: str = "xyz") -> tuple[str, ...]:
    return tuple(prefix + axis for axis in axes)


# The firmware's names for each quantity, in order of preference, and the factor to the unit that a Recording holds.
_SOURCES: dict[str, dict[tuple[str, ...], float]] = {
    "commands": {
        _fields("motor.m", "1234"): 1 / _FULL_COMMAND,
        tuple(f"pwm.m{n}_pwm" for n in "1234"): 1 / _FULL_COMMAND,
    },
    "accelerometer": {_fields("acc."): 1.0},
    "gyro": {_fields("gyro."): 1.0},
    "voltage": {("pm.vbat",): 1.0, ("pm.vbatMV",): 1e-3},
    "position": {_fields("stateEstimate."): 1.0, _fields("stateEstimateZ."): 1e-3, _fields("locSrv."): 1.0},
    "velocity": {_fields("stateEstimate.v"): 1.0, _fields("stateEstimateZ.v"): 1e-3},
    "orientation": {
        _fields("stateEstimate.q", "wxyz"): 1.0,
        _fields("kalman.q", "0123"): 1.0,
        **{tuple(f"{group}.{a}" for a in ("yaw", "pitch", "roll")): 1.0 for group in ("stateEstimate", "stabilizer")},
    },
    "setpoint": {_fields("ctrltarget."): 1.0, _fields("ctrltargetZ."): 1e-3},
    "setpoint_yaw": {("ctrltarget.yaw",): np.pi / 180},
}


def read_sd_log(path: Path) -> Recording:
    """The channels that have the firmware's usual names, from whichever event type logs them most often."""
    events, tick = decode(files.read_bytes(path, MAX_BYTES), path)
    recording = Recording(path, {}, accelerometer_unit="g", gyro_unit="deg/s")
    for quantity, sources in _SOURCES.items():
        found = [(names, it) for names in sources for it in events if set(names) <= set(it.dtype.names or ())]
        if not found and quantity in ("commands", "accelerometer"):
            raise InputError(f"{path}: it lacks {', '.join(next(iter(sources)))}; add them to the card's config.txt")
        for names, records in found[:1]:
            values = np.column_stack([records[name] for name in names]).astype(float) * sources[names]
            time, finite = records[" time"] * tick, np.isfinite(values).all(axis=1)
            if (np.diff(time) < 0.0).any():
                raise InputError(f"{path}: it is corrupt; its time goes back")
            if (kept := finite & (np.diff(time, prepend=-1.0) > 0.0)).sum() < 2:
                raise InputError(f"{path}: {', '.join(names)} hold no numbers")
            values = _from_angles(values[kept]) if quantity == "orientation" and len(names) == 3 else values[kept]
            recording.channels[quantity] = Channel(time[kept], values, ", ".join(names))
    commands = recording.channels["commands"]
    if not 0.0 <= commands.values.min() <= commands.values.max() <= 1.0 + 1e-9:
        raise InputError(f"{path}: {commands.name} go outside 0 to {_FULL_COMMAND}")
    if absent := [quantity for quantity in _SOURCES if quantity not in recording.channels]:
        recording.notes.append(f"has no fields for {', '.join(absent)}")
    return recording


def _from_angles(degrees: np.ndarray) -> np.ndarray:
    """Quaternions, w first, from (n, 3) yaw, pitch and roll. The firmware logs pitch with the opposite sign."""
    from scipy.spatial.transform import Rotation

    return Rotation.from_euler("ZYX", degrees * [1.0, -1.0, 1.0], degrees=True).as_quat(scalar_first=True)


def decode(content: bytes, path: Path) -> tuple[list[np.ndarray], float]:
    """The records of each event type, the most frequent first, and the seconds in a unit of their field " time"."""
    version, body = int.from_bytes(content[1:3], "little"), memoryview(content)[:-4]
    if zlib.crc32(body) != int.from_bytes(content[-4:], "little"):
        raise InputError(
            f"{path}: it is truncated or corrupt, as its checksum is wrong; stop the logging before switching off"
        )
    if version not in _CLOCKS:
        raise InputError(f"{path}: it is an SD-card log of version {version}, and versions 1 and 2 are read")
    try:
        layouts, start = _header(content, _CLOCKS[version][0])
        events = _records(body[start:], layouts)
    except (struct.error, KeyError, ValueError, TypeError):
        raise InputError(f"{path}: it is corrupt; its records do not match its header") from None
    return sorted((it for it in events if len(it) > 1), key=len, reverse=True), _CLOCKS[version][1]


def _header(content: bytes, clock: str) -> tuple[dict[int, np.dtype], int]:
    """The layout of each event type's record, by its id, and the offset of the first record."""
    stream = io.BytesIO(content)

    def count() -> int:
        return struct.unpack("<H", stream.read(2))[0]

    def name() -> str:
        if (match := _NAME.match(content, stream.tell())) is None:
            raise ValueError("a name has no end")
        stream.seek(match.end())
        return match[1].decode()

    layouts = {}
    stream.seek(3)
    for _ in range(count()):
        identity, _title, fields = count(), name(), [(" id", "<u2"), (" time", clock)]
        for place in range(count()):
            field, _, code = name().removesuffix(")").rpartition("(")
            fields.append((f" {place}" if field in dict(fields) else field, "<" + _TYPES[code]))
        layouts[identity] = np.dtype(fields)
    return layouts, stream.tell()


def _records(body: memoryview, layouts: dict[int, np.dtype]) -> list[np.ndarray]:
    if len(layouts) == 1:
        ((identity, layout),) = layouts.items()
        if ((records := np.frombuffer(body, layout))[" id"] != identity).any():
            raise ValueError("a record has an unknown id")
        return [records]
    # Where a record begins depends on the types of all before it, so they are sorted one by one, but not decoded.
    parts, at = {identity: bytearray() for identity in layouts}, 0
    while at < len(body):
        identity = struct.unpack_from("<H", body, at)[0]
        parts[identity] += body[at : (at := at + layouts[identity].itemsize)]
    return [np.frombuffer(part, layouts[identity]) for identity, part in parts.items()]
