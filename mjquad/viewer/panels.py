"""The page's panels: the choice of flight, the legend, the plots, the disturbances and the playback controls."""

import mujoco
from mujoco.studio.dear_imgui import dear_imgui as imgui

from mjquad.errors import InputError
from mjquad.tasks.seeds import check_seed
from mjquad.viewer import marks
from mjquad.viewer.charts import charts
from mjquad.viewer.labels import in_ascii
from mjquad.viewer.player import COLOURS, MAX_CHARTED, SPEEDS, Player
from mjquad.viewer.session import Choice, Session
from mjquad.viewer.stage import Stage
from mjquad.viewer.widgets import button, card, coloured, plot, wrapped

_PLAY, _PAUSE, _RESTART, _CAMERA = "\uf04b", "\uf04c", "\uf0e2", "\uf03d"  # in Studio's icon font
_MARGIN, _PANEL_WIDTH, _TRANSPORT_HEIGHT = 12.0, 290.0, 40.0
_ALERT = (1.0, 0.5, 0.45)


class Chooser:
    """The lists of tasks and controllers, and the seed."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.wanted: Choice | None = None  # chosen, and yet to be opened
        self.notice = ""  # why the page waits, or why a choice was refused
        self._typed: str | None = None  # in the seed's box, while it is being edited

    def draw(self, player: Player) -> None:
        """Draws the lists, and puts any new choice in `wanted`."""
        choice = self.session.choice
        imgui.PushItemWidth(-80.0)
        wanted = Choice(self._task(choice, player), self._controllers(choice, player), self._seed(choice))
        imgui.PopItemWidth()
        if wanted != choice:  # opened on the next frame, so that this one can say why the page waits
            self.wanted, self.notice = wanted, "Loading; a controller compiles the first time that it flies."
        if self.notice:
            imgui.TextUnformatted(wrapped(self.notice))

    def _task(self, choice: Choice, player: Player) -> str:
        chosen = choice.task
        if imgui.BeginCombo("Task", player.task.name, int(imgui.ComboFlags.HeightLarge)):
            for name in self.session.tasks:
                if imgui.Selectable(name, name == choice.task):
                    chosen = name
            imgui.EndCombo()
        return chosen

    def _controllers(self, choice: Choice, player: Player) -> tuple[str, ...]:
        chosen = choice.controllers
        if imgui.BeginCombo("Controller", ", ".join(player.names), int(imgui.ComboFlags.HeightLargest)):
            for name in self.session.controllers:
                ticked, compared = imgui.Checkbox(f"##{name}", name in choice.controllers)
                imgui.SetItemTooltip("Compare")
                if ticked:
                    others = tuple(other for other in choice.controllers if other != name)
                    chosen = (*others, name) if compared else others
                imgui.SameLine()
                if imgui.Selectable(name):
                    chosen = (name,)
            imgui.EndCombo()
        return chosen

    def _seed(self, choice: Choice) -> int:
        """Typed as text, as ImGui's box for integers holds only 32 bits."""
        seed: int | str = choice.seed
        shown = str(seed) if self._typed is None else self._typed
        _, text = imgui.InputText("##seed", shown, int(imgui.InputTextFlags.AutoSelectAll))
        self._typed = text if imgui.IsItemActive() else None
        if imgui.IsItemDeactivatedAfterEdit():
            seed = int(text) if text.strip().isdecimal() and len(text) < 100 else text
        for sign, change in (("-", -1), ("+", 1)):
            imgui.SameLine(0.0, 2.0)
            if imgui.Button(sign, imgui.Vec2(18.0, 0.0)):
                seed = max(choice.seed + change, 0)
        imgui.SameLine(0.0, 4.0)
        imgui.TextUnformatted("Seed")
        try:
            return check_seed(seed)
        except InputError as error:
            self.notice = str(error)
            return choice.seed


def flight_card(stage: Stage, chooser: Chooser | None, bottom: float) -> None:
    """Draws the chooser, if any, the legend and the plots. `bottom` is the scene's lower edge, in pixels."""
    player, height = stage.player, bottom - _TRANSPORT_HEIGHT - 2.5 * _MARGIN
    with card("flight", (_MARGIN, _MARGIN), (0, 0), _PANEL_WIDTH, height):
        if chooser:
            chooser.draw(player)
        else:
            imgui.TextUnformatted(wrapped(f"Replay of {player.title}"))
        imgui.Separator()
        _legend(stage)
        _signals(player)
        shown, room = charts(player), height - imgui.GetCursorPosY() - 8.0
        for chart in shown if room > 140.0 else ():  # the card scrolls if they do not all fit
            plot(chart, min(max(room / len(shown) - 28.0, 60.0), 105.0))


def _signals(player: Player) -> None:
    """The list of logged signals, to tick those to chart. One tick too many takes the place of the oldest."""
    charted = player.charted
    if not (names := list(dict.fromkeys([*player.logged, *charted]))):
        return
    imgui.SetNextItemWidth(-1.0)
    if imgui.BeginCombo(
        "##signals", f"Logged signals: {len(charted)} of {len(names)}", int(imgui.ComboFlags.HeightLarge)
    ):
        for index, name in enumerate(names):
            ticked, wanted = imgui.Checkbox(f"##signal{index}", name in charted)
            imgui.SameLine()
            imgui.TextUnformatted(in_ascii(name))  # as a label, it would end at any ##
            if ticked:
                player.signals = [*charted, name][-MAX_CHARTED:] if wanted else [n for n in charted if n != name]
        imgui.EndCombo()


def _legend(stage: Stage) -> None:
    player, several = stage.player, len(stage.player.tracks) > 1
    for index, track in enumerate(player.tracks):
        name = f"{track.name}  {_CAMERA}" if several and index == stage.followed else track.name
        coloured(wrapped(name), COLOURS[index])
        if several:
            if imgui.IsItemClicked():
                player.followed = index
            imgui.SetItemTooltip("Click to follow")
        if outcome := track.outcome(player.step):
            if imgui.GetItemRectSize().x + imgui.CalcTextSize(outcome).x + _MARGIN < imgui.GetContentRegionAvail().x:
                imgui.SameLine()
            imgui.TextUnformatted(outcome)
        if reason := track.reason(player.step):
            coloured(wrapped(reason), _ALERT)


def loads_card(stage: Stage) -> None:
    """Lists the disturbances on the followed track."""
    track = stage.player.tracks[stage.followed]
    if acting := marks.loads(track.run, stage.player.row(track)):
        with card("loads", (imgui.GetIO().DisplaySize.x - _MARGIN, _MARGIN), (1, 0)):
            for load in acting:
                coloured(load.caption, _ALERT)


def transport_card(stage: Stage, camera: mujoco.MjvCamera, bottom: float) -> None:
    """Draws the playback controls above `bottom`, in pixels, and applies them."""
    player, width = stage.player, imgui.GetIO().DisplaySize.x - 2 * _MARGIN
    with card("transport", (_MARGIN, bottom - _MARGIN), (0, 1), width):
        stopped = player.paused or player.ended
        if button(f"{_PLAY if stopped else _PAUSE}###play", "Play or pause (Space)"):
            player.toggle()
        if button(_RESTART, "Restart, with your code as it is now (Backspace)"):
            player.reset()
        if button(_CAMERA, "Put the camera back"):
            stage.aim(camera)
        imgui.SetNextItemWidth(72.0)
        if imgui.BeginCombo("##speed", f"{player.speed:g}x"):
            for speed in SPEEDS:
                if imgui.Selectable(f"{speed:g}x", speed == player.speed):
                    player.speed = speed
            imgui.EndCombo()
        imgui.SameLine()
        hint = "Drag: orbit   Scroll: zoom" + ("   Ctrl+drag: push" if player.pushable else "")
        imgui.SetNextItemWidth(-imgui.CalcTextSize(hint).x - _MARGIN)
        end = player.last_step * player.task.dt
        moved, seconds = imgui.SliderFloat("##time", player.time, 0.0, end, f"%.1f / {end:.4g} s")
        if moved:
            player.seek(seconds)
        imgui.SameLine()
        imgui.TextDisabled(hint)
