"""Reads users' flight logs, in any format, and sets aside those that repeat another or cannot be trusted."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.logs import faults, px4_log, sd_log
from mjquad.logs.conventions import standardise
from mjquad.logs.csv_log import read_csv_log
from mjquad.logs.log_format import LogFormat
from mjquad.logs.recording import LEAST_SAMPLES, Mask, Recording, resample

__all__ = ["Log", "LogFormat", "Mask", "cause_of", "find_logs", "read_log", "read_logs"]

SUFFIXES = (".csv", ".tsv", ".ulg")


@dataclasses.dataclass(frozen=True)
class Log:
    """One flight, evenly sampled, in SI units. The body has x forward, y left and z up, and the world has z up."""

    path: Path
    time: Floats  # (n,) s from 0
    commands: Floats  # (n, rotors), in the log's own order, 0 to 1 over the command range
    accelerometer: Floats  # (n, 3) specific force, m/s²; x and y are NaN if the log has only z
    gyro: Floats | None  # (n, 3) rad/s
    voltage: Floats | None  # (n,) V
    position: Floats | None  # (n, 3) m, world; x and y are NaN if the log has only the height
    velocity: Floats | None  # (n, 3) m/s, world; likewise
    orientation: Floats | None  # (n, 4) w first, body to world
    setpoint: Floats | None  # (n, 3) m, world
    setpoint_yaw: Floats | None  # (n,) rad
    trusted: Mask  # (n,) false in long gaps, wild values and filled-in telemetry, which may be one sample long
    notes: tuple[str, ...] = ()  # units that were inferred, quantities that are absent, rows that were filled in
    logged_at: Floats | None = None  # (n,) s on the file's own uneven clock; NaN at rows that it lacks

    @property
    def period(self) -> float:
        """The time between samples, s."""
        return float(self.time[1] - self.time[0])


def read_logs(places: Sequence[Path], form: LogFormat) -> tuple[list[Log], dict[Path, str]]:
    """The sound logs in these files and folders, and the others with the cause for which each is set aside."""
    logs, set_aside, repeats = [], {}, _Repeats()
    for path in find_logs(places):
        try:
            recording = _record(path, form)
            log = _as_log(recording, form)
            repeats.check(recording)
            logs.append(log)
        except InputError as error:
            set_aside[path] = cause_of(error, path)
    return logs, set_aside


def cause_of(error: InputError, path: Path) -> str:
    """The message of an error about a file, without the file's name."""
    return str(error).removeprefix(str(path)).lstrip(":, ")


def find_logs(places: Sequence[Path]) -> list[Path]:
    """The files named, and the logs in and under the folders named. Other files there are passed over."""
    paths = []
    for place in map(Path, places):
        if not place.exists():
            raise InputError(f"{place}: no such file or folder")
        inside = sorted(path for path in place.rglob("[!.]*") if path.is_file() and _is_log(path))
        if place.is_dir() and not inside:
            raise InputError(f"{place} holds no .csv file, .ulg file or Crazyflie SD-card log")
        paths += inside or [place]
    return list(dict.fromkeys(paths))


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(8)
    except OSError:
        return b""  # the reader names the cause


def _is_log(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES or _is_sd_log(path)


def _is_sd_log(path: Path) -> bool:
    return (first := _first_bytes(path)).startswith(sd_log.MAGIC) and first[2:3] in (b"", b"\0")


def _record(path: Path, form: LogFormat) -> Recording:
    if path.suffix.lower() == ".ulg" or _first_bytes(path).startswith(px4_log.MAGIC):
        return px4_log.read_px4_log(path)
    return sd_log.read_sd_log(path) if _is_sd_log(path) else read_csv_log(path, form)


def read_log(path: Path, form: LogFormat) -> Log:
    """Reads one flight. Raises InputError, with the cause, if the log is unreadable or corrupt."""
    return _as_log(_record(path, form), form)


def _as_log(recording: Recording, form: LogFormat) -> Log:
    path = recording.path
    period, values, gaps, logged_at = resample(recording)
    flying = (values["commands"].min(axis=1) > 0.0) & ~gaps
    if flying.sum() < LEAST_SAMPLES:
        raise InputError(f"{path}: it never flies; the motors are off")
    tilt = values.pop("orientation") if "orientation" in values and values["orientation"].shape[1] == 2 else None
    if tilt is not None:  # the quaternion's x and y alone, which give the angle from upright and no more
        tilt = np.column_stack([np.sqrt(np.maximum(1.0 - (tilt**2).sum(axis=1), 0.0)), tilt, np.zeros(len(tilt))])
    standardise(recording, values, period, flying, form.absolute)
    if tilt is not None:
        values["orientation"] = tilt
    accelerometer = recording.channels["accelerometer"]
    filled, wild = faults.filled_in(values, period, flying, accelerometer.values[:, 2]), faults.wild(values)
    if (share := filled[flying].mean()) > 0.1:
        raise InputError(f"{path}: {accelerometer.name} is frozen or interpolated for {share:.0%} of the flight")
    if (share := wild[flying].mean()) > 0.1:
        raise InputError(f"{path}: the IMU reads beyond any sensor's range for {share:.0%} of the flight; check units")
    if wild.any():
        recording.notes.append(f"passed over samples in which the IMU reads beyond any sensor's range ({wild.sum()})")
    vectors = {key: values.get(key) for key in ("gyro", "position", "velocity", "orientation", "setpoint")}
    scalars = {key: values[key][:, 0] if key in values else None for key in ("voltage", "setpoint_yaw")}
    return Log(
        path=path,
        time=period * np.arange(len(gaps), dtype=float),
        commands=values["commands"],
        accelerometer=values["accelerometer"],
        trusted=~(gaps | filled | wild),
        notes=tuple(recording.notes),
        logged_at=logged_at,
        **vectors,
        **scalars,
    )


class _Repeats:
    """Detects duplicate flights, even if renamed, trimmed or shifted in time."""

    def __init__(self) -> None:
        self._seen: dict[int, Path] = {}

    def check(self, recording: Recording) -> None:
        """Raises InputError if over half of the powered samples were in earlier logs; otherwise records them."""
        commands, accelerometer = recording.channels["commands"], recording.channels["accelerometer"]
        following = np.minimum(np.searchsorted(accelerometer.time, commands.time), len(accelerometer.time) - 1)
        rows = np.column_stack([commands.values, accelerometer.values[following, 2].round(3) + 0.0])
        hashes = {hash(row.tobytes()) for row in rows[commands.values.min(axis=1) > 0.0]}
        earlier = collections.Counter(self._seen[key] for key in hashes if key in self._seen)
        if earlier.total() > len(hashes) / 2:
            raise InputError(f"{recording.path}: it repeats {earlier.most_common(1)[0][0].name}")
        self._seen |= dict.fromkeys(hashes, recording.path)
