"""Domain randomisation. The oracle for an episode with ranges is the plain task with the numbers that it drew."""

import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from scipy import stats

import mjquad
from mjquad.model.spec import Spec
from mjquad.sim.compiled_task import compile_task
from mjquad.sim.draws import Draws
from mjquad.tasks.ranges import SHARED

VEHICLE = {
    "vehicle.mass": [1.0, 1.4],
    "vehicle.inertia": [[0.02, 0.02, 0.04], [0.035, 0.035, 0.07]],
    "vehicle.rotors.arm": [0.2, 0.3],
    "vehicle.rotors.time_constant": [0.02, 0.04],
    "vehicle.centre_of_mass": [[-0.01, 0.01], 0.0, [-0.01, 0.01]],
}
WORLD = {
    "wind.speed": [0, 5],
    "wind.turbulence": [0, 1],
    "sensors.delay": [0, 0.02],
    "command_delay": [0, 0.01],
    "sensors.noise.position": [0, 0.02],
    "mismatch.mass": [0.05, 0.1],
}
CASES = {
    "vehicle": ("hover", VEHICLE),
    "world": ("hover", WORLD),
    "load": (
        "slung_load",
        {"payload.mass": [0.05, 0.2], "payload.cable_length": [0.5, 1.8], "vehicle.hook": [0, 0, [-0.1, 0]]},
    ),
    "goal": ("hover", {"reference.points": [[[-1, -1, 4], [1, 1, 6]]], "reference.yaw": [-1, 1]}),
    "waypoints": ("hover", {"reference.points": [[0, [0, 1], 5], [1, 1, 5]], "reference.times": [[1, 1.5], 3]}),
    "figure": ("spiral", {"reference.amplitude": [[0.2, 0.6], [0.2, 0.6], 0]}),
    "random waypoints": ("hover", {"reference.kind": "random_waypoints"}),
    "random smooth": ("hover", {"reference.kind": "random_smooth"} | VEHICLE),
}


def loaded(case, **more):
    name, overrides = CASES[case]
    return mjquad.load_task(name, overrides | {"duration": 2.0} | more)


@pytest.mark.parametrize("engine", ["kane", "mujoco"])
@pytest.mark.parametrize("case", CASES)
def test_an_episode_flies_as_the_plain_task_with_its_numbers(case, engine, tmp_path):
    run = mjquad.run(loaded(case), "geometric", 5, engine)
    run.save(tmp_path / "run.npz")
    saved = mjquad.load_run(tmp_path / "run.npz")
    assert (run.status, saved.drawn, saved.task.varies) == ("ok", run.drawn, False)
    again = mjquad.run(saved.task, "geometric", 5, engine)
    for name in ("position", "target_position", "target_attitude", "measured.position", "wind", "reward"):
        np.testing.assert_allclose(run.signals[name], again.signals[name], atol=1e-7, err_msg=name)
    assert run.drawn != mjquad.run(loaded(case), "geometric", 6, engine).drawn


@pytest.mark.parametrize("engine", ["kane", "mujoco"])
@pytest.mark.parametrize("case", CASES)
def test_a_batch_equals_single_environments_across_restarts(case, engine):
    task, random, ended, restarts = loaded(case, duration=0.4), np.random.default_rng(0), False, 0
    batch = mjquad.load_batch(task, 11, engine, 3)
    single = gymnasium.make("mjquad/hover-v0", task=task, engine=engine).unwrapped
    np.testing.assert_equal(batch.reset()[0][9], single.reset(seed=12)[0])
    for actions in random.uniform(-0.3, 0.1, (100, 11, 4)):
        ours = [part[9] for part in batch.step(actions)[:4]]
        theirs = (single.reset()[0], 0.0, False, False) if ended else single.step(actions[9])[:4]
        np.testing.assert_equal(ours, list(theirs))
        restarts, ended = restarts + ended, theirs[2] or theirs[3]
    assert restarts >= 2
    for name, values in batch.drawn.items():
        np.testing.assert_equal(values[9], np.array(single.drawn[name]))


def numbers_of(node, prefix=""):
    for name, value in dict(node).items():
        if isinstance(value, Spec | dict):
            yield from numbers_of(value, f"{prefix}{name}.")
        elif np.size(value) and np.array(value).dtype == float:
            yield prefix + name, np.array(value)


OPTIONAL = {"wind.direction": 1.0, "wind.airspeed": 4.0, "termination.tilt": 1.0, "reward.tilt": 0.3}
OPTIONAL |= {"wind.speed": 2.0, "wind.turbulence": 0.5, "rotor_fault.loss": 0.1, "inner_loop.tilt": 5.0}


@pytest.mark.parametrize("name", ["slung_load", "slung_pickup", "landing", "figure_eight", "attitude", "hover"])
def test_every_number_takes_a_range_and_gives_the_constants_of_the_plain_task(name):
    detailed = {"vehicle": str(Path(__file__).parents[1] / "cases" / "detailed.toml")} if name == "hover" else {}
    base, tried = mjquad.load_task(name, detailed | OPTIONAL | {"duration": 1.0}), 0
    for field, value in numbers_of(base):
        if field.startswith((*SHARED, "mismatch")) or field.endswith("delay"):
            continue
        try:
            task = mjquad.load_task(base, {field: np.stack([value, value + 0.001 * abs(value) + 1e-8], -1)})
        except mjquad.InputError as error:
            assert any(words in str(error) for words in ("belongs to", "needs a payload", "need tracks", "battery")), (
                field
            )
            continue
        draws = Draws(compile_task(task), 4, 2)
        draws.restart(np.arange(4), np.arange(4), np.zeros(4, int))
        draws.load(3)
        plain, tried = compile_task(draws.task_of(3)), tried + 1
        np.testing.assert_allclose(draws.table(3)[:, :22], plain.targets[:, :22], atol=1e-9, err_msg=field)
        for path, place, kind in type(plain.params).leaves():
            if kind is not int and path[-1] != "tilted":
                ours, theirs = draws.params.buffer[place], plain.params.buffer[place]
                assert ours == theirs or abs(ours - theirs) < 1e-12 + 1e-9 * abs(theirs), (field, path)
    assert tried > 60


def test_draws_are_uniform_independent_and_keep_their_stream():
    envs = mjquad.load_batch("hover", 4000, "kane", 0, WORLD | VEHICLE)
    envs.reset()
    drawn = envs.drawn
    assert stats.kstest(drawn["wind.speed"], stats.uniform(0, 5).cdf).pvalue > 0.01
    assert abs(np.corrcoef(drawn["wind.speed"], drawn["vehicle.mass"])[0, 1]) < 0.05
    steps, counts = np.unique(np.round(drawn["sensors.delay"] * 100, 9), return_counts=True)
    assert steps.tolist() == [0, 1, 2] and stats.chisquare(counts).pvalue > 0.01
    np.testing.assert_allclose(envs.state["mass"], drawn["vehicle.mass"] * (1 + drawn["mismatch.mass"]))
    assert mjquad.run("hover", seed=7, overrides={"wind.speed": [0, 5]}).drawn["wind.speed"] == drawn["wind.speed"][7]


def test_a_mismatch_pair_is_signed_and_hidden_while_a_drawn_vehicle_is_told():
    told = []

    def controller(info):
        told.append(info.vehicle.mass)
        return lambda observation: [0, 0, 0, 0]

    run = mjquad.run("hover", controller, overrides={"mismatch.mass": [0.3, 0.3], "vehicle.mass": [1, 1.2]})
    assert run.drawn["mismatch.mass"] == 0.3 and told == [run.drawn["vehicle.mass"]]
    lift = 0.5 * run.task.vehicle.max_lift
    assert run.signals["accelerometer"][30, 2] == pytest.approx(lift / (1.3 * told[0]), rel=1e-2)


def test_without_randomize_a_range_is_its_middle():
    run = mjquad.run("hover", seed=4, overrides={"wind.speed": [2, 4], "mismatch.mass": [0, 0.2], "randomize": False})
    assert run.drawn == {"wind.speed": 3.0, "mismatch.mass": 0.1}


@pytest.mark.parametrize("kind", ["random_waypoints", "random_smooth"])
@pytest.mark.parametrize("vehicle", ["crazyflie", "tracker", "hexa"])
def test_a_random_path_is_smooth_feasible_and_turns(kind, vehicle):
    overrides = {"reference.kind": kind, "vehicle": vehicle, "duration": 15, "reference.extent": [3, 3, 1]}
    for seed in range(3):
        run = mjquad.run("hover", "mpc", seed, "kane", overrides=overrides)
        position, velocity, acceleration, yaw = (
            run.signals[f"target_{name}"] for name in ("position", "velocity", "acceleration", "yaw")
        )
        np.testing.assert_allclose(np.gradient(position, 0.01, axis=0)[1:-1], velocity[1:-1], atol=5e-3)
        most = run.task.vehicle.max_lift / run.task.vehicle.mass
        assert np.linalg.norm(acceleration + [0, 0, 9.81], axis=1).max() < 1.01 * (9.81 + 0.4 * (most - 9.81))
        assert (np.abs(position - [0, 0, 5]) <= [3, 3, 1]).all() and np.ptp(position[:, :2], axis=0).max() > 1.5
        assert np.ptp(yaw) > 0.1 and np.abs(np.diff(yaw)).max() <= 0.5 * 0.01 + 1e-9
        assert run.status == "ok" and run.trace.distance[200:].max() < 0.05


def test_more_thrust_gives_a_quicker_path():
    speeds = [
        np.linalg.norm(
            mjquad.run("hover", overrides={"reference.kind": "random_smooth", "vehicle.mass": mass}).signals[
                "target_velocity"
            ],
            axis=1,
        ).mean()
        for mass in (1.2, 0.93 * mjquad.load_task("hover").vehicle.max_lift / 9.81)
    ]
    assert speeds[0] > 1.5 * speeds[1]


@pytest.mark.parametrize("engine", ["kane", "mujoco"])
def test_configure_leaves_running_episodes_alone_and_changes_the_next(engine):
    first = {"duration": 0.3, "command_delay": 0.01}
    changes = (
        WORLD | VEHICLE | {"command_delay": [0.02, 0.04], "reference.points": [[[0, 1], 0, 5]], "wind.turbulence": 0.5}
    )
    envs, twin = (mjquad.load_batch("hover", 9, engine, 0, first) for _ in range(2))
    fresh = mjquad.load_batch("hover", 9, engine, 0, first | changes)
    actions = np.random.default_rng(0).uniform(-0.3, 0.1, (61, 9, 4))
    for each in (envs, twin, fresh):
        each.reset()
    for step, action in enumerate(actions):
        if step == 10:
            envs.configure(changes)
            envs = pickle.loads(pickle.dumps(envs))
        ours, old, new = (each.step(action)[0] for each in (envs, twin, fresh))
        np.testing.assert_allclose(ours, old if step < 30 else new, rtol=1e-9, atol=1e-9, err_msg=str(step))
    assert envs.drawn["wind.turbulence"].tolist() == [0.5] * 9


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"duration": 5}, "duration is not one"),
        ({"action": "wrench"}, "action is none at first"),
        ({"wind.direction": [0, 1]}, "none at first"),
        ({"wind.sped": [0, 1]}, "Did you mean 'speed'"),
        ({"reference.points": [[0, 0, 5], [0, 0, 6]], "reference.times": [1, 2]}, "shape"),
    ],
)
def test_configure_refuses_what_needs_a_new_batch(changes, words):
    envs = mjquad.load_batch("hover", 2, "kane")
    with pytest.raises(mjquad.InputError, match=words):
        envs.configure(changes)
    assert envs.task == mjquad.load_task("hover")


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"wind.speed": "0,5"}, r"a range is written \[0,5\]"),
        ({"mismatch.mass": [0.8, 1.2]}, r"looks like factors.*\[-0.2, 0.2\]"),
        ({"wind.speed": [5, 0]}, "low at most high"),
        ({"wind.speed": [-1, 3]}, "wind.speed = -1"),
        ({"wind.speed": [0, 1, 2]}, "wind.speed"),
        ({"duration": [5, 10]}, "takes no range"),
        ({"control_rate": [50, 100]}, "takes no range"),
        ({"vehicle.mass": [1, 50]}, "cannot lift"),
        ({"sensors.delay": [0.011, 0.012]}, "no whole number"),
        ({"sensors.delay": [0, 40]}, "milliseconds"),
        ({"mismatch.mass": [0.2, 0.1]}, "low at most high"),
        ({"mismatch.mass": [-1, 0.1]}, "mismatch.mass"),
        ({"reference.points": [[0, 0, 5], [0, 0, 6]], "reference.times": [[1, 3], [2, 4]]}, "times must rise"),
    ],
)
def test_a_range_that_cannot_be_flown_is_refused_at_once(overrides, words):
    with pytest.raises(mjquad.InputError, match=words):
        mjquad.load_task("hover", overrides)


def test_a_full_inertia_scales_together_and_bare_waypoints_suit_the_weakest_vehicle():
    matrix = np.array([[0.03, -0.002, 0.0], [-0.002, 0.03, 0.001], [0.0, 0.001, 0.05]])
    drawn = np.array(mjquad.run("hover", overrides={"vehicle.inertia": [matrix, 2 * matrix]}).drawn["vehicle.inertia"])
    np.testing.assert_allclose(drawn, matrix * drawn[0, 0] / 0.03)
    path = {"reference.file": str(Path(__file__).parents[1] / "cases/bare_waypoints.csv")}
    ranged, heavy, light = (mjquad.load_task("hover", path | {"vehicle.mass": it}) for it in ([1, 3.6], 3.6, 1))
    assert ranged.reference == heavy.reference != light.reference


def test_a_number_replaces_a_range_and_a_vehicle_file_may_have_ranges(tmp_path):
    task = mjquad.load_task(mjquad.load_task("hover", WORLD | VEHICLE), {"wind.speed": 1, "vehicle": "hexa"})
    assert "wind.speed" not in task.ranges and "vehicle.mass" not in task.ranges and "sensors.delay" in task.ranges
    text = (mjquad.files.DATA / "assets/vehicles/tracker.toml").read_text()
    (tmp_path / "v.toml").write_text(text.replace("\nmass = ", "\nmass = [1.0, 1.3] # ", 1))
    assert mjquad.load_task("hover", {"vehicle": tmp_path / "v.toml"}).ranges == {"vehicle.mass": (1.0, 1.3)}
