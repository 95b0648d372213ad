"""Tunes the shipped gains: `mjquad tune`, at its default budget, for each baseline on each family of tasks.

python tools/tune_baselines.py [BASELINE or PRESET ...]
"""

import sys
from typing import Any

from mjquad import files
from mjquad.benchmark.papers.changing import CHANGING, PRESET
from mjquad.cli import main
from mjquad.control.gains import PRESETS, GainsFile, completed, gains_text
from mjquad.control.registry import baseline_names, load_baseline
from mjquad.learning.tuning.objective import Objective
from mjquad.learning.tuning.search import Space, confirm
from mjquad.tasks.catalogue import load_task, task_names

# Episodes are cut short where nothing more happens in them. Those that need MuJoCo take it in longer steps.
SHORTENED = {
    "slung": ["duration=52"],
    "landing": ["duration=7", "timestep=0.005"],
    "cargo": ["duration=18", "timestep=0.005"],
}
# One of mpc's episodes costs as much as a hundred of another baseline's.
SMALLER_BUDGETS = {"mpc": ["episodes=600"]}
# The swing controllers have no `position` preset, so their `slung` one must also answer steps, on any vehicle.
WIDER_STARTS = ["start.spread.position=0.7", "start.spread.attitude=0.3"]
# Tuned for the paper's own measure. The margins keep the result inside the band and the limit on MuJoCo.
SETTLE = [
    *("task=slung_load", "randomize=false", "objective=swing_settling_time", "limits.peak_deviation=1.08"),
    *("margin=0", "metrics.swing_band=0.019", "disturbances.gust.onset=25", "duration=35"),
]
# Half of the landing paper's time. The limits leave room for seeds that tuning does not fly.
FAST = [
    *("task=landing", "reference.times=[2.5]", "duration=4", "timestep=0.005"),
    *("limits.touchdown_time=2.6", "limits.touchdown_speed=0.18"),
]
NETWORKS = ("swing_bpnn", "swing_adam")  # whose tuning starts where swing_pid's ended
SETTLING = ("swing_pid", "swing_bpnn", "swing_adam", "mpc")


def jobs() -> list[tuple[str, str, list[str]]]:
    """The baseline, the preset and the command's keys."""
    tasks, found = [load_task(name) for name in task_names()], []
    for name in baseline_names():
        baseline = load_baseline(name)
        if baseline.learned or name.startswith("crazyflie"):  # those stand for the stock gains
            continue
        flown = [task for task in tasks if not baseline.refusal(task)]
        for family in dict.fromkeys(task.gains_family for task in flown):
            members = ",".join(task.name for task in flown if task.gains_family == family)
            starts = WIDER_STARTS if family == "slung" and name.startswith("swing") else []
            found.append((name, family, [f"task={members}", *SHORTENED.get(family, []), *starts]))
        if name in SETTLING:
            found.append((name, "settle", SETTLE))
        if name.startswith("super_twisting"):
            found.append((name, "fast", FAST))
        for change in CHANGING.values():
            if name in (change.fixed, change.learner):
                found.append((name, PRESET, change.keys))
    return found


def start_of(name: str, preset: str) -> str:
    """The gains that tuning starts from. A swing network's are those of the fixed law, with room to either side."""
    if name not in NETWORKS or preset == "settle":
        return {"adrc": "attitude", "pid_bsm": "position"}.get(name, "slung") if preset == PRESET else "default"
    fixed: dict[str, Any] = GainsFile.parse(files.read_toml(PRESETS / "swing_pid" / f"{preset}.toml")).gains
    kp, ki, kd = (fixed.pop(f"swing_{gain}") for gain in ("kp", "ki", "kd"))
    own: dict[str, Any] = {"floors": (0.5 * kp, 0.0, min(kd - 0.2, 0.0)), "start": 0.5}
    own["caps"] = tuple(round(2 * gain - floor, 6) for gain, floor in zip((kp, ki, kd), own["floors"], strict=True))
    own["learning_rate"] = 0.01 * load_baseline(name).declared["learning_rate"].default
    return str(gains_text("default", fixed | own))


def least_integral(name: str) -> None:
    """The slung tasks are blind to these gains, but on slow motors a poor choice leaves a step 3 cm off for long."""
    path = PRESETS / name / "slung.toml"
    tuned = GainsFile.parse(files.read_toml(path))
    gains = tuned.gains | {"horizontal_ki": load_baseline(name).declared["horizontal_ki"].low}
    description = "Tuned, and then horizontal_ki set to its lower bound"
    if name in NETWORKS:
        fixed = GainsFile.parse(files.read_toml(PRESETS / "swing_pid" / "slung.toml")).gains
        gains |= {gain: value for gain, value in fixed.items() if gain.startswith("vertical")}
        description += ", and the vertical gains to swing_pid's"
    tuned.model_copy(update={"gains": gains, "description": description}).write(path)


def keep_the_better(name: str, preset: str, keys: list[str], earlier: GainsFile) -> None:
    """A search can end in a poor optimum, so earlier gains stay if they score more on the seeds that confirm it."""
    path, overrides = PRESETS / name / f"{preset}.toml", dict(key.split("=") for key in keys)
    tasks = [load_task(task, overrides) for task in overrides.pop("task").split(",")]
    gains = completed(earlier.gains, declared := load_baseline(name).declared)
    tuned, (_, record) = GainsFile.parse(files.read_toml(path)), confirm(name, gains, tasks, Objective())
    if record["score"] > tuned.tuning["after"]["score"]:
        update = {
            "gains": gains,
            "tuning": tuned.tuning | {"after": record, "on_bounds": Space(declared).on_bounds(gains)},
        }
        tuned.model_copy(
            update=update | {"description": "From an earlier run of the command, which scores more"}
        ).write(path)


if __name__ == "__main__":
    every, wanted = jobs(), set(sys.argv[1:])
    names, presets = ({job[part] for job in every} for part in (0, 1))
    for name, preset, keys in every:
        if name in (wanted & names or names) and preset in (wanted & presets or presets):
            path = PRESETS / name / f"{preset}.toml"
            earlier, out = path.exists() and GainsFile.parse(files.read_toml(path)), [f"out={path}", "overwrite=true"]
            start = f"gains={start_of(name, preset)}"
            main(["tune", f"controller={name}", start, *keys, *SMALLER_BUDGETS.get(name, []), *out])
            if preset == "slung" and name.startswith("swing"):
                least_integral(name)
            elif earlier and preset not in ("settle", "fast", PRESET):
                keep_the_better(name, preset, keys, earlier)
