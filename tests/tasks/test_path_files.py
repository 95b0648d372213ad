import io

import numpy as np
import pytest
from flying import CASES
from numpy.polynomial import Polynomial
from scipy.spatial.transform import Rotation

import mjquad
from mjquad import InputError, load_task

T = np.arange(201) * 0.05
POINTS = np.column_stack([np.sin(0.6 * T), np.cos(0.6 * T), 1.5 + 0.02 * T])
YAW = 2.0 + 0.6 * T
WRAPPED = np.angle(np.exp(1j * YAW))
TURNS = Rotation.from_euler("xyz", np.column_stack([0.3 * np.sin(T), 0.2 * np.cos(T), YAW]))
XYZW, WXYZ = TURNS.as_quat(), TURNS.as_quat()[:, [3, 0, 1, 2]]
EUROC = "#timestamp [ns], p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], q_RS_z []"
ROS = ",".join(
    ["%time", *(f"field.pose.position.{a}" for a in "xyz"), *(f"field.pose.orientation.{a}" for a in "xyzw")]
)
STAMP = np.column_stack(np.divmod(1_700_000_000 * 10**9 + 50_000_000 * np.arange(7, 208), 10**9))
COARSE = np.arange(201) // 5 * 0.25
LOST = (np.arange(201)[:, None] // 5) == 20


def table(header, *columns, delimiter=","):
    text = io.StringIO()
    np.savetxt(text, np.column_stack(columns), "%.6f", delimiter, header=header, comments="")
    return text.getvalue()


def load(tmp_path, text, task="hover", encoding="utf-8", **keys):
    (tmp_path / "path.csv").write_text(text, encoding)
    return load_task(task, {"reference": {"file": tmp_path / "path.csv", **keys}})


FORMS = {
    "yaw": (table("t,x,y,z,yaw", T, POINTS, YAW), {}),
    "wrapped yaw": (table("Time,pos_x,pos_y,pos_z,psi", T + 7, POINTS, WRAPPED), {}),
    "no header": (table("", T, POINTS, WRAPPED), {}),
    "planner": (table("t,p_x,p_y,p_z,q_w,q_x,q_y,q_z,v_x", T, POINTS, WXYZ, T), {}),
    "tum": (table("", 1.3e9 + T, POINTS, XYZW, delimiter=" "), {}),
    "tum's header": (table("# file: a.bag\n# timestamp tx ty tz qx qy qz qw", T, POINTS, XYZW, delimiter=" "), {}),
    "euroc": (table(EUROC, 1.4e18 + 1e9 * T, POINTS, WXYZ), {}),
    "euroc, no header": (table("", 1.4e18 + 1e9 * T, POINTS, WXYZ, np.zeros((201, 9))), {}),
    "rostopic": (table(ROS, 1.7e18 + 1e9 * T, POINTS, XYZW), {}),
    "unix ms": (table("timestamp,x,y,z,yaw", 1.7e12 + 1e3 * T, POINTS, YAW), {}),
    "units in brackets": (table("t (ms),x [mm],y [mm],z [mm],yaw [°]", 1e3 * T, 1e3 * POINTS, np.degrees(YAW)), {}),
    "units and spaces": (table("t [µs] x [m] y [m] z [m] yaw", 1e6 * T, POINTS, YAW, delimiter=" "), {}),
    "units as suffixes": (table("time_us,x_cm,y_cm,z_cm,yaw_deg", 1e6 * T, 100 * POINTS, np.degrees(WRAPPED)), {}),
    "units row": (table("t,x,y,z,yaw\nms,ft,ft,ft,deg", 1e3 * T, POINTS / 0.3048, np.degrees(YAW)), {}),
    "a row of no units": (table("t,x,y,z,yaw\n-,-,-,-,-", T, POINTS, YAW), {}),
    "units as keys": (
        table("t,x,y,z,yaw", 1e3 * T, 1e3 * POINTS, np.degrees(YAW)),
        {"time_unit": "ms", "length_unit": "mm", "angle_unit": "deg"},
    ),
    "ned by name": (table("t,north,east,down,heading", T, POINTS * [1, -1, -1], -YAW), {}),
    "ned by key": (table("t,x,y,z,yaw", T, POINTS * [1, -1, -1], -YAW), {"frame": "ned"}),
    "offset": (table("t,x,y,z,yaw", T, POINTS - [1, 0, 5], YAW), {"offset": "1,0,5"}),
    "columns": (table("a,b,c,d,e,f", YAW, T**2, POINTS, T), {"columns": "yaw,_,x,y,z,t"}),
    "repeated times": (table("t,x,y,z,yaw", *(np.repeat(column, 2, axis=0) for column in (T, POINTS, YAW))), {}),
    **{
        names: (table(f"{names},x,y,z,yaw", STAMP, POINTS, YAW), {})
        for names in ("sec,nanosec", "secs,nsecs", "header.stamp.sec,header.stamp.nanosec", "stamp_sec,stamp_nsec")
    },
    "a stamp by key": (table("", STAMP, POINTS, YAW), {"columns": "sec,nanosec,x,y,z,yaw"}),
    "a stamp beside the time": (table("t,sec,nanosec,x,y,z,yaw", T, STAMP, POINTS, YAW), {}),
    "a coarse clock": (table("t,x,y,z,yaw", COARSE, POINTS, YAW), {}),
    "a coarse clock, begun late": (table("t,x,y,z,yaw", STAMP[:, 0], POINTS, YAW), {}),
    **{
        names: (table(f"t,{names}", T, POINTS, YAW), {})
        for names in ("x_d,y_d,z_d,yaw_d", "x,y,z,psi_ref", "x,y,z,psi_des", "x,y,z,yaw_angle", "x,y,z,Yaw Angle (rad)")
    },
    "numbered quaternion": (table("t,x,y,z,q0,q1,q2,q3", T, POINTS, WXYZ), {}),
    "a remark and a key": (table("# units: cm\nt,x,y,z,yaw", T, 100 * POINTS, YAW), {"length_unit": "cm"}),
    "idle remarks": (table("# min snap in a hall, every 50 ms; units: m, s\nt,x,y,z,yaw", T, POINTS, YAW), {}),
    "lost rows": (table("t,x,y,z,yaw", T, np.where(np.arange(201)[:, None] % 20 == 9, np.nan, POINTS), YAW), {}),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_path_heading_and_duration(tmp_path, form):
    text, keys = FORMS[form]
    task = load(tmp_path, text, "gust", **keys)
    target = task.path(T)
    np.testing.assert_allclose(target.position, POINTS, atol=1e-5)
    np.testing.assert_allclose([target.yaw, target.attitude[:, 2]], [YAW, YAW], atol=1e-5)
    np.testing.assert_allclose(
        [task.duration, task.start.attitude[2], *task.start_position], [10, 2, 0, 1, 1.5], 0, 1e-5
    )


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_spreadsheets_encodings_keep_the_units(tmp_path, encoding):
    text = FORMS["units in brackets"][0]
    assert load(tmp_path, text, encoding=encoding) == load(tmp_path, text)


@pytest.mark.parametrize("name", ["planner_header", "euroc_style", "repeated_time"])
def test_users_files_of_one_arc_are_flown_along_it(name):
    run = mjquad.run(CASES / "follow.toml", overrides={"reference.file": CASES / f"{name}.csv"})
    arc = np.column_stack([np.sin(0.6 * run.time), np.cos(0.6 * run.time), 1.5 + 0 * run.time])
    assert (run.status, run.time[-1]) == ("ok", 2)
    np.testing.assert_allclose(run.signals["position"], arc, atol=0.02)


def test_the_vehicle_starts_at_the_files_heading_and_turns_with_it(tmp_path):
    run = mjquad.run(load(tmp_path, FORMS["wrapped yaw"][0], CASES / "follow.toml"), "geometric")
    flown = Rotation.from_quat(run.signals["orientation"][:, [1, 2, 3, 0]]).as_euler("xyz")[:, 2]
    np.testing.assert_allclose(run.signals["target_yaw"], 2 + 0.6 * run.time, atol=1e-5)
    assert flown[0] == pytest.approx(2) and np.abs(np.unwrap(flown) - 2 - 0.6 * run.time).max() < 0.3


def test_the_heading_of_a_sensor_on_its_side_is_counted_from_its_first_row(tmp_path):
    turns = Rotation.from_euler("z", YAW[:, None]) * Rotation.from_euler("y", -1.9)
    task = load(tmp_path, table("", T, POINTS, turns.as_quat()))
    np.testing.assert_allclose(task.path(T).yaw, YAW - 2, atol=1e-5)


@pytest.mark.parametrize(
    ("written", "flown"),
    [
        ([0, 270], [0, 270]),
        ([0, 360], [0, 360]),
        ([90, -630, 0], [90, -630, 0]),
        ([0, 180.0004], [0, 180.0004]),
        ([170, -170], [170, 190]),
        (np.arange(300, 450, 5) % 360, np.arange(300, 450, 5)),
    ],
)
def test_only_a_wrapped_heading_is_unwrapped(tmp_path, written, flown):
    t = np.linspace(0, 20, len(written))
    task = load(tmp_path, table("t,x,y,z,yaw [deg]", t, np.ones((len(t), 3)), written))
    np.testing.assert_allclose(np.degrees(task.path(t).yaw), flown, atol=1e-3)


def test_rates_are_not_taken_for_a_heading(tmp_path):
    assert not load(tmp_path, table("t,x,y,z,yaw_rate,q,w,epsilon", T, POINTS, XYZW)).reference.turns


@pytest.mark.parametrize("period", [0.01, 0.1, 0.25])
def test_a_log_of_step_setpoints_is_flown_with_nothing_fed_forward(tmp_path, period):
    t = np.arange(0, 8, period)
    task = load(tmp_path, table("t,x,y,z", t, t > 4, 0 * t, 2 + (t == t[-1])))
    np.testing.assert_allclose(task.path(t.round(6)).position, np.c_[t > 4, 0 * t, 2 + (t == t[-1])], atol=1e-9)
    np.testing.assert_allclose(task.path(np.arange(0, 8, 0.001))[1:5], 0, atol=1e-9)
    run = mjquad.run(task, "geometric")
    assert run.status == "ok" and run.signals["position"][-1, 0] == pytest.approx(1, abs=0.02)


def test_a_step_written_in_four_rows_is_a_step(tmp_path):
    target = load(tmp_path, "t,x,y,z\n0,0,0,2\n4,0,0,2\n4.01,1,0,2\n8,1,0,2\n").path([2, 4.005, 4.01, 6])
    assert target.position[:, 0].tolist() == [0, 0, 1, 1] and not target.velocity.any()


def test_a_slow_sensors_repeated_positions_are_neither_steps_nor_jumps(tmp_path):
    t = np.arange(800) * 0.01
    task = load(tmp_path, table("t,x,y,z", t, np.arange(800) // 5 * 0.15, np.ones((800, 2))))
    np.testing.assert_allclose(task.path(t[100:-100]).velocity[:, 0], 3, atol=0.1)


def test_a_path_that_would_snatch_a_lying_load_is_refused_with_a_cure_that_flies():
    keys = {"reference.file": CASES / "square_then_hold.csv"}
    with pytest.raises(InputError, match=r"first target is 3.02 m from the load") as refusal:
        load_task("slung_pickup", keys)
    cure = dict(word.split("=") for word in str(refusal.value).split() if "=" in word)
    run = mjquad.run("slung_pickup", "pid", overrides=keys | cure)
    assert run.status == "ok" and run.metrics["peak_tension"] < 2 * 0.3 * 9.81


def test_what_the_user_gives_outranks_the_file(tmp_path):
    given = {"duration": 3, "reference.yaw": 0.2, "start.attitude": [0, 0, 1]}
    task = load_task("hover", {"reference.file": CASES / "turning_yaw.csv", **given})
    assert (task.duration, task.path(5.0).yaw, task.start.attitude) == (3, 0.2, (0, 0, 1))
    (tmp_path / "job.toml").write_text('vehicle = "tracker"\nduration = 3\n[reference]\nyaw = 0.2\n')
    task = load_task(tmp_path / "job.toml", {"reference.file": CASES / "turning_yaw.csv"})
    assert (task.duration, task.path(5.0).yaw) == (3, pytest.approx(3))


@pytest.mark.parametrize("header", [True, False])
def test_polynomial_pieces_are_flown_exactly(tmp_path, header):
    rng, durations = np.random.default_rng(0), [1.0, 0.5, 1.5]
    whole = [Polynomial([1.5, *rng.uniform(-1, 1, 7) / 4.0 ** np.arange(1, 8)]) for _ in range(4)]
    rows = [np.concatenate([axis(Polynomial([begin, 1])).coef for axis in whole]) for begin in (0, 1, 1.5)]
    names = (CASES / "polynomial_pieces.csv").read_text().splitlines()[0]
    lines = [",".join(map(str, [duration, *row])) + "," for duration, row in zip(durations, rows, strict=True)]
    task, t = load(tmp_path, "\n".join([names + ","] * header + lines)), np.linspace(0, 3, 40)
    for order, motion in enumerate(task.path(t)[:5]):
        np.testing.assert_allclose(motion.T, [axis.deriv(order)(t) for axis in whole[:3]], atol=1e-12)
    np.testing.assert_allclose(task.path(t).yaw, whole[3](t), atol=1e-12)
    assert task.duration == 3 and type(task).parse(task.model_dump(mode="json")) == task


@pytest.mark.parametrize("speed", [None, 0.5])
def test_bare_waypoints_are_timed_so_that_the_vehicle_reaches_each(speed):
    keys = {"reference.file": CASES / "bare_waypoints.csv", "reference.speed": speed, "randomize": False}
    run = mjquad.run("hover", "geometric", overrides=keys)
    for point in np.loadtxt(CASES / "bare_waypoints.csv", delimiter=","):
        assert np.linalg.norm(run.signals["position"] - point, axis=1).min() < 0.05
    measure, limit = ("target_velocity", speed) if speed else ("target_acceleration", 2.0)
    assert np.linalg.norm(run.signals[measure], axis=1).max() == pytest.approx(limit, rel=0.01)


def test_a_dense_curve_without_times_is_flown_without_stopping(tmp_path):
    task = load(tmp_path, table("x,y,z", POINTS), speed=1)
    speeds = np.linalg.norm(task.path(np.linspace(0, task.duration, 50)).velocity, axis=1)
    np.testing.assert_allclose(speeds[8:-8], 1, atol=0.03)
    assert speeds[0] < 0.1 and task.duration == pytest.approx(6 + 1, abs=0.02)  # 6 m, and two ramps of 1 s


@pytest.mark.parametrize("vehicle", ["tracker", "crazyflie"])
def test_a_path_that_starts_on_the_floor_takes_off_from_it(vehicle):
    run = mjquad.run("hover", overrides={"reference.file": CASES / "ground_start.csv", "vehicle": vehicle})
    assert run.status == "ok" and run.signals["clearance"][0] == pytest.approx(0, abs=1e-4)
    assert not run.signals["rotor_speed"][0].any() and run.signals["position"][-1, 2] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("heights", [(0, 1, 0), (1, 1, 0), (0.25, 1, 1)])
def test_a_path_near_the_floor_crashes_on_no_seed(tmp_path, heights):
    task = load(tmp_path, table("t,x,y,z", [0, 2, 4], np.zeros((3, 2)), heights))
    assert {mjquad.run(task, seed=seed).status for seed in range(12)} == {"ok"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("t,x,y,z", 1e3 * T[:40], POINTS[:40]), "t spans 1950 in 40 rows.*reference.time_unit="),
        (table("t,x,y,z", 1.5e9 + 1e6 * T, POINTS), "reference.time_unit="),
        (table("t,x,y,z", np.arange(201), POINTS), "reference.time_unit="),
        ("t,x,y,z\n0,0,0,1\n1500,2,0,1\n3000,2,2,1\n", "reference.time_unit="),
        (table("t [h],x,y,z", T, POINTS), "t is in 'h'; set reference.time_unit"),
        (table("t,x,y,z", T, 1e3 * POINTS), "z reaches 1700.*reference.length_unit="),
        (table("x,y,z", 100 * POINTS), "reference.length_unit="),
        (table("t,x,y,z,yaw", T, POINTS, 2 * YAW + 3), "reference.angle_unit="),
        (table("t,x,y,z,yaw", T, POINTS, 9 * T), "yaw reaches 90.*reference.angle_unit="),
        (table("t,x,y,z", T, -POINTS), "below the floor.*reference.frame=ned"),
        (table("t,x,y,z", T, POINTS * [1, 1, 0]), "never leaves the floor.*reference.offset=0,0,1"),
        (table("Zeit,x,y,z", T, POINTS), "no column t, and 'Zeit' may be the time.*reference.columns="),
        (table("t,x,y,yaw", T, POINTS), "line 1: the header does not name x, y and z"),
        (table("", T, POINTS, POINTS), "7 columns and no header.*reference.columns="),
        (table("", T, POINTS, POINTS, T), "line 1: the quaternion has length"),
        ("t,x,y,z,X\n0,0,0,1,0\n1,0,0,1,0\n", "two columns named x"),
        ("t,x,y,z\n0,0,0,1\n1,0,0,1\n1,1,0,1\n", "line 4: t = 1 is given twice, at places 1 m apart"),
        ("t,x,y,z\n0,0,0,1\n2,0,0,1\n1,0,0,1\n", "line 4: t = 1 is less than 2"),
        ("t,x,y,z\n0,0,0,1\n1,,0,1\n", "line 3: x is missing"),
        ("t,x,y,z\n0,0,0,1\n", "needs from 2"),
        ("t,x,y,z\n0,,,\n", "needs from 2"),
        ("duration,x^0,y^0,z^0\n1,0,0,1\n1,2,0,1\n", "line 3: this piece begins 2 m from the end of the last"),
        ("0,0,\n1,0,1\n1,1,1\n", "line 1: there should be 3 numbers"),
        (table("t,x,y,z,qx,qy,qz", T, POINTS, XYZW[:, :3]), "the quaternion lacks qw"),
        (table("t,x,y,z", COARSE + (T > 5) * 3, POINTS), "line 3: t = 0 is given twice, at places 0.12 m apart"),
        (table("t,x,y,z,cmd_yaw", T, POINTS, YAW), "'cmd_yaw' may be a heading.*reference.columns="),
        (table("t,x,y,z,q[0],q[1],q[2],q[3]", T, POINTS, WXYZ), "may be a heading.*reference.columns="),
        (table("t,x,y,z,q1,q2,q3,q4", T, POINTS, XYZW), "the quaternion lacks qw.*reference.columns="),
        (table("t,x,y,z", T, POINTS * ~LOST), "line 102: the path jumps 1.89 m"),
        (table("t,x,y,z", T, np.ones((201, 3)) + (T == 1)[:, None]), "line 22: the path jumps"),
        (table("# units: cm\nt,x,y,z", T, 10 * POINTS), "mentions cm.*reference.length_unit="),
        (table("t,x,y,z\n# time in ms", T, POINTS), "mentions ms.*reference.time_unit="),
        (table("Angles in degrees\nt,x,y,z,yaw", T, POINTS, T / 2), "mentions deg.*reference.angle_unit="),
        (table("t,x [cm],y,z", T, POINTS), "y has no unit.*reference.length_unit="),
        (table("t,x,y,z", 20 * np.arange(150), 50 * POINTS[:150]), "t spans 2980.*reference.time_unit="),
        (table("t [ms],x,y,z", 20 * np.arange(150), 20 * POINTS[:150]), "moves at 30.*reference.length_unit="),
        ("", "no header names x, y and z"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_or_doubtful_file_is_refused_with_the_cure(tmp_path, text, message):
    with pytest.raises(InputError, match=f"path.csv.*{message}"):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"speed": 2}, "has times of its own"),
        ({"time_units": "ms"}, "Did you mean 'time_unit'"),
        ({"frame": "up"}, "reference.frame = 'up': should be 'enu' or 'ned'"),
        ({"columns": "t,x,y,yaww"}, "unknown column 'yaww'"),
    ],
)
def test_a_bad_key_for_the_file_is_named(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, FORMS["yaw"][0], **keys)


def test_naming_the_columns_does_not_drop_the_headers_units_unseen(tmp_path):
    with pytest.raises(InputError, match=r"mentions cm.*reference.length_unit="):
        load(tmp_path, table("t,a_cm,b_cm,c_cm", T, 10 * POINTS), columns="t,x,y,z")
