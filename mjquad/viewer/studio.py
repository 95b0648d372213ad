"""The page: MuJoCo Studio's web viewer with mjquad's own panels. All use of Studio's young API is in this file.

Studio's stock application is left out. Its panels would edit a model that is only drawn, and it replaces the model
with any file that is dropped on the page.
"""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator

import mujoco
import numpy as np
from mujoco.studio import ux, viewer_protocol
from mujoco.studio.dear_imgui import dear_imgui as imgui
from mujoco.studio.implot import implot

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.tasks.seeds import TUNING
from mjquad.viewer import marks
from mjquad.viewer.charts import Chart, charts
from mjquad.viewer.player import COLOURS, SPEEDS, Player
from mjquad.viewer.programme import Choice, Programme
from mjquad.viewer.server import Server
from mjquad.viewer.stage import Stage

_PLAY, _PAUSE, _RESET, _CAMERA = "\uf04b", "\uf04c", "\uf0e2", "\uf03d"  # in Studio's icon font
_MARGIN, _PANEL_WIDTH = 12.0, 290.0
_LEAD_IN = 1.0  # s; a browser connects a little before it has drawn a new model
_FULL_PUSH = 0.5  # the drag, in heights of the page, that pushes with the body's weight
_CARD = (
    int(imgui.WindowFlags.NoDecoration)
    | int(imgui.WindowFlags.NoMove)
    | int(imgui.WindowFlags.NoSavedSettings)
    | int(imgui.WindowFlags.NoDocking)
    | int(imgui.WindowFlags.NoNav)
    | int(imgui.WindowFlags.AlwaysAutoResize)
)


class Page:
    """Serves a player on loopback. With a programme, the page can change the task, the controllers and the seed."""

    def __init__(self, player: Player, programme: Programme | None, port: int = 0, open_browser: bool = False) -> None:
        self.player, self._programme, self._stage = player, programme, Stage(player)
        self._wanted: Choice | None = None
        self._notice = ""
        self._grabbed: tuple[str, Floats] | None = None
        self._clock: float | None = None
        self._viewer = Server(self._stage.model, port, open_browser)
        ux.setup_theme(ux.GuiTheme.DARK)
        self._viewer.dispatch(viewer_protocol.ThemeEvent(theme=ux.GuiTheme.DARK))
        self._viewer.camera_index = ux.TRACKING_CAMERA_IDX
        self._stage.aim(self._viewer.camera)
        self._draw_scene()

    @property
    def address(self) -> str:
        return self._viewer.address

    def close(self) -> None:
        self._viewer.close()

    def frame(self) -> None:
        """Waits for the next frame, and serves it. Time passes only while a tab is connected."""
        if self._viewer.prepare_next_frame():
            if self._wanted:
                self._switch(self._wanted)
            self._read_keys()
            self._read_mouse()
            self._tick()
            self._flight_card()
            self._transport_card()
            self._draw_scene()
            self._viewer.sync()
            return
        self._grabbed = self.player.push = None  # no tab has the controls
        if self._viewer.tabs:
            self._tick()
            self._draw_scene()
        else:
            self._clock = None
        self._viewer.sync_idle()

    def _tick(self) -> None:
        now = time.monotonic()
        self._clock = self._clock or now + _LEAD_IN
        self.player.tick(max(0.0, now - self._clock))
        self._clock = max(now, self._clock)

    def _draw_scene(self) -> None:
        self._stage.pose(self._viewer.data)
        self._viewer.extra_geoms = [mark.write(mujoco.MjvGeom()) for mark in self._stage.marks()]

    def _switch(self, choice: Choice) -> None:
        assert self._programme
        self._wanted, self._notice, self._clock, self._grabbed = None, "", None, None
        try:
            player = self._programme.open(choice)
        except InputError as error:
            self._notice = str(error)
            return
        player.speed, previous = self.player.speed, self._stage
        self.player, self._stage = player, Stage(player)
        self._viewer.show(self._stage.model)
        if self._stage.extent != previous.extent:
            self._stage.aim(self._viewer.camera)

    def _read_keys(self) -> None:
        if imgui.GetIO().WantCaptureKeyboard:
            return
        player = self.player
        actions: dict[imgui.Key, Callable[[], None]] = {
            imgui.Key.Space: player.toggle,
            imgui.Key.Backspace: player.reset,
            imgui.Key.Minus: lambda: player.change_speed(-1),
            imgui.Key.Equal: lambda: player.change_speed(1),
            imgui.Key.LeftArrow: lambda: player.seek(player.time - 1.0),
            imgui.Key.RightArrow: lambda: player.seek(player.time + 1.0),
        }
        for key, action in actions.items():
            if imgui.IsKeyPressed(key, key in (imgui.Key.LeftArrow, imgui.Key.RightArrow)):
                action()

    def _read_mouse(self) -> None:
        """A drag with Ctrl pushes the body that it began nearest to. The browser moves the camera on other drags."""
        state, viewer = imgui.GetIO(), self._viewer
        if not (state.KeyCtrl and imgui.IsAnyMouseDown()) or state.WantCaptureMouse:
            self._grabbed = self.player.push = None
            return
        width, height = state.DisplaySize.x, state.DisplaySize.y
        mouse = np.array([state.MousePos.x - width / 2, height / 2 - state.MousePos.y]) / height
        view = ux.view_camera(viewer.model, viewer.data, viewer.camera, width / height)
        plane = np.array([np.cross(view.forward, view.up), view.up])

        def distance(body: str) -> float:
            ray = viewer.data.body(f"{body}{self._stage.followed}").xpos - view.pos
            on_page = plane @ ray / (ray @ view.forward) * view.frustum_near / (view.frustum_top - view.frustum_bottom)
            return float(np.linalg.norm(on_page - mouse))

        body, origin = self._grabbed = self._grabbed or (min(self._stage.bodies, key=distance), mouse)
        self.player.hold(body, (mouse - origin) @ plane / _FULL_PUSH)

    def _flight_card(self) -> None:
        player, page = self.player, imgui.GetIO().DisplaySize
        with _card("flight", (_MARGIN, _MARGIN), (0, 0), _PANEL_WIDTH):
            if self._programme:
                self._choices(self._programme)
            else:
                imgui.TextUnformatted(f"Replay of {player.title}")
            if self._notice:
                imgui.PushTextWrapPos(0.0)
                imgui.TextUnformatted(self._notice)
                imgui.PopTextWrapPos()
            imgui.Separator()
            self._legend()
            shown = charts(player)
            height = min(105.0, (page.y - imgui.GetCursorPosY() - 110.0) / len(shown) - 28.0)
            for chart in shown if height > 40.0 else ():
                _plot(chart, player, height)
        track = player.tracks[self._stage.followed]
        if acting := marks.loads(track.run, player.row(track)):
            with _card("loads", (page.x - _MARGIN, _MARGIN), (1, 0)):
                for load in acting:
                    _coloured(load.caption, (1.0, 0.5, 0.45))

    def _choices(self, programme: Programme) -> None:
        choice = wanted = programme.choice
        imgui.PushItemWidth(-80.0)
        if imgui.BeginCombo("Task", self.player.task.name, int(imgui.ComboFlags.HeightLarge)):
            for name in programme.tasks:
                if imgui.Selectable(name, name == choice.task):
                    wanted = dataclasses.replace(choice, task=name)
            imgui.EndCombo()
        if imgui.BeginCombo("Controller", ", ".join(self.player.names), int(imgui.ComboFlags.HeightLargest)):
            for name in programme.controllers:
                ticked, compared = imgui.Checkbox(f"##{name}", name in choice.controllers)
                imgui.SetItemTooltip("Compare")
                if ticked:
                    others = tuple(other for other in choice.controllers if other != name)
                    wanted = dataclasses.replace(choice, controllers=(*others, name) if compared else others)
                imgui.SameLine()
                if imgui.Selectable(name):
                    wanted = dataclasses.replace(choice, controllers=(name,))
            imgui.EndCombo()
        edited, seed = imgui.InputInt("Seed", choice.seed)
        if edited:
            wanted = dataclasses.replace(choice, seed=min(max(seed, 0), TUNING.stop - 1))
        imgui.PopItemWidth()
        if wanted != choice:  # opened on the next frame, so that this one can say why the page waits
            self._wanted, self._notice = wanted, "Loading; a controller compiles the first time that it flies."

    def _legend(self) -> None:
        player = self.player
        for index, track in enumerate(player.tracks):
            _coloured(player.names[index], COLOURS[index])
            if len(player.tracks) > 1:
                if imgui.IsItemClicked():
                    player.followed = index
                imgui.SetItemTooltip("Click to follow")
                if index == self._stage.followed:
                    imgui.SameLine()
                    imgui.TextDisabled(_CAMERA)
            imgui.SameLine()
            imgui.TextUnformatted(track.outcome(player.step))

    def _transport_card(self) -> None:
        player, page = self.player, imgui.GetIO().DisplaySize
        status_bar = self._viewer.status_bar_window
        bottom = page.y - _MARGIN - (status_bar[3] if status_bar else 0.0)
        with _card("transport", (_MARGIN, bottom), (0, 1), page.x - 2 * _MARGIN):
            stopped = player.paused or player.ended
            if _button(f"{_PLAY if stopped else _PAUSE}###play", "Play or pause (Space)"):
                player.toggle()
            if _button(_RESET, "Reset (Backspace)"):
                player.reset()
            if _button(_CAMERA, "Put the camera back"):
                self._stage.aim(self._viewer.camera)
            imgui.SetNextItemWidth(72.0)
            if imgui.BeginCombo("##speed", f"{player.speed:g}x"):
                for speed in SPEEDS:
                    if imgui.Selectable(f"{speed:g}x", speed == player.speed):
                        player.speed = speed
                imgui.EndCombo()
            imgui.SameLine()
            hint = "Drag: orbit   Scroll: zoom" + "   Ctrl+drag: push" * player.pushable
            imgui.SetNextItemWidth(-imgui.CalcTextSize(hint).x - _MARGIN)
            end = player.last_step * player.task.dt
            moved, seconds = imgui.SliderFloat("##time", player.time, 0.0, end, f"%.1f / {end:.4g} s")
            if moved:
                player.seek(seconds)
            imgui.SameLine()
            imgui.TextDisabled(hint)


@contextlib.contextmanager
def _card(name: str, at: tuple[float, float], pivot: tuple[float, float], width: float = 0.0) -> Iterator[None]:
    imgui.SetNextWindowPos(imgui.Vec2(*at), int(imgui.Cond.Always), imgui.Vec2(*pivot))
    imgui.SetNextWindowSize(imgui.Vec2(width, 0.0))
    imgui.SetNextWindowBgAlpha(0.88)
    imgui.PushStyleVar(int(imgui.StyleVar.WindowRounding), 8.0)
    imgui.PushStyleVar(int(imgui.StyleVar.WindowPadding), imgui.Vec2(10.0, 8.0))
    imgui.Begin(name, None, _CARD)
    imgui.PopStyleVar(2)
    yield
    imgui.End()


def _button(label: str, tip: str) -> bool:
    pressed = imgui.Button(label, imgui.Vec2(36.0, 0.0))
    imgui.SetItemTooltip(tip)
    imgui.SameLine()
    return pressed


def _coloured(text: str, colour: tuple[float, ...]) -> None:
    """Unformatted, as a name may hold a per cent sign."""
    imgui.PushStyleColor(int(imgui.Col.Text), imgui.Vec4(*colour, 1.0))
    imgui.TextUnformatted(text)
    imgui.PopStyleColor()


def _plot(chart: Chart, player: Player, height: float) -> None:
    """ImPlot draws the axes. These bindings cannot colour its lines, so those are drawn over it."""
    imgui.Spacing()
    imgui.TextUnformatted(chart.title)
    for colour, line in zip(COLOURS, chart.lines if len(chart.lines) <= 3 else (), strict=False):
        imgui.SameLine()
        _coloured(f"{line[-1, 1]:.3f}", colour)
    flags = int(implot.Flags.CanvasOnly) | int(implot.Flags.NoInputs) | int(implot.Flags.NoFrame)
    implot.PushStyleVar(int(implot.StyleVar.PlotPadding), imgui.Vec2(2.0, 4.0))
    if implot.BeginPlot(f"##{chart.title}", imgui.Vec2(-1.0, height), flags):
        end = max(player.last_step, 1) * player.task.dt
        implot.SetupAxesLimits(0.0, end, 0.0, chart.top, int(implot.Cond.Always))
        corner, size = implot.GetPlotPos(), implot.GetPlotSize()
        implot.PushPlotClipRect()
        for colour, line in zip(COLOURS, chart.lines, strict=False):
            pixels = (corner.x, corner.y + size.y) + line * (size.x / end, -size.y / chart.top)
            ink = imgui.ColorConvertFloat4ToU32(imgui.Vec4(*colour, 1.0))
            imgui.GetWindowDrawList().AddPolyline([imgui.Vec2(x, y) for x, y in pixels.tolist()], ink, 1.5)
        implot.PopPlotClipRect()
        implot.EndPlot()
    implot.PopStyleVar()
