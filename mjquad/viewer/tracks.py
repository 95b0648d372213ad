"""What a player plays: a saved run, or a flight that is flown as it is watched. Both show as a `Run`."""

from typing import NamedTuple

from mjquad.compiled.records import Floats
from mjquad.envs.flight import Flight
from mjquad.physics.mujoco_engine import MujocoEngine
from mjquad.tasks.run import Run


class Push(NamedTuple):
    """The mouse's force on a body, N."""

    body: str
    force: Floats


class Track:
    """A flight that is over."""

    pushable = False
    pushed = False

    def __init__(self, run: Run) -> None:
        self._run: Run | None = run

    @property
    def run(self) -> Run:
        assert self._run is not None
        return self._run

    @property
    def head(self) -> int:
        """The last control step that there is to show."""
        return len(self.run.time) - 1

    @property
    def done(self) -> bool:
        return True

    def play(self, start: int, stop: int, push: Push | None = None) -> None:
        """Makes the steps up to `stop` ready, with `push` acting from `start`."""

    def reset(self) -> None:
        """Forgets every push."""

    def outcome(self, step: int) -> str:
        """How it ended, once `step` has reached that."""
        if not self.done or step < self.head:
            return ""
        ending = "stopped" if self.run.status == "flying" else self.run.status
        return f"{ending}, score {self.run.score:.0f}" + " (pushed)" * self.pushed


class LiveTrack(Track):
    """A flight that goes no further than it has been watched."""

    def __init__(self, flight: Flight) -> None:
        super().__init__(flight.result())
        self._flight, engine = flight, flight.simulation.engine
        self._data = engine.data if isinstance(engine, MujocoEngine) else None
        self._pushes: list[tuple[int, int, Push]] = []
        self.pushable = self._data is not None

    @property
    def run(self) -> Run:
        """Made only when it is looked at, as that takes time in proportion to the flight so far."""
        self._run = self._run or self._flight.result()
        return self._run

    @property
    def head(self) -> int:
        return super().head if self.done else self._flight.simulation.episode.step

    @property
    def done(self) -> bool:
        return self._flight.done

    def play(self, start: int, stop: int, push: Push | None = None) -> None:
        if push and self.pushable and start < stop and not (self.done and start >= self.head):
            if start < self.head:
                self._rewind(start)
            self._pushes.append((start, stop, push))
            self.pushed = True
            self._fly(stop, push)
        elif stop > self.head and not self.done:
            self._fly(stop)

    def reset(self) -> None:
        self._rewind(0)
        self.pushed = False

    def _rewind(self, step: int) -> None:
        """A controller cannot be stepped backwards, so the flight is flown again, with the pushes that it had."""
        self._pushes = [(start, min(stop, step), push) for start, stop, push in self._pushes if start < step]
        self._flight.reset()
        for start, stop, push in self._pushes:
            self._fly(start)
            self._fly(stop, push)
        self._fly(step)

    def _fly(self, stop: int, push: Push | None = None) -> None:
        if self._data is not None:
            self._data.xfrc_applied[:] = 0.0
            if push:
                self._data.body(push.body).xfrc_applied[:3] = push.force
        self._flight.advance(stop - self._flight.simulation.episode.step)
        self._run = None
