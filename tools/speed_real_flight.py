"""Times `mjquad identify` on simulated logs, and `mjquad export`. `tools/speed.py real_flight` prints the rows."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import COMMAND, process

import mjquad

_EXAMPLES = Path(__file__).parents[1] / "examples"
_NOISE = {"position": 0.002, "velocity": 0.01, "orientation": 0.002, "angular_velocity": 0.02, "accelerometer": 0.2}
_TOUR = {"kind": "random_smooth", "extent": [4, 4, 2], "effort": 0.5, "max_yaw_rate": 1.0}
_HEADER = "t,m1,m2,m3,m4,px,py,pz,vx,vy,vz,qw,qx,qy,qz,gx,gy,gz,ax,ay,az"
_COLUMNS = "motors=m1,m2,m3,m4 command_range=-1,1 accelerometer=ax,ay,az gyro=gx,gy,gz"
_EXPORTS = ("controller=geometric format=c", "controller=geometric vehicle=hexa format=c", "controller=ppo format=onnx")


def _write_logs(folder: Path, minutes: int, rate: int) -> None:
    """A CSV file for each minute of noisy flight, with rotors that are up to 4 % off."""
    folder.mkdir()
    fields = {"vehicle": _EXAMPLES / "pretend_drone.toml", "reference": _TOUR, "start.position": [0, 0, 20]}
    fields |= {"duration": 60, "control_rate": rate, "sensors.noise": _NOISE, "mismatch.thrust": 0.04}
    for seed in range(minutes):
        run = mjquad.run("hover", "geometric", seed, "kane", overrides=fields)
        if run.status != "ok":
            raise RuntimeError(run.reason)
        columns = [run.time, run.signals["command"], *(run.signals[f"measured.{name}"] for name in _NOISE)]
        np.savetxt(folder / f"{seed}.csv", np.column_stack(columns), "%.6f", ",", header=_HEADER, comments="")


def _timed(line: str, out: str) -> tuple[float, float]:
    """The better of two runs."""
    return min(process(COMMAND, [*line.split(), f"out={out}", "overwrite=true"]) for _ in range(2))


def rows() -> Iterator[tuple[str, float, float]]:
    """The work, its wall time (s) and its peak memory (MB)."""
    with tempfile.TemporaryDirectory() as folder:
        for minutes, rate in ((10, 100), (20, 100), (10, 1000)):
            _write_logs(logs := Path(folder, f"{minutes}-{rate}"), minutes, rate)
            line = f"identify logs={logs} {_COLUMNS} vehicle={_EXAMPLES / 'rough_drone.toml'}"
            yield f"`identify`, {minutes} minutes of logs at {rate:,} Hz", *_timed(line, folder)
        for keys in _EXPORTS:
            yield f"`export {keys}`", *_timed(f"export {keys}", folder)
