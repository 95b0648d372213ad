from collections.abc import Sequence
from typing import Annotated

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.transform import Rotation

from mjquad.compiled import rotations
from mjquad.compiled.jit import kernel
from mjquad.compiled.records import Floats, Record, assign, local, view
from mjquad.compiled.rng import fold_in, normal, uniform
from mjquad.compiled.vectors import UP, Quat, Vec

angles = st.builds(Vec, st.floats(-3, 3), st.floats(-1.5, 1.5), st.floats(-3, 3))
quick = settings(max_examples=50, derandomize=True, deadline=None, database=None)


class Pose(Record):
    position: Vec
    count: int


class Scene(Pose):
    other: Pose
    grid: Annotated[Floats, 2, 3]
    poses: Annotated[Sequence[Pose], 2]


def rearrange(buffer):
    scene, spare = view(buffer, Scene), local(Pose)
    scene.position += 2 * UP - scene.other.position / 4.0
    scene.count += 7
    scene.grid[1, 2] = (1.0 - scene.position).x
    spare.position, spare.count = -scene.position * scene.position, 1
    assign(scene.poses[0], spare)
    assign(scene.poses[1], scene)


@pytest.mark.parametrize("function", [rearrange, kernel(rearrange)], ids=["python", "compiled"])
def test_records_and_vectors_mean_the_same_in_python_and_compiled(function):
    scene = Scene(other=Pose(position=(4, 8, 12)))
    function(scene.buffer)
    assert (scene.position, scene.count, scene.grid[1, 2]) == ((-1, -2, -1), 7, 2)
    assert [(pose.position, pose.count) for pose in scene.poses] == [((-1, -4, -1), 1), ((-1, -2, -1), 7)]


@quick
@given(angles, angles)
def test_rotations_agree_with_scipy(first, second):
    p, q = rotations.from_euler(first), rotations.from_euler(second)
    a, b = Rotation.from_euler("xyz", first), Rotation.from_euler("xyz", second)
    np.testing.assert_allclose(rotations.to_world(p * q, second), (a * b).apply(second), atol=1e-12)
    np.testing.assert_allclose(rotations.to_body(p, second), a.inv().apply(second), atol=1e-12)
    np.testing.assert_allclose(rotations.body_up(p), a.apply([0, 0, 1]), atol=1e-12)
    np.testing.assert_allclose(rotations.to_euler(p), first, atol=1e-9)


def test_euler_rates_are_the_derivative_of_the_angles():
    start, spin, h = Vec(0.4, -0.7, 2.0), Vec(1.0, -2.0, 0.5), 1e-7
    later = Rotation.from_euler("xyz", start) * Rotation.from_rotvec(spin * h)
    moved = rotations.to_euler(Quat(*later.as_quat(scalar_first=True)))
    np.testing.assert_allclose(rotations.euler_rates(start, spin), (moved - start) / h, atol=1e-5)


@kernel
def draw(out):
    for index in range(out.shape[1]):
        out[0, index], out[1, index] = uniform(fold_in(0, 1), index), normal(fold_in(0, 2), index)
        out[2, index] = normal(fold_in(0, index), 0)  # the same draw of neighbouring seeds


def test_draws_have_their_distributions_and_are_independent():
    draws = np.empty((3, 50_000))
    draw(draws)
    assert stats.kstest(draws[0], "uniform", (-1, 2)).pvalue > 0.01
    assert min(stats.kstest(row, "norm").pvalue for row in draws[1:]) > 0.01
    correlations = np.corrcoef([*draws[:, 1:], *draws[:, :-1]]) - np.eye(6)
    assert np.abs(correlations).max() < 4 / np.sqrt(50_000)
