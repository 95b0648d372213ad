"""A user's controller as files: those that travel with it, and those that it turns out to read."""

import ast
import contextlib
import dataclasses
import functools
import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import platformdirs

import mjquad
from mjquad import files
from mjquad.benchmark.evaluation.keys import digest, file_digest
from mjquad.compiled.jit import cache_root

MAX_SHIPPED_BYTES = 100_000_000
_WEIGHTS = (".bin", ".ckpt", ".h5", ".npy", ".npz", ".onnx", ".pt", ".pth", ".safetensors", ".so", ".tflite", ".zip")


@dataclasses.dataclass(frozen=True)
class Bundle:
    """A controller's file as it was when the run began, with the modules and the data beside it that it names.

    Attributes:
        contents: by path relative to the folder of `file`.
        libraries: the other top-level modules that those import.
    """

    file: Path
    class_name: str
    contents: Mapping[str, bytes]
    libraries: tuple[str, ...]

    def digests(self, fixed: bool) -> dict[str, str]:
        """Of the code and weights, which are `fixed`; or of the other files, among which may be its own log."""
        return {
            name: hashlib.sha256(content).hexdigest()
            for name, content in self.contents.items()
            if (name == self.file.name or name.endswith((".py", *_WEIGHTS))) == fixed
        }

    @property
    def key(self) -> str:
        return digest(self.class_name, self.digests(fixed=True))

    def reads_the_same(self, reads: Mapping[str, str | None]) -> bool:
        """Whether the files that an episode recorded in `Reads` are as they were, and no other has appeared."""
        if any(name not in reads for name in self._data):
            return False
        return all(value is None or file_digest(self.file.parent / name) == value for name, value in reads.items())

    @functools.cached_property
    def _data(self) -> list[str]:
        return list(self.digests(fixed=False))

    def place(self, scratch: Path) -> Path:
        """The folder to load from: the user's own if it is here and unchanged, or else a copy made in `scratch`."""
        folder = self.file.parent
        if all(file_digest(folder / name) == value for name, value in self.digests(fixed=True).items()):
            return folder
        for name, content in self.contents.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        return scratch


def bundle_of(file: Path, class_name: str) -> Bundle:
    """Reads the source, and runs none of it."""
    folder, contents, libraries = file.parent, {}, set()
    waiting, room = [file], MAX_SHIPPED_BYTES
    while waiting:
        path = waiting.pop()
        if not path.is_relative_to(folder) or (name := path.relative_to(folder).as_posix()) in contents:
            continue
        if (size := path.stat().st_size) > room:
            continue
        contents[name], room = path.read_bytes(), room - size
        if path == file or path.suffix == ".py":
            with contextlib.suppress(SyntaxError, ValueError):  # importing it will say what is wrong
                nodes = list(ast.walk(ast.parse(contents[name])))
                waiting += _named_files(nodes, folder)
                for root, parts in _imports(nodes, path, folder):
                    waiting += (found := _module_files(root, parts))
                    libraries.update(parts[: not found and root == folder])
    return Bundle(file, class_name, contents, tuple(sorted(libraries)))


def _imports(nodes: list[ast.AST], path: Path, folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Where each import starts from, and its dotted name."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((folder, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(path.parents):
            root = path.parents[node.level - 1] if node.level else folder
            yield from ((root, [*filter(None, (node.module or "").split(".")), alias.name]) for alias in node.names)


def _module_files(root: Path, parts: list[str]) -> list[Path]:
    if parts[0] == "mjquad":  # a controller may lie in a checkout of it
        return []
    stems = [root.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]
    return [path for stem in stems for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()]


def _named_files(nodes: list[ast.AST], folder: Path) -> list[Path]:
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    return [folder / text for text in sorted(texts) if ".." not in text and is_file(folder / text)]


def is_file(path: files.Source) -> bool:
    """Unlike `Path.is_file`, it takes any text at all."""
    return os.path.isfile(path)  # noqa: PTH113


class Reads:
    """Records every file of the user's that this process opens from now on, so make one only in a worker.

    Attributes:
        digests: of each file as it was first opened, by its path, which is relative if it lies in `folder`. None
            stands for a file that the controller writes.
    """

    def __init__(self, bundle: Bundle, folder: Path) -> None:
        self.digests: dict[str, str | None] = dict(bundle.digests(fixed=False))
        self._folder, self._seen = folder, set[str]()
        system = [sys.prefix, sys.base_prefix, platformdirs.user_cache_dir(), "/dev", "/etc", "/proc", "/sys"]
        ours = [Path(mjquad.__file__).parent, files.DATA / "assets", cache_root()]
        places = [place.resolve() for place in (*map(Path, system), *ours)]
        self._foreign = [place for place in places if not folder.is_relative_to(place)]
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int) or (name := os.fsdecode(arguments[0])) in self._seen:
            return
        self._seen.add(name)
        with contextlib.suppress(ValueError):
            name = importlib.util.source_from_cache(name)
        path = Path(name).resolve()
        if {"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, self._foreign)):
            return
        name = path.relative_to(self._folder).as_posix() if path.is_relative_to(self._folder) else str(path)
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self.digests.update({name: None} if path.is_relative_to(self._folder) else {})
        elif path.is_file() and self.digests.get(name, "") is not None:
            self._seen.add(str(path))  # taking its digest opens it too
            self.digests[name] = file_digest(path)
