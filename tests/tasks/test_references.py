import numpy as np
import pytest
from flying import CASES
from scipy.integrate import cumulative_trapezoid
from scipy.linalg import null_space
from scipy.spatial.transform import Rotation

import mjquad
from mjquad import load_task
from mjquad.tasks import spline
from mjquad.tasks.catalogue import task_names
from mjquad.tasks.references import Target


@pytest.mark.parametrize("name", task_names())
def test_each_derivative_is_that_of_the_one_before(name):
    task, h = load_task(name), 1e-5
    times = np.linspace(0.013, task.duration, 57)
    before, now, after = (task.path(times + shift)[:5] for shift in (-h, 0, h))
    for order in range(4):
        np.testing.assert_allclose((after[order] - before[order]) / (2 * h), now[order + 1], atol=1e-4)


def test_the_spiral_is_the_papers():
    t = 12.3
    point = load_task("spiral").path(t)
    np.testing.assert_allclose(
        point.position, [(1 + 0.1 * t) * np.cos(t / 2), (4 + 0.1 * t) * np.sin(t / 2), 5.2 + 0.1 * t]
    )
    assert point.yaw == 1


def test_the_target_attitude_points_the_thrust_along_the_acceleration():
    target = Target.columns(load_task("figure_eight", {"reference.yaw": 0.8}).path.table(0.1, 40))
    turn, lift = Rotation.from_quat(target["orientation"], scalar_first=True), target["acceleration"] + [0, 0, 9.81]
    np.testing.assert_allclose(turn.apply([0, 0, 1]), lift / np.linalg.norm(lift, axis=1, keepdims=True), atol=1e-12)
    np.testing.assert_allclose(turn.as_euler("xyz"), target["attitude"], atol=1e-12)


def test_minimum_snap_has_the_least_snap_through_its_points():
    """Against the quadratic programme over all polynomials of degree 24, which can only come near it from above."""
    times, heights = [0, 0.4, 0.7, 1.0], [5.0, 6.0, 4.5, 5.5]
    reference = {"kind": "minimum_snap", "times": times, "points": [[0, 0, z] for z in heights]}
    path = load_task("gust", {"reference": reference}).path
    np.testing.assert_allclose(path(times).position[:, 2], heights)
    np.testing.assert_allclose(np.array(path([0.0, 1.0, 2.0])[1:4]), 0, atol=1e-8)

    basis, t = [np.polynomial.Legendre.basis(n, [0, 1]) for n in range(25)], (np.arange(4000) + 0.5) / 4000
    rows = [[p(time) for p in basis] for time in times] + [
        [p.deriv(n)(end) for p in basis] for n in (1, 2, 3) for end in (0, 1)
    ]
    particular, free = np.linalg.lstsq(rows, heights + [0] * 6)[0], null_space(np.array(rows))
    snaps = np.array([p.deriv(4)(t) for p in basis]).T
    best = snaps @ (particular + free @ np.linalg.lstsq(snaps @ free, -snaps @ particular)[0])
    ratio = np.mean(path(t).snap[:, 2] ** 2) / np.mean(best**2)
    assert 0.999 < ratio <= 1 + 1e-6


def circle_rows():
    t = np.arange(0, 6.001, 0.01)
    return np.column_stack([100 + t, np.cos(t), np.sin(t), 3 + 0 * t]).round(3)


def test_a_csv_rounded_to_millimetres_gives_a_smooth_path_that_the_flight_starts_on(tmp_path):
    np.savetxt(tmp_path / "path.csv", circle_rows(), "%.3f", ",", header="t,x,y,z", comments="")
    task, t = load_task("hover", {"reference.file": tmp_path / "path.csv"}), np.linspace(0.3, 5.7, 50)
    circle = np.column_stack([np.cos(t), np.sin(t), 0 * t])
    np.testing.assert_allclose(task.path(t).position, circle + [0, 0, 3], atol=5e-4)
    np.testing.assert_allclose(task.path(t).acceleration, -circle, atol=0.1)
    np.testing.assert_allclose([task.start_position, task.start_velocity], [[1, 0, 3], [0, 1, 0]], atol=0.05)
    np.testing.assert_allclose(task.path(9.0)[:2], [[np.cos(6), np.sin(6), 3], [0, 0, 0]], atol=1e-3)

    text = (tmp_path / "path.csv").read_text().replace("t,x,y,z", "Time,X,Y,Z").replace(",", ";").replace(".", ",")
    (tmp_path / "saved.csv").write_bytes(("\ufeffMy path\n\n" + text).replace("\n", "\r\n").encode())
    assert load_task("hover", {"reference.file": tmp_path / "saved.csv"}) == task


@pytest.mark.parametrize("count", [2, 3, 5, 6, 7, 12])
def test_a_few_sparse_samples_are_met_exactly(tmp_path, count):
    rows = np.column_stack([np.arange(count) * 1.5, np.arange(count) ** 0.5, np.zeros(count), np.full(count, 4)])
    np.savetxt(tmp_path / "path.csv", rows, delimiter=",", header="t,x,y,z", comments="")
    path = load_task("hover", {"reference.file": tmp_path / "path.csv"}).path
    np.testing.assert_allclose(path(rows[:, 0]).position, rows[:, 1:], atol=1e-9)


def through(times, points):
    """The path of samples, and a fine grid of times over it."""
    reference = {"kind": "samples", "times": times, "points": points}
    task = load_task("gust", {"reference": reference, "start.position": "none"})
    return task.path, np.linspace(0, times[-1], 20001)


def off_chords(path, grid, times, points):
    """The target's distance at each time from the segment between the rows before and after."""
    row = np.searchsorted(times, grid, side="right").clip(max=len(times) - 1) - 1
    chord, offset = points[row + 1] - points[row], path(grid).position - points[row]
    share = np.sum(chord * offset, axis=1) / np.maximum(np.sum(chord**2, axis=1), 1e-30)
    return size(offset - share.clip(0, 1)[:, None] * chord)


def size(vectors):
    return np.linalg.norm(vectors, axis=-1)


def circle(t):
    return np.column_stack([np.cos(t), np.sin(t), 3 + 0 * t])


def case(name):
    rows = np.loadtxt(CASES / name, delimiter=",", skiprows=1)
    return rows[:, 0], rows[:, 1:4]


def test_a_square_and_a_hold_stay_on_their_chords():
    times, points = case("square_then_hold.csv")
    path, grid = through(times, points)
    np.testing.assert_allclose(path(times).position, points, atol=1e-12)
    assert off_chords(path, grid, times, points).max() < 1e-12
    assert size(path(grid).velocity).max() == pytest.approx(15 / 8)  # a minimum-jerk move of 2 m in 2 s
    assert not path(grid[grid > 8]).velocity.any()


def test_a_hard_start_begins_at_rest_and_asks_for_the_acceleration_of_its_rows():
    times, points = case("hard_start.csv")
    path, grid = through(times, points)
    differences = np.diff(points, 2, axis=0) / 0.01**2
    assert size(path(0.0).velocity) < 0.02 and size(path(times).position - points).max() < 1e-4
    assert size(path(grid).acceleration).max() == pytest.approx(size(differences).max(), rel=0.02)
    assert np.sqrt(np.mean(size(path(times[1:-1]).acceleration - differences) ** 2)) < 0.3


@pytest.mark.parametrize("seed", range(8))
def test_scattered_rows_are_met_and_their_chords_kept_to(seed):
    rng = np.random.default_rng(seed)
    times, points = np.r_[0, rng.uniform(0.3, 8, 30).cumsum()], rng.uniform(1, 4, (31, 3))
    path, grid = through(times, points)
    chords = size(np.diff(points, axis=0))
    np.testing.assert_allclose(path(times).position, points, atol=1e-9)
    assert off_chords(path, grid, times, points).max() < 0.1 * chords.max()
    assert size(path(grid).velocity).max() < 2 * (chords / np.diff(times)).max()


@pytest.mark.parametrize("gap", [0.3, 2.0, 2 * np.pi, 12.0])
def test_a_gap_in_a_log_is_crossed_near_its_chord_with_continuous_motion(gap):
    times = np.r_[np.arange(0, 4, 0.01), np.arange(4 + gap, 20, 0.01)]
    path, grid = through(times, points := circle(times).round(3))
    target = path(grid)
    assert size(path(times).position - points).max() < 1e-3 and off_chords(path, grid, times, points).max() < 0.17
    assert size(target.velocity).max() < 1.1
    for value, rate in ((target.position, target.velocity), (target.velocity, target.acceleration)):
        np.testing.assert_allclose(value[0] + cumulative_trapezoid(rate, grid, axis=0), value[1:], atol=1e-3)


@pytest.mark.parametrize(("step", "noise", "error"), [(0.01, 1e-3, 0.05), (0.004, 5e-3, 0.15), (0.5, 0.0, 0.03)])
def test_noisy_or_coarse_samples_of_a_circle_give_its_acceleration(step, noise, error):
    times = np.arange(0, 20, step)
    path, grid = through(times, circle(times) + np.random.default_rng(0).normal(0, noise, (len(times), 3)))
    assert np.sqrt(np.mean(size(path(grid).acceleration + circle(grid) - [0, 0, 3]) ** 2)) < error


@pytest.mark.parametrize("seed", range(8))
def test_bursts_of_noisy_rows_do_not_throw_the_target_away(seed):
    rng = np.random.default_rng(seed)
    times = np.r_[0, rng.choice([1e-4, 0.01, 0.14, 10.0], 300, p=[0.8, 0.05, 0.13, 0.02]).cumsum()]
    path, grid = through(times, points := circle(times) + rng.normal(0, 1e-3, (len(times), 3)))
    assert off_chords(path, grid, times, points).max() < 0.5 + 0.2 * size(np.diff(points, axis=0)).max()


def test_a_glitch_of_motion_capture_is_not_flown():
    times = np.arange(0, 10, 0.01)
    points = circle(times) + np.random.default_rng(0).normal(0, 3e-4, (len(times), 3))
    points[400, 0] += 0.005  # 100 m/s² by finite differences
    path, grid = through(times, points)
    assert size(path(grid).acceleration).max() < 5


def test_a_log_of_stepped_setpoints_does_not_ring():
    times = np.arange(0, 4, 0.01)
    path, grid = through(times, np.column_stack([times > 2, 0 * times, 3 + 0 * times]))
    beside = grid[np.abs(grid - 2.005) > 0.005]
    np.testing.assert_allclose(path(beside).position[:, 0], beside > 2.005, atol=0.005)  # a spline: 0.13


def test_a_long_file_is_fitted_in_one_pass_for_the_whole_run(tmp_path, monkeypatch):
    times, passes, solve = np.arange(100_000) * 0.001, [], spline._least_squares
    np.savetxt(tmp_path / "long.csv", np.c_[times, circle(times)], "%.4f", ",", header="t,x,y,z", comments="")
    monkeypatch.setattr(spline, "_least_squares", lambda *data: passes.append(len(data[0])) or solve(*data))
    run = mjquad.run("hover", "geometric", engine="kane", overrides={"reference.file": tmp_path / "long.csv"})
    np.testing.assert_allclose(run.signals["target_position"][:-1], circle(run.time[:-1]), atol=1e-4)
    assert passes == [100_000]
