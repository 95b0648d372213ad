"""Adds a ceiling to `hover` with two hooks, and ranks the baselines in free air and under it.

python examples/ceiling_effect.py [SEEDS]
mjquad viewer task=hover hooks.force=examples/ceiling_effect.py:suction hooks.terminate=examples/ceiling_effect.py:hit
"""

import sys
from collections.abc import Mapping, Sequence

import numpy as np

import mjquad

CEILING = 5.95  # m, which is 0.15 m above the goal
CLEARANCE = 0.05  # m, from the vehicle's centre to its top
RADIUS = mjquad.load_task("hover").vehicle.rotors.radius
BASELINES = ("pid", "lqr", "geometric", "indi", "adrc", "super_twisting", "mpc")


def suction(state: Mapping[str, np.ndarray]) -> np.ndarray:
    """The thrust that the ceiling adds, (..., 3) in N in the world frame. A batch's state has one more axis in front.

    The model is an illustration, and is fitted to no data: a rotor's image in a plane at a distance d gives
    T / T∞ = 1 / (1 − (R / 4d)²).
    """
    gap = np.maximum(CEILING - state["position"][..., 2], CLEARANCE)
    thrust = state["thrust_coefficient"] * np.sum(state["rotor_speed"] ** 2, axis=-1)
    added = thrust * (1.0 / (1.0 - (RADIUS / (4.0 * gap)) ** 2) - 1.0)
    w, x, y, z = np.moveaxis(state["orientation"], -1, 0)
    return added[..., None] * np.stack([2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)], axis=-1)


def hit(state: Mapping[str, np.ndarray]) -> np.ndarray:
    """Whether the vehicle touches the ceiling, which counts as a crash."""
    return state["position"][..., 2] > CEILING - CLEARANCE


def main(
    seeds: int = 20, controllers: Sequence[str] = BASELINES, workers: int | None = None
) -> dict[str, tuple[float, float, float]]:
    """Prints and returns each baseline's mean score in free air, its score under the ceiling, and its crash rate."""
    ceiling = mjquad.load_task("hover", {"name": "ceiling", "hooks.force": suction, "hooks.terminate": hit})
    board = mjquad.leaderboard(tasks=["hover", ceiling], controllers=controllers, seeds=seeds, workers=workers)
    cells = {(cell["controller"], cell["task"]): cell for cell in board.document["cells"]}
    table = {}
    for name in controllers:
        free, under = cells[name, "hover"], cells[name, "ceiling"]
        table[name] = free["score"]["value"], under["score"]["value"], under["crash_rate"]
    print(f"{'controller':16}{'free air':>9}{'ceiling':>9}{'crashes':>9}")
    for name, row in sorted(table.items(), key=lambda item: -item[1][1]):
        print("{:16}{:9.0f}{:9.0f}{:9.0%}".format(name, *row))
    return table


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
