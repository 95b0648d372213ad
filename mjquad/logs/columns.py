"""Finds the columns of a path file, by the names in its header or by their number, and the units that it states."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from mjquad import files
from mjquad.errors import InputError, unknown
from mjquad.tables import Row, Sheet, Table, number

POSITION, QUATERNION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
NED = ("north", "east", "down")
_PIECES = ("duration", *(f"{axis}^{power}" for axis in (*POSITION, "yaw") for power in range(8)))
_POWER = re.compile(r"(x|y|z|yaw)\^\d+")
_ROS = ("field.pose.pose.", "field.pose.", "pose.pose.", "pose.", "")
# The names of each column, without their punctuation. Of two in one file, the earlier here is read.
_NAMES = {
    "t": ("t", "time", "timestamp", "stamp", "times", "seconds", "sec", "secs", "timefromstart"),
    **{
        axis: (
            *(prefix + axis for prefix in ("", "p", "pos", "p_RS_R_", "t", *(f"{ros}position." for ros in _ROS))),
            *(axis + suffix for suffix in ("pos", "ref", "des", "d")),
        )
        for axis in POSITION
    },
    **{name: (name,) for name in (*NED, "duration", "nanosec")},
    "yaw": tuple(name + suffix for suffix in ("", "angle", "ref", "des", "d") for name in ("yaw", "psi", "heading")),
    **{
        name: (*(prefix + name[1] for prefix in ("q", "quat", "q_RS_", *(f"{ros}orientation." for ros in _ROS))), index)
        for name, index in zip(QUATERNION, ("q1", "q2", "q3", "q0"), strict=True)
    },
}
_NAMES["z"] += ("height", "altitude", "alt")
_BY_COUNT = {
    3: POSITION,
    4: ("t", *POSITION),
    5: ("t", *POSITION, "yaw"),
    8: ("t", *POSITION, *QUATERNION),  # TUM
    17: ("t", *POSITION, "qw", "qx", "qy", "qz"),  # EuRoC's ground truth
    33: _PIECES,  # Crazyswarm
}
_LABELS = ("", "id", "index", "i", "n", "no", "name", "label", "note", "comment", "waypoint", "wp")
_SPELLINGS = {
    "s": ("sec", "secs", "second", "seconds"),
    "ms": ("msec", "millis", "milliseconds"),
    "us": ("µs", "μs", "usec", "micros", "microseconds"),
    "ns": ("nsec", "nanoseconds"),
    "min": ("minutes",),
    "m": ("metre", "metres", "meter", "meters"),
    "cm": ("centimetres", "centimeters"),
    "mm": ("millimetres", "millimeters"),
    "ft": ("feet",),
    "in": ("inch", "inches"),
    "rad": ("radians",),
    "deg": ("°", "degree", "degrees"),
}
_UNITS = {spelling: unit for unit, others in _SPELLINGS.items() for spelling in (unit, *others)}
_BRACKETED = re.compile(r"(.*?)\s*[\[(]\s*(?:in )?(.*?)\s*[\])]")
_SUFFIXED = re.compile(rf"(.+?)(?: in |[\s_/]+)({'|'.join(_UNITS)})")
_NANOSECONDS = re.compile(r"(.*?)n(?:ano)?(sec|secs|seconds)")
_HEADING = re.compile(r"yaw|psi(?!lon)|heading|hdg|azimuth|quat|orient|q[w\d]$|^theta|^(r|rot|rotation|euler|att)[wz]")
_NOT_AN_ANGLE = re.compile(r"rate|dot|vel|speed|acc|err|cov")
_CURE = "name the columns in order, as in reference.columns=t,x,y,z,_,yaw"


class Columns(NamedTuple):
    """A path file's columns, and the units that it states."""

    table: Table  # by the names in _NAMES, or as x^0 for a polynomial's coefficient
    units: dict[str, str]  # of the columns that state one
    remarked: set[str]  # the units that titles and comments mention


def read_columns(path: files.Source, names: Sequence[str] = ()) -> Columns:
    """The columns of a path. `names` replaces the header: a name for each column in order, or _ to pass it over."""
    sheet = Sheet(path)
    rows = list(sheet.top_rows())
    for name in names:
        if name != "_" and not _roles([name]):
            raise InputError(f"reference.columns: {unknown('column', name, [*_NAMES, '_'])}")
    header = None if names else next((row for row in rows if _is_path(_roles(_joined(row).cells))), None)
    if header is None:
        header, names = _without_header(sheet, rows, names)
        first = header.line
    else:
        header = _joined(header)
        names, first = _with_stamp(header.cells), header.line + 1
    where, places = f"{sheet.path}, line {header.line}", _roles(names)
    for place in places.values():
        if [_split(name)[0] for name in names].count(_split(names[place])[0]) > 1:
            raise InputError(f"{where}: there are two columns named {names[place]}; {_CURE}")
    if "yaw" not in places and 0 < len(absent := set(QUATERNION) - set(places)) < 4:
        raise InputError(f"{where}: the quaternion lacks {', '.join(sorted(absent))}; {_CURE}")
    unread = [name for place, name in enumerate(names) if place not in places.values() and first > header.line]
    for name in unread:
        if not {"t", "duration"} & set(places) and _split(name)[0] not in _LABELS:
            raise InputError(f"{where}: there is no column t, and {name!r:.40} may be the time; {_CURE}")
        bare = _bare(name[:80])
        if not {"yaw", "qw", "yaw^0"} & set(places) and _HEADING.search(bare) and not _NOT_AN_ANGLE.search(bare):
            raise InputError(f"{where}: {name!r:.40} may be a heading or part of a quaternion; {_CURE}")
    units = {role: _split(names[place])[1] for role, place in places.items()}
    below = next((row for row in rows if row.line >= first and row.delimiter == header.delimiter), None)
    if below and (stated := _units_row(below, places)) is not None:
        units, first = units | stated, below.line + 1
    gaps = (*POSITION, *NED, "yaw", *QUATERNION)
    remarks = [row for row in rows if row.line < header.line or (row.comment and row.line > header.line)]
    units = {role: unit for role, unit in units.items() if unit}
    return Columns(sheet.read(header, first, places, gaps), units, _mentioned_units(remarks))


def _with_stamp(cells: list[str]) -> list[str]:
    """Renames the two columns of a ROS time stamp, such as header.stamp.secs and .nsecs, to sec and nanosec."""
    bare = [_bare(cell[:80]) for cell in cells]
    for place, name in enumerate(bare):
        if (match := _NANOSECONDS.fullmatch(name)) and (whole := match[1] + match[2]) in bare:
            renamed = {bare.index(whole): "sec", place: "nanosec"}
            if _roles(cells).get("t", place) in renamed:
                return [renamed.get(index, cell) for index, cell in enumerate(cells)]
            return [*cells[:place], "_", *cells[place + 1 :]]  # another column has the whole time
    return cells


def _mentioned_units(rows: list[Row]) -> set[str]:
    """Leaves out quantities, as in "every 10 ms", and the everyday senses of "in" and "min"."""
    text = "\n".join(" ".join(row.cells) for row in rows if row.delimiter == " ").lower()
    words = re.findall(r"[^\W\d_]+|°", re.sub(r"\d ?([a-zµ]+|°)|\bin |min(?!utes)", " ", text))
    return {_UNITS[word] for word in words if word in _UNITS}


def _bare(name: str) -> str:
    return re.sub(r"[^\w^]|_", "", name.lower())


def _split(cell: str) -> tuple[str, str]:
    """A header cell's name, without punctuation, and its unit or ""."""
    match = _BRACKETED.fullmatch(cell.lower()) or _SUFFIXED.fullmatch(cell.lower())
    name, unit = match.groups() if match else (cell, "")
    return _bare(name), _UNITS.get(unit, unit.strip("-"))


def _joined(row: Row) -> Row:
    """Where spaces are the delimiter, `t [s]` is still one cell."""
    if row.delimiter != " ":
        return row
    return row._replace(cells=re.findall(r"[^\s\[(]+(?:\s*[\[(].*?[\])])?", " ".join(row.cells)))


def _roles(cells: Sequence[str]) -> dict[str, int]:
    """The place of each column that is known."""
    names = [_split(cell[:80])[0] for cell in cells]
    places = {name: place for place, name in enumerate(names) if _POWER.fullmatch(name)}
    for role, aliases in _NAMES.items():
        if found := [alias for alias in map(_bare, aliases) if alias in names]:
            places[role] = names.index(found[0])
    if "x^0" not in places:
        places.pop("duration", None)
    return places


def _is_path(places: dict[str, int]) -> bool:
    return any(set(needed) <= set(places) for needed in (POSITION, NED, ("duration", "x^0", "y^0", "z^0")))


def _units_row(row: Row, places: dict[str, int]) -> dict[str, str] | None:
    """The units that a row states, or None if it holds anything else."""
    cells = {role: row.cells[place].lower().strip("[]()- ") for role, place in places.items() if place < len(row.cells)}
    units = {role: _UNITS.get(cell, cell) for role, cell in cells.items() if cell and role not in QUATERNION}
    return units if set(units.values()) <= set(_SPELLINGS) and not _numeric(row) else None


def _numeric(row: Row) -> set[int]:
    """The places of the cells that hold numbers."""
    return {place for place, cell in enumerate(row.cells) if not row.comment and not math.isnan(number(cell))}


def _without_header(sheet: Sheet, rows: list[Row], names: Sequence[str]) -> tuple[Row, Sequence[str]]:
    """The first row of numbers, and the names of its columns."""
    if names and not _is_path(_roles(names)):
        raise InputError(f"reference.columns = {','.join(names)}: should name x, y and z")
    wanted = {place for place, name in enumerate(names) if name != "_"}
    for row in rows:
        if len(numeric := _numeric(row)) >= 3 and numeric >= (wanted or set(range(len(row.cells)))):
            break
    else:
        cause = f"no row has numbers in the {len(names)} columns named" if names else "no header names x, y and z"
        raise InputError(f"{sheet.path}: {cause}; {_CURE}")
    count, titles = len(row.cells), [each for each in rows if each.line < row.line and each.delimiter == row.delimiter]
    for title in titles:
        if len(_numeric(title)) > count / 2:  # the first row, with a bad cell
            raise InputError(f"{sheet.path}, line {title.line}: there should be {count} numbers, as on line {row.line}")
        remark = title.comment and title.delimiter == " " and not _roles(title.cells)
        if not names and len(_joined(title).cells) == count and not remark:
            raise InputError(f"{sheet.path}, line {title.line}: the header does not name x, y and z; {_CURE}")
    if names:
        return row, names
    # TUM's files are in seconds. Those in nanoseconds come with either order of the quaternion.
    if count not in _BY_COUNT or (count == 8 and number(row.cells[0]) > 1e17):
        raise InputError(f"{sheet.path}, line {row.line}: there are {count} columns and no header; {_CURE}")
    return row, _BY_COUNT[count]
