"""Loading file.py:Name. Each load runs the file as it is now, with its own copies of the modules beside it."""

import contextlib
import hashlib
import importlib.machinery
import os
import sys
import traceback
import types
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle

from mjquad.errors import InputError, unknown, with_notes
from mjquad.generators import GlobalGenerators

MAX_SOURCE_BYTES = 10_000_000
_MODULE_PREFIX = "mjquad_user_"


class Imports:
    """A context in which `import` looks in `folder` first, and in what the user's code adds to `sys.path`.

    The modules that it finds there leave `sys.modules` on exit. So two controllers may each have a util.py, and one
    that is imported late or unpickled is still the right one. A module that the calling script has imported from
    the same folder is shared with it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._paths, self._modules = str(folder), [str(folder)], dict[str, types.ModuleType]()
        with os.scandir(folder) as entries:
            stems = {entry.name.partition(".")[0] for entry in entries if _is_importable(entry)}
        self._names = stems - sys.stdlib_module_names - {"mjquad", "__main__"}
        for place in [place for place in sys.path_importer_cache if place.startswith(self._folder)]:
            del sys.path_importer_cache[place]  # it lists the files that there were

    def add(self, module: types.ModuleType) -> None:
        self._modules[module.__name__] = module

    @property
    def digest(self) -> str:
        """Of the files of its modules."""
        paths = sorted(filter(None, (getattr(module, "__file__", None) for module in self._modules.values())))
        return hashlib.sha256(b"".join(Path(path).read_bytes() for path in paths)).hexdigest()

    def __enter__(self) -> None:
        own = {name.partition(".")[0] for name in self._modules}
        foreign = {name for name in self._names - own if name in sys.modules and self._is_foreign(name)}
        self._hidden = {name: sys.modules.pop(name) for name in _within(foreign | (own & sys.modules.keys()))}
        sys.modules.update(self._modules)
        self._outside = sys.path.copy(), len(sys.modules), sys.dont_write_bytecode
        sys.path[:0] = self._paths
        sys.dont_write_bytecode = True  # bytecode can outlive a quick edit

    def __exit__(self, *error: object) -> None:
        path, count, sys.dont_write_bytecode = self._outside
        if len(sys.path) != len(path) + len(self._paths):
            added = (entry for entry in map(str, sys.path) if entry not in path or entry in self._paths)
            self._paths = list(dict.fromkeys(added))
        sys.path[:] = path
        if len(sys.modules) > count:
            new = list(sys.modules)[count:]
            found = {name for name in new if "." not in name and name != "mjquad" and self._is_here(name)}
            self._modules |= {name: sys.modules[name] for name in _within(found | set(self._modules))}
        for name in self._modules:
            sys.modules.pop(name, None)
        sys.modules.update(self._hidden)

    def _is_here(self, name: str) -> bool:
        stems = tuple(str(Path(entry, name).resolve()) for entry in self._paths if not _is_installed(entry))
        return any(place.startswith(stems) for place in _places(name))

    def _is_foreign(self, name: str) -> bool:
        """Whether the module of this name is another folder's. An installed library is never put aside."""
        return not self._is_here(name) and not any(map(_is_installed, _places(name)))

    def dumps(self, value: object) -> bytes:
        """A pickle that holds the code of these modules, as nothing can import them by name."""
        with self, contextlib.ExitStack() as stack:
            for module in self._modules.values():
                if str(getattr(module, "__file__", "")).endswith(".py"):
                    cloudpickle.register_pickle_by_value(module)
                    stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return cloudpickle.dumps(value)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy imports any further neighbours anew, if the folder is there."""
        return _imports_if_any, (Path(self._folder),)


def _imports_if_any(folder: Path) -> Imports | None:
    return Imports(folder) if folder.is_dir() else None


def _is_importable(entry: os.DirEntry[str]) -> bool:
    return entry.name.endswith(tuple(importlib.machinery.all_suffixes())) or (
        entry.name.isidentifier() and entry.is_dir()
    )


def _within(packages: set[str]) -> list[str]:
    """The imported modules that are among `packages`, or inside one."""
    return [name for name in list(sys.modules) if name.partition(".")[0] in packages] if packages else []


def _places(name: str) -> list[str]:
    module = sys.modules[name]
    file = getattr(module, "__file__", None)
    return [os.path.realpath(place) for place in ([file] if file else getattr(module, "__path__", ()))]


def _is_installed(place: str) -> bool:
    return "site-packages" in place or "dist-packages" in place


def split_name(text: str, key: str = "controller", kind: str = "class") -> tuple[Path, str]:
    """The file and the name in `file.py:Name`, which is the value of `key`."""
    file, colon, name = text.rpartition(":")
    if kind == "class" and "@" in name and name.partition("@")[0].isidentifier():
        raise InputError(f"controller = {text!r}: here, give its gains as gains={name.partition('@')[2]}")
    if not colon or not name.isidentifier():
        example = "MyController" if kind == "class" else "my_function"
        raise InputError(f"{key} = {text!r}: name the {kind} too, as in {text.rstrip(':')}:{example}")
    path = Path(file).expanduser()
    try:
        with path.open("rb") as source:
            size = os.fstat(source.fileno()).st_size
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if size > MAX_SOURCE_BYTES:
        raise InputError(f"{path}: {size:,} bytes is over the limit of {MAX_SOURCE_BYTES:,}")
    return path.resolve(), name


def load_definition(
    text: str, key: str = "controller", kind: str = "class", loaded: dict[Path, Any] | None = None
) -> tuple[Callable[..., Any], Imports]:
    """What `file.py:Name` names, and the context in which to use it. A file that is in `loaded` is not run again."""
    (path, name), loaded = split_name(text, key, kind), {} if loaded is None else loaded
    module, imports = loaded[path] = loaded.get(path) or _run_file(path)
    if not callable(getattr(module, name, None)):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        raise InputError(f"{path}: {unknown(kind, name, own)}")
    return getattr(module, name), imports


def _run_file(path: Path) -> tuple[types.ModuleType, Imports]:
    try:
        code = compile(path.read_bytes(), path, "exec")
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    module, imports = types.ModuleType(_MODULE_PREFIX + uuid.uuid4().hex), Imports(path.parent)
    module.__file__ = str(path)
    imports.add(module)
    with imports:
        GlobalGenerators(0).begin(lambda: exec(code, vars(module)))
    return module, imports


def one_line(error: BaseException) -> str:
    """An exception as one line, with its place in the user's file if it arose there."""
    return blame(error) or f"{type(error).__name__}: " * (not isinstance(error, InputError)) + with_notes(error)


def blame(error: BaseException) -> str | None:
    """Where in a user's file, or in one beside it, `error` arose, in one line; None if no such file was running."""
    folders, place = set[Path](), None
    for frame, line in traceback.walk_tb(error.__traceback__):
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        if module.startswith(_MODULE_PREFIX):
            folders.add(Path(file).parent)
        ours = module.partition(".")[0] == "mjquad" or (_is_installed(file) and Path(file).parent not in folders)
        if not ours and any(map(Path(file).is_relative_to, folders)):
            place = f"{file}, line {line}, in {frame.f_code.co_name}"
    return place and f"{place}: {type(error).__name__}: {with_notes(error)}"
