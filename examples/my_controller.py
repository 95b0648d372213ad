"""A controller of your own: PID on the position, and the body-rate level for the attitude.

mjquad viewer task=spiral controller=examples/my_controller.py:Cascade
"""

import math
from collections.abc import Mapping

import numpy as np

import mjquad


class Cascade:
    action = "body_rates"
    gain_ranges = {"kp": (1.0, 20.0), "ki": (0.05, 10.0), "kd": (1.0, 10.0), "turn": (3.0, 20.0), "chase": (0.1, 12.0)}

    def __init__(
        self,
        info: mjquad.Info,
        kp: float = 5.0,
        ki: float = 1.0,
        kd: float = 3.5,
        turn: float = 9.0,
        chase: float = 4.0,
    ) -> None:
        self.mass = info.vehicle.mass + (info.payload.mass if info.payload else 0.0)
        self.dt, self.kp, self.ki, self.kd, self.turn, self.chase = info.dt, kp, ki, kd, turn, chase
        self.integral = np.zeros(3)

    def __call__(self, observation: Mapping[str, np.ndarray]) -> list[float]:
        error = observation["target_position"] - observation["position"]
        self.integral += self.dt * error
        damping = self.kd * (observation["target_velocity"] - observation["velocity"])
        ax, ay, az = (self.kp * error + self.ki * self.integral + damping + observation["target_acceleration"]).tolist()
        if "swing" in observation:  # moving toward the load takes the swing out of it
            alpha, beta = observation["swing"].tolist()
            ax, ay = ax + self.chase * alpha, ay + self.chase * beta
        az = max(az + 9.81, 2.0)

        w, x, y, z = observation["orientation"].tolist()
        forward = (1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y))
        left = (2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x))
        up = (2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y))
        along, across, lift = (ax * u + ay * v + az * t for u, v, t in (forward, left, up))
        roll_error, pitch_error = math.atan2(-across, lift), math.atan2(along, abs(lift))
        if "target_attitude" in observation:
            roll, pitch, _ = observation["target_attitude"].tolist()
            roll_error, pitch_error = roll - math.atan2(left[2], up[2]), pitch + math.asin(max(-1, min(forward[2], 1)))
            lift = az / max(up[2], 0.3)
        yaw_error = math.remainder(float(observation["target_yaw"]) - math.atan2(forward[1], forward[0]), math.tau)
        return [self.mass * lift, self.turn * roll_error, self.turn * pitch_error, 2.0 * yaw_error]
