"""`mjquad viewer`"""

import contextlib
import signal
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import Field, model_validator

from mjquad import files
from mjquad.cli.options import ControllerNames, EngineName, GainsName, Location, Seed, TaskOptions
from mjquad.cli.output import Outcome, progress
from mjquad.errors import InputError
from mjquad.model.spec import LISTED, TWO, means_none
from mjquad.viewer.player import MAX_CHARTED, Player
from mjquad.viewer.replay import replay
from mjquad.viewer.session import Choice, Session

EXAMPLE = "mjquad viewer task=slung_load controller=pid,swing_pid"

Pixels = Annotated[int, Field(ge=180, le=3840, multiple_of=2)]
_OF_A_FLIGHT = ("task", "controller", "gains", "seed", "engine", "overrides")
_OF_A_VIDEO = ("until", "size", "overwrite")


class Options(TaskOptions):
    """The keys of `mjquad viewer`."""

    controller: ControllerNames = Field(
        (), description="a baseline or file.py:Class, with any @GAINS, or several as a,b (default: one that suits)"
    )
    gains: GainsName = None
    seed: Seed = 0
    engine: EngineName = "mujoco"
    run: Annotated[tuple[Location, ...], LISTED] = Field((), description="replay what mjquad run out= saved, or a,b")
    signals: Annotated[tuple[str, ...], LISTED] = Field(
        (),
        max_length=MAX_CHARTED,
        description="the logged signals to chart, as a,b, or none (default: the first three)",
    )
    speed: float = Field(1.0, ge=0.01, le=100, description="simulated seconds for each real one")
    seek: float = Field(0.0, ge=0, description="the time to start from, s")
    port: int = Field(0, ge=0, le=65535, description="on 127.0.0.1; 0 takes the first free one from 8080")
    browser: bool = Field(True, description="open the page, if there is a display")
    window: bool = Field(False, description="a desktop window in place of the page")
    video: Location | None = Field(None, description="write an .mp4 or a .gif in place of the page; needs no display")
    until: float | None = Field(None, gt=0, description="the time that the video ends at, s")
    size: Annotated[tuple[Pixels, Pixels], TWO] | None = Field(
        None, description="the video's width,height (default: 1280,720, or 640,360 for a GIF)"
    )
    overwrite: bool = Field(False, description="replace the video if it exists already")

    @model_validator(mode="after")
    def _has_no_unused_key(self) -> Self:
        for applies, keys, cause in (
            (self.run, _OF_A_FLIGHT, "cannot change a saved run; leave it or run= out"),
            (not self.video, _OF_A_VIDEO, "needs video="),
            (self.video or self.window, ("port", "browser"), "is for the page, not for video= or window=true"),
            (self.video and self.window, ("window",), "cannot go with video="),
        ):
            for key in keys if applies else ():
                if key in self.model_fields_set:
                    raise ValueError(f"{next(iter(self.overrides)) if key == 'overrides' else key}= {cause}")
        if self.until is not None and self.until <= self.seek:
            raise ValueError(f"until = {self.until:g} should be after seek = {self.seek:g}")
        return self


def main(options: Options) -> Outcome:
    """Shows the flights in a browser or a window until stopped, or writes a video."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as Ctrl-C does
    try:
        return _film(options) if options.video else _watch(options)
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextlib.contextmanager
def _opened(options: Options) -> Iterator[tuple[Player, Session | None]]:
    """The player at its start. Live controllers are closed on exit."""
    if options.run:
        yield _cued(replay(options.run), options), None
        return
    choice = Choice(options.task, options.controller, options.seed)
    with contextlib.closing(Session(choice, options.engine, options.gains, options.overrides)) as session:
        yield _cued(session.start(), options), session


def _cued(player: Player, options: Options) -> Player:
    end = (player.last_step if options.run else player.task.steps) * player.task.dt
    if options.seek > end + 1e-9:
        raise InputError(f"seek = {options.seek:g} is after the end, at {end:g} s")
    if options.signals:
        player.signals = [name.removeprefix("controller.") for name in options.signals if not means_none(name)]
    player.speed = options.speed
    player.seek(options.seek, wait=True)
    return player


def _film(options: Options) -> Outcome:
    from mjquad.viewer.video import check_format, write_video

    assert options.video
    check_format(options.video)
    files.check_free(options.video, overwrite=options.overwrite, key="video")
    with _opened(options) as (player, _), progress("Filming") as report:
        frames = write_video(player, options.video, options.size, options.until, report)
    return _outcome(player, f"Wrote {options.video}", frames=frames, files=[str(options.video)])


def _watch(options: Options) -> Outcome:
    with _opened(options) as (player, session):
        if options.window:
            from mjquad.viewer.window import show_window

            with contextlib.suppress(KeyboardInterrupt):
                show_window(player)
        else:
            player = _serve(player, session, options)
    return _outcome(player)


def _serve(player: Player, session: Session | None, options: Options) -> Player:
    """Until Ctrl-C. Returns the player that was then on show."""
    from mjquad.viewer.studio import Page

    page = Page(player, session, options.port, options.browser)
    with contextlib.closing(page), contextlib.suppress(KeyboardInterrupt):
        print(f"Open {page.address} to watch {player.title}. Ctrl-C stops the viewer.", flush=True)
        while True:
            page.frame()
    return page.player


def _outcome(player: Player, *lines: str, **more: object) -> Outcome:
    """Where the viewer stood when it stopped, and why any flight had ended early."""
    flights = [
        {
            "controller": track.name,
            "task": track.run.task.name,
            "seed": track.run.seed,
            "status": track.status,
            "reason": track.reason(track.head),
            "pushed": track.pushed,
        }
        for track in player.tracks
    ]
    reasons = [f"{flight['controller']}: {flight['reason']}" for flight in flights if flight["reason"]]
    return Outcome({"task": player.task.name, "time": player.time, "flights": flights, **more}, [*reasons, *lines])
