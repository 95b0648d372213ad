"""What a player plays: a saved run, or a flight that is flown as it is watched. Both show as a `Run`."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mjquad.compiled.records import Floats
from mjquad.control.controller import Controller, load_controller
from mjquad.physics.mujoco.engine import MujocoEngine
from mjquad.sim.flight import Flight
from mjquad.sim.run import Run
from mjquad.tasks.hooks import Hooks
from mjquad.tasks.spec import Task
from mjquad.viewer.failures import describe


class Push(NamedTuple):
    """The mouse's force on a body: (3,) in the world frame, N."""

    body: str
    force: Floats


class Track:
    """A finished flight, shown under `name`."""

    pushable = False
    pushed = False
    error = ""  # the file, line and exception that stopped its controller or a hook, if any

    def __init__(self, run: Run, name: str) -> None:
        self.name = name
        self._run: Run | None = run

    @property
    def run(self) -> Run:
        """The flight so far."""
        assert self._run is not None
        return self._run

    @property
    def head(self) -> int:
        """The last control step that there is to show."""
        return len(self.run.time) - 1

    @property
    def done(self) -> bool:
        """Whether the flight has ended."""
        return True

    def play(self, start: int, stop: int, push: Push | None = None) -> None:
        """Makes the steps up to `stop` ready, with `push` acting from `start`."""

    def reset(self) -> None:
        """Starts again without the pushes, and with the files of the controller and the hooks as they are now."""

    def close(self) -> None:
        """Lets the controller of an unfinished flight clean up."""

    @property
    def status(self) -> str:
        """The run's status, or "failed" if its controller or a hook raised an exception."""
        return "failed" if self.error or self.run.status == "error" else self.run.status

    def outcome(self, step: int) -> str:
        """How it ended, once `step` has reached that."""
        if not self.done or step < self.head:
            return ""
        ending = "stopped" if self.status == "flying" else self.status
        score = min(0.0, self.run.score) if self.error else self.run.score
        return f"{ending}, score {score:z.0f}" + (" (pushed)" if self.pushed else "")

    def reason(self, step: int) -> str:
        """Why it ended early, once `step` has reached that."""
        return (self.error or self.run.reason) if self.outcome(step) else ""


class _Placeholder:
    """Stands in for a flight that cannot be loaded or started, so that there is a first frame to show."""

    action = "rotors"

    def __init__(self, info: object) -> None: ...

    def __call__(self, observation: object) -> None: ...


class LiveTrack(Track):
    """A flight that is simulated as it is watched. An exception in its controller or a hook stops only this track."""

    loaded = False  # whether `load`, which is called at each reset, last gave a controller

    def __init__(
        self, name: str, load: Callable[[], Controller], task: Task, seed: int = 0, engine: str = "mujoco"
    ) -> None:
        unhooked = load_controller(_Placeholder, task.with_values({"hooks": Hooks()}))
        self._load, self._start = load, functools.partial(Flight, seed=seed, engine=engine)
        self.flight = self._placeholder = self._start(unhooked)
        super().__init__(self.flight.result(), name)
        self._pushes: list[tuple[int, int, Push]] = []
        self.pushable = isinstance(self.flight.simulation.engine, MujocoEngine)
        self.reset()

    @property
    def run(self) -> Run:
        """The flight so far, built only when asked for, as that takes time in proportion to its length."""
        self._run = self._run or self.flight.result()
        return self._run

    @property
    def head(self) -> int:
        """The last control step that has been flown."""
        return super().head if self.done else self.flight.simulation.episode.step

    @property
    def done(self) -> bool:
        """Whether the flight has ended, or its controller has failed."""
        return bool(self.error) or self.flight.done

    def play(self, start: int, stop: int, push: Push | None = None) -> None:
        """Flies up to step `stop`. A push at a step that was already flown rewinds the flight to `start`."""
        if push and self.pushable and start < stop and not (self.done and start >= self.head):
            if start < self.head:
                self._rewind(start)
            self._pushes.append((start, stop, push))
            self.pushed = True
            self._fly(stop, push)
        elif stop > self.head and not self.done:
            self._fly(stop)

    def reset(self) -> None:
        """Loads the controller and the hooks again, and restarts without the pushes."""
        self._clear()
        self.loaded = self.pushed = False
        with self._catching():
            self._controller, self.loaded = self._load(), True
            self._rewind(0)

    def close(self) -> None:
        """Calls the controller's `close`, unless the end of its flight has."""
        with self._catching():
            self.flight.close()

    def _clear(self) -> None:
        self.close()
        self.flight, self.error = self._placeholder, ""

    def _rewind(self, step: int) -> None:
        """A controller cannot be stepped backwards, so the flight is flown again, with the pushes that it had."""
        self._pushes = [(start, min(stop, step), push) for start, stop, push in self._pushes if start < step]
        self._clear()
        with self._catching():
            self.flight = self._start(self._controller)
        for start, stop, push in self._pushes:
            self._fly(start)
            self._fly(stop, push)
        self._fly(step)

    def _fly(self, stop: int, push: Push | None = None) -> None:
        if self.error:
            return
        if isinstance(engine := self.flight.simulation.engine, MujocoEngine):
            engine.data.xfrc_applied[:] = 0.0
            if push:
                engine.data.body(push.body).xfrc_applied[:3] = push.force
        with self._catching():
            self.flight.advance(stop - self.flight.simulation.episode.step)

    @contextlib.contextmanager
    def _catching(self) -> Iterator[None]:
        """Around anything that runs the user's code, and so changes the flight."""
        try:
            yield
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # sys.exit() in a controller must not end the viewer either
            self.error = describe(error, self.flight.controller.source)
        finally:
            self._run = None
