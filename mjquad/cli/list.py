"""`mjquad list`"""

from mjquad import files
from mjquad.cli.output import Outcome, table
from mjquad.control.gains import preset_names
from mjquad.control.registry import baseline_names, load_baseline
from mjquad.control.weights import shipped_weights
from mjquad.model.spec import Spec
from mjquad.model.vehicle import GRAVITY, VEHICLES, load_vehicle
from mjquad.tasks.catalogue import load_task, task_names

EXAMPLE = "mjquad list"


class Options(Spec):
    """`mjquad list` has no keys."""


def main(options: Options) -> Outcome:
    """Lists the shipped tasks, baselines and vehicles."""
    tasks = [load_task(name) for name in task_names()]
    baselines = {name: load_baseline(name) for name in baseline_names()}
    presets = {
        name: list(shipped_weights(name) if it.learned else preset_names(name)) for name, it in baselines.items()
    }
    vehicles = [load_vehicle(name) for name in files.shipped(VEHICLES)]
    document = {
        "tasks": {
            task.name: {"vehicle": task.vehicle.name, "duration": task.duration, "description": task.description}
            for task in tasks
        },
        "controllers": {
            name: {
                "action": baseline.action,
                "presets": presets[name],
                "tasks": [task.name for task in tasks if not baseline.refusal(task)],
                "description": baseline.description,
            }
            for name, baseline in baselines.items()
        },
        "vehicles": {vehicle.name: {"mass": vehicle.mass, "description": vehicle.description} for vehicle in vehicles},
    }
    task_rows = [(task.name, task.vehicle.name, f"{task.duration:g} s", task.description) for task in tasks]
    baseline_rows = [(name, ", ".join(presets[name]), it.description) for name, it in baselines.items()]
    vehicle_rows = [
        (it.name, f"{it.mass:g} kg", f"{it.max_lift / (it.mass * GRAVITY):.2f}", it.description) for it in vehicles
    ]
    shown = [
        table(["task", "vehicle", "duration", ""], task_rows, right=[2]),
        table(["controller", "gains", ""], baseline_rows),
        table(["vehicle", "mass", "thrust/weight", ""], vehicle_rows, right=[1, 2]),
    ]
    return Outcome(document, shown)
