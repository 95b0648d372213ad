import numpy as np
import pytest
from scipy import stats

from mjquad.learning.rl.replay import Replay


def filled(states, capacity, balance):
    """Two seeds alike, whose rows hold their own number."""
    replay = Replay([1, 2], capacity, 1, 500, balance, cell_size=1.0)
    for number, state in enumerate(states):
        replay.add(np.full((2, 1), number, np.float32), np.full((2, 3), state, np.float32))
    return replay


def counts(replay, size):
    drawn = []
    for _ in range(200):
        replay.draw()
        drawn.append(replay.batch[..., 0].astype(int))
    first, second = np.concatenate(drawn, axis=1)
    assert (first != second).any()
    return np.bincount(second, minlength=size)


def test_uniform_replay_draws_the_latest_rows_evenly():
    found = counts(filled(range(130), 100, None), 130)
    assert not found[:30].any()
    assert stats.chisquare(found[30:]).pvalue > 1e-3


@pytest.mark.parametrize("balance", [0.0, 0.2, 1.0])
def test_hybrid_replay_mixes_error_with_rarity(balance):
    states = np.repeat([0.1, 3.0, -5.0, 9.0], [70, 20, 9, 1])
    errors = np.random.default_rng(0).uniform(0.2, 3.0, 100) * (-1) ** np.arange(100)
    replay = filled(states, 150, balance)
    replay.drawn[:] = np.arange(500) % 100
    replay.prioritise(errors[replay.drawn].astype(np.float32))
    rarity = 1 / (states[:, None] == states).sum(1)
    chances = balance * abs(errors) / abs(errors).sum() + (1 - balance) * rarity / rarity.sum()
    found = counts(replay, 100)
    assert stats.chisquare(found, chances * found.sum()).pvalue > 1e-3
