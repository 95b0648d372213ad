"""A task as pure functions on JAX arrays: the same step as the Kane engine's, traced."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mjquad.errors import InputError, missing_extra, unknown

try:
    import jax
    import jax.numpy as jnp
except ModuleNotFoundError:
    raise missing_extra("load_jax", "jax") from None

from mjquad.compiled.boxed import SignedWord, unboxed
from mjquad.compiled.maths import where
from mjquad.compiled.records import assign
from mjquad.compiled.vectors import STOPPED, Inertia, resized
from mjquad.envs.jax_hooks import JaxHooks, on_host
from mjquad.envs.jax_records import Columns, Leaves, Packing, box, in_any, stacked
from mjquad.envs.jax_sensors import Sensed, sense
from mjquad.envs.jax_sharing import with_sharing
from mjquad.kane.engine import INTEGRATORS, take_up
from mjquad.physics.state import CRASHED, DIVERGED, FLYING, OK, SYMMETRIC, Plant
from mjquad.sim import step as stages
from mjquad.sim.compiled_task import FlightParams, compile_task
from mjquad.sim.draws import draw_keys
from mjquad.sim.engines import check_engine
from mjquad.sim.extensions import ADDED, Shapes, end_to_end, further, remembered, slices_of
from mjquad.sim.raw_sensors import ADVANCE, ESTIMATED, SKIP, START, TRUTH, reading_places
from mjquad.sim.step import Delayed, Episode
from mjquad.sim.true_state import TrueState, place_of, state_places
from mjquad.tasks.action_modes import ACTION_MODES
from mjquad.tasks.avionics import Estimate, Report
from mjquad.tasks.catalogue import Overrides, TaskLike, load_task
from mjquad.tasks.hooks import LOADS
from mjquad.tasks.pieces import target_at
from mjquad.tasks.references import Target
from mjquad.tasks.seeds import check_seed
from mjquad.tasks.spec import Task

_MOTION = ("position", "velocity", "orientation", "angular_velocity", "rotor_speed", "swing", "swing_rate")
_HARDEST_FALL = 1000.0  # m/s²: with less, a vehicle that is judged clear of ground effect stays so for the step
_STATUS = place_of("status")


class EnvState(NamedTuple):
    """A pytree, which `JaxEnv.read` and `JaxEnv.replace` give names to."""

    episode: Leaves  # and its delay buffer
    constants: tuple[jax.Array, ...]  # those that the episode drew
    targets: jax.Array  # its own reference, if it has one
    past: jax.Array | None  # for the history
    sensed: Sensed | None = None  # with raw sensors


class _Flight:
    """A state as generic records, while a function of it is traced."""

    def __init__(self, env: "JaxEnv", state: EnvState, buffer: Any = None) -> None:
        compiled, self.state = env.compiled, state
        self.buffer = env.packing.unpack(state.episode) if buffer is None else buffer
        self.episode, self.delays = Episode(self.buffer), self.buffer[Episode.size :].reshape(-1, Delayed.size)
        self.params = compiled.params
        if state.constants:
            assign(params := FlightParams.generic(), compiled.params)
            for place, value in zip(compiled.places, state.constants, strict=True):
                params.buffer[place] = box(value)
            self.params = params
        self._targets: Any = Columns(state.targets if compiled.stride else compiled.targets)

    def target(self, ahead: Any = 0) -> Target:
        return target_at(self.params.table, self._targets, 0, self.episode.step + ahead, Target.generic())


class JaxEnv:
    """One environment; `jax.vmap` makes a batch of it. It computes in float64 if JAX has that turned on.

    Attributes:
        observation_slices: where each named observation lies in the flat one.
    """

    def __init__(self, task: Task) -> None:
        check_engine("kane", task)
        self.task, self.compiled, self.dt, self.max_episode_steps = task, compile_task(task), task.dt, task.steps
        self._mode, self.action_size = ACTION_MODES.index(task.action_mode), task.action_size(task.action_mode)
        self._places, self._hooks, self._loops = state_places(task), JaxHooks(task), dict[bool, set[int]]()
        self.packing = Packing([Episode, *[Delayed] * self.compiled.delay_rows])
        self._settle()
        self._compiled_reset = jax.jit(self._reset)
        # A gradient is twice as quick if it computes the step again than if it stores all that the step went through.
        self._compiled_step = jax.jit(jax.checkpoint(functools.partial(with_sharing, self._step)))
        self.observation_slices = slices_of(self.observation_shapes())
        self.observation_size = max(each.stop for each in self.observation_slices.values())

    def _settle(self) -> None:
        """Finds the elements of an episode that must be carried: those that a seed, a step or `replace` can change."""
        packing, settable = self.packing, [name for name in (*_MOTION, *Plant.fields) if name in self._places]
        places = [self._places[name] for name in settable] + [place_of("world", "plant", "inverse_inertia")]

        def trace(seed: tuple[jax.Array, jax.Array]) -> None:
            flight = self._begin(seed)
            packing.carried = {place for each in places for place in np.arange(Episode.size)[each].ravel().tolist()}
            flight.buffer[:] = packing.unpack(packing.pack(flight.buffer), flight.buffer)
            self._look(flight)
            action = jnp.zeros(self.action_size)
            packing.carried |= packing.written_by(
                lambda it: self._advance(_Flight(self, flight.state, it), action), flight.buffer
            )
            packing.carried |= {place for place, value in enumerate(flight.buffer) if hasattr(value, "library")}
            packing.constants = np.array(
                [0.0 if hasattr(value, "library") else value for value in flight.buffer], object
            )

        jax.eval_shape(trace, (np.uint32(0), np.uint32(0)))

    def observation_shapes(self) -> Shapes:
        """Of each named observation, in the order of the flat one."""
        options, sensed = self.task.observation, self.compiled.named(np.zeros(self.compiled.flat_index.max() + 1))
        action = np.zeros(self.action_size)
        past = remembered(options, None, np.zeros(len(self.compiled.flat_index)), action)
        extras = self._readings(np.zeros(Report.size)) | further(options, np.zeros((options.preview, 3)), action, past)
        return {name: values.shape for name, values in (sensed | extras).items()} | self._hooks.observed

    def reset(self, seed: Any) -> tuple[EnvState, jax.Array]:
        """The state and the observation that `mjquad.run` starts from with this seed.

        A JAX random key may stand for the seed. It gives one that is never used for evaluation.
        """
        if not isinstance(seed, jax.Array):
            word = SignedWord.of(check_seed(seed), jnp)
        elif jnp.issubdtype(seed.dtype, jax.dtypes.prng_key) or (seed.shape, seed.dtype) == ((2,), jnp.uint32):
            high, low = jax.random.bits(seed, (2,), jnp.uint32)
            word = SignedWord(high >> 3 | 1, low, jnp)
        elif seed.shape or not jnp.issubdtype(seed.dtype, jnp.integer):
            raise InputError(f"a seed is one whole number, not {seed.dtype}{list(seed.shape)}; jax.vmap makes a batch")
        else:
            word = SignedWord.of(seed, jnp)
        return self._compiled_reset((word.high, word.low))

    def _reset(self, seed: tuple[jax.Array, jax.Array]) -> tuple[EnvState, jax.Array]:
        self._look(flight := self._begin(seed))
        return self._finish(flight, None)

    def _begin(self, seed: tuple[jax.Array, jax.Array]) -> _Flight:
        compiled, constants, targets = self.compiled, (), jnp.zeros(0)
        if self.task.varies:
            values, targets = on_host(self._draw, [compiled.places.shape, (compiled.stride, compiled.width)], *seed)
            constants = tuple(values)
        flight = _Flight(self, EnvState({}, constants, targets, None))
        flight.episode.seed, flight.episode.step = box(seed), 0
        with np.errstate(over="ignore"):
            stages.draw(flight.params, flight.target(), flight.episode)
        flight.episode.seed = 0
        return flight

    def _draw(self, batch: tuple[int, ...], high: Any, low: Any) -> list[Any]:
        seeds = np.ravel(high.astype(np.int64) << 32 | low)
        keys = draw_keys(self.task, seeds, 0 * seeds)
        return [
            part.reshape(*batch, *part.shape[1:]) for part in self.compiled.derive(self.compiled.draw(keys), keys)[:2]
        ]

    def _look(self, flight: _Flight) -> None:
        """Takes up a state that was set from outside, as if it had lasted for as long as any delay."""
        take_up(flight.params.kane, flight.episode.world)
        self._integrate(flight, 0)
        with np.errstate(over="ignore"):
            stages.sense_first(flight.params, flight.target(), flight.episode, flight.delays)
        self._filter(flight, START)

    def _filter(self, flight: _Flight, job: Any) -> None:
        """Runs any raw sensors. An estimate has the gradient of the truth."""
        if not self.task.raw_sensors:
            return
        state, episode, key = flight.state, flight.episode, SignedWord.of(flight.episode.sensor_key, jnp)
        counters = (key.high, key.low), unboxed(episode.step), unboxed(job)
        sensed = sense(self.compiled, state.sensed, stacked(flight.buffer[TRUTH]), *counters, state.constants)
        flight.state = state._replace(sensed=sensed)
        if self.task.filtered:
            truth = jnp.concatenate([stacked(getattr(episode.world.state, name)) for name in Estimate.fields])
            estimate = sensed.report[: Estimate.size] + (truth - jax.lax.stop_gradient(truth))
            flight.buffer[ESTIMATED] = list(map(box, estimate))

    def _readings(self, report: Any) -> dict[str, Any]:
        return {name: report[place] for name, place in reading_places(self.task).items()}

    def _integrate(self, flight: _Flight, steps: int) -> None:
        """Ground effect is a network, so it runs only in steps in which some environment is near the ground."""
        model, state, advance = flight.params.kane, flight.episode.world.state, INTEGRATORS[self.task.integrator]

        def branch(grounded: bool) -> Callable[[], Leaves]:
            own = model.copy()
            own.ground.law *= grounded

            def substep(buffer: Any) -> None:
                advance(own, Episode(buffer).world, 1, False)

            def run() -> Leaves:
                buffer = flight.buffer.copy()
                if steps:
                    self._loops[grounded] = self._loops.get(grounded) or self.packing.written_by(substep, buffer)
                    self.packing.repeat(steps, substep, buffer, self._loops[grounded])
                advance(own, Episode(buffer).world, 0)
                return self.packing.pack(buffer, world)

            return run

        world = _changing(self.task)
        if not model.ground.law:
            leaves = branch(False)()
        else:
            margin = self.dt * (abs(state.velocity.z) + 0.5 * _HARDEST_FALL * self.dt)
            near = where(flight.episode.status == FLYING, state.position.z - margin < model.ground.ceiling, False)
            leaves = jax.lax.cond(
                in_any(unboxed(near)), jax.checkpoint(branch(True)), functools.partial(with_sharing, branch(False))
            )
        flight.buffer[:] = self.packing.unpack(leaves, flight.buffer)

    def _advance(self, flight: _Flight, action: jax.Array) -> None:
        hooks, episode, params, target = self.task.hooks, flight.episode, flight.params, flight.target(1)
        for name in (name for name in LOADS if getattr(hooks, name)):
            flight.buffer[ADDED[name]] = list(map(box, self._hooks.returned(name, self._truth(flight), (3,))))
        episode.action = resized(map(box, action), STOPPED)
        with np.errstate(over="ignore"):
            stages.before_physics(params, target, episode, flight.delays, 0, self._mode)
            self._integrate(flight, params.substeps)
            stages.after_physics(params, target, episode, flight.delays, 0, 0)
        flight.delays[:] = np.roll(flight.delays, -1, axis=0)  # so that the next tick is 0 again
        self._filter(flight, where(episode.status == DIVERGED, SKIP, ADVANCE))
        if hooks.terminate:
            ended = where(
                episode.status <= OK, box(self._hooks.returned("terminate", self._truth(flight), ())) != 0.0, False
            )
            episode.status, episode.reward = where(ended, CRASHED, episode.status), where(ended, 0.0, episode.reward)
        if hooks.reward:
            own = box(self._hooks.returned("reward", self._truth(flight), ()))
            episode.reward = where(episode.status == DIVERGED, 0.0, own)

    def step(self, state: EnvState, action: Any) -> tuple[EnvState, jax.Array, jax.Array, jax.Array]:
        """The next state, its observation, the reward, and whether the episode has ended.

        The action is in [−1, 1], and is clipped. An episode that has ended stays as it is, and earns nothing.
        """
        action = jnp.asarray(action, float)
        if action.shape != (self.action_size,) or state.episode[_STATUS].shape:
            raise InputError(
                f"step takes one state and an action of shape ({self.action_size},), not {action.shape}; jax.vmap makes"
                " a batch"
            )
        return self._compiled_step(state, action)

    def _step(self, state: EnvState, action: jax.Array) -> tuple[EnvState, jax.Array, jax.Array, jax.Array]:
        flying = state.episode[_STATUS] == FLYING
        self._advance(flight := _Flight(self, state), action)
        reward = jnp.where(flying, stacked(flight.episode.reward), 0.0)
        leaves = jax.tree.map(functools.partial(_either, flying), self.packing.pack(flight.buffer), state.episode)
        sensed = jax.tree.map(functools.partial(_either, flying), flight.state.sensed, state.sensed)
        state = state._replace(episode=leaves, sensed=sensed)
        state, observation = self._finish(_Flight(self, state), state.past, flying)
        return state, observation, reward, state.episode[_STATUS] != FLYING

    def _finish(self, flight: _Flight, past: Any, moved: Any = None) -> tuple[EnvState, jax.Array]:
        options, truth = self.task.observation, self._truth(flight)
        flat, preview = stacked(flight.episode.observation.buffer[self.compiled.flat_index]), None
        if options.history:
            latest = remembered(options, past, flat, truth["action"], jnp)
            past = latest if past is None else jnp.where(moved, latest, past)
        if options.preview:
            ahead = flight.target(box(jnp.asarray(options.preview_offsets(self.dt), jnp.int32))).position
            preview = jnp.stack([jnp.broadcast_to(unboxed(axis), options.preview) for axis in ahead], -1)
        extras = self._readings(flight.state.sensed.report) if flight.state.sensed else {}
        extras |= further(options, preview, truth["action"], past)
        if self._hooks.observed:
            own = self._hooks.returned("observe", truth, self._hooks.observed)
            extras |= {name: own[name] for name in self._hooks.observed}
        return flight.state._replace(episode=self.packing.pack(flight.buffer), past=past), end_to_end(flat, extras, jnp)

    def _truth(self, flight: _Flight) -> TrueState:
        buffer = flight.buffer.copy()
        floats, integers = lambda at: stacked(buffer[at]), lambda name: jnp.asarray(unboxed(buffer[place_of(name)]))
        return TrueState(self._places, self.task.control_rate, floats, integers)

    def __reduce__(self) -> tuple[Any, ...]:
        return JaxEnv, (self.task,)

    def read(self, state: EnvState) -> dict[str, jax.Array]:
        """The true state and plant by name, as hooks are given them. `state` may be a batch."""
        if state.episode[_STATUS].ndim:
            return jax.vmap(self.read)(state)
        return dict(self._truth(_Flight(self, state)))

    def replace(self, state: EnvState, **values: Any) -> tuple[EnvState, jax.Array]:
        """The state with these parts of its motion or its plant changed, and its observation. It has gradients."""
        flight, settable = _Flight(self, state), [name for name in (*_MOTION, *Plant.fields) if name in self._places]
        for name, value in values.items():
            if name not in settable:
                raise unknown("part of the state", name, settable)
            places, value = np.arange(Episode.size)[self._places[name]], jnp.asarray(value, float)
            if value.shape != places.shape:
                raise InputError(f"{name} should have shape {places.shape}; got {value.shape}")
            value = (
                0.5 * (value + value.T)
                if name == "inertia"
                else value / jnp.linalg.norm(value)
                if name == "orientation"
                else value
            )
            for place, element in zip(places.ravel(), value.ravel(), strict=True):
                flight.buffer[place] = box(element)
            if name == "inertia":
                flight.episode.world.plant.inverse_inertia = Inertia(*map(box, jnp.linalg.inv(value)[SYMMETRIC]))
        self._look(flight)
        return self._finish(flight, None)


def _either(flying: jax.Array, new: jax.Array, old: jax.Array) -> jax.Array:
    return old if new is old else jnp.where(flying, new, old)


def _changing(task: Task) -> list[int]:
    """The places that the engine writes."""
    motion = ["position", "velocity", "orientation", "angular_velocity", "accelerometer"]
    slung = ["payload_position", "payload_velocity", "swing", "swing_rate", "tension"]
    places = [place_of("world", "state", name) for name in motion + slung * bool(task.payload)]
    own = ["angular_acceleration", *["fault", "cable", "cable_rate", "cable_acceleration"] * bool(task.payload)]
    places += [state_places(task)["rotor_speed"], *(place_of("world", name) for name in own)]
    return [place for each in places for place in np.arange(Episode.size)[each].ravel().tolist()]


def load_jax(task: TaskLike, overrides: Overrides | None = None) -> JaxEnv:
    """A task that the Kane engine can fly, as pure functions for `jax.jit`, `jax.vmap` and `jax.grad`.

        state, observation = env.reset(seed)
        state, observation, reward, done = env.step(state, action)

    Args:
        task: a task's name, or a TOML file.
        overrides: task fields to change, by dotted name.
    """
    return JaxEnv(load_task(task, overrides))
