"""Identification from other people's flights, which are not in the repository."""

import dataclasses
from pathlib import Path

import pytest

from mjquad.errors import InputError
from mjquad.learning.identification.identify import identify
from mjquad.learning.identification.rough_vehicle import load_rough
from mjquad.learning.identification.scoring import score_vehicle
from mjquad.logs.flight_logs import LogFormat, read_logs
from mjquad.model.vehicle import load_vehicle

DATA = next((path for folder in Path(__file__).parents for path in folder.glob("shared/data")), None)
ROUGH = Path(__file__).parents[2] / "tools" / "rough_vehicles"
pytestmark = pytest.mark.skipif(DATA is None, reason="the measured flights in shared/data are absent")
BITCRAZE = [(1, -1, 1), (-1, -1, -1), (-1, 1, 1), (1, 1, -1)]  # motors 1 to 4: the signs of x and y, and the spin


def layout(vehicle):
    return [
        (1 if x > 0 else -1, 1 if y > 0 else -1, spin)
        for (x, y, _), spin in zip(vehicle.hubs, vehicle.rotors.spins, strict=True)
    ]


def at_least(fit, *floors):
    return all(value >= floor for value, floor in zip(fit.values(), floors, strict=True))


def nanobench(rows):
    return read_logs(sorted((DATA / "nanobench" / "full").glob("*.csv"))[rows], LogFormat())[0]


def test_the_sd_card_logs_give_the_shipped_crazyflie():
    logs, shipped = read_logs([DATA / "crazyflie_sd"], LogFormat())[0], load_vehicle("crazyflie")
    result = identify(load_rough(ROUGH / "crazyflie.toml"), logs)
    assert layout(result.vehicle) == BITCRAZE
    assert at_least(result.score.fit, 0.95, 0.9, 0.9, 0.85)
    assert 0.005 < result.vehicle.rotors.square_law(9.81 * shipped.mass)[1] < 0.0074  # the firmware's
    assert sorted(layout(shipped)) == sorted(BITCRAZE)
    assert at_least(score_vehicle(shipped, logs).fit, 0.95, 0.9, 0.9, 0.85)


def test_every_second_flight_gives_the_shipped_nanobench():
    result, shipped = (
        identify(load_rough(ROUGH / "nanobench.toml"), nanobench(slice(0, None, 2))),
        load_vehicle("nanobench"),
    )
    assert layout(result.vehicle) == BITCRAZE
    assert result.wiring.by_voltage
    assert result.vehicle.battery.compensated
    assert result.vehicle.inertia_matrix == pytest.approx(shipped.inertia_matrix, rel=0.02)
    assert result.vehicle.rotors.max_thrust == pytest.approx(shipped.rotors.max_thrust, rel=0.01)


def test_nanobench_predicts_the_other_flights_and_a_lighter_crazyflie_does_not():
    logs = nanobench(slice(1, None, 2))
    right, wrong = (score_vehicle(load_vehicle(name), logs) for name in ("nanobench", "crazyflie"))
    assert at_least(right.fit, 0.8, 0.65, 0.65, 0.2)  # these flights hardly excite yaw
    assert right.thrust_ratio == pytest.approx(1.0, abs=0.03)
    assert wrong.thrust_ratio > 1.4
    assert max(wrong.fit["thrust_r2"], wrong.fit["yaw_r2"]) < 0.5


def test_px4_logs_with_too_little_in_them_are_refused_with_what_to_do():
    logs, set_aside = read_logs([DATA / "px4"], LogFormat())
    with pytest.raises(InputError, match=r"\.ulg: .*\.ulg: .*Log the motor commands.*Fly for a minute"):
        identify(load_rough("carrier"), logs, set_aside)


def test_without_a_gyroscope_rough_motion_capture_does_not_move_the_motors():
    logs = [dataclasses.replace(log, gyro=None) for log in nanobench(slice(11, 14))]
    score = score_vehicle(load_vehicle("nanobench"), logs)
    assert score.order == [0, 1, 2, 3] and "not measured in 3 of 3 logs" in score.notes[0]
    assert score.fit["thrust_r2"] > 0.8 and score.fit["roll_r2"] is None
