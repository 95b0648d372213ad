"""The paper that tunes 18 gains by DDPG: hover, spiral, noise and gust, and its reward against its replay."""

import functools

import numpy as np

from mjquad.benchmark.papers.changing import CHANGING
from mjquad.benchmark.papers.learners import Learners, episodes_to_converge, final_return, learners, own_rewards
from mjquad.benchmark.papers.study import (
    PAPER,
    PRINTED_GUST,
    Claim,
    Experiment,
    Measure,
    Panel,
    Series,
    Study,
    both_ways,
    control,
)
from mjquad.compiled.records import Floats
from mjquad.sim.run import Run
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.metrics import euler_angles, rms

FIXED, STANDARD, IMPROVED = "pid_bsm", "ddpg_bsm", "hpr_ddpg_bsm"
REWARD, REPLAY = "reward only", "replay only"
_RUNS = {STANDARD: (STANDARD, PAPER), IMPROVED: (IMPROVED, PAPER)}
_RUNS |= {REWARD: (IMPROVED, "uniform"), REPLAY: (STANDARD, "hybrid")}
_CONSTANTS = {label: f"{FIXED}/constant_{'plain' if name == STANDARD else PAPER}" for label, (name, _) in _RUNS.items()}
_FAST = (31.0, 33.0)  # the stretch of the spiral that the paper singles out, s


def _error(run: Run) -> Floats:
    return run.signals["position"] - run.signals["target_position"]


def overshoot(axis: int, run: Run) -> float:
    """The overshoot along a world axis, in per cent of the initial error."""
    error = _error(run)[:, axis]
    return 100 * max(0.0, float((error / -error[0]).max()))


def accumulated_error(axis: int, run: Run) -> float:
    """The integral of the absolute position error along a world axis, m·s."""
    return float(np.abs(_error(run)[1:, axis]).sum() * run.task.dt)


def tilt_error(run: Run) -> Floats:
    """(steps + 1, 2) roll and pitch, less what the position loop asked for, in mrad."""
    return 1000 * (euler_angles(run.signals["orientation"]) - run.signals["controller.wanted_attitude"])[:, :2]


def _fast_tilt_error(run: Run) -> float:
    return rms(tilt_error(run)[(run.time >= _FAST[0]) & (run.time <= _FAST[1])])


def axis_peak(run: Run) -> float:
    """The largest position error on any one world axis from the gust on, m."""
    return float(np.abs(_error(run)[run.time >= run.onset]).max())


def _series(run: Run) -> Series:
    return {
        "x (m)": run.signals["position"][:, 0],
        "y (m)": run.signals["position"][:, 1],
        "distance from the target (m)": run.trace.distance,
        "roll and pitch error (mrad)": np.hypot(*tilt_error(run).T),
        "roll (rad)": euler_angles(run.signals["orientation"])[:, 0],
    }


def _improved(lead: float | None = None, headline: bool = False) -> list[Claim]:
    return [Claim(IMPROVED, STANDARD, lead, fixed=FIXED, headline=headline)]


def _ablated(lead: float | None = None, headline: bool = False) -> list[Claim]:
    """The paper's claim, and the same lead asked of each of its two ideas alone."""
    halves = [Claim(half, STANDARD, lead, control=None, headline=headline) for half in (REWARD, REPLAY)]
    return [*_improved(lead, headline), *halves]


def _experiments(trained: Learners) -> list[Experiment]:
    contenders = {**trained.contenders, FIXED: both_ways(FIXED), **control(FIXED)}
    hover, spiral, noise = map(load_task, ("hover", "spiral", "gyro_noise"))
    gust = load_task("gust", PRINTED_GUST)
    after_gust = gust.duration - gust.disturbances["gust"].onset
    measures = {
        "Hover": [
            Measure("x overshoot (%)", functools.partial(overshoot, 0), {}, _improved(1.0)),
            Measure("y overshoot (%)", functools.partial(overshoot, 1), {STANDARD: 4.46}, _improved(1.0)),
            Measure("settling (s)", "settling_time", {}, _ablated(), hover.duration),
        ],
        "Spiral": [
            Measure("tilt error (mrad)", _fast_tilt_error, {}, _ablated(0.278, True)),
            Measure("∫ of x error (m·s)", functools.partial(accumulated_error, 0), {}, _improved(0.118)),
            Measure("∫ of y error (m·s)", functools.partial(accumulated_error, 1), {}, _improved(0.103)),
        ],
        "Noise": [
            Measure("roll RMSE (rad)", "roll_rmse", {STANDARD: 0.0198, IMPROVED: 0.0143}, _ablated(1 - 0.0143 / 0.0198))
        ],
        "Gust": [
            Measure(
                "peak on one axis (m)",
                axis_peak,
                {STANDARD: 0.75, IMPROVED: 0.37},
                _ablated(1 - 0.37 / 0.75, True),
            ),
            Measure(
                "recovery (s)", "recovery_time", {STANDARD: 13.6, IMPROVED: 6.26}, _ablated(1 - 6.26 / 13.6), after_gust
            ),
        ],
    }
    tasks = zip(measures, (hover, spiral, noise, gust), strict=True)
    printed = [Experiment(name, task, contenders, measures[name], _series) for name, task in tasks]
    return [*printed, CHANGING["bsm"].experiment()]


def study() -> Study:
    """The paper's experiments, numbers, claims and figures."""
    trained = learners(_RUNS)
    panel = functools.partial(Panel, tuned=[FIXED], without=[REWARD, REPLAY])
    distance = "distance from the target (m)"
    panels = [
        [panel("Hover", "x (m)"), panel("Hover", "y (m)")],
        [panel("Spiral", distance, (5, 50)), panel("Spiral", "roll and pitch error (mrad)", (25, 40))],
        [panel("Noise", "roll (rad)", (10, 14)), panel("Gust", distance, (18, 35))],
    ]
    # Returns under two rewards cannot be compared, so the paper's higher return is asked of the task's score.
    training = [
        Measure("episodes to converge", episodes_to_converge, {IMPROVED: 458.0}, _ablated(0.214)),
        Measure("final return", final_return, {IMPROVED: 1978.0}, higher=True),
        Measure("validation score", lambda curve: curve.validation, {}, _ablated(0.0833), higher=True),
        *own_rewards(
            _CONSTANTS, [Claim(*pair, 0.0833, headline=True) for pair in ((REPLAY, STANDARD), (IMPROVED, REWARD))]
        ),
    ]
    title = "PID and sliding mode tuned by DDPG"
    return Study(title, _experiments(trained), panels, trained.curves, training, trained.notes)
