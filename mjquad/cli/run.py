"""`mjquad run`"""

from typing import Any

from pydantic import Field

from mjquad import files
from mjquad.cli.options import ControllerName, EngineName, GainsName, Location, Overwrite, Seed, TaskOptions
from mjquad.cli.output import Outcome, number, table
from mjquad.envs.flight import run
from mjquad.errors import InputError
from mjquad.tasks.metrics import METRICS

EXAMPLE = "mjquad run task=slung_load controller=swing_pid payload.mass=0.3 out=results/heavy"

_ENDINGS = {
    "crashed": "It crashed at {time:.2f} s.",
    "diverged": "The simulation or the controller became unstable at {time:.2f} s.",
    "contact": "It reached the ground at {time:.2f} s, which the Kane engine does not model; use engine=mujoco.",
    "slack": "The cable went slack at {time:.2f} s, which the Kane engine does not model; use engine=mujoco.",
    "singular": "The cable lay along y at {time:.2f} s, where the Kane engine's angles fail; use engine=mujoco.",
}


class Options(TaskOptions):
    controller: ControllerName = None
    gains: GainsName = None
    seed: Seed = 0
    engine: EngineName = "mujoco"
    out: Location | None = Field(None, description="a folder for run.npz and run.png; or NAME.npz, with NAME.png")
    overwrite: Overwrite = False


def main(options: Options) -> Outcome:
    task, paths = options.resolved_task(), []
    if out := options.out:
        if out.suffix.lower() in (".png", ".pdf", ".svg", ".json", ".csv"):
            raise InputError(f"out = {str(out)!r}: name a folder, or a file that ends in .npz")
        archive = out if out.suffix.lower() == ".npz" else out / "run.npz"
        paths = [archive, archive.with_suffix(".png")]
        files.check_free(*paths, overwrite=options.overwrite)
    flown = run(task, options.controller, options.seed, options.engine, options.gains)
    shown: list[Any] = [
        f"{flown.controller} on {task.name}, seed {flown.seed}: {flown.status}, score {flown.score:.1f} of 1000",
        table(
            ["metric", "value", ""],
            [(n, number(v), METRICS[n].unit * (v is not None)) for n, v in flown.metrics.items()],
            right=[1],
        ),
    ]
    if flown.status in _ENDINGS:
        shown.insert(1, _ENDINGS[flown.status].format(time=flown.time[-1]))
    if paths:
        from mjquad.benchmark.flight_figure import flight_figure
        from mjquad.benchmark.plotting import save_figure

        flown.save(paths[0])
        save_figure(flight_figure(flown), paths[1])
        shown.append(f"Wrote {paths[0]} and {paths[1]}")
    about = {"task": task.name, "controller": flown.controller, "seed": flown.seed, "engine": flown.engine}
    result = {"status": flown.status, "score": flown.score, "metrics": flown.metrics}
    return Outcome(about | result | {"files": [str(path) for path in paths]}, shown)
