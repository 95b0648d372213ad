"""The same task, controller and seed on both engines."""

from mjquad.benchmark.validation.check import Check
from mjquad.control.controller import load_controller
from mjquad.sim.flight import Flight
from mjquad.sim.run import Run
from mjquad.tasks.spec import Task

BOUND = 0.02
_NEGLIGIBLE = 1e-3  # m or rad; a smaller RMS is compared with this, not with itself
_BEYOND_KANE = ("contact", "slack")


def check_closed_loop(task: Task, controller: str | None = None, seed: int = 0) -> list[Check]:
    """Score and RMS metrics.

    A controller that cannot steady this vehicle magnifies any difference, and then shows nothing about the engines. So
    a flight is halved while it ends early, or while the engines disagree and MuJoCo's own step can account for that.
    The part that is left can still fail, but it cannot pass.
    """
    name = controller or ("swing_pid" if task.payload and task.reference.tracks != "attitude" else "pid")
    cause = ""
    while True:
        ours, theirs = (_fly(task, name, seed, engine) for engine in ("mujoco", "kane"))
        if task.steps == 1 or not (obstacle := _obstacle(ours, theirs, name)):
            break
        cause = cause or obstacle
        task = task.model_copy(update={"duration": max(0.5 * min(ours.time[-1], theirs.time[-1]), task.dt)})
    note = f"{ours.score:.1f} and {theirs.score:.1f}, {ours.controller}"
    note += f"; first {task.duration:.3g} s only, as {cause}" * bool(cause)
    errors = _differences(ours, theirs)
    score, worst = errors.pop("score"), max(errors, key=errors.__getitem__)
    rows = (("score", score, note), ("RMS metrics", errors[worst], f"worst of {len(errors)}: {worst}"))
    return [
        Check("closed loop", f"{task.name}: {what}", error, BOUND, note=remark, conclusive=not cause)
        for what, error, remark in rows
    ]


def _obstacle(ours: Run, theirs: Run, controller: str) -> str:
    if ours.status != "ok" or theirs.status in _BEYOND_KANE:
        ended = ours if ours.status != "ok" else theirs
        return f"it ends {ended.status} at {ended.time[-1]:.3g} s on {ended.engine}"
    if (apart := max(_differences(ours, theirs).values())) <= BOUND:
        return ""
    finer = _fly(ours.task.model_copy(update={"timestep": ours.task.timestep / 2}), controller, ours.seed, "mujoco")
    return "MuJoCo differs as much from itself at half the step" * (max(_differences(ours, finer).values()) > apart / 4)


def _fly(task: Task, controller: str, seed: int, engine: str) -> Run:
    flight = Flight(load_controller(controller, task), seed, engine)
    flight.advance()
    return flight.result()


def _differences(ours: Run, theirs: Run) -> dict[str, float]:
    a, b = (
        {"score": run.score} | {name: value or 0.0 for name, value in run.metrics.items() if "_rms" in name}
        for run in (ours, theirs)
    )
    return {name: abs(a[name] - b[name]) / max(a[name], _NEGLIGIBLE) for name in a}
