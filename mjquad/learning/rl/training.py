"""A training run: rounds of learning, a learning curve, checkpoints, and the choice of a seed."""

import contextlib
import csv
import dataclasses
import io
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mjquad import __version__, files
from mjquad.control.controller import learned_controller
from mjquad.control.registry import load_baseline
from mjquad.control.weights import Weights
from mjquad.errors import InputError, missing_extra
from mjquad.learning.rl.learner import Learner, Plan
from mjquad.learning.rl.scenarios import Scenarios
from mjquad.learning.rl.settings import PpoSettings
from mjquad.sim.flight import Flight
from mjquad.sim.run import Run
from mjquad.tasks.seeds import VALIDATION
from mjquad.tasks.spec import Task

CHECKPOINT_FORMAT = 3
CHECKPOINT_INTERVAL = 20.0  # s
VALIDATION_SEEDS = 10
_CURVE_STEPS = 2000  # a point on the curve flies validation episodes until it has this many control steps


class Point(NamedTuple):
    """One seed after one round."""

    seed: int
    samples: int
    episodes: int
    training_return: float | None  # the mean over the episodes that ended in the round, with exploration
    score: float  # the task's own, on validation seeds, without exploration


@dataclasses.dataclass(frozen=True)
class Trained:
    """Each seed's weights, in the plan's order, with the validation results of all in their `tuning`."""

    weights: list[Weights]
    curve: list[Point]

    @property
    def median(self) -> Weights:
        """By the return that it was trained for; of an even number, the lower."""
        return sorted(self.weights, key=lambda it: it.tuning["return"])[(len(self.weights) - 1) // 2]


def make_learner(plan: Plan) -> Learner:
    """The untrained learner of a plan."""
    try:
        from mjquad.learning.rl.ddpg import Ddpg
        from mjquad.learning.rl.ppo import Ppo
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise missing_extra("training uses torch, and", "train") from None
    learned = load_baseline(plan.controller).learned
    for task in plan.tasks:
        if learned and (refusal := learned.refusal(task)):
            raise InputError(f"{plan.controller} cannot fly {task.name}: {refusal}")
    return Ppo(plan) if isinstance(plan.settings, PpoSettings) else Ddpg(plan)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """These products are too small to share out, and Adam's vanishing moments are slow unless flushed to zero."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.no_grad():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def train(
    plan: Plan,
    checkpoint: Path | None = None,
    overwrite: bool = False,
    command: str = "",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Trained:
    """Trains every seed of the plan. From a `checkpoint` of the same plan it goes on as if it had never stopped.

    The checkpoint of another plan is an error, unless it may `overwrite` it.
    """
    learner = make_learner(plan)
    untrained = [_weights(plan, learner, at, {}) for at in range(len(plan.seeds))]
    curve = _resume(plan, learner, checkpoint, overwrite) if checkpoint and checkpoint.exists() else []
    first, total, saved = len(curve) // len(plan.seeds), learner.rounds * learner.round_samples, time.monotonic()
    progress(first * learner.round_samples, total)
    for index in range(first, learner.rounds):
        with one_thread():
            returns = learner.train(index)
        curve += [_point(plan, learner, at, index, ended, curve) for at, ended in enumerate(returns)]
        if checkpoint and (index == 0 or time.monotonic() - saved >= CHECKPOINT_INTERVAL):
            arrays = {name: np.asarray(value) for name, value in learner.state().items()}
            files.write_arrays(
                checkpoint,
                "checkpoint",
                CHECKPOINT_FORMAT,
                {"version": __version__, "plan": _plain(plan), "curve": curve},
                arrays,
            )
            saved = time.monotonic()
        progress((index + 1) * learner.round_samples, total)
    record = {
        "command": command,
        "tasks": [task.name for task in plan.tasks],
        "vehicles": [task.vehicle.name for task in plan.tasks],
        "samples": total,
        "settings": plan.settings.model_dump(mode="json"),
        "validation": [_validate(plan, learner, at, before) for at, before in enumerate(untrained)],
    }
    results: Any = enumerate(record["validation"])  # type: ignore[arg-type]
    return Trained([_weights(plan, learner, at, record | own) for at, own in results], curve)


def _plain(plan: Plan) -> Any:
    """With the content of its gains file and of its hooks', so that a run does not resume across an edit to them."""
    fields = vars(plan) | {"hooks": [hook.digest for task in plan.tasks for _, hook in task.hooks if hook]}
    if isinstance(plan.gains, str) and Path(plan.gains).is_file():
        fields["gains"] = files.read_toml(Path(plan.gains))
    return json.loads(json.dumps(fields, default=lambda spec: spec.model_dump(mode="json")))


def _resume(plan: Plan, learner: Learner, checkpoint: Path, overwrite: bool) -> list[Point]:
    try:
        header, arrays = files.read_arrays(checkpoint, "checkpoint", CHECKPOINT_FORMAT)
        if header.get("version") != __version__:
            raise InputError(f"{checkpoint} is of another release; finish it with that one, or add overwrite=true")
    except InputError:
        if overwrite:
            return []
        raise
    if changed := [name for name, value in _plain(plan).items() if header["plan"].get(name) != value]:
        if overwrite:
            return []
        raise InputError(
            f"{checkpoint} is of a run with other {' and '.join(changed)}; repeat that run's command to resume it,"
            " choose another out=, or add overwrite=true"
        )
    learner.restore(arrays)
    return [Point(*point) for point in header["curve"]]


def _weights(plan: Plan, learner: Learner, position: int, tuning: dict[str, Any]) -> Weights:
    try:
        return Weights(plan.controller, learner.action, learner.gains, tuning, learner.network(position))
    except ValueError:
        raise plan.diverged(position) from None


def _fly(plan: Plan, weights: Weights, final: bool) -> Iterator[tuple[Task, Run]]:
    for task in plan.tasks:
        controller = learned_controller(weights, task)
        flight = Flight(controller, VALIDATION[0], "mujoco" if final else plan.engine_for(task))
        for seed in VALIDATION[: VALIDATION_SEEDS if final else min(VALIDATION_SEEDS, -(-_CURVE_STEPS // task.steps))]:
            flight.reset(seed)
            flight.advance()
            yield task, flight.result()


def _point(plan: Plan, learner: Learner, position: int, index: int, returns: list[float], curve: list[Point]) -> Point:
    earlier = curve[position - len(plan.seeds)].episodes if curve else 0
    runs = list(_fly(plan, _weights(plan, learner, position, {}), final=False))
    score = np.mean([np.mean([run.score for task, run in runs if task is own]) for own in plan.tasks])
    mean = float(f"{np.mean(returns):.6g}") if returns else None
    samples = (index + 1) * learner.round_samples
    return Point(plan.seeds[position], samples, earlier + len(returns), mean, round(float(score), 2))


def own_return(plan: Plan, weights: Weights) -> float:
    """Under the reward that the plan trains for, on validation seeds. For `ppo` that is the score on MuJoCo."""
    if isinstance(plan.settings, PpoSettings):
        return round(float(np.mean([run.score for _, run in _fly(plan, weights, final=True)])), 2)
    controller = learned_controller(weights, plan.tasks[0])
    return round(Scenarios(plan).mean_return(controller, VALIDATION[:VALIDATION_SEEDS], every=True), 2)


def _validate(plan: Plan, learner: Learner, position: int, untrained: Weights) -> dict[str, Any]:
    """On seeds that training never flew. The score and the failures are on MuJoCo."""
    weights = _weights(plan, learner, position, {})
    runs = [run for _, run in _fly(plan, weights, final=True)]
    score = round(float(np.mean([run.score for run in runs])), 2)
    found = {"seed": plan.seeds[position], "score": score, "failures": sum(run.status != "ok" for run in runs)}
    return found | {"return": own_return(plan, weights), "untrained_return": own_return(plan, untrained)}


def faults_of(result: Mapping[str, Any]) -> list[str]:
    """What is wrong with one seed's validation result, in sentences."""
    faults = []
    if result["return"] <= result["untrained_return"]:
        earned = f"it earns {result['return']:g} against {result['untrained_return']:g}"
        faults.append(f"The result is no better than the untrained network: {earned}. Train on more samples.")
    if result["failures"]:
        faults.append(f"The result fails {result['failures']} of its validation flights.")
    return faults


def write_table(path: Path, headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Writes rows as CSV."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([headings, *rows])
    files.write_text(path, text.getvalue())
