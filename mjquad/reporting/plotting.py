"""The look that every figure shares. Figures are made without pyplot, so no window or global state is touched."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.rcsetup import cycler
from matplotlib.textpath import text_to_path

from mjquad import files
from mjquad.reporting.formats import spelled

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999999")
LINE_HEIGHT = 0.17  # inches, of text
_STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "font.size": 9,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,
    "svg.hashsalt": "mjquad",
    "text.parse_math": False,  # a user's name with dollar signs stays text
}


def style() -> Any:
    """The shared Matplotlib style, as a context or a decorator."""
    return matplotlib.rc_context(_STYLE)


def text_width(text: str, points: float = 9) -> float:
    """The width of the text's longest line, in inches."""
    font = FontProperties(size=points)
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")) / 72


def line_count(text: str) -> int:
    """The number of lines in the text."""
    return text.count("\n") + 1


def wrap(text: str, inches: float, points: float = 9) -> str:
    """Wraps text to a width in inches. Unlike Matplotlib's own wrapping, this breaks a word that is too long."""
    font = get_font(findfont(FontProperties()))
    lines = text = spelled(text, lambda letter: font.get_char_index(ord(letter)))
    columns = len(text)
    while columns > 1 and (width := text_width(lines, points)) > inches:
        columns = max(1, int(columns * inches / width))
        lines = textwrap.fill(text, columns)
    return lines


def add_caption(figure: Figure, text: str) -> None:
    """Adds a caption along the bottom. The figure grows to hold it."""
    lines = wrap(text, 0.92 * figure.get_figwidth(), 8)
    figure.supxlabel(lines, fontsize=8)
    figure.set_figheight(figure.get_figheight() + LINE_HEIGHT * line_count(lines))


def add_legend(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Adds a legend along the top, in as many columns as fit. The figure grows to hold it."""
    labels = [wrap(name, 3.5, 8) for name in names]
    columns = max(1, int(figure.get_figwidth() / (0.7 + text_width("\n".join(labels), 8))))
    legend = figure.legend(handles, labels, loc="outside upper center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def save_figure(figure: Figure, path: Path) -> None:
    """Writes the figure atomically, in the format of the path's suffix."""
    with style(), files.atomic(path) as scratch:
        figure.savefig(scratch, dpi=130)
