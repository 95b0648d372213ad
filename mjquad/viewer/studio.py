"""The page: MuJoCo Studio's web viewer with mjquad's own panels.

Studio's stock application is left out. Its panels would edit a model that is only drawn, and it replaces the model
with any file that is dropped on the page.
"""

import time

import mujoco
import numpy as np
from mujoco.studio import ux, viewer_protocol
from mujoco.studio.dear_imgui import dear_imgui as imgui

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.viewer import panels
from mjquad.viewer.player import KEYS, Player
from mjquad.viewer.server import Server
from mjquad.viewer.session import Session
from mjquad.viewer.stage import Stage

_LEAD_IN = 1.0  # s; a browser connects a little before it has drawn a new model
_FULL_PUSH = 0.5  # the drag, in heights of the page, that pushes with the body's weight


class Page:
    """Serves a player on loopback. With a session, the page can change the task, the controllers and the seed."""

    def __init__(self, player: Player, session: Session | None, port: int = 0, open_browser: bool = False) -> None:
        self.player, self._stage = player, Stage(player)
        self._chooser = panels.Chooser(session) if session else None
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
        """The page's URL."""
        return self._viewer.address

    def close(self) -> None:
        """Stops the server."""
        self._viewer.close()

    def frame(self) -> None:
        """Waits for the next frame, and serves it. Time passes only while a tab is connected."""
        if self._viewer.prepare_next_frame():
            self._open_choice()
            self._read_keys()
            self._read_mouse()
            self._tick()
            self._draw_panels()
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

    def _draw_panels(self) -> None:
        status_bar = self._viewer.status_bar_window
        bottom = imgui.GetIO().DisplaySize.y - (status_bar[3] if status_bar else 0.0)
        panels.flight_card(self._stage, self._chooser, bottom)
        panels.loads_card(self._stage)
        panels.transport_card(self._stage, self._viewer.camera, bottom)

    def _draw_scene(self) -> None:
        self._stage.pose(self._viewer.data)
        self._viewer.extra_geoms = [mark.write(mujoco.MjvGeom()) for mark in self._stage.marks()]

    def _open_choice(self) -> None:
        chooser = self._chooser
        if not (chooser and chooser.wanted):
            return
        choice, chooser.wanted, chooser.notice = chooser.wanted, None, ""
        self._clock = self._grabbed = None
        try:
            player = chooser.session.open(choice)
        except InputError as error:
            chooser.notice = str(error)
            return
        player.speed, previous = self.player.speed, self._stage
        if player.names == self.player.names:
            player.signals = self.player.signals
        self.player, self._stage = player, Stage(player)
        self._viewer.show(self._stage.model)
        if self._stage.extent != previous.extent:
            self._stage.aim(self._viewer.camera)

    def _read_keys(self) -> None:
        if imgui.GetIO().WantCaptureKeyboard:
            return
        for name, action in KEYS.items():
            if imgui.IsKeyPressed(getattr(imgui.Key, name), name.endswith("Arrow")):  # a held arrow repeats
                action(self.player)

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
