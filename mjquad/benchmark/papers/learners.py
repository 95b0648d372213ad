"""A shipped training run: every seed's network and learning curve, and what is measured on a curve.

Beside baselines/NAME/PRESET.npz, the median network, lie PRESET-curves.csv and PRESET-validation.csv. The folder
PRESET-seeds holds each seed's network. All are as `mjquad train` wrote them.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mjquad import files
from mjquad.benchmark.papers.study import PAPER, TUNED, Arm, Claim, Contenders, Curve, Measure
from mjquad.control.gains import PRESETS
from mjquad.control.weights import read_weights

_CURVES = "-curves.csv"
_FINALS = ("score", "return_", "untrained_return")  # as NumPy names those columns
_SMOOTHING = 5  # rounds
_CONVERGED = 0.9  # of the way from the first return to the final one


class Learners(NamedTuple):
    """The installed training runs: their networks and curves by label, and notes on any that are missing."""

    contenders: Contenders
    curves: dict[str, list[Curve]]
    notes: list[str]


def own_rewards(constant: Mapping[str, str], claims: Sequence[Claim] = ()) -> list[Measure]:
    """What each learner earns under its own reward. `constant` has the BASELINE/PRESET of its best constant gains."""
    best = {label: files.read_toml(PRESETS / f"{name}.toml")["tuning"]["return"] for label, name in constant.items()}
    return [
        Measure("return, untrained", lambda curve: curve.untrained, higher=True),
        Measure("return, trained", lambda curve: curve.earned, {}, claims, higher=True),
        Measure("return, best constant", lambda curve: best[curve.label], higher=True),
    ]


def trained_presets(controller: str) -> list[str]:
    """The presets of a baseline that ship with their learning curves."""
    return sorted(path.name.removesuffix(_CURVES) for path in (PRESETS / controller).glob(f"*{_CURVES}"))


def learners(runs: dict[str, tuple[str, str]]) -> Learners:
    """Loads the training run of each label's (baseline, preset)."""
    contenders, curves, notes = {}, {}, []
    for label, (controller, preset) in runs.items():
        if preset not in trained_presets(controller):
            notes.append(f"{label} is left out, as its training run is not installed.")
            continue
        stem = PRESETS / controller / preset
        curves[label] = read_curves(stem, label)
        if networks := network_files(stem):
            median = networks.index(stem.with_suffix(".npz"))
            contenders[label] = {PAPER: Arm(controller, list(map(str, networks)), shown=median)}
            contenders[label] |= {TUNED: Arm(controller)} if label == controller else {}
        if len(networks) < len(curves[label]):
            flown = "only its median network" if networks else "none of its networks"
            notes.append(f"{label} has {flown} installed, and a verdict on its flights needs every training seed's.")
    return Learners(contenders, curves, notes)


def network_files(stem: Path) -> list[Path]:
    """The weights files of a training run, in the order of their seeds. Those of another run are left out."""
    median = stem.with_name(f"{stem.name}.npz")
    if not median.is_file():
        return []
    own = read_weights(median).tuning
    others = {path: read_weights(path).tuning for path in sorted(stem.with_name(f"{stem.name}-seeds").glob("*.npz"))}
    same_run = (path for path, it in others.items() if it["validation"] == own["validation"])
    by_seed = {others[path]["seed"]: path for path in same_run} | {own["seed"]: median}
    return [by_seed[seed] for seed in sorted(by_seed)]


def read_curves(stem: Path, label: str) -> list[Curve]:
    """A learning curve for each training seed, without the rounds in which no episode ended."""
    rounds, finals = (
        np.genfromtxt(f"{stem}{suffix}", delimiter=",", names=True, ndmin=1) for suffix in (_CURVES, "-validation.csv")
    )
    rounds = rounds[~np.isnan(rounds["training_return"])]
    return [
        Curve(label, own["episodes"], own["training_return"], own["score"], *(float(final[name]) for name in _FINALS))
        for final in finals
        for own in [rounds[rounds["seed"] == final["seed"]]]
    ]


def final_return(curve: Curve) -> float:
    """The mean training return over the last tenth of training."""
    return float(curve.training_return[-max(1, len(curve.episodes) // 10) :].mean())


def episodes_to_converge(curve: Curve) -> float:
    """Episodes until the running mean of the return has made 90 % of its rise to `final_return`."""
    width = min(_SMOOTHING, len(curve.episodes))
    smooth = np.convolve(curve.training_return, np.full(width, 1 / width), "valid")
    rise = final_return(curve) - smooth[0]
    arrived = np.flatnonzero((smooth - smooth[0]) * np.sign(rise) >= _CONVERGED * abs(rise))
    return float(curve.episodes[arrived[0] + width - 1 if arrived.size else -1])
