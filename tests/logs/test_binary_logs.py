from pathlib import Path

import numpy as np
import pytest
from log_files import flight, in_ned, sd_bytes, ulog_bytes, with_checksum
from scipy.spatial.transform import Rotation

from mjquad.logs.flight_logs import LogFormat, read_logs

DATA = [path for folder in Path(__file__).parents for path in folder.glob("shared/data/px4/..")]
measured = pytest.mark.skipif(not DATA, reason="the measured flights are not in the repository")


def read(folder, name, content):
    """The log, or the cause for which it is set aside."""
    (folder / name).write_bytes(content)
    logs, set_aside = read_logs([folder], LogFormat())
    return logs[0] if logs else set_aside[folder / name]


def fields(prefix, axes, values, code="f"):
    return {f"{prefix}{axis}({code})": column for axis, column in zip(axes, values.T, strict=True)}


def imu_event(data):
    logged = fields("acc.", "xyz", data["accelerometer"] / 9.81) | fields("gyro.", "xyz", np.degrees(data["gyro"]))
    return (
        0xFFFF,
        data["time"] + 5,
        logged | fields("motor.m", "1234", (65535 * data["motors"]).round().astype(int), "H"),
    )


def assert_imu(log, data):
    np.testing.assert_allclose(log.time, data["time"], atol=1e-6)
    np.testing.assert_allclose(log.commands, data["motors"], atol=1e-5)
    np.testing.assert_allclose(log.accelerometer, data["accelerometer"], atol=1e-4)
    np.testing.assert_allclose(log.gyro, data["gyro"], atol=1e-4)
    assert log.trusted.all()


def turn_between(first, second):
    return (
        Rotation.from_quat(first, scalar_first=True).inv() * Rotation.from_quat(second, scalar_first=True)
    ).magnitude()


@pytest.mark.parametrize("version", [1, 2])
def test_an_sd_log_is_found_by_its_content_and_read(tmp_path, version):
    (tmp_path / "config.txt").write_text("1\n")
    log = read(tmp_path, "log00", sd_bytes([imu_event(flight(noisy=True))], version))
    assert_imu(log, flight(noisy=True))
    assert (log.position, log.voltage) == (None, None)


@pytest.mark.parametrize("angles", [False, True])
def test_an_sd_log_with_several_event_types(tmp_path, angles):
    data = flight()
    half = {key: values[::2] for key, values in data.items()}
    ypr = Rotation.from_quat(half["orientation"], scalar_first=True).as_euler("ZYX", degrees=True) * [1, -1, 1]
    state = fields("stateEstimate.", "xyz", half["position"]) | {"pm.vbat(f)": half["voltage"]}
    state |= fields("ctrltargetZ.", "xyz", (1000 * half["setpoint"]).round().astype(int), "h")
    state |= fields("stabilizer.", ["yaw", "pitch", "roll"], ypr) if angles else {}
    state |= {} if angles else fields("stateEstimate.q", "wxyz", half["orientation"])
    log = read(tmp_path, "log01", sd_bytes([(3, half["time"] + 5, state), imu_event(data), (4, [], {})]))
    assert_imu(log, data)
    np.testing.assert_allclose(log.position, data["position"], atol=1e-3)
    np.testing.assert_allclose(log.voltage, data["voltage"], atol=1e-5)
    np.testing.assert_allclose(log.setpoint[::2], half["setpoint"], atol=1e-3)
    assert turn_between(log.orientation[::2], half["orientation"]).max() < 1e-5


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda it: it[:9000], "truncated or corrupt"),
        (lambda it: it[:2], "truncated or corrupt"),
        (lambda it: it[:5000] + bytes([it[5000] ^ 1]) + it[5001:], "truncated or corrupt"),
        (lambda it: with_checksum(it[:-9]), "do not match its header"),
        (lambda it: with_checksum(it[:30]), "do not match its header"),
        (lambda it: with_checksum(it[:-4].replace(b"acc.x(f)", b"acc.x(z)")), "do not match its header"),
        (lambda it: with_checksum(b"\xbc\x03" + it[2:-4]), "version 3"),
        (lambda it: with_checksum(it[:-4].replace(b"motor.m2", b"other.m2")), "lacks motor.m1, motor.m2"),
    ],
)
def test_a_damaged_sd_log_is_set_aside(tmp_path, damage, cause):
    assert cause in read(tmp_path, "log02", damage(sd_bytes([imu_event(flight())])))


@measured
def test_the_measured_sd_logs():
    logs, set_aside = read_logs([DATA[0] / "crazyflie_sd"], LogFormat())
    assert ([log.path.name for log in logs], set_aside) == (["log10", "log15", "log16"], {})
    for log in logs:
        flying = log.commands.min(axis=1) > 0
        assert log.period == pytest.approx(1e-3, rel=0.02)
        assert np.median(log.accelerometer[flying, 2]) == pytest.approx(9.81, rel=0.06)
        assert 3 < np.percentile(np.abs(log.gyro[flying]).max(axis=1), 99) < 10


def px4_topics(motors_every=1, valid=True):
    data = in_ned(flight())
    time, slow = data["time"], {key: values[::5] for key, values in data.items()}
    flags = {"xy_valid": np.full(len(slow["time"]), valid), "z_valid": np.full(len(slow["time"]), True)}
    position = dict(zip(["x", "y", "z", "vx", "vy", "vz"], [*slow["position"].T, *slow["velocity"].T], strict=True))
    setpoint = dict(zip("xyz", slow["setpoint"].T, strict=True)) | {"yaw": slow["setpoint_yaw"]}
    control = np.pad(data["motors"], [(0, 0), (0, 8)], constant_values=np.nan)
    return {
        "sensor_combined": (time, {"gyro_rad": data["gyro"], "accelerometer_m_s2": data["accelerometer"]}),
        "actuator_motors": (time[::motors_every], {"control": control[::motors_every]}),
        "vehicle_attitude": (time, {"q": data["orientation"]}),
        "vehicle_local_position": (slow["time"], position | flags),
        "vehicle_local_position_setpoint": (slow["time"], setpoint),
        "battery_status": (slow["time"], {"voltage_v": slow["voltage"]}),
    }


def test_a_ulog_is_read_and_turned_to_z_up(tmp_path):
    log, data = read(tmp_path, "flight.ulg", ulog_bytes(px4_topics(), MAV_TYPE=2)), flight()
    assert_imu(log, data)
    assert turn_between(log.orientation, data["orientation"]).max() < 1e-5
    for key in ("position", "velocity", "setpoint", "setpoint_yaw", "voltage"):
        np.testing.assert_allclose(getattr(log, key)[::5], data[key][::5], atol=1e-4, err_msg=key)


def test_px4s_thrust_curve_is_undone(tmp_path):
    topics = px4_topics()
    signals = topics["actuator_motors"][1]["control"]
    topics["actuator_motors"][1]["control"] = 0.7 * signals**2 + 0.3 * signals
    assert_imu(read(tmp_path, "flight.ulg", ulog_bytes(topics, THR_MDL_FAC=0.7)), flight())


@pytest.mark.parametrize("assigned", [False, True])
def test_pulse_widths_stand_in_for_motors_that_are_logged_slowly(tmp_path, assigned):
    data, pins = flight(), [5, 2, 1, 3] if assigned else [1, 2, 3, 4]
    widths = np.full((len(data["time"]), 16), 1500.0)
    widths[:, np.subtract(pins, 1)] = 1100 + 800 * data["motors"]
    topics = px4_topics(motors_every=10) | {"actuator_outputs": (data["time"], {"output": widths})}
    parameters = {"PWM_MIN": 1100, "PWM_MAX": 1900}
    if assigned:
        parameters = {f"PWM_MAIN_{end}{pin}": it for pin in pins for end, it in (("MIN", 1100), ("MAX", 1900))}
        parameters |= {f"PWM_MAIN_FUNC{pin}": 101 + motor for motor, pin in enumerate(pins)} | {"PWM_MAIN_FUNC4": 201}
    assert_imu(read(tmp_path, "flight.ulg", ulog_bytes(topics, **parameters)), data)


def test_a_ulog_without_a_horizontal_fix_has_only_heights(tmp_path):
    log = read(tmp_path, "flight.ulg", ulog_bytes(px4_topics(valid=False)))
    np.testing.assert_allclose(log.position[::5], flight()["position"][::5] * [np.nan, np.nan, 1], atol=1e-5)


def test_one_wild_stamp_does_not_end_a_ulog(tmp_path):
    stamp = (22_000_000).to_bytes(8, "little")
    content = ulog_bytes(px4_topics())
    assert stamp in content
    assert read(tmp_path, "flight.ulg", content.replace(stamp, b"\x7f" * 8)).time[-1] == pytest.approx(6.0)


def test_a_ulog_that_is_cut_short_is_read_as_far_as_it_goes(tmp_path):
    content = ulog_bytes(px4_topics())
    log = read(tmp_path, "flight.ulg", content[: 2 * len(content) // 3])
    assert 3.8 < log.time[-1] < 4.1
    np.testing.assert_allclose(log.gyro, flight()["gyro"][: len(log.time)], atol=1e-4)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: ulog_bytes(px4_topics(motors_every=10)), "actuator_motors is logged at 10 Hz"),
        (lambda: ulog_bytes({"sensor_combined": px4_topics()["sensor_combined"]}), "no actuator_motors. Set SDLOG"),
        (lambda: ulog_bytes(px4_topics(), MAV_TYPE=1), "MAV_TYPE is 1"),
        (lambda: ulog_bytes(px4_topics())[:10], "truncated"),
        (lambda: ulog_bytes(px4_topics())[:200], "truncated"),
        (lambda: (it := ulog_bytes(px4_topics()))[:9000] + bytes(500) + it[9500:], "corrupt"),
        (lambda: ulog_bytes({}) + b"\xff\x27\0" * 9000, "corrupt before its first sample"),
        (lambda: b"t,x\n0,1\n", "does not begin as a ULog"),
    ],
)
def test_a_ulog_that_cannot_be_used_is_set_aside(tmp_path, capsys, content, cause):
    assert cause in read(tmp_path, "flight.ulg", content())
    assert capsys.readouterr().out == ""


@measured
def test_px4s_samples_are_refused_with_what_to_log_and_how_to_fly():
    logs, set_aside = read_logs([DATA[0] / "px4"], LogFormat())
    never, slow = set_aside.values()
    assert logs == []
    assert never.startswith("it never flies")
    assert slow.startswith("actuator_motors is logged at 10 Hz")
    assert all("SDLOG_PROFILE" in cause and "roll, pitch and yaw" in cause for cause in (never, slow))
