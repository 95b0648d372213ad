"""The one reader of users' CSV files: columns of numbers, found by name."""

import array
import csv
import io
import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mjquad import files
from mjquad.errors import InputError

MAX_BYTES = 100_000_000
MAX_TITLE_LINES = 100
_FIRST_BLOCK, _BLOCK = 100, 10_000  # lines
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


class Row(NamedTuple):
    """A line near the top of a file, split at one delimiter. Empty cells at its end are counted in `blanks`."""

    line: int
    delimiter: str
    cells: list[str]
    blanks: int
    comment: bool  # whether it begins with #


class Sheet:
    """A text file of at most `limit` bytes (default: MAX_BYTES), whose header and delimiter are yet to be found."""

    def __init__(self, path: files.Source, limit: int | None = None) -> None:
        self.path = Path(path).expanduser()
        content = files.read_bytes(self.path, limit or MAX_BYTES)
        is_plain = content.isascii() and b"\0" not in content
        self._content = content if is_plain else files.decode(content, self.path).encode()

    def _lines(self, first: int = 1) -> Iterator[str]:
        return itertools.islice(io.TextIOWrapper(io.BytesIO(self._content), "utf-8"), first - 1, None)

    def top_rows(self) -> Iterator[Row]:
        """Each line that may be the header or the first row, split at each possible delimiter."""
        for line, text in enumerate(itertools.islice(self._lines(), MAX_TITLE_LINES + 1), start=1):
            content = text.lstrip("# ")[: csv.field_size_limit()]
            for delimiter in _DELIMITERS:
                cells = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True), [])
                cells = [cell.strip() for cell in cells]
                if width := max((index + 1 for index, cell in enumerate(cells) if cell), default=0):
                    yield Row(line, delimiter, cells[:width], len(cells) - width, text.lstrip().startswith("#"))

    def read(self, header: Row, first: int, places: Mapping[str, int], gaps: Collection[str] = ()) -> Table:
        """Columns of finite floats from line `first` on, in time linear in the file's size.

        Args:
            header: gives the delimiter and the number of cells in a row.
            places: the index of each column to read, by the name that it gets.
            gaps: columns in which an empty cell or NaN is allowed, and is read as NaN.
        """
        path, width = self.path, len(header.cells)
        values, lines, numbers = {name: array.array("d") for name in places}, array.array("q"), _Numbers()
        text, above = self._lines(first), first - 1
        while block := list(itertools.islice(text, _BLOCK if numbers.has_points else _FIRST_BLOCK)):
            if numbers.has_points and (plain := _plain_block(block, header, places, gaps)) is not None:
                for column, part in zip(values.values(), plain.T, strict=True):
                    column.frombytes(part.tobytes())
                lines.extend(range(above + 1, above + 1 + len(block)))
            else:
                rest = text if any('"' in line for line in block) else ()  # a quoted cell may run past the block
                for line, cells in _rows(path, itertools.chain(block, rest), header.delimiter, above):
                    try:
                        if len(cells) < width or any(cell.strip() for cell in cells[width + header.blanks :]):
                            where = "line" if header.line == first else "the header on line"
                            raise ValueError(f"{len(cells)} cells, where {where} {header.line} has {width}")
                        for name, place in places.items():
                            values[name].append(numbers.read(cells[place], name, line, name in gaps))
                    except ValueError as error:
                        raise InputError(f"{path}, line {line}: {error}") from None
                    lines.append(line)
            above += len(block)
        if not lines:
            raise InputError(f"{path}, line {header.line}: there are no rows below the header")
        if doubt := numbers.doubt:
            raise InputError(f"{path}, {doubt} may have a decimal comma or a thousands mark; use decimal points")
        return Table(path, {name: np.asarray(column) for name, column in values.items()}, np.array(lines))


def read_table(
    path: files.Source,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    gaps: Collection[str] = (),
    limit: int | None = None,
) -> Table:
    """The named columns of a text file, as finite floats.

    The header is the first line that names every one of `columns`, in any order and letter case, and it decides the
    delimiter. Other columns, titles above it, blank rows and # comments are passed over. The decimal mark is a point
    or a comma, the same throughout.

    Args:
        columns: lower-case names that must be there.
        optional: names that are read if they are there.
        gaps: columns in which an empty cell or NaN is allowed, and is read as NaN.
        limit: the file's largest size in bytes (default: MAX_BYTES).
    """
    sheet = Sheet(path, limit)
    header, names = _find_header(sheet, columns)
    places = {name: names.index(name) for name in (*columns, *optional) if name in names}
    for name in places:
        if names.count(name) > 1:
            raise InputError(f"{sheet.path}, line {header.line}: there are two columns named {name}")
    return sheet.read(header, header.line + 1, places, gaps)


def number(cell: str) -> float:
    """The value of a cell with either decimal mark, or NaN."""
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan


def _find_header(sheet: Sheet, columns: Sequence[str]) -> tuple[Row, list[str]]:
    """The first row that names all of `columns`, and its names."""
    nearest, missing = 1, list(columns)
    for row in sheet.top_rows():
        names = ["_".join(cell.lower().replace("-", " ").split()) for cell in row.cells]
        absent = [name for name in columns if name not in names]
        if not absent:
            return row, names
        if len(absent) < len(missing):
            nearest, missing = row.line, absent
    cause = "no header was found" if len(missing) == len(columns) else f"the header lacks {', '.join(missing)}"
    raise InputError(f"{sheet.path}, line {nearest}: {cause}; it should name {', '.join(columns)}")


def _plain_block(block: list[str], header: Row, places: Mapping[str, int], gaps: Collection[str]) -> np.ndarray | None:
    """(lines, places) values, read quickly, if each line is a row of plain numbers; otherwise None."""
    text, mark = "".join(block), header.delimiter
    widths = {len(line.split()) if mark == " " else line.count(mark) + 1 for line in block}
    if '"' in text or "#" in text or not widths <= {len(header.cells), len(header.cells) + header.blanks}:
        return None
    if gaps and mark != " ":
        for empty, filled in [(mark * 2, f"{mark}nan{mark}")] * 2 + [(f"{mark}\n", f"{mark}nan\n")]:
            text = text.replace(empty, filled)
    try:
        values = np.loadtxt(text.split("\n"), delimiter=mark.strip(" ") or None, usecols=[*places.values()], ndmin=2)
    except ValueError:
        return None
    empty_cells = np.isnan(values)
    if len(values) != len(block) or np.isinf(values).any() or empty_cells.all(axis=1).any():
        return None
    return None if empty_cells[:, [name not in gaps for name in places]].any() else values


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

    @property
    def has_points(self) -> bool:
        """Whether the file is known to use decimal points."""
        return "." in self._first

    def read(self, cell: str, name: str, line: int, gap_allowed: bool) -> float:
        cell = cell.strip()
        if gap_allowed and cell.lower() in _GAPS:
            return math.nan
        if not math.isfinite(value := number(cell)):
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
