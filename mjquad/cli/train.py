"""`mjquad train`"""

import shlex
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from mjquad import files
from mjquad.cli.options import Location, WithOverrides, command_line
from mjquad.cli.output import Outcome, progress, table
from mjquad.control.controller import load_controller
from mjquad.control.weights import Weights
from mjquad.errors import InputError, unknown
from mjquad.learning.rl.learner import Plan
from mjquad.learning.rl.settings import BEST_RECIPES, RECIPES, TASK
from mjquad.learning.rl.training import VALIDATION_SEEDS, Point, Trained, faults_of, train, write_table
from mjquad.model.spec import LISTED, LOWER
from mjquad.notices import notice
from mjquad.tasks.catalogue import load_task
from mjquad.tasks.observation import ObservationOptions
from mjquad.tasks.spec import Task

EXAMPLE = "mjquad train controller=ppo task=hover vehicle=my_drone.toml out=my_ppo"
MAX_SEEDS = 32
_COMPENSATOR = "super_twisting_dnn"


class Options(WithOverrides):
    """The keys of `mjquad train`."""

    controller: Annotated[str, LOWER] = Field(description=", ".join([*RECIPES, _COMPENSATOR]))
    task: Annotated[tuple[str, ...], LISTED] = Field(
        (), description="one or more, to share a network (default: those of the learner's paper; hover for ppo)"
    )
    samples: int | None = Field(
        None, ge=1, le=10**10, description="control steps for each seed (default: the learner's own)"
    )
    seeds: int | None = Field(
        None, ge=1, le=MAX_SEEDS, description="how many to train at once (default: 10; 1 for ppo)"
    )
    seed: int = Field(0, ge=0, lt=2**32, description="the first of them; training never flies an evaluation seed")
    settings: dict[str, Any] = Field(
        {}, description="hyperparameters, as in settings.hidden=64,64; settings.preset=task is DDPG's best form"
    )
    gains: str | None = Field(None, description="a preset or a gains file, of the baseline that DDPG adjusts")
    engine: Annotated[str | None, LOWER] = Field(None, description="(default: kane wherever the task allows)")
    out: Location | None = Field(
        None, description="a folder (default: CONTROLLER-TASK); the same command resumes an unfinished run there"
    )
    overwrite: bool = Field(False, description="replace a finished run, or the checkpoint of a different one")


def main(options: Options) -> Outcome:
    """Trains, resuming from any checkpoint, and writes the weights and curves. It fails if they are no good."""
    if options.controller == _COMPENSATOR:
        return _train_compensator(options)
    plan = plan_of(options)
    out = options.out or Path(f"{plan.controller}-{plan.tasks[0].name}")
    names = ["weights.npz", "curves.csv", "curves.png", "validation.csv", *(f"seed-{seed}.npz" for seed in plan.seeds)]
    checkpoint = out / "checkpoint.npz"
    # A run that was killed while it wrote its results has left some of them, and its checkpoint.
    files.check_free(*(out / name for name in names), overwrite=options.overwrite or checkpoint.exists())
    with progress(f"Training {plan.controller}") as report:
        trained = train(plan, checkpoint, options.overwrite, command_line("train", options), report)
    _write(trained, plan, out)
    checkpoint.unlink()
    chosen, weights = trained.median.tuning, str(out / "weights.npz")
    rows = [[*row.values(), "weights.npz" if row["seed"] == chosen["seed"] else ""] for row in chosen["validation"]]
    shown: list[Any] = [
        f"On {VALIDATION_SEEDS} new seeds of each task. A return is under the reward that it trained for.",
        table(["seed", "score on MuJoCo", "failures", "return", "untrained", "median"], rows, right=range(5)),
        *(faults := faults_of(chosen)),
        f"Wrote {out}. Fly it with controller={plan.controller} gains={shlex.quote(weights)}",
    ]
    return Outcome({"file": weights, "controller": plan.controller, **chosen}, shown, failed=bool(faults))


def plan_of(options: Options) -> Plan:
    """The training plan, with the learner's defaults for the keys that were not given."""
    if options.controller not in RECIPES:
        raise unknown("learner", options.controller, [*RECIPES, _COMPENSATOR])
    if options.controller == "ppo" and options.gains:
        raise InputError("gains= is for the baseline that DDPG adjusts; ppo has none, and starts from nothing")
    best = str(options.settings.get("preset")).lower() == TASK
    recipe = (RECIPES | BEST_RECIPES if best else RECIPES)[options.controller]
    return Plan(
        options.controller,
        tuple(_as_learned(load_task(name, options.overrides), options) for name in options.task or recipe.tasks),
        tuple(range(options.seed, options.seed + (options.seeds or recipe.seeds))),
        options.samples or recipe.samples,
        recipe.settings.parse(recipe.settings.model_dump() | options.settings, "settings"),
        options.engine,
        options.gains,
    )


def _as_learned(task: Task, options: Options) -> Task:
    if not task.observation and not task.hooks.observe:
        return task
    notice(f"{options.controller} has fixed inputs, so it is not given observation.* or hooks.observe")
    return task.with_values({"observation": ObservationOptions(), "hooks.observe": None})


def _write(trained: Trained, plan: Plan, out: Path) -> None:
    from mjquad.reporting.learning_figure import learning_figure
    from mjquad.reporting.plotting import save_figure

    for seed, weights in zip(plan.seeds, trained.weights, strict=True):
        weights.write(out / f"seed-{seed}.npz")
    trained.median.write(out / "weights.npz")
    validation = trained.median.tuning["validation"]
    write_table(out / "validation.csv", list(validation[0]), [list(row.values()) for row in validation])
    write_table(out / "curves.csv", Point._fields, sorted(trained.curve, key=lambda point: point.seed))
    title = f"{plan.controller} on {', '.join(task.name for task in plan.tasks)}"
    save_figure(learning_figure(trained.curve, title), out / "curves.png")


def _train_compensator(options: Options) -> Outcome:
    from mjquad.learning.identification.compensator import SAMPLES, train_compensator
    from mjquad.reporting.ground_figures import extrapolation_figure
    from mjquad.reporting.plotting import save_figure

    if len(options.task) > 1 or (options.seeds or 1) > 1 or options.settings or options.engine not in (None, "mujoco"):
        raise InputError(f"{_COMPENSATOR} trains on one task, with one seed, on MuJoCo, and has no settings")
    task = load_task(options.task[0] if options.task else "landing", options.overrides)
    gains = load_controller(_COMPENSATOR, task, options.gains).gains if options.gains else {}
    out = options.out or Path(f"{_COMPENSATOR}-{task.name}")
    weights, picture = out / "weights.npz", out / "extrapolation.png"
    files.check_free(weights, picture, overwrite=options.overwrite)
    with progress("Flying landings") as report:
        training = train_compensator(task, options.samples or SAMPLES, options.seed, report)
    errors = training.errors()
    command = command_line("train", options)
    record = {"command": command, "samples": training.samples, "ceiling": training.ceiling, "rmse": errors}
    Weights(_COMPENSATOR, "wrench", gains, record, training.network).write(weights)
    save_figure(extrapolation_figure(training), picture)
    shown: list[Any] = [
        f"Fitted {training.samples:,} samples. RMSE in N on new landings, the accelerometer's noise included:",
        table(
            ["model", f"below {training.ceiling:.2g} m", "above, where it extrapolates"],
            [(name, *(f"{error:.3g}" for error in both.values())) for name, both in errors.items()],
            right=[1, 2],
        ),
        *([] if training.learned else ["The result is no better than an untrained network. Train on more samples."]),
        f"Wrote {out}. Fly it with controller={_COMPENSATOR} gains={shlex.quote(str(weights))}",
    ]
    return Outcome({"file": str(weights), "controller": _COMPENSATOR, **record}, shown, failed=not training.learned)
