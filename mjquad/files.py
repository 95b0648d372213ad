"""Where shipped data lives, and how files are read and written."""

import contextlib
import functools
import json
import os
import tomllib
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np

from mjquad.errors import InputError, unknown

Source = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent
_CHECKOUT = _PACKAGE.parent
# A wheel carries the data folders inside the package; a checkout has them beside it.
DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _CHECKOUT
MAX_TOML_BYTES = 1_000_000
_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_16_le", "utf_16_be"]


def shipped(folder: Path) -> list[str]:
    """Names of the TOML files in one of the shipped folders."""
    return sorted(path.stem for path in folder.glob("*.toml"))


def locate(kind: str, name: Source, folder: Path, beside: Path = Path()) -> Path:
    """The file for a shipped `name` in `folder`, or for a path, which may be relative to `beside`."""
    text = os.fspath(name)
    if text.isidentifier() and (path := folder / f"{text.lower()}.toml").is_file():
        return path
    path = beside / Path(text).expanduser()
    if text.isidentifier() and not path.is_file():
        raise unknown(kind, text, shipped(folder), "the path of a TOML file")
    return path


def read_bytes(path: Path, limit: int) -> bytes:
    """A file of at most `limit` bytes."""
    try:
        if (size := path.stat().st_size) > limit:
            raise InputError(f"{path}: {size:,} bytes is over the limit of {limit:,}")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_text(path: Path, limit: int) -> str:
    """A file of at most `limit` bytes whose format prescribes UTF-8, such as Python source or JSON."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None


def decode(content: bytes, path: Path) -> str:
    """The text of a file that an editor or a spreadsheet saved as UTF-8, UTF-16 or Windows-1252. Lines end in \\n."""
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)
    if (match := matches.best()) is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252")
    if match.encoding == "cp1252":  # which it ranks above valid UTF-8 when a table holds one "µ" or "−"
        match = next((other for other in matches if other.encoding == "utf_8"), match)
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> Mapping[str, Any]:
    """A TOML file with its keys in lower case. Callers share the result, so they must not change it."""
    return _parse_toml(read_bytes(path, MAX_TOML_BYTES), path)


@functools.lru_cache(maxsize=64)
def _parse_toml(content: bytes, path: Path) -> Mapping[str, Any]:
    def lower(table: dict[str, Any]) -> dict[str, Any]:
        lowered: dict[str, Any] = {}
        for key, value in table.items():
            if key.lower() in lowered:
                raise InputError(f"{path}: {key!r} is given twice, in different letter case")
            lowered[key.lower()] = lower(value) if isinstance(value, dict) else value
        return lowered

    try:
        return lower(tomllib.loads(decode(content, path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def check_free(*paths: Path, overwrite: bool, key: str = "out") -> None:
    """Refuses, before any work is done, outputs that exist already or cannot be written. `key` named them."""
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists already; choose another {key}= or add overwrite=true")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"cannot write {path}: {folder} is not a folder that you may write to")


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path, with the same suffix, that replaces `path` once the block has written it whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def replace_marked(path: Path, texts: Mapping[str, str]) -> None:
    """Puts each text between <!-- its marker --> and <!-- /its marker --> in a Markdown file."""
    page = path.read_text(encoding="utf-8")
    for marker, text in texts.items():
        start, end = f"<!-- {marker} -->", f"<!-- /{marker} -->"
        before, _, rest = page.partition(start)
        _, found, after = rest.partition(end)
        if not found:
            raise InputError(f"{path} lacks {start} and {end}; add them, and run this again")
        page = f"{before}{start}\n\n{text}\n{end}{after}"
    write_text(path, page)


def write_arrays(path: Path, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Writes a NumPy archive whose `header` entry is JSON that names the file's kind and format version."""
    entries = {"header": np.array(json.dumps({"kind": kind, "format": version, **header})), **arrays}
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **entries)


def read_arrays(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the arrays that `write_arrays` wrote."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop("header").item())
        found, written = header.pop("kind"), header.pop("format")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError):
        raise InputError(f"{path} is truncated, or is not an mjquad {kind} file") from None
    if found != kind:
        raise InputError(f"{path} is a {found} file, not a {kind} file")
    if written > version:
        raise InputError(f"{path} has format {written}, and this release reads up to {version}; upgrade mjquad")
    return header, arrays
