"""An L1 adaptive controller on the shipped `acceleration` loop, and its ablation under disturbances.

python examples/l1_adaptive.py [SEEDS]
mjquad viewer task=hover wind.speed=8 controller=examples/l1_adaptive.py:L1 gains.adapt=false
"""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

import mjquad

GRAVITY = np.array([0.0, 0.0, 9.81])
CONDITIONS: dict[str, dict[str, Any]] = {
    "nominal": {},
    "heavy": {"mismatch.mass": [0.3, 0.3]},
    "weak_rotors": {"mismatch.thrust": [-0.25, -0.15]},
    "wind": {"wind.speed": [6, 10], "wind.turbulence": 1.0},
}


class L1:
    """PD on the position, less a low-passed estimate of the unmodelled acceleration σ (m/s², world frame).

    Predictor:   v̂' = a + σ̂ − λ (v̂ − v), with a the acceleration that the nominal vehicle would have.
    Adaptation:  σ̂ = −λ (v̂ − v) / (exp(λ dt) − 1), held for a step, which cancels the predictor's error in that step.
    Control:     u' = −ω (u + σ̂), with ω the `bandwidth` in rad/s.
    """

    action = "acceleration"
    gain_ranges = {"kp": (1.0, 20.0), "kd": (1.0, 10.0), "bandwidth": (0.5, 20.0)}

    def __init__(
        self, info: mjquad.Info, kp: float = 8.0, kd: float = 5.0, bandwidth: float = 5.0, adapt: bool = True
    ) -> None:
        self.info, self.kp, self.kd, self.adapt = info, kp, kd, adapt
        self.pole, self.smoothing = 1.0, 1.0 - math.exp(-bandwidth * info.dt)  # λ, 1/s
        self.predicted: np.ndarray | None = None
        self.correction = np.zeros(3)

    def __call__(self, observation: Mapping[str, np.ndarray]) -> list[float]:
        velocity, dt = observation["velocity"], self.info.dt
        predicted = velocity if self.predicted is None else self.predicted
        sigma = -self.pole * (predicted - velocity) / math.expm1(self.pole * dt)
        self.info.log("sigma", sigma)
        if self.adapt:
            self.correction -= self.smoothing * (self.correction + sigma)

        command = observation["target_acceleration"] + self.correction
        command += self.kp * (observation["target_position"] - observation["position"])
        command += self.kd * (observation["target_velocity"] - velocity)

        # Thrust acts along the body's axis as it is now. Else the attitude loop's lag would count as a disturbance.
        w, x, y, z = observation["orientation"]
        up = np.array([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)])
        nominal = up * (up @ (command + GRAVITY)) - GRAVITY
        self.predicted = predicted + dt * (nominal + sigma - self.pole * (predicted - velocity))
        return [*command, float(observation["target_yaw"])]


def main(seeds: int = 20, duration: float = 10.0, workers: int | None = None) -> dict[str, list[float]]:
    """Prints and returns each condition's mean `hover` score with adaptation and without."""
    tasks = [mjquad.load_task("hover", own | {"name": name, "duration": duration}) for name, own in CONDITIONS.items()]
    board = mjquad.leaderboard([L1, (L1, {"adapt": False})], tasks=tasks, controllers=[], seeds=seeds, workers=workers)
    table = {name: [board.scores[entry][name] for entry in ("L1", "L1@adapt=false")] for name in CONDITIONS}
    print(f"{'condition':12}{'adapt=true':>12}{'adapt=false':>13}")
    for name, (adaptive, fixed) in table.items():
        print(f"{name:12}{adaptive:12.0f}{fixed:13.0f}")
    return table


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
