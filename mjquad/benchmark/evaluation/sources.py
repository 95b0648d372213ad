"""Collects the files of a user's controller, to send to a worker."""

import ast
import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from mjquad import files
from mjquad.benchmark.evaluation.keys import file_digest

MAX_SHIPPED_BYTES = 100_000_000
_WEIGHTS = (".bin", ".ckpt", ".h5", ".npy", ".npz", ".onnx", ".pt", ".pth", ".safetensors", ".so", ".tflite", ".zip")


@dataclasses.dataclass(frozen=True)
class Bundle:
    """A controller's file as it was when the run began, with the modules and the data beside it that it names."""

    file: Path
    class_name: str
    contents: Mapping[str, bytes]  # by path relative to the folder of `file`

    @property
    def digests(self) -> dict[str, str]:
        """The SHA-256 of each file of code or weights. Others are left out, as one may be the controller's log."""
        return {
            name: hashlib.sha256(content).hexdigest()
            for name, content in self.contents.items()
            if name == self.file.name or name.endswith((".py", *_WEIGHTS))
        }

    def place(self, scratch: Path) -> Path:
        """The folder to load from: the user's own if it is here and unchanged, or else a copy made in `scratch`."""
        folder = self.file.parent
        if all(file_digest(folder / name) == value for name, value in self.digests.items()):
            return folder
        for name, content in self.contents.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(content)
        return scratch


def bundle_of(file: Path, class_name: str) -> Bundle:
    """Finds the files that `file` imports or names by parsing it; nothing is run."""
    folder, contents = file.parent, {}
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
                    waiting += _module_files(root, parts)
    return Bundle(file, class_name, contents)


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
    """Like `Path.is_file`, but False for text that is not a valid path."""
    return os.path.isfile(path)  # noqa: PTH113
