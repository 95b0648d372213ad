"""A policy that was trained in an environment, as a controller class for `run`, the leaderboard and the viewer."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np

from mjquad.compiled.records import Floats
from mjquad.control.actions import to_output
from mjquad.control.nominal import nominal_of
from mjquad.control.user import Info
from mjquad.envs.carrying import simulation_of
from mjquad.errors import InputError
from mjquad.model.mixer import finite_numbers
from mjquad.sim.extensions import Shapes, end_to_end, further, remembered
from mjquad.tasks.action_modes import ACTION_MODES, InnerLoop
from mjquad.tasks.aiding import Readings
from mjquad.tasks.hooks import Hooks
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task

_CHANGING = (
    *(getattr(gymnasium, name) for name in ("ObservationWrapper", "ActionWrapper")),
    *(getattr(gymnasium.vector, name) for name in ("VectorObservationWrapper", "VectorActionWrapper")),
)


class TrainedController:
    """Builds the environment's observation from a controller's, and scales the action back to physical units.

    A task with a quicker control rate has each action held for the environment's control period.
    """

    action: str
    policy: Callable[[Any], Any]
    trained_on: Task
    shapes: Shapes
    dtype: str
    flat: bool

    def __init__(self, info: Info) -> None:
        trained_on, task = self.trained_on, info._task
        assert task
        self._info, self._every = info, round(trained_on.dt / info.dt)
        if not np.isclose(self._every * info.dt, trained_on.dt):
            raise InputError(
                f"the policy was trained at {trained_on.control_rate:g} Hz, and {task.name} runs at"
                f" {task.control_rate:g}; set control_rate={trained_on.control_rate:g} in overrides"
            )
        self._size, self.inner_loop = trained_on.action_size(self.action), dict(trained_on.inner_loop)
        for name, own in task.inner_loop:  # where training drew a setting, one that this task gives may stand
            low, high = trained_on.ranges.get(f"inner_loop.{name}", (np.inf, np.inf))
            self.inner_loop[name] = own if own is not None and low <= own <= high else self.inner_loop[name]
        self._middle, self._span = np.zeros(self._size), np.ones(self._size)
        if self.action != "rotors":
            nominal = nominal_of(task.with_values({"inner_loop": InnerLoop(**self.inner_loop)}))
            middle, most = (to_output(nominal, ACTION_MODES.index(self.action), [end] * 4) for end in (0.0, 1.0))  # type: ignore[arg-type]
            self._middle, self._span = np.array(middle), np.array(most - middle)
        self._ahead = trained_on.dt * trained_on.observation.preview_offsets(trained_on.dt)
        self._calls, self._last, self._past = 0, np.zeros(self._size), None

    def __call__(self, observation: Mapping[str, Floats]) -> Floats:
        if self._calls % self._every == 0:
            returned = type(self).policy(self._observe(observation))
            if isinstance(returned, tuple) and len(returned) == 2:  # Stable-Baselines3's predict adds its state
                returned = returned[0]
            returned = returned.detach().cpu() if hasattr(returned, "detach") else returned
            self._last = finite_numbers(np.squeeze(returned), self._size, "the policy's action").clip(-1.0, 1.0)
        self._calls += 1
        return self._middle + self._span * self._last

    def _observe(self, observation: Mapping[str, Floats]) -> Any:
        options, sensed = self.trained_on.observation, (name for name in self.shapes if name in Observation.fields)
        named = {name: self._given(observation, name) for name in sensed}
        flat = np.concatenate([np.ravel(values) for values in named.values()])
        self._past = remembered(options, self._past, flat, self._last)
        preview = self._info.reference(self._calls * self._info.dt + self._ahead).position if options.preview else None
        made = further(options, preview, self._last, self._past)
        others = (name for name in self.shapes if name not in named)
        extras = {name: made[name] if name in made else self._given(observation, name) for name in others}
        return end_to_end(flat, extras).astype(self.dtype) if self.flat else named | extras

    def _given(self, observation: Mapping[str, Floats], name: str) -> Floats:
        shape = self.shapes[name]
        if name not in observation or np.shape(observation[name]) != shape:
            own = name in Observation.fields or name in Readings.fields
            cure = "fly it on tasks like its own" if own else "give hooks.observe in overrides"
            raise InputError(
                f"the policy was trained on {name}, of shape {shape}, which this task does not give; {cure}"
            )
        return observation[name]


def as_controller(policy: Any, like: Any, name: str = "policy") -> type[TrainedController]:
    """A controller class that flies `policy` with the observation and the action's scaling of its environment.

    Args:
        policy: takes one observation, with no batch axis, to one action in [−1, 1]. Or a Stable-Baselines3 model.
        like: the environment that it was trained in: single, a batch, `sb3_vec_env` with any `VecNormalize`, or JAX.
        name: for runs and tables.
    """
    normaliser = policy.get_vec_normalize_env() if hasattr(policy, "get_vec_normalize_env") else None
    if hasattr(policy, "predict"):
        policy = functools.partial(getattr(policy, "policy", policy).predict, deterministic=True)
    if not callable(policy):
        raise InputError(f"as_controller takes a function from an observation to an action, not {policy!r:.80}")
    wrapper = like
    while wrapper is not None:
        if hasattr(type(wrapper), "normalize_obs"):
            normaliser = wrapper
        elif isinstance(wrapper, _CHANGING) or hasattr(wrapper, "stacked_obs"):
            raise InputError(
                f"{type(wrapper).__name__} changes observations or actions; do that in the policy, and pass the"
                " environment without it"
            )
        like, inner = wrapper, getattr(wrapper, "__dict__", {})
        wrapper = inner.get("venv") or inner.get("env") or inner.get("envs", [None])[0]
    policy = _normalising(normaliser, policy) if normaliser and normaliser.norm_obs else policy
    source = like if hasattr(like, "observation_shapes") else simulation_of(like)
    if getattr(source, "action_name", None) == "gains":
        raise InputError("the actions of a gain-tuning environment are gains, and as_controller flies only commands")
    task, shapes = source.task, source.observation_shapes()
    flat = not hasattr(like, "observation_spec") or "observations" in like.observation_spec()
    fields = {"action": task.action_mode, "shapes": shapes, "flat": flat}
    fields |= {"trained_on": task.with_values({"hooks": Hooks()}), "dtype": getattr(source, "dtype", "float64")}
    return type(name, (TrainedController,), fields | {"policy": staticmethod(policy)})


def _normalising(wrapper: Any, policy: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The policy behind a `VecNormalize`, with its statistics as they are now."""
    mean, deviation, most = (
        wrapper.obs_rms.mean.copy(),
        np.sqrt(wrapper.obs_rms.var + wrapper.epsilon),
        wrapper.clip_obs,
    )
    return lambda observation: policy(((observation - mean) / deviation).clip(-most, most).astype(np.float32))
