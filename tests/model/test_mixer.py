import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import mjquad
from mjquad.model.mixer import Mixer

UNEVEN = {"vehicle.rotors.positions": [[0.2, 0.15, 0], [-0.25, 0.2, 0], [-0.25, -0.2, 0], [0.2, -0.15, 0]]}
FRAMES = [
    mjquad.load_task("hover", overrides).vehicle
    for overrides in ({"vehicle": "scout"}, {"vehicle": "carrier"}, {"vehicle": "crazyflie"}, UNEVEN)
]
shares = st.floats(-1.0, 1.0).map(lambda share: round(share, 4))
repeatable = settings(derandomize=True, deadline=None, database=None, max_examples=100)


@pytest.mark.parametrize(
    "change",
    [
        {"spins": [1, 1, -1, -1]},
        {"spins": [1, 1, 1, 1]},
        {"positions": [[0.2, 0, 0], [0.1, 0, 0], [-0.1, 0, 0], [-0.2, 0, 0]]},
    ],
)
def test_a_mixer_of_rank_under_four_is_refused(change):
    with pytest.raises(mjquad.InputError, match="the mixer has rank 3, under 4"):
        mjquad.load_task("hover", {"vehicle.rotors": change})


@repeatable
@given(st.sampled_from(FRAMES), st.tuples(shares, shares, shares, shares))
def test_a_wrench_within_reach_is_given_exactly(vehicle, command):
    mixer = Mixer(vehicle)
    wrench = vehicle.allocation @ (vehicle.rotors.max_thrust * (np.array(command) + 1) / 2)
    np.testing.assert_allclose(mixer.wrench(command), wrench, atol=1e-12)
    # Yaw is mixed in last, so it is never used to make room for the rest.
    assume(
        np.abs(2 * np.linalg.solve(vehicle.allocation, wrench * (1, 1, 1, 0)) / vehicle.rotors.max_thrust - 1).max()
        <= 1
    )
    np.testing.assert_allclose(mixer(wrench), command, atol=1e-9)


@repeatable
@given(st.sampled_from(FRAMES), st.tuples(shares, shares, shares, shares))
def test_under_saturation_yaw_is_given_up_before_roll_and_pitch(vehicle, asked):
    mixer, full = Mixer(vehicle), vehicle.rotors.max_thrust * np.abs(vehicle.allocation).sum(axis=1) / 2
    wrench = full * (np.array(asked) * (1.5, 1.0, 1.0, 2.0) + (1.0, 0.0, 0.0, 0.0))
    command = mixer(wrench)
    given_, without_yaw = mixer.wrench(command) / full, mixer.wrench(mixer(wrench * (1, 1, 1, 0))) / full
    assert np.abs(command).max() <= 1.0
    np.testing.assert_allclose(given_[:3], without_yaw[:3], atol=1e-9)
    assert min(0.0, 2 * asked[3]) - 1e-9 <= given_[3] <= max(0.0, 2 * asked[3]) + 1e-9
    # The largest share s of the roll and pitch asked for that any thrusts can give with no yaw.
    torques = np.column_stack(
        [vehicle.rotors.max_thrust * vehicle.allocation[1:] / full[1:, None], (-asked[1], -asked[2], 0)]
    )
    best = linprog([0, 0, 0, 0, -1], A_eq=torques, b_eq=np.zeros(3), bounds=(0.0, 1.0)).x[4]
    np.testing.assert_allclose(given_[1:3], best * np.array(asked[1:3]), atol=1e-6)
