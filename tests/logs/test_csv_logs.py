from pathlib import Path

import numpy as np
import pytest
from log_files import KEYS, flight, in_ned, write_csv
from scipy.spatial.transform import Rotation

from mjquad.errors import InputError
from mjquad.logs import recording
from mjquad.logs.flight_logs import LogFormat, read_log, read_logs

NANOBENCH = [path for folder in Path(__file__).parents for path in folder.glob("shared/data/nanobench")]


def read(folder, data, digits="%.9g", **keys):
    present = {key: value for key, value in KEYS.items() if key in data or key == "command_range"}
    names = {"motors": keys["motors"]} if "motors" in keys else {}
    return read_log(write_csv(folder / "log.csv", data, digits, **names), LogFormat.parse(present | keys))


def assert_holds(log, data, atol=1e-6):
    for key, values in data.items():
        found = getattr(log, "commands" if key == "motors" else key)
        signs = np.sign((found * values).sum(axis=1, keepdims=True)) if key == "orientation" else 1.0
        np.testing.assert_allclose(found * signs, values, atol=atol, err_msg=key)


def changed(noisy=True, **changes):
    data = flight(noisy)
    return {key: changes[key](it) if key in changes else it for key, it in data.items() if changes.get(key, 1)}


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("frame", ["enu", "ned"])
def test_a_simulated_flight_is_read_as_it_was_flown(tmp_path, noisy, frame):
    log = read(tmp_path, in_ned(flight(noisy)) if frame == "ned" else flight(noisy), frame=frame)
    truth = flight(noisy)
    truth["orientation"] /= np.linalg.norm(truth["orientation"], axis=1, keepdims=True)
    assert_holds(log, truth)
    assert log.trusted.all()
    assert log.period == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("changes", "keys", "note"),
    [
        ({"accelerometer": lambda a: a / 9.81}, {}, "accelerometer to be in g"),
        ({"gyro": np.degrees}, {}, "deg/s, by the orientation"),
        ({"gyro": np.degrees, "orientation": None}, {}, "deg/s, by its size"),
        ({"orientation": None}, {}, "rad/s, by its size"),
        ({"gyro": np.degrees}, {"gyro_unit": "Degrees/s"}, ""),
        ({"time": lambda t: 1e3 * t}, {"time_unit": "ms"}, ""),
        ({"time": lambda t: 1e9 * (t + 1.7e9)}, {"time_unit": "ns"}, ""),
        ({"motors": lambda m: 2 * m - 1}, {"command_range": "-1,1"}, ""),
        ({"motors": lambda m: 1000 + 1000 * m}, {"command_range": "1000,2000"}, ""),
        ({"setpoint_yaw": np.degrees}, {"setpoint_yaw_unit": "deg"}, ""),
        ({"orientation": lambda q: q * np.resize([1, -1, -1], len(q))[:, None]}, {}, ""),
    ],
)
def test_other_units_give_the_same_log(tmp_path, changes, keys, note):
    log = read(tmp_path, changed(noisy=False, **changes), "%.19g", **keys)
    assert_holds(log, {key: it for key, it in flight().items() if changes.get(key, 1)})
    assert note in " ".join(log.notes)


def scalar_last(q):
    return np.roll(q, -1, axis=1)


@pytest.mark.parametrize(
    ("changes", "keys", "cure"),
    [
        ({}, {"frame": "ned"}, "give frame=enu"),
        ({"accelerometer": lambda a: a * [1, -1, -1]}, {}, "give frame=ned"),
        ({"accelerometer": lambda a: a * 100}, {}, "neither in g nor in m/s"),
        ({}, {"accelerometer_unit": "g"}, "give accelerometer_unit=m/s"),
        ({}, {"gyro_unit": "deg/s"}, "give gyro_unit=rad/s"),
        ({"gyro": lambda w: 1000 * w}, {}, "neither rad/s nor deg/s"),
        ({"gyro": lambda w: 5 * w, "orientation": None}, {}, "may be rad/s or deg/s; give gyro_unit="),
        ({"orientation": scalar_last}, {}, "give orientation=q3,q0,q1,q2"),
        ({"orientation": scalar_last, "gyro": None}, {}, "give orientation=q3,q0,q1,q2"),
        ({"orientation": lambda q: q * [1, -1, -1, -1]}, {}, "log its inverse"),
        ({"orientation": lambda q: q * [1, 1, -1, -1]}, {}, "in another frame"),
        ({"orientation": lambda q: q / 2}, {}, "has length 0.5"),
        ({"time": lambda t: 1e3 * t}, {}, "give time_unit=ms"),
        ({"time": lambda t: 1e6 * t}, {}, "give time_unit=us"),
        ({}, {"time_unit": "ms"}, "give time_unit=s"),
        ({"time": lambda t: np.where(t > 3, t - 1, t)}, {}, "line 303: time = 2.01 should be more than 3"),
        ({"time": lambda t: np.where(t > 3, t + 1e9, t)}, {}, "over the limit of 4,000,000 samples"),
        ({"motors": lambda m: 1000 + 1000 * m}, {}, "line 2: m1 = .* is outside 0 to 1 .command_range"),
        ({}, {"command_range": "0,65535"}, "give command_range="),
        ({"motors": lambda m: 0 * m}, {}, "never flies"),
        ({"position": lambda p: 1000 * p}, {}, "should be in metres"),
        ({"position": lambda p: p / 0.3048}, {}, "should be in metres"),
        ({"setpoint_yaw": np.degrees}, {}, "give setpoint_yaw_unit=deg"),
        ({"gyro": None}, {"gyro": "gx,gy,gz"}, "lacks gx, gy, gz"),
        ({"accelerometer": lambda a: np.repeat(a[::100], 100, axis=0)[: len(a)]}, {}, "frozen or interpolated"),
        (
            {"accelerometer": lambda a: np.repeat(a[::100], 100, axis=0)[: len(a)], "position": None, "velocity": None},
            {},
            "frozen or interpolated",
        ),
    ],
)
def test_a_slip_is_refused_with_its_cure(tmp_path, changes, keys, cure):
    with pytest.raises(InputError, match=cure):
        read(tmp_path, changed(**changes), "%.15g", **keys)


@pytest.mark.parametrize("yaw", [0.0, 1.5, 3.0])
@pytest.mark.parametrize("frame", ["enu", "ned"])
def test_a_quaternion_with_w_last_is_found_at_any_heading(tmp_path, yaw, frame):
    data, turn = flight(noisy=True), Rotation.from_euler("z", yaw)
    data["orientation"] = (turn * Rotation.from_quat(data["orientation"], scalar_first=True)).as_quat(scalar_first=True)
    data |= {key: turn.apply(data[key]) for key in ("position", "velocity")}
    data = in_ned(data) if frame == "ned" else data
    data["orientation"] = scalar_last(data["orientation"])
    with pytest.raises(InputError, match="give orientation=q3,q0,q1,q2"):
        read(tmp_path, data, frame=frame)
    assert read(tmp_path, data, frame=frame, orientation="q3,q0,q1,q2").trusted.all()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"motors": "a,b,c"}, "4 to 8 columns"),
        ({"accelerometer": "a,b"}, "three columns"),
        ({"position": "x,y,z", "height": "z"}, "position or height, not both"),
        ({"gyro": "a,b,c", "accelerometer": "a,b,c"}, "named twice"),
        ({"command_range": "1,0"}, "should rise"),
    ],
)
def test_keys_that_cannot_hold_are_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        LogFormat.parse(keys)


def test_six_motors_and_one_axis_of_each_sensor(tmp_path):
    truth = flight()
    data = in_ned(truth) | {"motors": truth["motors"][:, [0, 1, 2, 3, 0, 1]], "position": truth["position"]}
    keys = {"time": "time", "motors": "a,b,c,d,e,f", "accelerometer": "az", "height": "z", "command_range": "0,1"}
    path = write_csv(tmp_path / "log.csv", data, motors=keys["motors"])
    log = read_log(path, LogFormat.parse(keys | {"frame": "ned"}))
    vertical = {key: truth[key] * [np.nan, np.nan, 1.0] for key in ("accelerometer", "position")}
    assert_holds(log, vertical | {"motors": data["motors"]})
    assert (log.gyro, log.orientation, log.voltage) == (None, None, None)


def test_columns_at_lower_rates_are_interpolated_and_setpoints_held(tmp_path):
    data, truth = flight(), flight()
    for key, every in {"position": 4, "voltage": 50, "setpoint": 10}.items():
        data[key][np.arange(601) % every > 0] = np.nan
    log = read(tmp_path, data)
    assert_holds(log, {key: truth[key] for key in ("position", "voltage")}, atol=4e-3)  # a (0.04 s)² / 8
    np.testing.assert_allclose(log.setpoint, truth["setpoint"][np.arange(601) // 10 * 10], atol=1e-6)
    assert log.trusted.all()


def test_uneven_samples_are_put_on_an_even_clock(tmp_path):
    def signals(t):
        wave = np.sin(3 * t)[:, None]
        return {"time": t, "motors": 0.5 + wave * [0.1, 0.2, 0.3, 0.4], "accelerometer": [0, 0, 9.81] + wave}

    log = read(tmp_path, signals(np.append(0.0, np.random.default_rng(0).uniform(0.001, 0.003, 3000).cumsum())))
    assert_holds(log, signals(log.period * np.arange(len(log.time))), atol=2e-5)
    assert log.period == pytest.approx(0.002, rel=0.05)
    assert log.trusted.all()


def test_long_gaps_and_wild_values_are_untrusted_and_short_gaps_are_not(tmp_path):
    data = flight(noisy=True)
    data["position"][400:430], data["gyro"][500] = np.nan, 300.0
    log = read(tmp_path, {key: np.delete(it, [50, *range(200, 220)], axis=0) for key, it in data.items()})
    assert np.flatnonzero(~log.trusted).tolist() == [*range(200, 220), *range(400, 430), 500]
    assert np.flatnonzero(np.isnan(log.logged_at)).tolist() == [50, *range(200, 220)]
    np.testing.assert_allclose(log.accelerometer[220:], data["accelerometer"][220:], atol=1e-6)


@pytest.mark.parametrize("digits", ["%.4f", "%.6f", "%.18e"])
@pytest.mark.parametrize("rate", [100, 1000])
def test_a_smooth_flight_without_noise_is_not_taken_for_interpolated(tmp_path, digits, rate):
    t = np.arange(6 * rate) / rate
    phase, up = 0.5 * np.maximum(t - 2, 0)[:, None], np.array([0.0, 0.0, 1.0])
    force = 9.81 + 0.25 * np.sin(phase)
    data = {"time": t, "motors": force / [20, 20, 20, 20], "accelerometer": force * up}
    for motion in ({}, {"position": (phase - np.sin(phase)) * up, "velocity": 0.5 * (1 - np.cos(phase)) * up}):
        assert read(tmp_path, data | motion, digits).trusted.all()


def test_a_folder_gives_its_sound_logs_and_the_causes_of_the_rest(tmp_path):
    write_csv(tmp_path / "a.csv", flight(noisy=True))
    write_csv(tmp_path / "b.csv", {key: it[100:] + 7 * (key == "time") for key, it in flight(noisy=True).items()})
    cut = write_csv(tmp_path / "c.csv", flight())
    cut.write_bytes(cut.read_bytes()[:-100])
    for stray in ("LICENSE", "README.md", ".hidden.csv"):
        (tmp_path / stray).write_text("not a log")
    logs, set_aside = read_logs([tmp_path], LogFormat.parse(KEYS))
    assert [log.path.name for log in logs] == ["a.csv"]
    assert list(set_aside) == [tmp_path / "b.csv", cut]
    assert set_aside[tmp_path / "b.csv"] == "it repeats a.csv"
    assert set_aside[cut].startswith("line 602:")


def test_a_log_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "MAX_SAMPLES", 500)
    with pytest.raises(InputError, match="over the limit of 500 samples"):
        read(tmp_path, flight())


@pytest.mark.skipif(not NANOBENCH, reason="the NanoBench flights are not in the repository")
def test_nanobench_needs_no_keys():
    logs, set_aside = read_logs([NANOBENCH[0] / "full"], LogFormat())
    assert (len(logs), set_aside) == (21, {})
    raw, log = np.genfromtxt(logs[1].path, delimiter=",", names=True), logs[1]
    np.testing.assert_allclose(log.accelerometer[:, 0], 9.81 * raw["imu_acc_x"], atol=1e-9)
    np.testing.assert_allclose(log.gyro[:, 1], raw["imu_gyro_y"], atol=1e-9)
    np.testing.assert_allclose(log.orientation[:, 0], raw["qw"], atol=2e-4)
    np.testing.assert_allclose(np.degrees(log.setpoint_yaw), raw["sp_ctrltarget_yaw"], atol=1e-9)
    assert len(read_logs([NANOBENCH[0] / "flights"], LogFormat())[0]) == 72  # one never flies
