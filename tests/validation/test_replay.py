import json
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from mjquad import cli
from mjquad.benchmark.validation.replay import COLUMNS, replay
from mjquad.errors import InputError

MEASURED = next((found for up in Path(__file__).parents[2:5] if (found := up / "shared/data/payload").is_dir()), None)
measured = pytest.mark.skipif(MEASURED is None, reason="the measured flights are not beside this checkout")


def pendulum(length=0.6):
    """A plane pendulum under a pivot that moves along x, as rows of the file."""
    time = np.arange(0.0, 5.0, 0.005)

    def rates(t, y):
        return y[1], (-9.81 * np.sin(y[0]) + 0.5 * 1.5**2 * np.sin(1.5 * t) * np.cos(y[0])) / length

    angle = solve_ivp(rates, (0, 5), (0.2, 0.0), t_eval=time, rtol=1e-10, atol=1e-10).y[0]
    x, zero = 0.5 * np.sin(1.5 * time), np.zeros_like(time)
    return np.column_stack([time, x, zero, zero + 2, x + length * np.sin(angle), zero, 2 - length * np.cos(angle)])


def slung(drag, hook, length=0.5, duration=8.0):
    """A load with linear drag, under a hook that is fixed to a vehicle whose thrust points along its acceleration."""
    time, fine = np.arange(0.0, duration, 0.005), np.arange(-0.5, duration + 0.5, 0.005)
    rates, sizes = np.array([1.3, 2.6, 0.9]), np.array([1.0, 0.4, 0.1])
    marker = sizes * np.sin(np.outer(fine, rates))
    tilts = [Rotation.align_vectors(up, [0, 0, 1])[0] for up in [0, 0, 9.81] - rates**2 * marker]
    top = make_interp_spline(fine, marker + Rotation.concatenate(tilts).apply(hook), k=5)

    def motion(t, y):
        cable, rate = y[:3], y[3:]
        free = [0, 0, -9.81] - drag * (rate + top(t, 1)) - top(t, 2)
        return [*rate, *(free - cable * (free @ cable + rate @ rate) / length**2)]

    cable = solve_ivp(motion, (0, duration), [0, 0, -length, 0, 0, 0], t_eval=time, rtol=1e-8, atol=1e-9).y[:3].T
    return np.column_stack([time, sizes * np.sin(np.outer(time, rates)), top(time) + cable])


def saved(folder, rows) -> Path:
    np.savetxt(folder / "flight.csv", rows, "%.6f", ",", header=",".join(COLUMNS), comments="")
    return folder / "flight.csv"


def test_an_exact_pendulum_is_predicted(tmp_path):
    flight = replay(saved(tmp_path, pendulum()))
    assert flight.payload_rmse < 3e-4
    assert flight.cable_length == pytest.approx(0.6, abs=1e-5)
    assert flight.scored.all()
    assert flight.lost == []


@pytest.mark.parametrize("noise", [0.0, 5e-4])
def test_planted_drag_and_offset_are_recovered(tmp_path, noise):
    rows = slung(0.25, (0.006, -0.004, -0.03))
    rows[:, 1:] += noise * np.random.default_rng(0).normal(size=(len(rows), 6))
    flight = replay(saved(tmp_path, rows))
    assert flight.constants.drag == pytest.approx(0.25, rel=0.05)
    np.testing.assert_allclose(flight.constants[1:], (0.006, -0.004, -0.03), atol=1.5e-3)
    assert flight.hook_length == pytest.approx(0.5, abs=1.5e-3)
    assert flight.payload_rmse < 0.15 * flight.unfitted_rmse


def test_a_window_is_predicted_without_its_own_measurements(tmp_path):
    rows = pendulum()
    clean = replay(saved(tmp_path, rows))
    rows[440:560, 5] += 0.02 * np.sin(np.linspace(0, np.pi, 120)) ** 2  # inside the third window
    spoilt = replay(saved(tmp_path, rows))
    moved = np.abs(spoilt.predicted - clean.predicted).max(axis=1)
    assert moved[400:600].max() < 1e-4 < 1e-3 < moved[600:].max()


def test_the_fit_does_not_hide_a_load_that_swings_at_the_wrong_rate(tmp_path):
    rows = pendulum() * (1.3, 1, 1, 1, 1, 1, 1)
    assert cli.main(["validate", f"flight={saved(tmp_path, rows)}"]) == 1


def test_a_short_flight_is_replayed_without_a_fit(tmp_path, capsys):
    assert cli.main(["validate", f"flight={saved(tmp_path, pendulum()[:500])}", "json=true"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["fitted"] is None
    assert report["payload_rmse"] == report["unfitted_rmse"] < 3e-4


def test_a_wrong_cable_length_fails(tmp_path, capsys):
    words = [f"flight={saved(tmp_path, pendulum())}", "payload.cable_length=0.7", "json=true"]
    assert cli.main(["validate", *words]) == 1
    assert json.loads(capsys.readouterr().out)["payload_rmse"] > 0.09


@pytest.mark.parametrize("loss", ["frozen", "frozen vehicle", "nan", "zero", "dropped rows"])
def test_a_lost_marker_is_reported_and_not_scored(tmp_path, loss):
    rows = pendulum()
    if loss == "dropped rows":
        rows = np.delete(rows, slice(400, 460), axis=0)
    elif loss == "frozen vehicle":
        rows[400:460, 1:4] = rows[400, 1:4]
    else:
        rows[400:460, 4:] = {"frozen": rows[400, 4:], "nan": np.nan, "zero": 0.0}[loss]
    flight = replay(saved(tmp_path, rows))
    np.testing.assert_allclose(flight.lost, [(2.0, 2.3)], atol=0.011)
    assert flight.payload_rmse < 1e-3  # the lost rows are 0.1 m out


def test_a_spreadsheet_export_gives_the_clean_result(tmp_path):
    path = saved(tmp_path, pendulum())
    clean, text = replay(path).payload_rmse, path.read_text().upper().replace(",", ";").replace(".", ",")
    path.write_text("Flight 7\n\n" + text, encoding="utf-8-sig", newline="\r\n")
    assert replay(path).payload_rmse == clean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows * (1000, 1, 1, 1, 1, 1, 1), "line 3: .* time should be in seconds"),
        (lambda rows: rows * (1, *[1000] * 6), "should be in metres"),
        (lambda rows: rows * (1, 1, -1, -1, 1, -1, -1), "z should point up"),
        (lambda rows: rows[[0, 1, 3, 2]], "line 5: time = 0.01 should be more than 0.015"),
        (lambda rows: rows[:100], "there is no 1 s"),
        (lambda rows: rows[:1], "fewer than two rows"),
    ],
)
def test_a_flight_that_cannot_be_replayed_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        replay(saved(tmp_path, change(pendulum())))


@measured
@pytest.mark.parametrize("number", [201, 202])
def test_measured_flights_are_predicted_to_13_mm(number, capsys):
    assert cli.main(["validate", f"flight={MEASURED / f'flight{number}.csv'}", "json=true"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["payload_rmse"] <= 0.013 < report["unfitted_rmse"] <= 0.016 < report["hanging_rmse"]
    assert (report["scored"], report["lost_marker"]) == (1.0, [])


@measured
def test_flight_203_loses_its_marker(capsys, tmp_path):
    assert cli.main(["validate", f"flight={MEASURED / 'flight203.csv'}", f"out={tmp_path / 'replay.svg'}"]) == 0
    assert "Marker lost, or cable not taut, from 1.62 to 1.92 s" in capsys.readouterr().out
    assert "measured" in (tmp_path / "replay.svg").read_text()
