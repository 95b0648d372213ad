"""One step on every kind of number: scalars, SIMD lanes in both precisions, and NumPy arrays."""

import gymnasium
import numpy as np
import pytest

import mjquad
from mjquad.compiled.vectors import STOPPED, resized
from mjquad.kane import engine
from mjquad.sim import step
from mjquad.tasks.references import Target

FLAWS = {"mismatch.mass": 0.1, "sensors.noise.position": 0.01, "sensors.delay": 0.02, "command_delay": 0.01}
CASES = {
    "flawed": ("hover", FLAWS | {"duration": 0.7}),
    "payload": ("slung_turbulence", {"vehicle.hook": [0.01, 0.0, -0.05]}),
    "ideal": ("attitude_ideal", {}),
    "body rates": ("figure_eight", {"action": "body_rates"}),
    "six rotors": ("rotor_fault", {"vehicle": "hexa", "rotor_fault.onset": 0.2, "action": "wrench"}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_lane_equals_a_single_environment_bit_for_bit(case):
    (task, overrides), random, restarts, ended = CASES[case], np.random.default_rng(0), 0, False
    batch = mjquad.load_batch(task, 19, "kane", 3, overrides)
    single = gymnasium.make(f"mjquad/{task}-v0", engine="kane", overrides=overrides).unwrapped
    assert batch.reset()[0][17].tolist() == single.reset(seed=20)[0].tolist()
    for actions in random.uniform(-0.5, 0.3, (400, *batch.action_space.shape)):
        ours = [part[17] for part in batch.step(actions)[:4]]
        theirs = (single.reset()[0], 0.0, False, False) if ended else single.step(actions[17])[:4]
        np.testing.assert_equal(ours, list(theirs))
        restarts, ended = restarts + ended, theirs[2] or theirs[3]
    assert restarts


@pytest.mark.parametrize("name", ["kane", "mujoco"])
@pytest.mark.parametrize("case", ["flawed", "payload"])
def test_float32_follows_float64(name, case):
    task, overrides = CASES[case]
    single, double = (mjquad.load_batch(task, 21, name, 0, overrides, dtype=dtype) for dtype in (np.float32, "float64"))
    assert single.reset()[0] in single.observation_space
    double.reset()
    trim = mjquad.run(task, "pid", overrides=overrides | {"duration": 0.01}).signals["command"][0]
    for actions in trim + np.random.default_rng(0).uniform(-0.02, 0.02, (100, 21, 4)):
        ours, theirs = single.step(actions), double.step(actions)
        assert ours[0].dtype == ours[1].dtype == np.float32
        np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-4, atol=1e-3)
        np.testing.assert_allclose(ours[1], theirs[1], atol=1e-4)


def test_another_dtype_is_refused():
    with pytest.raises(mjquad.InputError, match="float16"):
        mjquad.load_batch("hover", 2, dtype="float16")


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("task", ["hover", "slung_turbulence"])
def test_the_step_runs_uncompiled_on_numpy_arrays(task):
    batch = mjquad.load_batch(task, 5, "kane", 7, {"mismatch.mass": 0.1, "sensors.noise.position": 0.01})
    compiled, model = batch.simulation.compiled, batch.simulation.compiled.params.kane
    params, targets, episode = compiled.params, compiled.targets, step.Episode.generic()
    episode.seed = 7 + np.arange(5)
    step.draw(params, Target(targets[0]), episode)
    engine.take_up(model, episode.world)
    engine.advance_leapfrog(model, episode.world, 0)
    step.sense_first(params, Target(targets[0]), episode, [])
    batch.reset()
    for tick, actions in enumerate(np.random.default_rng(0).uniform(-0.2, 0.0, (10, 5, 4))):
        episode.action = resized(actions.T, STOPPED)
        step.step(
            params, Target(targets[tick + 1]), episode, [], tick, batch.simulation.mode, model, engine.advance_leapfrog
        )
        observations, rewards, *_ = batch.step(actions)
        seen = np.column_stack([np.broadcast_to(value, 5) for value in episode.observation.buffer[compiled.flat_index]])
        np.testing.assert_allclose(seen, observations, atol=1e-9)
        np.testing.assert_allclose(episode.reward, rewards, atol=1e-9)
