import ast
import graphlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import mjquad
from mjquad.compiled.cache import LAYERS

PACKAGE = Path(mjquad.__file__).parent
ORDER = [*LAYERS, "reporting", "export", "benchmark", "viewer", "cli"]
PLUMBING = {"errors", "files", "generators", "machine", "notices", "tables", "user_files"}
SOURCES = sorted(path for path in PACKAGE.rglob("*.py") if path.name != "__main__.py")


def imported(path):
    """The parts of mjquad that a file imports, anywhere in it."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("mjquad."))


def test_imports_run_one_way():
    for path in SOURCES:
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if part not in ("__init__", "suite"):
            earlier = ORDER[: ORDER.index(part) + 1] if part not in PLUMBING else []
            assert set(imported(path)) <= {*earlier, *PLUMBING, "__version__"}, path


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def runtime_imports(node, modules):
    """The modules that code imports when it runs, at the top or inside a function."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (name if (name := f"{node.module}.{alias.name}") in modules else node.module for alias in node.names)
    for_types = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
    for child in node.orelse if for_types else ast.iter_child_nodes(node):
        yield from runtime_imports(child, modules)


def import_cycle(sources):
    graph = {name: set(runtime_imports(ast.parse(text), sources)) for name, text in sources.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def test_no_modules_import_each_other():
    assert import_cycle({module_name(path): path.read_text(encoding="utf-8") for path in SOURCES}) == []


def test_a_cycle_is_found_inside_a_function_but_not_under_type_checking():
    assert set(import_cycle({"p.a": "from p import b", "p.b": "def f(): from p.a import x"})) == {"p.a", "p.b"}
    assert import_cycle({"p.a": "from p import b", "p.b": "if TYPE_CHECKING: from p.a import x"}) == []


def test_all_compiled_code_lies_where_the_cache_key_looks():
    for path in SOURCES:
        if "mjquad.compiled.jit import" in (text := path.read_text(encoding="utf-8")) and "\n@kernel" in text:
            assert path.relative_to(PACKAGE).parts[0] in LAYERS, path


@pytest.mark.parametrize("name", mjquad.__all__)
def test_each_public_name_is_there_and_documented(name):
    assert getattr(mjquad, name).__doc__


def test_flying_loads_no_heavy_library_and_gives_no_warning():
    script = """
import sys, mjquad
mjquad.run("hover", "pid", overrides={"duration": 0.1})
env = mjquad.load("slung_load")
env.step(mjquad.policy("swing_adam", env)(env.reset()))
print([name for name in ("torch", "sympy", "matplotlib", "OpenGL", "distributed") if name in sys.modules])
"""
    environment = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "MUJOCO_GL")}
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", script], capture_output=True, text=True, env=environment
    )
    assert done.stdout.strip() == "[]", done.stderr
    assert not [line for line in done.stderr.splitlines() if "compiling" not in line]
