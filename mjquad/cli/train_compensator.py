"""`mjquad train controller=super_twisting_dnn`"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mjquad import files
from mjquad.cli.output import Outcome, progress, table
from mjquad.control.controller import load_controller
from mjquad.control.weights import Weights
from mjquad.errors import InputError
from mjquad.tasks.catalogue import load_task

if TYPE_CHECKING:
    from mjquad.cli.train import Options

NAME = "super_twisting_dnn"


def main(options: "Options", command: str) -> Outcome:
    from mjquad.learning.identification.compensator import SAMPLES, train_compensator
    from mjquad.reporting.ground_figures import extrapolation_figure
    from mjquad.reporting.plotting import save_figure

    if len(options.task) > 1 or (options.seeds or 1) > 1 or options.settings or options.engine not in (None, "mujoco"):
        raise InputError(f"{NAME} trains on one task, with one seed, on MuJoCo, and has no settings")
    task = load_task(options.task[0] if options.task else "landing", options.overrides)
    gains = load_controller(NAME, task, options.gains).gains if options.gains else {}
    out = options.out or Path(f"{NAME}-{task.name}")
    weights, picture = out / "weights.npz", out / "extrapolation.png"
    files.check_free(weights, picture, overwrite=options.overwrite)
    with progress("Flying landings") as report:
        training = train_compensator(task, options.samples or SAMPLES, options.seed, report)
    errors = training.errors()
    record = {"command": command, "samples": training.samples, "ceiling": training.ceiling, "rmse": errors}
    Weights(NAME, "wrench", gains, record, training.network).write(weights)
    save_figure(extrapolation_figure(training), picture)
    shown: list[Any] = [
        f"Fitted {training.samples:,} samples. RMSE in N on new landings, the accelerometer's noise included:",
        table(
            ["model", f"below {training.ceiling:.2g} m", "above, where it extrapolates"],
            [(name, *(f"{error:.3g}" for error in both.values())) for name, both in errors.items()],
            right=[1, 2],
        ),
        f"Wrote {out}. Fly it with controller={NAME} gains={shlex.quote(str(weights))}",
    ]
    return Outcome({"file": str(weights), "controller": NAME, **record}, shown)
