"""The desktop window, which is MuJoCo's classic passive viewer."""

import queue
import threading
import time
import warnings
from collections.abc import Sequence

import glfw
import mujoco
import mujoco.viewer
import numpy as np

from mjquad.errors import InputError
from mjquad.viewer import marks
from mjquad.viewer.charts import Chart, charts
from mjquad.viewer.labels import ALERT, label, shortened
from mjquad.viewer.player import KEYS, Player
from mjquad.viewer.stage import Stage

_FRAME = 1 / 60
_HINT_HEIGHT = 32  # pixels
_KEYS = {
    getattr(glfw, f"KEY_{name.removesuffix('Arrow').replace('Page', 'Page_').upper()}"): action
    for name, action in KEYS.items()
}
_HINT = "Space: pause   Backspace: restart   - =: speed   Arrows: seek   Double-click, Ctrl+right-drag: push"


def show_window(player: Player) -> None:
    """Plays in a desktop window, and returns when it is closed."""
    _check_display()
    stage, threads = Stage(player), set(threading.enumerate())
    keys: queue.SimpleQueue[int] = queue.SimpleQueue()  # they arrive on the window's thread
    try:
        window = mujoco.viewer.launch_passive(
            stage.model, stage.data, key_callback=keys.put, show_left_ui=False, show_right_ui=False
        )
    except RuntimeError as error:  # macOS needs mjpython
        raise InputError(f"window=true: {error}") from None
    try:
        stage.aim(window.cam)
        clock = time.monotonic()
        while window.is_running():
            while not keys.empty():
                if action := _KEYS.get(keys.get()):
                    action(player)
            _read_mouse(window.perturb, stage)
            before, clock = clock, time.monotonic()
            player.tick(clock - before)
            _draw(window, stage)
            time.sleep(max(0.0, clock + _FRAME - time.monotonic()))
    finally:
        window.close()
        for thread in set(threading.enumerate()) - threads:
            thread.join(5.0)  # GLFW is shut down at exit, and crashes a thread that is still drawing


def _check_display() -> None:
    """MuJoCo would wait for ever for a window that cannot open, or end the process."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if glfw.init():
            glfw.window_hint(glfw.VISIBLE, False)
            trial = glfw.create_window(1, 1, "mjquad", None, None)
            glfw.default_window_hints()
            if trial:
                glfw.destroy_window(trial)
                return
    raise InputError("window=true needs a display with OpenGL; leave it out to watch in a browser, or use video=")


def _read_mouse(perturb: mujoco.MjvPerturb, stage: Stage) -> None:
    """MuJoCo's own gesture: double-click a body, then drag with Ctrl and the right button."""
    body = stage.model.body(perturb.select).name.rstrip("0123456789")
    if body in stage.bodies and perturb.active & mujoco.mjtPertBit.mjPERT_TRANSLATE:
        stage.player.hold(body, (perturb.refpos - stage.data.xpos[perturb.select]) / stage.extent)
    else:
        stage.player.push = None


def _draw(window: mujoco.viewer.Handle, stage: Stage) -> None:
    player, viewport = stage.player, window.viewport
    if viewport is None:  # closed since the loop looked
        return
    with window.lock():
        stage.pose(stage.data)
        window.user_scn.ngeom = 0
        marks.add_to_scene(stage.marks(), window.user_scn)
    shown, logged = charts(player), len(player.charted)
    places = enumerate(zip(_places(viewport, len(shown) - logged, logged), shown, strict=True))
    window.set_figures([(at, _figure(chart, at.width, () if n else player.names)) for n, (at, chart) in places])
    followed = player.tracks[stage.followed]
    lines = [f"{player.title}   {player.time:.1f} s   {'paused' if player.paused else f'{player.speed:g}x'}"]
    lines += [f"{name}   {track.outcome(player.step)}" for name, track in zip(player.names, player.tracks, strict=True)]
    lines += [load.caption.replace("·", " ") for load in marks.loads(followed.run, player.row(followed))]
    lines += [f"Page Down: logged signals ({len(names)})"] if (names := player.logged) else []
    corners = {mujoco.mjtGridPos.mjGRID_TOPLEFT: "\n".join(lines), mujoco.mjtGridPos.mjGRID_BOTTOMLEFT: _HINT}
    window.set_texts([(mujoco.mjtFont.mjFONT_NORMAL, corner, text, "") for corner, text in corners.items()])
    window.set_images(_reasons(player, viewport))
    window.sync(state_only=True)


def _places(viewport: mujoco.MjrRect, own: int, logged: int) -> list[mujoco.MjrRect]:
    """The task's `own` charts go down the right edge, and the `logged` ones along the bottom."""
    width, room = viewport.width // 4, viewport.height - _HINT_HEIGHT
    height = min(viewport.height // 4, (room - room // 4 * bool(logged)) // own)
    column = [(3 * width, viewport.height - (1 + index) * height, width, height) for index in range(own)]
    row = [(index * width, _HINT_HEIGHT, width, room // 4) for index in range(4 - logged, 4)]
    return [mujoco.MjrRect(*place) for place in column + row]


def _reasons(player: Player, viewport: mujoco.MjrRect) -> list[tuple[mujoco.MjrRect, np.ndarray]]:
    """Why flights ended early, at the lower left. As pictures, since MuJoCo's own text is short and does not wrap."""
    texts = [f"{track.name}: {reason}" for track in player.tracks if (reason := track.reason(player.step))]
    size = max(12, viewport.height // 45)
    images, bottom = [], viewport.height // 3 if player.charted else viewport.height // 8
    for text in reversed(texts):
        picture = label(text, ALERT, size, (viewport.width * 3 // 4 - 2 * size, viewport.height // (2 * len(texts))))
        images.append((mujoco.MjrRect(size, bottom, *picture.size), np.asarray(picture)))
        bottom += picture.height + size // 4
    return images


def _figure(chart: Chart, width: int, names: Sequence[str]) -> mujoco.MjvFigure:
    """`width` is in pixels. `names` make a legend, for a chart with one stroke for each track."""
    figure, title = mujoco.MjvFigure(), shortened(chart.title, max(20, width // 8), len)
    figure.title, figure.flg_extend, figure.xformat, figure.yformat = title, False, "%.0f", "%.2g"
    figure.figurergba, figure.gridsize, figure.linewidth = (0.08, 0.09, 0.11, 0.8), (3, 3), 1.5
    figure.range = ((0.0, chart.end), (chart.bottom, chart.top))
    for index, (colour, points) in enumerate(chart.strokes()[: mujoco.mjMAXLINE]):
        figure.linergb[index], figure.linepnt[index] = colour, len(points)
        figure.linedata[index, : points.size] = points.ravel()
    for index, name in enumerate(names if len(names) > 1 else ()):
        figure.linename[index] = name.encode()[:99]
    return figure
