"""A video with no display: a pane for each track, over the plots that they share. Frames are written as they come."""

import contextlib
import importlib.util
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import mujoco
from PIL import GifImagePlugin, Image, ImageDraw, ImageFont

from mjquad import files
from mjquad.envs.control_suite import Physics
from mjquad.envs.gl import dm_mujoco, wrapper
from mjquad.errors import InputError, missing_extra
from mjquad.viewer import marks
from mjquad.viewer.charts import Chart, charts
from mjquad.viewer.labels import ALERT, INK, PAPER, label, shortened
from mjquad.viewer.player import COLOURS, Player
from mjquad.viewer.stage import Stage

FPS = 25  # a GIF counts time in hundredths of a second
SIZES = {".mp4": (1280, 720), ".gif": (640, 360)}
MAX_FRAMES = 100_000
_HOLD = 1.0  # s that the last frame stays
_FAINT = (130, 136, 148)


def check_format(path: Path) -> None:
    """Refuses a suffix that is not in SIZES, or an .mp4 if its encoder is not installed."""
    if path.suffix.lower() not in SIZES:
        raise InputError(f"video = {str(path)!r}: the name should end in {' or '.join(SIZES)}")
    if path.suffix.lower() == ".mp4" and not importlib.util.find_spec("imageio_ffmpeg"):
        raise missing_extra("an .mp4, unlike a .gif,", "video")


def write_video(
    player: Player,
    path: Path,
    size: tuple[int, int] | None = None,
    until: float | None = None,
    report: Callable[[int, int], None] = lambda done, total: None,
) -> int:
    """Films from the player's time to `until` or the end, at the player's speed. Returns the number of frames."""
    check_format(path)
    size, start = size or SIZES[path.suffix.lower()], player.time
    end = min(player.last_step * player.task.dt, math.inf if until is None else until)
    count = math.ceil((end - start) / player.speed * FPS - 1e-6) + 1
    if count > MAX_FRAMES:
        raise InputError(f"the video would have {count:,} frames, over the limit of {MAX_FRAMES:,}; raise speed=")
    written = 0

    def frames(camera: _Camera) -> Iterator[Image.Image]:
        nonlocal written
        while written < count and not (written and player.ended):
            player.seek(min(start + written * player.speed / FPS, end), wait=True)
            yield (frame := camera.frame())
            report(written := written + 1, count)
        for _ in range(round(_HOLD * FPS)):
            yield frame
            written += 1

    with contextlib.closing(_Camera(player, size)) as camera, files.atomic(path) as scratch:
        (_write_gif if path.suffix.lower() == ".gif" else _write_mp4)(frames(camera), scratch, size)
    return written


def _write_mp4(frames: Iterable[Image.Image], path: Path, size: tuple[int, int]) -> None:
    import imageio_ffmpeg

    writer = imageio_ffmpeg.write_frames(str(path.absolute()), size, fps=FPS, quality=6, macro_block_size=2)
    with contextlib.closing(writer):
        writer.send(None)
        for frame in frames:
            writer.send(frame.tobytes())


def _write_gif(frames: Iterable[Image.Image], path: Path, size: tuple[int, int]) -> None:
    """By Pillow's parts, as its `save` would hold every frame in memory."""
    with path.open("wb") as file:
        file.writelines(GifImagePlugin.getheader(Image.new("P", size), info={"loop": 0})[0])
        for frame in frames:
            indexed = frame.quantize(method=Image.Quantize.MAXCOVERAGE)
            file.writelines(GifImagePlugin.getdata(indexed, duration=1000 // FPS, include_color_table=True))
        file.write(b";")


class _Pane:
    """One track, seen by a camera that follows it."""

    def __init__(self, player: Player, index: int, width: int, height: int) -> None:
        self.stage = stage = Stage(player, [index])
        stage.model.vis.global_.offwidth, stage.model.vis.global_.offheight = width, height
        self.physics, self._view = Physics(wrapper.MjData(wrapper.MjModel(stage.model))), mujoco.MjvCamera()
        stage.aim(self._view)
        self._view.distance *= max(1.0, 0.9 * height / width)
        try:
            self._camera = dm_mujoco.MovableCamera(
                self.physics, height, width, 2000, lambda _, scene: marks.add_to_scene(stage.marks(), scene)
            )
        except (RuntimeError, mujoco.FatalError) as error:
            raise InputError(f"OpenGL would not start: {error}. Try with DISPLAY and MUJOCO_GL unset") from None

    def picture(self) -> Image.Image:
        data, view = self.physics.data.ptr, self._view
        self.stage.pose(data)
        self._camera.set_pose(data.body("focus").xpos, view.distance, view.azimuth, view.elevation)
        return Image.fromarray(self._camera.render())


class _Camera:
    """Composes whole frames."""

    def __init__(self, player: Player, size: tuple[int, int]) -> None:
        self._player, self._size, count = player, size, len(player.tracks)
        self._unit = max(9, round(min(size[1] / 40, size[0] / 64)))  # the height of text
        self._font = ImageFont.load_default(self._unit)
        rows = 1 if count <= 3 else 2
        self._columns, self._strip = math.ceil(count / rows), round(0.78 * size[1])
        self._cell = size[0] // self._columns, self._strip // rows
        self._panes = [_Pane(player, index, *self._cell) for index in range(count)]

    def close(self) -> None:
        for pane in self._panes:
            pane.physics.free()

    def frame(self) -> Image.Image:
        player, unit = self._player, self._unit
        image = Image.new("RGB", self._size, PAPER)
        draw = ImageDraw.Draw(image)
        draw.font = self._font
        for index, pane in enumerate(self._panes):
            left, top = index % self._columns * self._cell[0], index // self._columns * self._cell[1]
            image.paste(pane.picture(), (left, top))
            if left:
                draw.line([(left, top), (left, top + self._cell[1])], PAPER, 2)
            self._caption(image, index, left, top)
        clock = f"{player.title}   {player.time:.1f} s" + ("" if player.speed == 1 else f"   {player.speed:g}x")
        image.paste(label(clock, INK, unit, (self._size[0] - 2 * unit, unit)), (unit, self._strip - round(2.3 * unit)))
        shown = charts(player)
        width = self._size[0] / len(shown)
        for number, chart in enumerate(shown):
            self._plot(draw, chart, number * width + unit, (number + 1) * width - unit)
        return image

    def _caption(self, image: Image.Image, index: int, left: int, top: int) -> None:
        """Writes a track's name, how and why it ended, and its disturbances, down the pane with this corner."""
        player, track, unit = self._player, self._player.tracks[index], self._unit
        alerts = [track.reason(player.step), *(load.caption for load in marks.loads(track.run, player.row(track)))]
        texts = [(f"{track.name}   {track.outcome(player.step)}", _rgb(COLOURS[index]))]
        y = top + unit
        for text, colour in texts + [(alert, ALERT) for alert in alerts if alert]:
            picture = label(text, colour, unit, (self._cell[0] - 2 * unit, top + self._cell[1] - y))
            image.paste(picture, (left + unit, y))
            y += picture.height + unit // 4

    def _plot(self, draw: ImageDraw.ImageDraw, chart: Chart, left: float, right: float) -> None:
        unit, end = self._unit, chart.end
        draw.text(
            (left, self._strip + 0.4 * unit), shortened(chart.title, right - left + unit, self._font.getlength), INK
        )
        left, top, bottom = left + 2.8 * unit, self._strip + 2.3 * unit, self._size[1] - 1.5 * unit
        zero = bottom + (bottom - top) * chart.bottom / (chart.top - chart.bottom)
        draw.line([(left, top), (left, bottom), (left, zero), (right, zero)], _FAINT)
        for y, value in ((top, chart.top), (bottom, chart.bottom)):
            draw.text((left - 0.3 * unit, y), f"{value:.2g}", _FAINT, anchor="rm")
        draw.text((right, bottom + 0.1 * unit), f"{end:.4g} s", _FAINT, anchor="ra")
        for colour, points in chart.strokes():
            pixels = chart.pixels(points, (left, bottom), right - left, bottom - top)
            draw.line(pixels.ravel().tolist(), _rgb(colour), max(1, unit // 9))


def _rgb(colour: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colour)
