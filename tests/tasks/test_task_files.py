import re
import tomllib

import numpy as np
import pytest
from flying import vehicle_text

import mjquad
from mjquad import InputError, load_task
from mjquad.tasks.catalogue import TASKS, task_names


@pytest.mark.parametrize("name", task_names())
def test_a_shipped_task_survives_being_stored(name):
    task = load_task(name)
    assert type(task).parse(task.model_dump(mode="json")) == task
    assert task.description and tomllib.loads((TASKS / f"{name}.toml").read_text())["format"] == 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"payload.mas": 1}, "payload: unknown key 'mas'. Did you mean 'mass'? Valid: mass, cable_length"),
        ({"payload.mass": float("nan")}, "payload.mass = nan: should be"),
        ({"payload.mass": -1}, "payload.mass = -1: should be greater than 0"),
        ({"payload.mass": True}, "payload.mass = True: should be a number"),
        ({"payload.mass": 5}, "carrier cannot lift 6.4 kg (itself and payload.mass = 5)"),
        ({"payload.mass": 1.5, "mismatch.thrust": 0.2}, "at the worst of the mismatch"),
        ({"vehicle": "crazyflie"}, "crazyflie cannot lift 0.127 kg"),
        ({"vehicle": "carier"}, "unknown vehicle 'carier'. Did you mean 'carrier'?"),
        ({"vehicle.inertia": [0.01, 0.01, 0.03]}, "inertia = [0.01, 0.01, 0.03] is impossible"),
        ({"vehicle.inertia": [1, 1]}, "vehicle.inertia = [1, 1]: should be a list of 3 values"),
        ({"duration": 1e9}, "duration = 1000000000.0: looks like milliseconds"),
        ({"timestep": 1e-6, "duration": 3600}, "the limits are"),
        ({"control_rate": 200, "timestep": 0.002}, "timestep = 0.002 must divide the control period of 0.005 s"),
        ({"sensors.delay": 0.004}, "sensors.delay = 0.004 must be a whole number of control periods"),
        (
            {"action": "torque"},
            "action = 'torque': should be 'rotors', 'wrench', 'body_rates', 'attitude', 'acceleration' or 'velocity'",
        ),
        ({"payload": "none"}, "disturbances.gust acts on a payload, and there is none"),
        ({"reference.times": [1, 2]}, "there are 3 points and 2 times"),
        ({"reference.times": [1, 3, 2]}, "times must rise, and do not after 3.0"),
        ({"reference.amplitude": [1, 0, 0]}, "amplitude belongs to kind = 'lissajous'"),
        ({"metrics.main": "speed"}, "metrics.main: unknown metric 'speed'"),
        ({"plant": "ideal", "rotor_fault.loss": 0.3}, "rotor_fault needs plant = 'rotors'"),
        ({"start.payload_position": [5, 0]}, "start.payload_position lies 5.37 m from the hook"),
        ({"disturbances.gsut": "none"}, "unknown disturbance 'gsut'. Did you mean 'gust'?"),
        ({"payload.cable_length": 10}, "payload.cable_length = 10 leaves the load on the ground"),
        ({"payload.radius": 1e-9}, "payload.radius = 1e-09: should be greater than or equal to 0.0001"),
        ({"family": "agil"}, "family = 'agil': should be"),
        ({"control_rate": 0.01}, "shorter than the control period"),
        ({"format": 2}, "a newer file needs a newer mjquad"),
    ],
)
def test_bad_input_names_the_value_and_the_cause(overrides, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_task("slung_load", overrides)


def test_an_unknown_task_lists_the_valid_ones():
    with pytest.raises(InputError, match=r"Did you mean 'slung_load'\? Valid: .*hover.*or the path of a TOML file"):
        load_task("slungload")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.upper(),
        lambda text: text.replace("mass = 2.0", "mass = 2"),
        lambda text: "# My drone\n\n" + text.replace("\n", "\n\n"),
    ],
)
def test_a_vehicle_file_as_people_save_it_is_the_clean_one(tmp_path, saved):
    folder = tmp_path / "mes fichiers é"
    folder.mkdir()
    (tmp_path / "mine.toml").write_text(vehicle_text(2.0))
    (folder / "mine.toml").write_bytes(saved(vehicle_text(2.0)).encode())
    assert load_task("hover", {"vehicle": folder / "mine.toml"}) == load_task(
        "hover", {"vehicle": tmp_path / "mine.toml"}
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_vehicle_file_is_read_in_the_encoding_that_an_editor_saved(tmp_path, encoding):
    text = f'description = "Drône léger"\n{vehicle_text(2.0)}# inertia in kg·m²\n'
    (tmp_path / "mine.toml").write_text(text, encoding, newline="\r\n")
    vehicle = load_task("hover", {"vehicle": tmp_path / "mine.toml"}).vehicle
    assert (vehicle.description, vehicle.mass) == ("Drône léger", 2.0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (vehicle_text().replace("mass = 1.2", "mass = 1,2").encode(), "not valid TOML.*line 1"),
        (vehicle_text().replace("mass = 1.2", "mass = nan").encode(), "mass = nan"),
        (vehicle_text().replace("radius", "# radius").encode(), "rotors.radius is missing"),
        (("MASS = 1\n" + vehicle_text()).encode(), "given twice"),
        (b"#" * 1_000_001, "over the limit"),
    ],
    ids=["decimal comma", "nan", "missing", "twice", "huge"],
)
def test_a_bad_vehicle_file_is_named(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"mine.toml: .*{message}"):
        load_task("hover", {"vehicle": tmp_path / "mine.toml"})


def test_a_task_file_finds_its_vehicle_and_reference_beside_it_and_sees_edits(tmp_path):
    (tmp_path / "mine.toml").write_text(vehicle_text(2.0))
    (tmp_path / "path.csv").write_text("t,x,y,z\n0,1,0,3\n4,2,0,3\n")
    (tmp_path / "job.toml").write_text('vehicle = "mine.toml"\nduration = 4\n[reference]\nfile = "path.csv"\n')
    run = mjquad.run(tmp_path / "job.toml")
    np.testing.assert_allclose(run.signals["position"][[0, -1]], [[1, 0, 3], [2, 0, 3]], atol=0.03)
    (tmp_path / "mine.toml").write_text(vehicle_text(3.0))
    assert (run.task.vehicle.mass, load_task(tmp_path / "job.toml").vehicle.mass) == (2.0, 3.0)


def test_none_switches_a_table_off_and_another_kind_of_path_replaces_the_tasks():
    calm = load_task("figure_eight", dict.fromkeys(("wind", "sensors", "mismatch"), "none"))
    assert (calm.wind.speed, calm.sensors.delay, calm.mismatch.mass) == (0, 0, 0)
    circling = load_task("hover", {"reference.kind": "lissajous", "reference.centre": "1,2,3"})
    assert (circling.start_position, circling.reference.yaw) == ((1, 2, 3), 0.7)
    assert load_task("hover", {"vehicle.rotors.spins": "-1,1,-1,1"}).vehicle.rotors.spins == (-1, 1, -1, 1)


def test_a_long_cable_raises_the_start_so_that_the_load_hangs_clear():
    run = mjquad.run("slung_load", "swing_pid", overrides={"payload.cable_length": 4, "duration": 5})
    assert run.status == "ok" and run.signals["payload_position"][:, 2].min() > 0.3


@pytest.mark.parametrize(("rate", "substeps"), [(30, 17), (48, 11), (50, 10), (240, 3), (1000, 1), ("62.5", 8)])
def test_a_control_rate_picks_the_longest_step_that_divides_its_period(tmp_path, rate, substeps):
    (tmp_path / "job.toml").write_text(f'vehicle = "tracker"\ncontrol_rate = {rate}\n')
    for task in (load_task(tmp_path / "job.toml"), load_task(load_task("hover"), {"control_rate": rate})):
        assert task.timestep == pytest.approx(1 / float(rate) / substeps, rel=1e-12)
    run = mjquad.run("hover", "pid", overrides={"control_rate": rate})
    np.testing.assert_allclose([run.time[-1], *run.signals["position"][-1]], [10, 0.5, 0.5, 5.8], atol=0.01)


def test_a_files_step_yields_to_another_rate_but_not_to_its_own(tmp_path):
    (tmp_path / "job.toml").write_text('vehicle = "tracker"\ncontrol_rate = 240\ntimestep = 0.001\n')
    assert load_task(tmp_path / "job.toml", {"control_rate": 30}).substeps == 34
    with pytest.raises(InputError, match=r"timestep = 0.001 must divide"):
        load_task(tmp_path / "job.toml")


def test_a_delay_that_a_rate_does_not_divide_is_refused_with_values_that_it_does():
    with pytest.raises(InputError, match=r"sensors.delay = 0.01") as refusal:
        load_task("rotor_fault", {"control_rate": 240, "sensors.delay": 0.01})
    nearest = re.search(r"nearest are (\S+) and (\S+)", str(refusal.value)).groups()
    delays = [load_task("rotor_fault", {"control_rate": 240, "sensors.delay": text}).sensors.delay for text in nearest]
    assert delays == pytest.approx([2 / 240, 3 / 240])


@pytest.mark.parametrize("name", ["figure_eight", "rotor_fault", "slung_pickup", "slung_tracking"])
@pytest.mark.parametrize(("rate", "periods"), [(30, 0), (48, 0), (50, 1), (100, 1), (240, 2)])
def test_a_shipped_delay_is_rounded_to_the_period_of_another_rate(name, rate, periods):
    shipped = load_task(name)
    for task in (load_task(name, {"control_rate": rate}), load_task(shipped, {"control_rate": rate})):
        assert task.sensors.delay == periods / rate
        assert task.command_delay == (periods / rate if shipped.command_delay else 0)


def test_a_delay_in_the_users_own_file_is_not_rounded(tmp_path):
    (tmp_path / "job.toml").write_text('vehicle = "tracker"\ncommand_delay = 0.01\n')
    with pytest.raises(InputError, match=r"command_delay = 0.01 must be a whole number"):
        load_task(tmp_path / "job.toml", {"control_rate": 240})


def test_a_far_goal_is_flown_to_unless_the_user_set_a_limit_that_it_is_beyond(tmp_path):
    far = {"reference.points": [[30, 0, 5]], "duration": 25}
    run = mjquad.run("hover", "geometric", overrides=far)
    assert (run.status, run.task.termination.distance) == ("ok", 60)
    np.testing.assert_allclose(run.signals["position"][-1], [30, 0, 5], atol=0.05)
    assert load_task("hover", {"reference.points": [[4, 0, 5]]}).termination.distance == 10
    assert load_task("hover", {"reference.points": [[4, 0, 5]], "termination.distance": 5}).termination.distance == 5
    (tmp_path / "job.toml").write_text('vehicle = "tracker"\n[termination]\ndistance = 4\n')
    for task, limit in ((tmp_path / "job.toml", {}), ("hover", {"termination.distance": 4})):
        with pytest.raises(InputError, match=r"starts 30 m from its target.*set termination.distance=60"):
            load_task(task, far | limit)


@pytest.mark.parametrize("name", task_names())
def test_a_shipped_task_is_what_its_file_says(name):
    declared, task = tomllib.loads((TASKS / f"{name}.toml").read_text()), load_task(name)
    assert task.termination.distance == declared["termination"]["distance"]
    assert (task.timestep, task.duration) == (declared.get("timestep", 0.002), declared["duration"])


SETTINGS = {
    **{
        f"sensors.{kind}.{name}": 0.01 for kind in ("noise", "bias") for name in ("position", "velocity", "orientation")
    },
    **{
        f"sensors.{kind}.{name}": 0.01
        for kind in ("noise", "bias")
        for name in ("angular_velocity", "swing", "swing_rate")
    },
    **{f"mismatch.{name}": 0.1 for name in ("mass", "inertia", "thrust", "motor_lag", "payload_mass", "cable_length")},
    **{f"start.spread.{name}": 0.3 for name in ("position", "velocity", "attitude", "angular_velocity", "swing")},
    **{f"vehicle.drag.{name}": 0.05 for name in ("area", "rotor", "angular")},
    **{"sensors.delay": 0.02, "command_delay": 0.02, "wind.speed": 3, "wind.turbulence": 1, "rotor_fault.loss": 0.1},
    **{"plant": "ideal", "integrator": "rk4", "timestep": 0.001, "randomize": False, "vehicle.hook": [0, 0, -0.05]},
    **{"payload.drag_coefficient": 2, "payload.radius": 0.1, "vehicle.rotors.inertia": 1e-3, "reference.yaw": 1},
}


@pytest.mark.parametrize("engine", ["mujoco", "kane"])
def test_every_setting_changes_the_flight(engine):
    def flown(overrides):
        return mjquad.run("slung_load", "swing_pid", engine=engine, overrides={"duration": 1, **overrides})

    plain = flown({}).signals["payload_position"]
    assert [
        key for key, value in SETTINGS.items() if np.array_equal(flown({key: value}).signals["payload_position"], plain)
    ] == []
