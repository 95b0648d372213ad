"""The landing paper: three descents from 1 m through ground effect."""

import numpy as np

from mjquad.benchmark.papers.study import (
    PAPER,
    TUNED,
    Arm,
    Claim,
    Experiment,
    Measure,
    Panel,
    Series,
    Study,
    both_ways,
    control,
)
from mjquad.sim.run import Run
from mjquad.tasks.catalogue import load_task

PLAIN, FORMULA, NETWORK = NAMES = ("super_twisting", "super_twisting_cb", "super_twisting_dnn")
DURATION = 40.0
NETWORK_LANDS = 5.5  # s, in the paper


def height_left(run: Run) -> float:
    """The clearance in cm at the moment when the paper's best controller has landed."""
    return 100 * max(0.0, float(np.interp(NETWORK_LANDS, run.time, run.signals["clearance"])))


def _series(run: Run) -> Series:
    return {"clearance (m)": run.signals["clearance"]}


def _fast_descent() -> Experiment:
    """In half of the paper's time, with each law tuned alike for that."""
    contenders = {name: {PAPER: Arm(name, [PAPER]), TUNED: Arm(name, ["fast"])} for name in NAMES}
    claims = [Claim(NETWORK, PLAIN, headline=True)]
    measures = [
        Measure("touchdown (s)", "touchdown_time", {}, claims, 10.0),
        Measure("touchdown speed (m/s)", "touchdown_speed"),
        Measure("position RMSE (m)", "position_rmse", {}, claims),
        Measure("score", lambda run: run.score, {}, claims, higher=True),
    ]
    return Experiment("Fast descent", load_task("landing", {"reference.times": [2.5]}), contenders, measures)


def study() -> Study:
    """The paper's experiments, numbers, claims and figures."""
    contenders = {**{name: both_ways(name) for name in NAMES}, **control(PLAIN)}
    claims = [Claim(NETWORK, FORMULA, headline=True), Claim(NETWORK, PLAIN, headline=True), Claim(FORMULA, PLAIN)]
    measures = [
        Measure("touchdown (s)", "touchdown_time", {FORMULA: 25.4, NETWORK: NETWORK_LANDS}, claims, DURATION),
        Measure(
            f"landed by {DURATION:g} s (%)",
            lambda run: 100.0 * (run.metrics["touchdown_time"] is not None),
            {PLAIN: 0.0, FORMULA: 100.0, NETWORK: 100.0},
            higher=True,
        ),
        Measure(f"height at {NETWORK_LANDS:g} s (cm)", height_left, {PLAIN: 9.0}),
    ]
    landing = Experiment("Landing", load_task("landing", {"duration": DURATION}), contenders, measures, _series)
    panels = [[Panel("Landing", "clearance (m)", window) for window in (None, (3.5, 7.0))]]
    return Study("Landing with learned ground effect", [landing, _fast_descent()], panels)
