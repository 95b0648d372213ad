"""A task as one Gymnasium environment: `gymnasium.make("mjquad/hover-v0")`."""

import functools
from typing import Any

import gymnasium

from mjquad.compiled.records import Floats
from mjquad.envs import spaces
from mjquad.envs.gymnasium_common import Timed, check_options, let_text_through
from mjquad.errors import unknown
from mjquad.physics.state import FLYING, OK, Engine
from mjquad.sim.engines import make_engine
from mjquad.sim.extensions import slices_of
from mjquad.sim.flight_log import drawn_by
from mjquad.sim.simulation import Simulation
from mjquad.sim.true_state import TrueState
from mjquad.tasks.catalogue import Overrides, TaskLike, load_task
from mjquad.tasks.seeds import check_seed


class QuadrotorEnv(Timed, gymnasium.Env[Floats, Any]):
    """`reset(seed=s)` starts the episode that `mjquad.run` flies with seed s; each plain `reset` starts a new one.

    The time limit is truncation. Any other ending is termination, which `info["status"]` names and `info["reason"]`
    explains.

    Attributes:
        task: the resolved task.
        observation_slices: where each named observation lies in the flat one.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 100}

    def __init__(
        self,
        task: TaskLike,
        engine: str = "mujoco",
        overrides: Overrides | None = None,
        render_mode: str | None = None,
        camera: str = "tracking",
        width: int = 640,
        height: int = 480,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render_mode", render_mode, self.metadata["render_modes"])
        self.task = load_task(task, overrides)
        self.simulation = self._simulate(make_engine(engine, self.task))
        self.metadata = self.metadata | {"render_fps": self.task.control_rate}  # one frame a step
        self.render_mode, self._view = render_mode, (height, width, camera)
        self.observation_slices = slices_of(self.simulation.observation_shapes())
        self.observation_space = spaces.observation_space(len(self.simulation.flat_observation()))
        self.action_space = spaces.action_space(self.simulation.action_size)
        self._seed, self._number = check_seed(None), 0

    def _simulate(self, engine: Engine) -> Simulation:
        return Simulation(self.task, engine)

    @property
    def state(self) -> TrueState:
        """The true state and plant by name, as hooks are given them."""
        return self.simulation.true_state()

    @property
    def drawn(self) -> dict[str, Any]:
        """What this episode's seed chose, as in `Run.drawn`."""
        return drawn_by(self.simulation)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        check_options(options)
        if seed is not None:
            seed = self._seed = check_seed(seed)
            self._number = 0
        super().reset(seed=seed)
        self.simulation.reset(self._seed, self._number)
        self._number += 1
        return self.simulation.flat_observation(), {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        simulation = self.simulation
        status = simulation.step(action)
        info = {} if status == FLYING else self._ending()
        return simulation.flat_observation(), simulation.reward, status > OK, status == OK, info

    def _ending(self) -> dict[str, Any]:
        let_text_through()
        ending = {"status": self.simulation.status.name.lower(), "reason": self.simulation.reason}
        return {key: text for key, text in ending.items() if text}

    def render(self) -> Any:
        return self._camera.photograph(self.simulation, *self._view) if self.render_mode else None

    @functools.cached_property
    def _camera(self) -> Any:
        from mjquad.envs.control_suite import Physics

        return Physics.of(self.task)

    def close(self) -> None:
        if camera := vars(self).pop("_camera", None):
            camera.free()
