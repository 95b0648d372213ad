import json
from pathlib import Path

import numpy as np
import pytest

from mjquad.cli import main
from mjquad.errors import InputError
from mjquad.learning.identification.ground_fit import fit_ground_effect, survey
from mjquad.learning.identification.thrust_labels import LabelFormat
from mjquad.logs.flight_logs import find_logs
from mjquad.model.ground_effect import read_ground_effect
from mjquad.physics.ground_effect import thrust_ratio

NANOBENCH = [path for folder in Path(__file__).parents for path in folder.glob("shared/data/nanobench/flights")]
RADIUS, STANDING = 0.1, 0.12
COLUMNS = {"time": "Time", "height": "z", "accelerometer": "az", "motors": "a,b,c,d"}
FORM = {**COLUMNS, "command_range": "1000,2000", "exponent": "2", "lag": "0"}


def truth(height):
    return 1.0 + 0.4 * np.exp(-height / 1.3)


def flight(seed, noise=0.05, rests=True):
    """Rows of time, height, accelerometer and motors: a rest, a hop to 2 m in 8 s, and a rest."""
    rng, t = np.random.default_rng(seed), np.arange(1000) * 0.01
    phase, top = np.pi * np.clip((t - 1.0) / 8.0, 0.0, 1.0), rng.uniform(1.8, 2.4)
    z = top * np.sin(phase) ** 4
    force = 9.81 + np.gradient(np.gradient(z, t), t)
    command = 1000 + rng.uniform(500, 600) * np.sqrt(force / 9.81 / truth((z + STANDING) / RADIUS)) * (abs(t - 5) < 4)
    rows = np.column_stack([t, z + 0.3, force + noise * rng.normal(size=len(t)), *[command] * 4])
    return rows if rests else rows[z > 1.0]


def write(path, rows, delimiter=",", decimal="."):
    lines = ["Time,z,az,a,b,c,d", *(",".join(f"{value:.5f}" for value in row) for row in rows)]
    text = "\n".join(lines).replace("nan", "").replace(",", delimiter).replace(".", decimal)
    path.write_text(text, encoding="utf-8")
    return path


def look_at(folder, rows, **options):
    """The survey of two sound flights and one with these rows."""
    paths = [write(folder / f"{seed}.csv", flight(seed)) for seed in (0, 1)] + [
        write(folder / "x.csv", rows, **options)
    ]
    return survey(paths, LabelFormat.parse(FORM), RADIUS, STANDING), paths[-1]


def test_the_command_recovers_a_known_curve(tmp_path, capsys):
    pytest.importorskip("torch")
    for seed in range(4):
        write(tmp_path / f"{seed}.csv", flight(seed))
    words = ["fit", f"logs={tmp_path}", f"out={tmp_path / 'mine.npz'}", "json=true", "rotor_radius=0.1"]
    words += ["rotor_height=0.12", *(f"{key}={value}" for key, value in FORM.items())]
    assert main(words) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["flights"] == {"training": 3, "held_out": 1}
    assert report["held_out_rmse"]["network"] < 0.25 * report["held_out_rmse"]["cheeseman_bennett"]
    heights = np.linspace(1.6, 12.0, 50)
    model = read_ground_effect(tmp_path / "mine.npz")
    np.testing.assert_allclose(thrust_ratio(model, heights), truth(heights), atol=0.01)
    assert (tmp_path / "mine.png").is_file()
    assert main(words) == 2
    assert "exists already" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{}, {"delimiter": ";", "decimal": ","}, {"delimiter": "\t"}])
def test_labels_are_the_true_ratio_without_noise(tmp_path, options):
    found, path = look_at(tmp_path, flight(2, noise=0.0), **options)
    np.testing.assert_allclose(found.flights[path].ratio, truth(found.flights[path].height), atol=1e-3)


def test_gaps_are_passed_over_and_reported(tmp_path):
    rows = np.delete(flight(2, noise=0.0), slice(210, 240), axis=0)
    rows[700, 2] = np.nan
    found, path = look_at(tmp_path, rows)
    np.testing.assert_allclose(found.flights[path].ratio, truth(found.flights[path].height), atol=1e-3)
    assert f"{path}: filled in rows with an empty cell (1)" in found.notes
    assert f"{path}: passed over gaps in time (1, of 0.3 s in all)" in found.notes


def changed(column, values):
    rows = flight(2)
    rows[:, column] = values(rows[:, column])
    return rows


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (flight(1)[20:] + np.eye(7)[0] * 60, "repeats 1.csv"),
        (changed(4, lambda b: np.where(np.arange(1000) == 500, 70000, b)), "line 502: b = 70000 is outside"),
        (changed(2, lambda az: np.interp(np.arange(1000), np.arange(0, 1000, 100), az[::100])), "interpolated"),
        (changed(2, lambda az: np.full(1000, np.nan)), "az is empty in 1000"),
        (changed(0, lambda t: 1000 * t), "give time_unit=ms"),
        (changed(0, lambda t: t.round(1)), "should be more than"),
        (changed(1, lambda z: 1000 * z), "should be in metres"),
        (changed(1, lambda z: 0.2 * z), "calibrate thrust"),
        (flight(2, rests=False), "where the ground is"),
    ],
)
def test_a_bad_flight_is_set_aside_with_its_cause(tmp_path, rows, cause):
    found, path = look_at(tmp_path, rows)
    assert list(found.set_aside) == [path]
    assert cause in found.set_aside[path]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"height": "altitude"}, "lacks altitude"), ({"voltage": "v"}, "lacks v"), ({"floor": -2}, "near the ground")],
)
def test_logs_that_cannot_be_used_are_refused(tmp_path, changes, cause):
    paths = [write(tmp_path / f"{seed}.csv", flight(seed)) for seed in (0, 1)]
    with pytest.raises(InputError, match=cause):
        survey(paths, LabelFormat.parse(FORM | changes), RADIUS, STANDING)


@pytest.mark.skipif(not NANOBENCH, reason="the NanoBench flights are not in the repository")
def test_on_held_out_nanobench_flights_the_network_beats_cheeseman_bennett():
    fit = fit_ground_effect(survey(find_logs(NANOBENCH)[::3], LabelFormat(), 0.0231, 0.03).flights, 0.25, seed=0)
    errors = fit.errors()
    assert errors["network"] < 0.6 * errors["cheeseman_bennett"]
    shipped = thrust_ratio("learned", fit.held_out.height, fit.held_out.speeds)
    assert np.sqrt(np.mean((shipped - fit.held_out.ratio) ** 2)) < 0.6 * errors["cheeseman_bennett"]
