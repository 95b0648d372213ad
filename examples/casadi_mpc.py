"""A nonlinear MPC of the slung load in CasADi, on `mjquad.Dynamics`, flown beside `pid` and `swing_pid`.

python examples/casadi_mpc.py [SEEDS]
"""

import sys
from collections.abc import Mapping

import casadi
import numpy as np

import mjquad

# Step 1.4 m sideways with a load that already swings.
TASK = {"reference.times": [], "reference.points": [[1.0, 1.0, 2.0]], "start.spread.swing": 0.3, "disturbances": {}}
# Of position, velocity, orientation (w first), angular velocity, swing and swing rate; then of thrust and torques.
STATE_WEIGHTS = np.array([*[10.0] * 3, *[2.0] * 3, 0.0, 5.0, 5.0, 20.0, *[0.2] * 3, 60.0, 60.0, 4.0, 4.0])
INPUT_WEIGHTS = np.array([0.05, 5.0, 5.0, 20.0])


class SlungMpc:
    """Multiple shooting over `horizon` RK4 steps of `interval` seconds, solved by IPOPT once in each interval.

    It gives the plan's thrust and body rates to the shipped rate loop, which runs at every control step. Yaw is held
    at zero.
    """

    action = "body_rates"

    def __init__(self, info: mjquad.Info, horizon: int = 15, interval: float = 0.1) -> None:
        self.info, self.model, self.calls = info, mjquad.Dynamics(info.vehicle, info.payload), 0
        self.every, self.ahead = max(1, round(interval / info.dt)), interval * np.arange(1, horizon + 1)
        (rest, trim), f, h = self.model.hover(), self.model.f, interval
        x, u = casadi.SX.sym("x", self.model.size), casadi.SX.sym("u", 4)
        k1 = f(x, u)
        k2 = f(x + h / 2 * k1, u)
        k3 = f(x + h / 2 * k2, u)
        step = casadi.Function("step", [x, u], [x + h / 6 * (k1 + 2 * k2 + 2 * k3 + f(x + h * k3, u))])

        problem = casadi.Opti()
        states, inputs = problem.variable(self.model.size, horizon), problem.variable(4, horizon)
        now, path = problem.parameter(self.model.size), problem.parameter(6, horizon)
        errors = states - casadi.vertcat(path, np.tile(rest[6:, None], horizon))
        costs = STATE_WEIGHTS[None] @ errors**2 + INPUT_WEIGHTS[None] @ (inputs - trim) ** 2
        problem.minimize(casadi.sum2(costs) + 5 * costs[-1])
        problem.subject_to(states == step.map(horizon)(casadi.horzcat(now, states[:, :-1]), inputs))
        thrusts = np.linalg.pinv(info.vehicle.allocation) @ inputs
        problem.subject_to(problem.bounded(0, casadi.vec(thrusts), info.vehicle.rotors.max_thrust))
        ipopt = {"print_level": 0, "sb": "yes", "tol": 1e-2, "mu_init": 1e-3, "max_iter": 20}
        problem.solver("ipopt", {"print_time": False}, ipopt)
        self.solve = problem.to_function("mpc", [now, path, states, inputs], [states, inputs])
        self.plan = [np.tile(value[:, None], horizon) for value in (self.model.hover(info.reference(0).position))]

    def __call__(self, observation: Mapping[str, np.ndarray]) -> list[float]:
        if self.calls % self.every == 0:
            self.start = self.model.state(observation)
            path = self.info.reference(self.calls * self.info.dt + self.ahead)
            wanted = np.hstack([path.position, path.velocity]).T
            self.plan = [part.full() for part in self.solve(self.start, wanted, *self.plan)]  # warm-started
        self.calls += 1
        states, inputs = self.plan
        return [inputs[0, 0], *states[10:13, 0]]


def main(seeds: int = 5, duration: float = 8.0, workers: int | None = None) -> dict[str, dict[str, float]]:
    """Prints and returns each controller's mean score, RMS swing (rad) and RMS position error (m)."""
    task = mjquad.load_task("slung_load", TASK | {"duration": duration})
    board = mjquad.leaderboard(SlungMpc, tasks=[task], controllers=["pid", "swing_pid"], seeds=seeds, workers=workers)
    print(f"{'controller':12}{'score':>6}{'swing, rad':>12}{'position, m':>13}")
    table = {}
    for cell in board.document["cells"]:
        row = {name: cell["metrics"][name]["value"] for name in ("swing_rms", "position_rmse")}
        table[cell["controller"]] = row = {"score": cell["score"]["value"]} | row
        print("{:12}{:6.0f}{:12.3f}{:13.3f}".format(cell["controller"], *row.values()))
    return table


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
