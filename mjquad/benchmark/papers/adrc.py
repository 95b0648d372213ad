"""The ADRC paper: its table of four channels, with and without DDPG adjusting β₁ of roll."""

import functools
from collections.abc import Iterator

import numpy as np

from mjquad.benchmark.papers.changing import CHANGING
from mjquad.benchmark.papers.learners import episodes_to_converge, final_return, learners, own_rewards
from mjquad.benchmark.papers.study import PAPER, Claim, Experiment, Measure, Panel, Series, Study, both_ways, control
from mjquad.compiled.records import Floats
from mjquad.sim.run import Run
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.metrics import euler_angles, rms

FIXED, LEARNED = "adrc", "ddpg_adrc"
# For each channel: RMSE, settling time, RMS effort and peak effort, each of the fixed and of the learned controller.
_PRINTED = {
    "height": ((3.30, 3.30), (1.81, 1.81), (174.02, 166.55), (218.88, 228.21)),
    "roll": ((0.23, 0.10), (5.00, 0.50), (191.78, 182.02), (267.19, 246.81)),
    "pitch": ((0.08, 0.07), (0.88, 0.87), (174.24, 167.15), (220.01, 231.69)),
    "yaw": ((0.002, 0.002), (0.63, 0.56), (152.83, 152.84), (251.85, 214.39)),
}
_BAND = 0.05  # of a channel's setpoint; the paper gives none
_CLAIM = Claim(LEARNED, FIXED)


def effort(run: Run, channel: int) -> Floats:
    """(steps,) thrust in N for channel 0, or body torque in N·m for channels 1 to 3, on the ideal plant."""
    return run.signals["command"][1:, channel] * run.task.ideal_limits[channel]


def error(run: Run, channel: int) -> Floats:
    """(steps + 1,) height error in m for channel 0, or roll, pitch or yaw error in rad for channels 1 to 3."""
    return run.trace.attitude_error[:, channel - 1] if channel else run.trace.distance


def _rmse(channel: int, run: Run) -> float:
    return rms(error(run, channel))


def _settling(channel: int, run: Run) -> float | None:
    climb = run.signals["target_position"][0, 2] - run.task.start_position[2]
    setpoint = run.signals["target_attitude"][0, channel - 1] if channel else climb
    return run.trace.settling(error(run, channel), _BAND * setpoint, 0.0)


def _rms_effort(channel: int, run: Run) -> float:
    return rms(effort(run, channel))


def _peak_effort(channel: int, run: Run) -> float:
    return float(np.abs(effort(run, channel)).max())


def _table(duration: float) -> Iterator[Measure]:
    for channel, (name, printed) in enumerate(_PRINTED.items()):
        unit, effort_unit = ("rad", "N·m") if channel else ("m", "N")
        columns = {
            f"RMSE ({unit})": _rmse,
            "settling (s)": _settling,
            f"RMS effort ({effort_unit})": _rms_effort,
            f"peak effort ({effort_unit})": _peak_effort,
        }
        for (heading, measure), (fixed, learned) in zip(columns.items(), printed, strict=True):
            published, claims = (
                {FIXED: fixed, LEARNED: learned},
                [_CLAIM._replace(headline=name == "roll" and "effort" not in heading)],
            )
            yield Measure(
                f"{name} {heading}",
                functools.partial(measure, channel),
                published,
                claims * (learned < fixed),
                duration,
            )


def _series(run: Run) -> Series:
    roll, pitch, yaw = euler_angles(run.signals["orientation"]).T
    beta1 = run.signals.get("controller.beta1", np.tile(run.gains["beta1"], (len(run.time), 1)))
    return {
        "height gained (m)": run.signals["position"][:, 2] - run.task.start_position[2],
        "roll (rad)": roll,
        "pitch (rad)": pitch,
        "yaw (rad)": yaw,
        "roll torque (N·m)": np.append(np.nan, effort(run, 1)),
        "β1 of roll": np.append(np.nan, beta1[1:, 1]),
    }


def study() -> Study:
    """The paper's experiments, numbers, claims and figures."""
    trained = learners({LEARNED: (LEARNED, PAPER)})
    contenders = {FIXED: both_ways(FIXED), **trained.contenders, **control(FIXED)}
    ideal, real = (load_task(name, {"randomize": False}) for name in ("attitude_ideal", "attitude"))
    experiments = [
        Experiment("Ideal", ideal, contenders, list(_table(ideal.duration)), _series),
        Experiment("Rotors", real, contenders, [Measure("roll RMSE (rad)", "roll_rmse", {}, [_CLAIM])]),
        CHANGING["adrc"].experiment(),
    ]
    rows = (("roll (rad)", "roll torque (N·m)"), ("height gained (m)", "pitch (rad)"))
    panels = [[Panel("Ideal", series, tuned=[FIXED]) for series in row] for row in rows]
    panels.append([Panel("Ideal", "yaw (rad)"), Panel("Ideal", "β1 of roll")])
    training = [
        Measure("final return", final_return, {LEARNED: 8957.0}, higher=True),
        Measure("episodes to converge", episodes_to_converge, {LEARNED: 100.0}),
        *own_rewards({LEARNED: f"{FIXED}/constant_paper"}),
    ]
    return Study("ADRC tuned by DDPG", experiments, panels, trained.curves, training, trained.notes)
