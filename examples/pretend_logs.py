"""Writes flight logs of a made-up 0.9 kg drone, for trying examples/sim_to_real.sh before you have your own.

python examples/pretend_logs.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np

import mjquad

DRONE = Path(__file__).with_name("pretend_drone.toml")
NOISE = {"position": 0.002, "velocity": 0.01, "angular_velocity": 0.01, "accelerometer": 0.1}
HEADER = "t,m1,m2,m3,m4,ax,ay,az,gx,gy,gz,x,y,z,vx,vy,vz,qw,qx,qy,qz,goal_x,goal_y,goal_z,goal_yaw"
MEASURED = ("accelerometer", "angular_velocity", "position", "velocity", "orientation")


def write_log(path: Path, seed: int, duration: int = 24) -> None:
    """`pid` is sent a new position and heading every second. Each flight's rotors are up to 4 % off."""
    goals = np.random.default_rng(seed).uniform(-0.6, 0.6, (duration, 4)) + np.array([0.0, 0.0, 5.0, 0.0])
    times = np.arange(100 * duration) / 100
    goals = goals[times.astype(int)]
    reference = {"kind": "tabulated", "times": times, "points": goals[:, :3], "yaws": goals[:, 3], "feedforward": False}
    fields = {"vehicle": DRONE, "reference": reference, "duration": duration}
    fields |= {"sensors.noise": NOISE, "mismatch.thrust": 0.04}
    run = mjquad.run("hover", "pid", seed, gains="position", overrides=fields)
    signals = run.signals
    columns = [run.time, 1500 + 500 * signals["command"], *(signals[f"measured.{name}"] for name in MEASURED)]
    columns += [signals["target_position"], signals["target_yaw"]]
    np.savetxt(path, np.column_stack(columns), "%.6f", ",", header=HEADER, comments="")


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for number in range(6):
        write_log(folder / f"flight{number + 1}.csv", number)
