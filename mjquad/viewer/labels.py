"""Text wrapped to a width in pixels, and as a picture for the video and the window."""

import functools
import textwrap
import unicodedata
from collections.abc import Callable

from PIL import Image, ImageDraw, ImageFont

from mjquad.reporting.formats import spelled

PAPER, INK, ALERT = (24, 27, 33), (232, 234, 238), (255, 128, 115)


def in_ascii(text: str) -> str:
    """For fonts that have little else. A Greek letter becomes its name, and any other its code point."""
    return spelled("".join(map(_romanised, text)), str.isascii)


def _romanised(letter: str) -> str:
    if not ("α" <= letter <= "ω" or "Α" <= letter <= "Ω"):
        return letter
    name = unicodedata.name(letter, letter).split()[-1].replace("LAMDA", "LAMBDA")
    return name.lower() if letter.islower() else name.capitalize()


@functools.lru_cache(maxsize=64)
def wrap(text: str, width: float, measure: Callable[[str], float], rows: int | None = None) -> list[str]:
    """Lines that `measure` no more than `width`, cut short after `rows`."""
    for columns in range(max(8, int(width / measure("t"))), 7, -1):
        lines = textwrap.wrap(text, columns, max_lines=rows, placeholder=" ...", break_on_hyphens=False)
        if all(measure(line) <= width for line in lines):
            break
    return lines


@functools.lru_cache(maxsize=64)
def shortened(text: str, width: float, measure: Callable[[str], float]) -> str:
    """One line that `measure`s no more than `width`. The middle is left out, as names often differ at their ends."""
    cuts = (f"{text[:kept]}..{text[-kept:]}" for kept in range(len(text) // 2, 0, -1))
    return text if measure(text) <= width else next((cut for cut in cuts if measure(cut) <= width), "")


@functools.lru_cache(maxsize=64)
def label(text: str, colour: tuple[int, ...], size: int, room: tuple[int, int]) -> Image.Image:
    """`text` in letters `size` pixels high, wrapped and then cut short to fit `room`, a width and a height."""
    font, pad, pitch = ImageFont.load_default(size), round(0.3 * size), round(1.25 * size)
    lines = wrap(text, room[0] - 2 * pad, font.getlength, max(1, (room[1] - 2 * pad) // pitch))
    width = round(max(map(font.getlength, lines), default=0)) + 2 * pad
    picture = Image.new("RGB", (width, len(lines) * pitch + 2 * pad), PAPER)
    for row, line in enumerate(lines):
        ImageDraw.Draw(picture).text((pad, pad + row * pitch), line, colour, font)
    return picture
