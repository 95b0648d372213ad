"""The one reader of users' CSV files: columns of numbers, found by name."""

import array
import csv
import io
import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from mjquad import files
from mjquad.errors import InputError

MAX_BYTES = 100_000_000
MAX_TITLE_LINES = 100
_DELIMITERS = ",;\t| "
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_GAPS = ("", "nan", "na", "n/a", "#n/a", "null")


class Table(dict[str, np.ndarray]):
    """Columns by name. `lines` holds each row's line number in the file at `path`."""

    def __init__(self, path: Path, columns: Mapping[str, np.ndarray], lines: np.ndarray) -> None:
        super().__init__(columns)
        self.path, self.lines = path, lines

    def error(self, row: int, cause: str) -> InputError:
        """The error for a fault that the caller finds in a row."""
        return InputError(f"{self.path}, line {self.lines[row]}: {cause}")

    def check_increasing(self, name: str) -> None:
        """Refuses a column, such as time, that repeats a value or goes back."""
        values = self[name]
        for row in np.flatnonzero(np.diff(values) <= 0)[:1]:
            raise self.error(row + 1, f"{name} = {values[row + 1]:.15g} should be more than {values[row]:.15g} above")


def read_table(
    path: files.Source, columns: Sequence[str], optional: Sequence[str] = (), gaps: Collection[str] = ()
) -> Table:
    """The named columns of a UTF-8 file of at most MAX_BYTES, as finite floats, in time linear in its size.

    The header is the first line that names every one of `columns`, in any order and letter case, and it decides the
    delimiter. Other columns, titles above it, blank rows and # comments are passed over. The decimal mark is a point
    or a comma, the same throughout.

    Args:
        columns: lower-case names that must be there.
        optional: names that are read if they are there.
        gaps: columns in which an empty cell or NaN is allowed, and is read as NaN.
    """
    path = Path(path).expanduser()
    text = io.StringIO(files.read_text(path, MAX_BYTES))
    header_line, delimiter, header = _find_header(path, text, columns)
    places = {name: header.index(name) for name in (*columns, *optional) if name in header}
    for name in places:
        if header.count(name) > 1:
            raise InputError(f"{path}, line {header_line}: there are two columns named {name}")
    width = max(index for index, name in enumerate(header) if name) + 1
    values, lines, numbers = {name: array.array("d") for name in places}, array.array("q"), _Numbers()
    for line, cells in _rows(path, text, delimiter, header_line):
        try:
            if len(cells) < width or any(cell.strip() for cell in cells[len(header) :]):
                raise ValueError(f"{len(cells)} cells, where the header on line {header_line} has {width}")
            for name, place in places.items():
                values[name].append(numbers.read(cells[place], name, line, name in gaps))
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
        lines.append(line)
    if not lines:
        raise InputError(f"{path}, line {header_line}: there are no rows below the header")
    if numbers.doubt:
        raise InputError(f"{path}, {numbers.doubt} may have a decimal comma or a thousands mark; use decimal points")
    return Table(path, {name: np.array(column) for name, column in values.items()}, np.array(lines))


def _find_header(path: Path, text: Iterator[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """Its line number, the delimiter and the names. `text` is left at the next line."""
    nearest, missing = 1, list(columns)
    for line, content in enumerate(itertools.islice(text, MAX_TITLE_LINES + 1), start=1):
        content = content.lstrip("# ")[: csv.field_size_limit()]
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True), [])
            names = ["_".join(cell.lower().replace("-", " ").split()) for cell in cells]
            absent = [name for name in columns if name not in names]
            if not absent:
                return line, delimiter, names
            if len(absent) < len(missing):
                nearest, missing = line, absent
    cause = "no header was found" if len(missing) == len(columns) else f"the header lacks {', '.join(missing)}"
    raise InputError(f"{path}, line {nearest}: {cause}; it should name {', '.join(columns)}")


def _rows(path: Path, text: Iterator[str], delimiter: str, above: int) -> Iterator[tuple[int, list[str]]]:
    """The line number and the cells of each row that is neither blank nor a comment."""
    reader, line = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True), above + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and cells[0].split(maxsplit=1)[:1] != ["#"]:
                yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; check its quotation marks") from None


class _Numbers:
    """Reads cells, and holds a file to one decimal mark: beside 0,5 the point in 1.234 would mark thousands."""

    def __init__(self) -> None:
        self._first: dict[str, int] = {}  # the line on which each mark first appears
        self._comma_is_decimal = False
        self.doubt = ""  # the first cell like 1,234, until another shows that commas are decimal

    def read(self, cell: str, name: str, line: int, gap_allowed: bool) -> float:
        cell = cell.strip()
        if gap_allowed and cell.lower() in _GAPS:
            return math.nan
        try:
            value = float(cell.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise ValueError(f"{name} = {cell!r:.40} should be a finite number" if cell else f"{name} is empty")
        if mark := "," if "," in cell else "." if "." in cell else "":
            self._first.setdefault(mark, line)
            if len(self._first) > 1:
                other = self._first["." if mark == "," else ","]
                raise ValueError(f"{name} = {cell!r:.40} has another decimal mark than line {other}; use one kind")
        if mark == "," and not self._comma_is_decimal:
            self._comma_is_decimal = not _THOUSANDS.fullmatch(cell)
            self.doubt = "" if self._comma_is_decimal else self.doubt or f"line {line}: {name} = {cell!r}"
        return value
