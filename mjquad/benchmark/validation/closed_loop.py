"""The same task, controller and seed on both engines."""

import math

from mjquad.baselines.controller import load_controller
from mjquad.benchmark.validation.check import Check
from mjquad.benchmark.validation.rig import Tamper, apply
from mjquad.envs.flight import Flight
from mjquad.physics.mujoco_engine import MujocoEngine
from mjquad.tasks.run import Run
from mjquad.tasks.spec import Task

BOUND = 0.02
_NEGLIGIBLE = 1e-3  # m or rad; a smaller RMS is compared with this, not with itself


def check_closed_loop(task: Task, controller: str | None = None, seed: int = 0, tamper: Tamper = None) -> list[Check]:
    """If control is lost, the first half of the flight until then is compared: instability magnifies any difference."""
    # Fixed gains by default: a controller that adapts in flight magnifies the difference too.
    name = controller or ("swing_pid" if task.payload and task.reference.tracks != "attitude" else "pid")
    ours, theirs = _both(task, name, seed, tamper)
    note = f"{ours.controller}, seed {seed}"
    if (lost := min(_control_lost(ours), _control_lost(theirs))) < math.inf:
        task = task.model_copy(update={"duration": max(0.5 * lost, task.dt)})
        note += f", first {task.duration:.3g} s only: it loses control at {lost:.3g} s"
        ours, theirs = _both(task, name, seed, tamper)
    errors = {
        metric: _apart(value, theirs.metrics[metric])
        for metric, value in ours.metrics.items()
        if metric.endswith(("_rms", "_rmse"))
    }
    worst = max(errors, key=errors.__getitem__)
    scores = f"{ours.score:.1f} on MuJoCo, {theirs.score:.1f} on Kane; {note}"
    return [
        Check("closed loop", f"{task.name}: score", _apart(ours.score, theirs.score), BOUND, note=scores),
        Check(
            "closed loop", f"{task.name}: RMS metrics", errors[worst], BOUND, note=f"worst of {len(errors)}: {worst}"
        ),
    ]


def _control_lost(run: Run) -> float:
    """When the flight ended early, or the load first swung past a radian."""
    wild = run.time[run.trace.swing_angle > 1.0] if run.task.payload else run.time[:0]
    return min([*wild[:1], math.inf if run.status == "ok" else run.time[-1]])


def _both(task: Task, controller: str, seed: int, tamper: Tamper) -> list[Run]:
    flights = [Flight(load_controller(controller, task), seed, engine) for engine in ("mujoco", "kane")]
    for flight in flights:
        if isinstance(engine := flight.simulation.engine, MujocoEngine):
            apply(tamper, engine.model)
        flight.advance()
    return [flight.result() for flight in flights]


def _apart(ours: float | None, theirs: float | None) -> float:
    assert ours is not None and theirs is not None  # an RMS always exists
    return abs(ours - theirs) / max(ours, _NEGLIGIBLE)
