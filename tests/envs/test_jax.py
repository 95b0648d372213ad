"""The JAX environment against the Kane engine, and its gradients against finite differences."""

import numpy as np
import pytest

import mjquad

jax = pytest.importorskip("jax")
jnp = jax.numpy

FLAWS = {"mismatch.mass": 0.1, "sensors.noise.position": 0.01, "sensors.delay": 0.02, "command_delay": 0.01}
RANGES = {
    "vehicle.mass": [1.2, 1.6],
    "wind.speed": [0, 4],
    "sensors.delay": [0, 0.02],
    "reference.kind": "random_smooth",
}
FURTHER = {"observation.preview": 3, "observation.history": 2, "observation.last_action": True}
HOOKS = {
    "hooks.force": lambda state: -0.5 * state["velocity"],
    "hooks.reward": lambda state: np.exp(-(state["position"][..., 0] ** 2)),
    "hooks.terminate": lambda state: state["time"] > 0.255,
    "hooks.observe": lambda state: {"z": state["position"][..., 2], "mass": np.asarray(state["mass"])},
    "hooks.reference": lambda times, rng: np.c_[np.sin(times), 0 * times + rng.random(), 5 + 0 * times],
}
CASES = {
    "flawed": ("hover", FLAWS | {"duration": 0.3}),
    "payload": ("slung_turbulence", {"vehicle.hook": [0.01, 0.0, -0.05], "wind.turbulence": 1}),
    "ideal": ("attitude_ideal", {"integrator": "rk4"}),
    "near the ground": (
        "hover",
        {"start.position": [0, 0, 0.6], "reference.points": [[0, 0, 0.6]], "action": "velocity"},
    ),
    "six rotors": (
        "rotor_fault",
        {"vehicle": "hexa", "rotor_fault.onset": 0.2, "rotor_fault.onset_spread": 0.1, "action": "wrench"},
    ),
    "drawn": ("hover", RANGES | FURTHER | {"action": "body_rates"}),
    "hooks": ("hover", HOOKS),
}


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


def compare(case, tolerance):
    name, overrides = CASES[case]
    env, batch = mjquad.load_jax(name, overrides), mjquad.load_batch(name, 3, "kane", 4, overrides)
    state, observations = jax.vmap(env.reset)(jnp.arange(4, 7))
    np.testing.assert_allclose(observations, batch.reset()[0], **tolerance)
    assert env.observation_slices == batch.observation_slices
    step, flying = jax.jit(jax.vmap(env.step)), np.ones(3, bool)
    for actions in np.random.default_rng(0).uniform(-0.1, 0.05, (40, *batch.action_space.shape)):
        (state, observations, rewards, done), theirs = step(state, actions), batch.step(actions)
        np.testing.assert_allclose(observations[flying], theirs[0][flying], **tolerance)
        np.testing.assert_allclose(rewards, theirs[1] * flying, **tolerance)
        flying &= ~(theirs[2] | theirs[3])
        np.testing.assert_equal(np.asarray(done), ~flying)
    return observations


@pytest.mark.parametrize("case", CASES)
def test_in_float64_it_equals_the_kane_engine(case, float64):
    compare(case, {"rtol": 1e-9, "atol": 1e-9})


def test_in_float32_it_draws_the_same_episodes():
    assert compare("flawed", {"rtol": 1e-4, "atol": 1e-4}).dtype == np.float32


def returns(env, steps=20):
    def total(actions, changes):
        def step(state, action):
            state, _, reward, _ = env.step(state, action)
            return state, reward

        return jax.lax.scan(step, env.replace(env.reset(1)[0], **changes)[0], actions)[1].sum()

    return jax.jit(total)


@pytest.mark.parametrize("case", ["payload", "near the ground"])
def test_gradients_match_finite_differences(case, float64):
    env, random = mjquad.load_jax(*CASES[case]), np.random.default_rng(0)
    truth, total = env.read(env.reset(1)[0]), returns(env)
    names = ["position", "velocity", "orientation", "angular_velocity", "rotor_speed", "mass", "inertia"]
    names += ["thrust_coefficient", "time_constant", "rotor_drag", *["swing", "cable_length"] * (case == "payload")]
    truth["rotor_speed"] *= jnp.array([1.0, 1.01, 0.98, 1.02])  # ground effect sorts them, so a tie is a kink
    point = jnp.asarray(random.uniform(-0.05, 0.05, (20, 4))), {name: truth[name] for name in names}
    (leaves, tree), slopes = jax.tree.flatten(point), jax.tree.leaves(jax.grad(total, (0, 1))(*point))
    for index, (leaf, slope) in enumerate(zip(leaves, slopes, strict=True)):
        move = 1e-6 * np.abs(leaf).max() * random.normal(size=leaf.shape) if leaf.any() else 1e-6 * np.ones(leaf.shape)
        high, low = (total(*tree.unflatten([*leaves[:index], leaf + it, *leaves[index + 1 :]])) for it in (move, -move))
        assert high != low and float((slope * move).sum()) == pytest.approx(float(high - low) / 2, rel=1e-4), index


@pytest.mark.parametrize("mode", ["rotors", "velocity"])
def test_gradients_are_finite_at_an_exact_hover_in_float32(mode):
    still = {"randomize": False, "reference.points": [[0, 0, 5]], "reference.yaw": 0, "action": mode}
    trim = mjquad.run("hover", overrides=still | {"duration": 0.01}).signals["command"][0] * (mode == "rotors")
    total = returns(mjquad.load_jax("hover", still))
    value, slopes = jax.value_and_grad(total, (0, 1))(jnp.tile(trim, (20, 1)), {"velocity": jnp.zeros(3), "mass": 1.5})
    assert float(value) == pytest.approx(20) and all(np.isfinite(slope).all() for slope in jax.tree.leaves(slopes))


def test_gradients_stay_moderate_where_the_mixer_saturates():
    env = mjquad.load_jax("hover", {"action": "body_rates", "ground_effect": "none", "timestep": 0.01})
    state, actions = env.reset(0)[0], np.random.default_rng(0).uniform(-1, 1, (20_000, 4))
    slopes = jax.jit(jax.vmap(jax.grad(lambda action: env.step(state, action)[1][13:17].mean() / 419)))(actions)
    assert 0 < np.abs(slopes).max() < 1e4


def test_a_random_hook_stays_random_and_nan_names_its_hook():
    hooks = {"hooks.force": lambda state: np.random.default_rng().normal(size=state["position"].shape)}
    hooks["hooks.wind"] = lambda state: (0.015 - state["time"])[..., None] ** 0.5 * np.ones(3)
    env = mjquad.load_jax("hover", hooks | {"ground_effect": "none"})
    first = env.step(env.reset(0)[0], np.zeros(4))[0]
    second = env.step(first, np.zeros(4))[0]
    assert (env.read(first)["force"] != env.read(second)["force"]).all()
    with pytest.raises(Exception, match=r"hooks\.wind.*NaN"):
        jax.block_until_ready(env.step(second, np.zeros(4)))


def test_a_key_is_a_seed_and_mistakes_are_named():
    env = mjquad.load_jax("hover")
    first, second = (env.reset(key)[1] for key in jax.random.split(jax.random.key(0)))
    assert first.shape == (env.observation_size,) and (first != second).any()
    with pytest.raises(mjquad.InputError, match="vmap"):
        env.reset(jnp.arange(3))
    with pytest.raises(mjquad.InputError, match=r"shape \(4,\)"):
        env.step(env.reset(0)[0], jnp.zeros((2, 4)))
    with pytest.raises(mjquad.InputError, match="touches the ground"):
        mjquad.load_jax("landing")
