"""Every check, for one vehicle and payload."""

from mjquad.benchmark.validation.accelerations import check_accelerations
from mjquad.benchmark.validation.check import Check
from mjquad.benchmark.validation.closed_forms import check_closed_forms
from mjquad.benchmark.validation.closed_loop import check_closed_loop
from mjquad.benchmark.validation.motors import check_motors
from mjquad.benchmark.validation.trajectories import check_orders, check_trajectory, scenarios
from mjquad.model.spec import means_none
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.catalogue import Overrides, load_task
from mjquad.tasks.spec import Task


def validate(task: Task, controller: str | None = None, seed: int = 0) -> list[Check]:
    """The checks of a task's vehicle, payload, integrator and step. Without a payload, those of free flight."""
    scene, closed_loop = task.scene(), []
    if task.payload or task.needs_contact:
        hover = load_task("hover", {**dict(scene), "payload": None, "control_rate": task.control_rate})
        closed_loop += check_closed_loop(hover, None, seed)
    if not task.needs_contact:
        closed_loop += check_closed_loop(task, controller, seed)
    plans = scenarios(scene)
    return [
        *check_accelerations(scene, seed),
        *(check_trajectory(scenario, fine) for fine in (False, True) for scenario in plans),
        *check_orders(scene),
        *check_closed_forms(scene),
        *(check_motors(scene, task.control_rate, seed) if scene.plant == "rotors" else ()),
        *closed_loop,
    ]


def default_task(overrides: Overrides) -> Task:
    """`slung_load`, whose payload keeps its share of the mass on another vehicle; or `hover` for payload=none."""
    task = load_task("slung_load")
    assert task.payload is not None
    if means_none(overrides.get("payload", "")):
        return load_task("hover", {"vehicle": task.vehicle, **overrides})
    own = {key: value for key, value in overrides.items() if key.partition(".")[0] in ("vehicle", "plant")}
    vehicle = load_task("hover", {"vehicle": task.vehicle, **own}).vehicle
    scale = vehicle.mass / task.vehicle.mass
    mass = min(task.payload.mass * scale, 0.5 * (vehicle.max_lift / GRAVITY - vehicle.mass))
    sized = {
        "payload.mass": float(f"{mass:.2g}"),
        "payload.radius": float(f"{task.payload.radius * scale ** (1 / 3):.2g}"),
    }
    return load_task("slung_load", {**sized, **overrides})
