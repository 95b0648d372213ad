"""The clock that every way of watching shares: pause, speed, seeking and reset, over one or more tracks."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.spec import Task
from mjquad.viewer.tracks import Push, Track

# The bright ones of Okabe and Ito's palette, then two neutrals.
COLOURS = (
    (0.2, 0.62, 0.95),
    (0.95, 0.6, 0.0),
    (0.0, 0.72, 0.52),
    (0.87, 0.47, 0.7),
    (0.94, 0.89, 0.26),
    (0.84, 0.33, 0.0),
    (0.6, 0.52, 0.95),
    (0.8, 0.8, 0.8),
)
SPEEDS = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
MAX_CHARTED, _CHARTED = 4, 3  # logged signals on show: at most, and unless they are chosen
_LONGEST_FRAME = 0.5  # s; a longer stall, as when compiling, must not skip part of the flight
_FLYING_BUDGET = 0.05  # s a frame; with a slow controller the flight slows, and the page still answers
_STRONGEST_PUSH = 1.0  # in weights of the pushed body


def check_count(count: int) -> None:
    """Refuses no flights, or more than there are colours."""
    if not 1 <= count <= len(COLOURS):
        raise InputError(f"{count} flights were named; the viewer shows from 1 to {len(COLOURS)} together")


def weight(task: Task, body: str) -> float:
    """The weight of the "payload" or the "quadrotor", N."""
    return GRAVITY * (task.payload.mass if body == "payload" and task.payload else task.vehicle.mass)


class Player:
    """Plays tracks of one scene in step with each other.

    Attributes:
        task: that of the longest track.
        title: the tasks, and the seed if the tracks share one.
        step: the control step on show.
        followed: the index of the track that the camera follows.
        signals: the names of the logged signals that the user chose to chart, if any were chosen.
    """

    def __init__(self, tracks: Sequence[Track], speed: float = 1.0) -> None:
        check_count(len(tracks))
        runs = [track.run for track in tracks]
        self.tracks, self.speed, self.names = tracks, speed, [track.name for track in tracks]
        self.task = max((run.task for run in runs), key=lambda task: task.steps)
        self.title = ", ".join(dict.fromkeys(run.task.name for run in runs))
        if len({run.seed for run in runs}) == 1:
            self.title += f", seed {runs[0].seed}"
        self.step, self.followed, self.paused = 0, 0, False
        self.push: Push | None = None
        self.signals: Sequence[str] | None = None
        self._due = 0.0  # the step that the clock has reached
        self._sought = 0  # a step that a seek is still flying to

    @property
    def time(self) -> float:
        """The simulated time on show, s."""
        return self.step * self.task.dt

    @property
    def last_step(self) -> int:
        """The last control step that any track can reach."""
        return max(track.head if track.done else self.task.steps for track in self.tracks)

    @property
    def ended(self) -> bool:
        """Whether the last step is on show."""
        return self.step >= self.last_step

    @property
    def pushable(self) -> bool:
        """Whether the mouse can push every track."""
        return all(track.pushable for track in self.tracks)

    @property
    def logged(self) -> list[str]:
        """The names of the signals that any track's controller has logged so far."""
        names = (name.partition(".") for track in self.tracks for name in track.run.signals)
        return list(dict.fromkeys(name for kind, _, name in names if kind == "controller"))

    @property
    def charted(self) -> Sequence[str]:
        """The names of the logged signals on show."""
        return self.logged[:_CHARTED] if self.signals is None else self.signals

    def chart_next(self) -> None:
        """Shows the next few logged signals; after the last, none; and then the first again."""
        logged = self.logged
        start = 1 + max((logged.index(name) for name in self.charted if name in logged), default=-1)
        self.signals = logged[start : start + _CHARTED] if start else None

    def row(self, track: Track) -> int:
        """The row of a track's signals that is on show. One that has ended stays as it ended."""
        return min(self.step, track.head)

    def tick(self, elapsed: float) -> None:
        """Moves on by `elapsed` seconds of real time."""
        if self.step < min(self._sought, self.last_step):
            self._advance(self._sought, None)
        elif not self.paused:
            self._due += min(elapsed, _LONGEST_FRAME) * self.speed / self.task.dt
            self._advance(math.floor(self._due + 1e-6), self.push)

    def seek(self, seconds: float, wait: bool = False) -> None:
        """Goes to a time. What has not been flown yet is flown over the next ticks, or at once with `wait`."""
        self._sought = min(max(round(seconds / self.task.dt), 0), self.last_step)
        flown = [track.head for track in self.tracks if not track.done]
        self._due = self.step = min([self._sought, *flown, self.last_step])
        while wait and self.step < min(self._sought, self.last_step):
            self.tick(0.0)

    def reset(self) -> None:
        """Restarts every track."""
        for track in self.tracks:
            track.reset()
        self.seek(0.0)

    def toggle(self) -> None:
        """Pauses or resumes; at the end, plays again from the start."""
        if self.ended:
            self.seek(0.0)
            self.paused = False
        else:
            self.paused = not self.paused

    def change_speed(self, direction: int) -> None:
        """Goes to the next of the SPEEDS, up for 1 or down for −1."""
        beyond = [speed for speed in SPEEDS[::direction] if (speed - self.speed) * direction > 0]
        self.speed = beyond[0] if beyond else self.speed

    def hold(self, body: str, pull: Floats) -> None:
        """Pushes `body` of every track until `push` is cleared. `pull` is (3,) in the world frame, in its weights."""
        limited = pull / max(1.0, float(np.linalg.norm(pull)) / _STRONGEST_PUSH)
        self.push = Push(body, weight(self.task, body) * limited) if self.pushable else None

    def _advance(self, goal: int, push: Push | None) -> None:
        deadline, stride = time.monotonic() + _FLYING_BUDGET, 2
        while self.step < min(goal, self.last_step):
            stop = min(goal, self.step + stride)
            for track in self.tracks:
                track.play(self.step, stop, push)
            self.step, stride = min(stop, self.last_step), 2 * stride
            if time.monotonic() > deadline:
                break
        if self.step != goal or self._due < self.step:  # time that could not be kept is not made up later
            self._due = self.step


# The keys of the page and of the window, by their names in Dear ImGui.
KEYS: dict[str, Callable[[Player], None]] = {
    "Space": Player.toggle,
    "Backspace": Player.reset,
    "Minus": lambda player: player.change_speed(-1),
    "Equal": lambda player: player.change_speed(1),
    "PageDown": Player.chart_next,
    "LeftArrow": lambda player: player.seek(player.time - 1.0),
    "RightArrow": lambda player: player.seek(player.time + 1.0),
}
