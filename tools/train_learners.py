"""Trains the shipped DDPG weights with `mjquad train`, and installs every seed of each run under baselines/.

python tools/train_learners.py [BASELINE or PRESET ...]

Runs are kept in results/learners, and one that was killed resumes. A best form starts from its law's tuned gains, so
run tools/tune_baselines.py first.
"""

import shutil
import sys
from pathlib import Path

from mjquad.benchmark.papers.changing import CHANGING, PRESET
from mjquad.cli import main
from mjquad.control.gains import PRESETS
from mjquad.learning.rl.scenarios import WRAPPED

RUNS, _BEST = Path(__file__).parents[1] / "results" / "learners", "settings.preset=task"
_FAMILIES = {
    "position": [],
    "agile": ["task=figure_eight,recovery,rotor_fault"],
    # Landing gains are stiff. On randomised plants the actor did no better than they do, so it has none.
    "landing": [
        *("task=landing,landing_crazyflie", "duration=7", "timestep=0.005", "samples=1400000"),
        *("settings.reach=1.4", "settings.mismatch=0"),
    ],
}
JOBS = {
    **{(name, "paper"): [] for name in WRAPPED},
    ("ddpg_bsm", "hybrid"): ["settings.replay=hybrid"],
    ("hpr_ddpg_bsm", "uniform"): ["settings.replay=uniform"],
    ("ddpg_adrc", "attitude"): [_BEST],
    **{(name, family): [_BEST, *keys] for name in ("ddpg_bsm", "hpr_ddpg_bsm") for family, keys in _FAMILIES.items()},
    **{(it.learner, PRESET): [_BEST, f"gains={PRESET}", *it.keys] for it in CHANGING.values() if it.learner in WRAPPED},
}


def install(run: Path, stem: Path) -> None:
    """Copies a finished run to the files that start with `stem`."""
    shutil.copy(run / "weights.npz", f"{stem}.npz")
    for table in ("curves", "validation"):
        shutil.copy(run / f"{table}.csv", f"{stem}-{table}.csv")
    shutil.rmtree(seeds := Path(f"{stem}-seeds"), ignore_errors=True)
    seeds.mkdir()
    for path in run.glob("seed-*.npz"):
        shutil.copy(path, seeds)


if __name__ == "__main__":
    wanted = set(sys.argv[1:])
    names, presets = ({job[part] for job in JOBS} for part in (0, 1))
    for (name, preset), keys in JOBS.items():
        if name in (wanted & names or names) and preset in (wanted & presets or presets):
            out = RUNS / f"{name}-{preset}"
            if not main(["train", f"controller={name}", *keys, f"out={out}", "overwrite=true"]):
                install(out, PRESETS / name / preset)
                shutil.rmtree(out)
