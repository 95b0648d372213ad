"""The tasks as dm_control environments, with a live `Physics`."""

import collections
import copy
from typing import Any

import mujoco
import numpy as np
from dm_env import specs

from mjquad.compiled.jit import kernel
from mjquad.compiled.records import Floats, row_of, view
from mjquad.envs.gl import control, dm_mujoco, find_backend, wrapper
from mjquad.errors import InputError
from mjquad.physics.mujoco.build import build_model
from mjquad.physics.mujoco.engine import Handle, MujocoEngine, read_state, write_inputs
from mjquad.physics.mujoco.model_guard import ModelGuard
from mjquad.physics.mujoco.plugins import register_plugins
from mjquad.physics.state import FLYING, OK, Engine
from mjquad.sim.compiled_task import TaskParams, compile_task
from mjquad.sim.flight_log import drawn_by
from mjquad.sim.simulation import Simulation, set_action
from mjquad.sim.step import Episode, after_physics, before_physics
from mjquad.sim.true_state import TrueState
from mjquad.tasks import spec
from mjquad.tasks.catalogue import Overrides, TaskLike, load_task
from mjquad.tasks.references import Target
from mjquad.tasks.seeds import TUNING, check_seed

# Unpickling an environment imports this module before it loads the model, which names the plugins.
register_plugins()

_REWARD_MATERIALS = ["self", "effector", "target"]
Seed = int | np.random.RandomState | None


@kernel
def _before_step(
    params: Floats, targets: Floats, state: Floats, delays: Floats, handle: Floats, mode: int, action: Floats
) -> None:
    episode = view(state, Episode)
    set_action(episode, action)
    before_physics(
        view(params, TaskParams), row_of(targets, episode.step + 1, Target), episode, delays, episode.step, mode
    )
    write_inputs(view(handle, Handle), episode.world)


@kernel
def _after_step(params: Floats, targets: Floats, state: Floats, delays: Floats, handle: Floats) -> int:
    episode = view(state, Episode)
    read_state(view(handle, Handle), episode.world)
    after_physics(view(params, TaskParams), row_of(targets, episode.step, Target), episode, delays, episode.step - 1, 1)
    return episode.status


class Physics(dm_mujoco.Physics):
    """Steps as every mjquad interface does, and names a few quantities."""

    disturbed = False  # whether someone may have changed the state since the task last looked

    @classmethod
    def of(cls, task: spec.Task) -> "Physics":
        return cls.from_model(wrapper.MjModel(build_model(compile_task(task).example)))

    def photograph(self, simulation: Simulation, height: int, width: int, camera: str) -> Any:
        """Takes up the state of a simulation, on either engine, and renders it."""
        engine, world = MujocoEngine(self.model.ptr, self.data.ptr), simulation.episode.world
        (engine.reshaped(simulation.flown.scene(), None) if simulation.compiled.reshapes else engine).start(world)
        self.data.mocap_pos[0] = world.marker
        self.forward()
        return self.render(height, width, camera)

    def step(self, nstep: int = 1) -> None:
        """Ends with `mj_forward`, so that state and sensors refer to one instant. The task reports instability."""
        model, data = self.model.ptr, self.data.ptr
        mujoco.mj_step(model, data, nstep)
        mujoco.mj_forward(model, data)

    def forward(self) -> None:
        super().forward()
        self.disturbed = True

    def after_reset(self) -> None:
        """Leaves the actuators on, as an episode starts at trim."""
        self.forward()

    def _make_rendering_contexts(self) -> None:
        find_backend()
        super()._make_rendering_contexts()

    def vehicle_position(self) -> Floats:
        return self.named.data.xpos["quadrotor"].copy()

    def payload_position(self) -> Floats:
        return self.named.data.xpos["payload"].copy()

    def cable_tension(self) -> float:
        return self.named.data.sensordata["tension"].item()


class QuadrotorTask(control.Task):
    """The task layer under dm_control's names.

    The first episode is the one that `mjquad.run` flies with the same seed, and each later one is new.

    Attributes:
        spec: the resolved task.
        simulation: its state; `simulation.status` says how an episode ended.
    """

    def __init__(self, task: spec.Task, physics: Physics, random: Seed = None) -> None:
        self.spec, self.visualize_reward = task, False
        self.simulation = self._simulate(MujocoEngine(physics.model.ptr, physics.data.ptr))
        self._status = FLYING
        self.seed(random)
        self.simulation.reset(self._seed)
        self._guard: ModelGuard | None = ModelGuard(physics.model.ptr)

    def _simulate(self, engine: Engine) -> Simulation:
        return Simulation(self.spec, engine)

    @property
    def state(self) -> TrueState:
        """The true state and plant by name, as hooks are given them."""
        return self.simulation.true_state()

    @property
    def drawn(self) -> dict[str, Any]:
        """What this episode's seed chose, as in `Run.drawn`."""
        return drawn_by(self.simulation)

    @property
    def random(self) -> np.random.RandomState:
        """Wrappers reseed a dm_control task by reseeding or replacing this."""
        return self._random

    def seed(self, seed: Seed) -> None:
        """Makes the next episode the first of `seed`."""
        if isinstance(seed, np.random.RandomState):
            self._random, self._seed = seed, self._draw(seed)
        else:
            self._seed = check_seed(seed)
            self._random = np.random.RandomState([self._seed % 2**32, 1])  # unlike any that a wrapper seeds
        self._number, self._undisturbed = 0, copy.deepcopy(self._random)

    @staticmethod
    def _draw(random: np.random.RandomState) -> int:
        return int(random.randint(TUNING.start, TUNING.stop, dtype=np.int64))

    def initialize_episode(self, physics: Physics) -> None:
        self._status = OK  # dm_control has cleared the last episode, so a refusal must not let it go on
        guard = self._check_model(physics)
        if self._draw(self._random) != self._draw(self._undisturbed):  # someone has reseeded `random`
            self.seed(self._random)
        self.simulation.engine = MujocoEngine(physics.model.ptr, physics.data.ptr)
        self.simulation.reset(self._seed, self._number)
        guard.accept()  # the episode's own plant
        self._number, self._status = self._number + 1, FLYING
        self._colour(physics)

    def before_step(self, action: Any, physics: Physics) -> None:
        simulation = self.simulation
        if self._status != FLYING:
            raise InputError("the episode has ended; reset the environment")
        guard = self._check_model(physics)
        if simulation.prepares:
            simulation.before_step()
        if simulation.follows:
            guard.accept()
        _before_step(
            *simulation.arrays, simulation.engine.handle.buffer, simulation.mode, simulation.task_action(action)
        )

    def after_step(self, physics: Physics) -> None:
        simulation = self.simulation
        self._status = simulation.after_step(_after_step(*simulation.arrays, simulation.engine.handle.buffer))
        self._colour(physics)

    def get_observation(self, physics: Physics) -> dict[str, Floats]:
        if physics.disturbed:
            physics.disturbed = False
            self.simulation.look()
        return collections.OrderedDict(self.simulation.observation())  # dm_control sorts a plain dict to flatten it

    def get_reward(self, physics: Physics) -> float:
        return self.simulation.reward

    def get_termination(self, physics: Physics) -> float | None:
        """The time limit is truncation, with discount 1. A crash is termination, with 0."""
        return None if self._status == FLYING else float(self._status == OK)

    def action_spec(self, physics: Physics) -> specs.BoundedArray:
        ones = np.ones(self.simulation.action_size)
        return specs.BoundedArray(ones.shape, float, -ones, ones, name=self.simulation.action_name)

    def _check_model(self, physics: Physics) -> ModelGuard:
        self._guard = self._guard or ModelGuard(physics.model.ptr)
        self._guard.check(physics.model.ptr)
        return self._guard

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_guard": None}  # it holds addresses

    def _colour(self, physics: Physics) -> None:
        if self.visualize_reward:
            colours, blend = physics.named.model.mat_rgba, np.clip(self.get_reward(physics), 0.0, 1.0) ** 4
            for name in _REWARD_MATERIALS:
                colours[name] = blend * colours[f"{name}_highlight"] + (1 - blend) * colours[f"{name}_default"]


def load(
    task: TaskLike,
    seed: Seed = None,
    overrides: Overrides | None = None,
    *,
    time_limit: float | None = None,
    flat_observation: bool = False,
    visualize_reward: bool = False,
) -> control.Environment:
    """A task as a `dm_control.rl.control.Environment`.

    Args:
        task: a task's name, or a TOML file.
        seed: decides every episode; a fresh one unless given.
        overrides: task fields to change, by dotted name.
        time_limit: replaces the task's duration. Infinity stands for the longest that is allowed, an hour.
        flat_observation: gives one array, under the key "observations".
        visualize_reward: colours the scene by the reward.
    """
    if time_limit is not None:
        overrides = {**(overrides or {}), "duration": spec.MAX_DURATION if time_limit == np.inf else time_limit}
    resolved = load_task(task, overrides)
    physics = Physics.of(resolved)
    quadrotor = QuadrotorTask(resolved, physics, seed)
    quadrotor.visualize_reward = visualize_reward
    # The task keeps the time limit, so that a crash on the last step is still a crash.
    return control.Environment(
        physics, quadrotor, n_sub_steps=resolved.substeps, flat_observation=flat_observation, legacy_step=False
    )
