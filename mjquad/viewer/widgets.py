"""The parts that the page's panels are made of, in Dear ImGui."""

import contextlib
from collections.abc import Iterator

from mujoco.studio.dear_imgui import dear_imgui as imgui
from mujoco.studio.implot import implot

from mjquad.viewer.charts import Chart
from mjquad.viewer.labels import shortened, wrap

_CARD = (
    int(imgui.WindowFlags.NoTitleBar)
    | int(imgui.WindowFlags.NoResize)
    | int(imgui.WindowFlags.NoMove)
    | int(imgui.WindowFlags.NoSavedSettings)
    | int(imgui.WindowFlags.NoDocking)
    | int(imgui.WindowFlags.NoNav)
    | int(imgui.WindowFlags.AlwaysAutoResize)
)


@contextlib.contextmanager
def card(
    name: str, at: tuple[float, float], pivot: tuple[float, float], width: float = 0.0, max_height: float = 1e6
) -> Iterator[None]:
    """A panel that fits its contents, and scrolls beyond `max_height`. `pivot` is the corner that lies `at`."""
    imgui.SetNextWindowSizeConstraints(imgui.Vec2(0.0, 0.0), imgui.Vec2(1e6, max(max_height, 0.0)))
    imgui.SetNextWindowPos(imgui.Vec2(*at), int(imgui.Cond.Always), imgui.Vec2(*pivot))
    imgui.SetNextWindowSize(imgui.Vec2(width, 0.0))
    imgui.SetNextWindowBgAlpha(0.88)
    imgui.PushStyleVar(int(imgui.StyleVar.WindowRounding), 8.0)
    imgui.PushStyleVar(int(imgui.StyleVar.WindowPadding), imgui.Vec2(10.0, 8.0))
    imgui.Begin(name, None, _CARD)
    imgui.PopStyleVar(2)
    yield
    imgui.End()


def button(label: str, tip: str) -> bool:
    """Draws a button with a tooltip, and returns whether it was pressed."""
    pressed = imgui.Button(label, imgui.Vec2(36.0, 0.0))
    imgui.SetItemTooltip(tip)
    imgui.SameLine()
    return pressed


def coloured(text: str, colour: tuple[float, ...]) -> None:
    """Draws text in an RGB colour, unformatted, as a name may hold a per cent sign."""
    imgui.PushStyleColor(int(imgui.Col.Text), imgui.Vec4(*colour, 1.0))
    imgui.TextUnformatted(text)
    imgui.PopStyleColor()


def wrapped(text: str) -> str:
    """`text` in lines that fit the card. Studio's ImGui would break them in the middle of words."""
    return "\n".join(wrap(text, imgui.GetContentRegionAvail().x, _width))


def _width(text: str) -> float:
    return imgui.CalcTextSize(text).x


def plot(chart: Chart, height: float) -> None:
    """Draws a chart `height` pixels high. These bindings cannot colour ImPlot's lines, so they are drawn over it."""
    imgui.Spacing()
    room = imgui.GetContentRegionAvail().x
    imgui.TextUnformatted(title := shortened(chart.title, room, _width))
    gap = _width("  ")
    if _width(title) + len(chart.lines) * (_width("-0.000") + gap) <= room:  # or else they would come and go
        for colour, line in zip(chart.colours, chart.lines, strict=True):
            imgui.SameLine(0.0, gap)
            coloured(f"{line[-1, 1]:z.3f}" if 1e-3 < chart.top - chart.bottom < 20 else f"{line[-1, 1]:.4g}", colour)
    flags = int(implot.Flags.CanvasOnly) | int(implot.Flags.NoInputs) | int(implot.Flags.NoFrame)
    implot.PushStyleVar(int(implot.StyleVar.PlotPadding), imgui.Vec2(2.0, 4.0))
    if implot.BeginPlot(f"##{hash(chart.title)}", imgui.Vec2(-1.0, height), flags):
        implot.SetupAxesLimits(0.0, chart.end, chart.bottom, chart.top, int(implot.Cond.Always))
        corner, size = implot.GetPlotPos(), implot.GetPlotSize()
        implot.PushPlotClipRect()
        for colour, points in chart.strokes():
            pixels = chart.pixels(points, (corner.x, corner.y + size.y), size.x, size.y)
            ink = imgui.ColorConvertFloat4ToU32(imgui.Vec4(*colour, 1.0))
            imgui.GetWindowDrawList().AddPolyline([imgui.Vec2(x, y) for x, y in pixels.tolist()], ink, 1.5)
        implot.PopPlotClipRect()
        implot.EndPlot()
    implot.PopStyleVar()
