"""The slung-load paper: five cases, three winds, and Adam's decay rates."""

import functools
from collections.abc import Sequence

import numpy as np

from mjquad.benchmark.papers.changing import CHANGING
from mjquad.benchmark.papers.study import (
    CONSTANT_SETTLE,
    CONTROL_SETTLE,
    PAPER,
    PRINTED_GUST,
    TUNED,
    Arm,
    Claim,
    Contenders,
    Experiment,
    Measure,
    Panel,
    Series,
    Study,
    both_ways,
    control,
)
from mjquad.control.controller import load_controller
from mjquad.sim.run import Run
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.metrics import rms
from mjquad.tasks.spec import Task

ONSET, END, BAND = 40.0, 70.0, 0.02
PID, BPNN, ADAM = CASES = ("swing_pid", "swing_bpnn", "swing_adam")  # the paper's cases 3, 4 and 5
UNLADEN, FREE = "pid, no load", "pid, free swing"  # and its cases 1 and 2
_USUAL = "usual λ"  # 0.9 and 0.999
_OTHER_DECAYS = [(1, 0.0), (1, 0.5), (1, 0.99), (1, 0.999), (2, 0.5), (2, 0.9), (2, 0.99999)]


def alpha_rms(run: Run) -> float:
    """The RMS of the swing angle α from 40 s on, mrad."""
    return 1000 * rms(run.signals["swing"][run.time >= ONSET, 0])


def alpha_settling(run: Run) -> float | None:
    """The time from 40 s until α stays within ±0.02 rad (s), or None if it never does."""
    return run.trace.settling(run.signals["swing"][:, 0], BAND, ONSET)


def excursion(run: Run) -> float:
    """The peak position error along world x from 40 s on (m), which is the cost of damping the swing."""
    return float(np.abs(run.signals["position"] - run.signals["target_position"])[run.time >= ONSET, 0].max())


def _series(run: Run) -> Series:
    series = {"x error (m)": (run.signals["position"] - run.signals["target_position"])[:, 0]}
    if run.task.payload:
        series["α (rad)"] = run.signals["swing"][:, 0]
    if "controller.gains_x" in run.signals:
        series["Kp (m/rad)"] = np.append(np.nan, run.signals["controller.gains_x"][1:, 0])  # none before a step
    return series


def _without_anti_swing(task: Task) -> dict[str, Arm]:
    """`pid`, with the position and attitude gains that the other cases fly."""
    shared = load_controller(PID, load_task("slung_load"), PAPER).gains
    gains = {name: shared[name] for name in load_controller("pid", task, "default").gains}
    return {PAPER: Arm("pid", ["default"], gains), TUNED: Arm("pid")}


def _still_air() -> list[Experiment]:
    laden = load_task("slung_load", {"disturbances": "none"})
    unladen = load_task(laden, {"payload": "none", "metrics.main": "position_rmse"})
    error = Measure("position RMSE (m)", "position_rmse")
    swing = Measure("RMS of α (mrad)", alpha_rms)
    return [
        Experiment("Case 1", unladen, {UNLADEN: _without_anti_swing(unladen)}, [error], _series),
        Experiment("Case 2", laden, {FREE: _without_anti_swing(laden)}, [error, swing], _series),
    ]


def _wind(name: str, task: Task, settling: Sequence[float], swing: Sequence[float]) -> Experiment:
    contenders = {FREE: _without_anti_swing(task), **{case: both_ways(case) for case in CASES}, **control(PID)}
    contenders |= control(PID, CONTROL_SETTLE, CONSTANT_SETTLE)
    step = name == "Step gust"
    calmer = [Claim(BPNN, PID), Claim(ADAM, PID, headline=name == "Turbulence")]
    quicker = [Claim(network, PID, control=CONTROL_SETTLE, headline=step) for network in (BPNN, ADAM)]
    quicker.append(Claim(ADAM, BPNN, control=None, headline=step))
    printed_settling, printed_swing = (dict(zip(CASES, column, strict=True)) for column in (settling, swing))
    measures = [
        Measure("settling of α (s)", alpha_settling, printed_settling, quicker, END - ONSET),
        Measure("RMS of α (mrad)", alpha_rms, printed_swing, calmer),
        Measure("peak x error (m)", excursion),
    ]
    return Experiment(name, task, contenders, measures, _series)


def _tuned_to_settle(task: Task) -> Experiment:
    contenders = {case: {TUNED: Arm(case, ["settle"])} for case in CASES}
    measures = [
        Measure("settling of α (s)", alpha_settling, horizon=END - ONSET),
        Measure("peak x error (m)", excursion),
    ]
    return Experiment("Step gust, settle preset", task, contenders, measures)


def _decay_rates(task: Task) -> Experiment:
    changes = {f"λ{which} = {value:g}": {f"decay{which}": value} for which, value in _OTHER_DECAYS}
    contenders: Contenders = {
        label: {PAPER: Arm(ADAM, [PAPER], changed)} for label, changed in {_USUAL: {}, **changes}.items()
    }
    claims = [Claim(_USUAL, label) for label in changes]
    return Experiment("Adam in turbulence", task, contenders, [Measure("RMS of α (mrad)", alpha_rms, {}, claims)])


def study() -> Study:
    """The paper's experiments, numbers, claims and figures."""
    step, sine = (load_task(name, PRINTED_GUST) for name in ("slung_load", "slung_sine"))
    turbulence = load_task("slung_turbulence")
    winds = [
        _wind("Step gust", step, (11.75, 2.17, 2.07), (51.16, 43.45, 43.39)),
        _wind("Sine gust", sine, (10.97, 7.17, 6.07), (49.84, 45.18, 46.29)),
        _wind("Turbulence", turbulence, (12.37, 8.03, 6.39), (60.81, 44.99, 44.47)),
    ]
    after_onset = functools.partial(Panel, window=(39, 55), without=[FREE, CONTROL_SETTLE])
    panels = [
        [Panel("Case 2", "α (rad)"), Panel("Step gust", "Kp (m/rad)", without=[CONTROL_SETTLE])],
        *([after_onset(wind.name, "α (rad)"), after_onset(wind.name, "x error (m)")] for wind in winds),
    ]
    experiments = [
        *_still_air(),
        *winds,
        _tuned_to_settle(step),
        _decay_rates(turbulence),
        CHANGING["slung"].experiment(),
    ]
    return Study("Anti-swing PID tuned by a network", experiments, panels)
