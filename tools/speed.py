"""Times mjquad beside bare MuJoCo and beside its peers, in one run, and prints Markdown tables.

    pip install ".[peers]"
    python tools/speed.py [flights] [baselines] [batches] [research] [gradients] [gradient_training] [commands]
        [real_flight] [learning] [publish]

`publish` also writes them into docs/speed.md. Use an idle Linux machine.
"Bare" is what MuJoCo itself takes for the same control steps: mj_step n times and one mj_forward.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import mujoco.batch
import numpy as np
import speed_real_flight
import speed_research
from timing import COMMAND, best_time, process

import mjquad
from mjquad import files
from mjquad.compiled.jit import call, kernel
from mjquad.compiled.records import Floats, view
from mjquad.control.registry import baseline_names, load_baseline
from mjquad.physics.mujoco.engine import Handle

Rows = Iterable[Sequence[str]]
STILL = {"randomize": False}  # so that a constant trim command flies on without crashing


class Trivial:
    action = "wrench"

    def __init__(self, info: mjquad.Info) -> None:
        self.mass = info.vehicle.mass

    def __call__(self, observation: Any) -> list[float]:
        error = observation["target_position"][2] - observation["position"][2]
        return [self.mass * (9.81 + 4 * error - 3 * observation["velocity"][2]), 0.0, 0.0, 0.0]


@kernel
def _bare_steps(addresses: Floats, steps: int, substeps: int) -> None:
    handle = view(addresses, Handle)
    for _ in range(steps):
        for _ in range(substeps):
            call(handle.mj_step, (handle.model, handle.data), None)
        call(handle.mj_forward, (handle.model, handle.data), None)


def bare(task: str, **overrides: Any) -> float:
    """Simulated seconds a second, hovering at the task's start."""
    env = mjquad.load(task, 0, STILL | {"start.attitude": (0, 0, 0)} | overrides)
    spec, handle = env.task.spec, env.task.simulation.engine.handle.buffer
    return 1000 * spec.dt / best_time(lambda: (env.reset(), _bare_steps(handle, 1000, spec.substeps)), repeats=15)


def flown(task: str, controller: Any, engine: str = "mujoco", **overrides: Any) -> float:
    """Simulated seconds a second, from the task's name to its metrics."""
    seconds = mjquad.run(task, controller, 0, engine, overrides=overrides).time[-1]
    repeats = 3 if controller == "mpc" else 9
    return seconds / best_time(lambda: mjquad.run(task, controller, 0, engine, overrides=overrides).metrics, repeats)


def stepped(task: str, interface: str, engine: str = "mujoco") -> float:
    env = (
        mjquad.load(task, 0, STILL)
        if interface == "dm"
        else gymnasium.make(f"mjquad/{task}-v0", engine=engine, overrides=STILL)
    )
    trim = mjquad.run(task, "pid", overrides=STILL | {"duration": 0.01}).signals["command"][0]

    def episode() -> None:
        env.reset()
        for _ in range(600):
            env.step(trim)

    return 6 / best_time(episode, repeats=15)


def _figures(script: str, *arguments: str) -> Any:
    """What a script beside this one measures in a process of its own."""
    command = [sys.executable, str(Path(__file__).with_name(script)), *arguments]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


@functools.cache
def peers() -> dict[str, float]:
    return _figures("speed_peers.py")


def _beside(work: str, ours: float, floor: float | None, peer: str) -> list[str]:
    theirs = peers()[peer]
    ratio = f"{floor / ours:.2f}" if floor else ""
    return [work, f"{ours:,.0f}", ratio, f"{peer}: {theirs:,.{1 if theirs < 100 else 0}f}", f"{ours / theirs:,.1f}"]


def flights() -> Rows:
    yield "Work", "× real time", "Time over bare", "Peer, × real time", "× the peer"
    hover, slung = bare("hover"), bare("slung_load")
    yield _beside("`run`: `pid` on `hover`", flown("hover", "pid"), hover, "crazyflow compiled")
    yield _beside("`run`: `swing_adam` on `slung_load`", flown("slung_load", "swing_adam"), slung, "udaan")
    yield _beside("`run`: a Python controller", flown("hover", Trivial), hover, "crazyflow from Python")
    hooked = {"hooks.force": speed_research.ceiling}
    yield _beside(
        "`run`: `pid` with a force hook", flown("hover", "pid", "mujoco", **hooked), hover, "crazyflow from Python"
    )
    yield _beside("`run` on Kane: `pid` on `hover`", flown("hover", "pid", "kane"), None, "crazyflow compiled")
    yield _beside("`run` on Kane: `swing_adam`", flown("slung_load", "swing_adam", "kane"), None, "udaan")
    yield _beside("`run` on Kane: a Python controller", flown("hover", Trivial, "kane"), None, "crazyflow from Python")
    yield _beside("`run` on Kane: a force hook", flown("hover", "pid", "kane", **hooked), None, "crazyflow from Python")
    yield _beside("`env.step` on `hover`", stepped("hover", "dm"), hover, "crazyflow environment")
    yield _beside("`env.step` on `slung_load`", stepped("slung_load", "dm"), slung, "udaan")
    yield _beside("Gymnasium `step` on `hover`", stepped("hover", "gymnasium"), hover, "rotorpy")
    yield _beside("Gymnasium `step` on Kane", stepped("hover", "gymnasium", "kane"), None, "crazyflow environment")


def baselines() -> Rows:
    yield "Baseline", "Task", "× real time", "Time over bare"
    for name in baseline_names():
        flyable = [
            task
            for task in ("hover", "slung_load", "attitude_ideal", "landing_crazyflie")
            if not load_baseline(name).refusal(mjquad.load_task(task))
        ]
        for task in flyable[: 2 if name == "mpc" else 1]:
            ours = flown(task, name)
            yield f"`{name}`", f"`{task}`", f"{ours:,.0f}", f"{bare(task) / ours:.2f}"


def _batch(task: str, count: int, engine: str, threads: int, dtype: str = "float64") -> float:
    """Environment steps a second, under small random actions about the trim, with their resets."""
    envs = mjquad.load_batch(task, count, engine, seed=0, threads=threads, dtype=dtype)
    trim = mjquad.run(task, "pid", overrides={"duration": 0.01}).signals["command"][0]
    actions, steps = trim + np.random.default_rng(0).uniform(-0.01, 0.01, (count, 4)), 50 if engine == "kane" else 10
    actions = actions.astype(dtype)
    envs.reset()

    def work() -> None:
        for _ in range(steps):
            envs.step(actions)

    return count * steps / best_time(work, repeats=7)


def _bare_batch(task: str, count: int, threads: int) -> float:
    physics = (env := mjquad.load(task, 0, STILL)).physics
    env.reset()
    batch = mujoco.batch.Batch(physics.model.ptr, count, threads)
    batch.state[:] = physics.get_state(int(mujoco.mjtState.mjSTATE_INTEGRATION))
    return count / best_time(lambda: batch.step(None, 5, mujoco.mjtStage.mjSTAGE_ACC), repeats=40)


def batches() -> Rows:
    yield "Task", "Engine", "Environments", "Threads", "dtype", "Steps a second", "Beside"
    for task, count, threads in [
        *(("hover", count, 2) for count in (400, 4096, 40_000)),
        ("hover", 4096, 1),
        *((task, 4096, 2) for task in ("slung_load", "slung_turbulence", "figure_eight")),
    ]:
        for dtype in ("float64", "float32"):
            ours, peer = _batch(task, count, "kane", threads, dtype), 100 * peers()["crazyflow 4,096"]
            beside = f"{ours / peer:.1f} × crazyflow's {peer:,.0f} on `hover`" if (count, threads) == (4096, 2) else ""
            yield f"`{task}`", "Kane", f"{count:,}", str(threads), dtype, f"{ours:,.0f}", beside
    for task, count, threads in [("hover", 400, 2), ("hover", 4096, 1), ("hover", 4096, 2), ("slung_load", 4096, 2)]:
        ours = _batch(task, count, "mujoco", threads)
        beside = f"{ours / _bare_batch(task, count, threads):.0%} of a bare `Batch`"
        yield f"`{task}`", "MuJoCo", f"{count:,}", str(threads), "float64", f"{ours:,.0f}", beside


def research() -> Rows:
    yield "4,096 `hover` environments on Kane, with", "Steps a second", "Beside"
    rates = dict(speed_research.batch_rates())
    for name, rate in rates.items():
        yield name, f"{rate:,.0f}", f"{rates['nothing'] / rate:.2f} × the time with nothing" * (name != "nothing")
    yield "`geometric` as their policy", f"{speed_research.policy_rate('geometric'):,.0f}", ""
    works = (
        "`sb3_vec_env` under random actions, beside Kane",
        "`sb3_vec_env` under PPO's `collect_rollouts`, beside Kane",
        "the same, beside the default engine, MuJoCo",
    )
    for work, (ours, theirs) in zip(works, speed_research.collection_rates(4096), strict=True):
        yield work, f"{ours:,.0f}", f"{ours / theirs:.0f} × `make_vec_env`'s {theirs:,.0f}"


def gradients() -> Rows:
    yield "4,096 JAX environments", "ns a step", "× crazyflow", "With the gradient of 100 steps", "× crazyflow"
    figures = _figures("speed_jax.py", "hover", "slung_load", "figure_eight")
    for name, times in figures.items():
        pairs = zip(times, figures["crazyflow"], strict=True)
        label = name if name == "crazyflow" else f"`{name}`"
        yield label, *(text for ours, theirs in pairs for text in (f"{ours:,.0f}", f"{theirs / ours:.1f}"))


_EXAMPLES = Path(__file__).parents[1] / "examples"
_BATCH = "import mjquad\ne = mjquad.load_batch('hover', {}, '{}')\ne.reset()\ne.step([[0.0] * 4] * e.num_envs)"
_STARTS = {
    "`load`, `reset`, one `step`": "import mjquad\ne = mjquad.load('slung_load')\ne.reset()\ne.step([0, 0, 0, 0])",
    **{f"`load_batch`, {n:,} on {e}": _BATCH.format(n, e) for e in ("kane", "mujoco") for n in (4000, 40_000)},
    "`load_batch`, 400,000 on kane": _BATCH.format(400_000, "kane"),
}
_LINES = (
    "run task=slung_load",
    "list",
    "export out={out}",
    "run task=slung_load duration=700 out={out}",
    "run task=figure_eight controller=mpc",
    "validate",
    "tune controller=pid task=hover episodes=2000 out={out}",
    "tune controller=pid task=hover episodes=20000 out={out}",
    "leaderboard",
    "leaderboard controller={examples}/my_controller.py:Cascade out={out}",
    "leaderboard recompute=true controllers=pid,geometric,indi",
    "reproduce paper=landing",
    "train controller=ppo samples=500000 out={out}",
    "viewer seek=39 until=41 video={out}.gif",
    "sweep task=hover controller=pid,indi field=wind.speed values=0,5,10,15 out={out}",
)


def commands() -> Rows:
    """The first run of each starts with nothing compiled."""
    yield "Command", "First run, s", "Later, s", "Later, MB"
    for label, code, line in [
        *((f"`{line}`", COMMAND, line) for line in _LINES),
        *((k, v, "") for k, v in _STARTS.items()),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | {"MJQUAD_CACHE": folder}
            first, later = (
                process(code, line.format(out=f"{folder}/{n}", examples=_EXAMPLES).split(), environment) for n in (1, 2)
            )
        yield (
            label.replace("{out}", "…").replace("{examples}", "examples"),
            f"{first[0]:.1f}",
            f"{later[0]:.2f}",
            f"{later[1]:.0f}",
        )


def real_flight() -> Rows:
    yield "Work", "Time, s", "Peak memory, MB"
    for work, seconds, megabytes in speed_real_flight.rows():
        yield work, f"{seconds:.1f}", f"{megabytes:.0f}"


def gradient_training() -> Rows:
    yield "`examples/gradient_policy.py`", "Compiling, s", "Training, s", "`hover` score", "`pid`'s"
    for seed in range(3):
        compiling, training, ours, pid = _figures("speed_gradient_policy.py", str(seed))
        yield f"training seed {seed}", f"{compiling:.1f}", f"{training:.1f}", f"{ours:.0f}", f"{pid:.0f}"


def learning() -> Rows:
    import speed_learning

    yield "Work", "mjquad", "Stable-Baselines3", "Unit"
    for work, ours, theirs, unit in speed_learning.rows():
        yield work, *(f"{float(f'{figure:.4g}'):,g}" for figure in (ours, theirs)), unit


SECTIONS: dict[str, Callable[[], Rows]] = {
    part.__name__: part
    for part in (flights, baselines, batches, research, gradients, gradient_training, commands, real_flight, learning)
}

if __name__ == "__main__":
    for section in [word for word in sys.argv[1:] if word != "publish"] or SECTIONS:
        lines = []
        for index, row in enumerate(SECTIONS[section]()):
            lines.append(f"| {' | '.join(row)} |" + f"\n{'|---' * len(row)}|" * (index == 0))
            print("\n" * (index == 0) + lines[-1], flush=True)
        if "publish" in sys.argv:
            files.replace_marked(Path(__file__).parents[1] / "docs/speed.md", {section: "\n".join(lines) + "\n"})
