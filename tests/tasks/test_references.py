import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.spatial.transform import Rotation

from mjquad import InputError, load_task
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


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,x,y,z\n0,0,0,1\n1,0,0,1\n1,0,0,1\n", "line 4: t = 1"),
        ("x,y,z\n0,0,1\n0,0,1\n", "no column t"),
        ("t,x,y,z\n0,0,0,1\n", "needs from 2"),
    ],
)
def test_a_bad_csv_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "path.csv").write_text(text)
    with pytest.raises(InputError, match=f"path.csv.*{message}"):
        load_task("hover", {"reference.file": tmp_path / "path.csv"})
