"""What the exported files promise, and what the command refuses."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from exported import Library, Session, compile_c, export
from flying import command, document, vehicle_text

import mjquad
from mjquad.export.tracing import EXPORTABLE

PAGE = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def random_inputs(library, random, scale):
    shapes = {name: library.structs["input"][name].shape for name in library.inputs}
    values = {name: random.normal(0, scale, shape) for name, shape in shapes.items()}
    return values | {"orientation": values["orientation"] / np.linalg.norm(values["orientation"])}


def test_the_pages_callers_hold_a_hover(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (exports, build), names = blocks("sh"), {}
    for line in exports.splitlines():
        assert command(capsys, line.removeprefix("mjquad "))[0] == 0
    Path("main.c").write_text(blocks("c")[0])
    printed = subprocess.run(build, shell=True, capture_output=True, text=True, check=True).stdout
    weight = 9.81 * mjquad.load_task("hover", {"vehicle": "crazyflie"}).vehicle.mass
    assert sum(float(line.split()[0]) for line in printed.splitlines()) == pytest.approx(weight, abs=2e-4)
    exec(blocks("python")[0], names)
    np.testing.assert_allclose(names["thrust"][0], 9.81 * mjquad.load_task("hover").vehicle.mass / 4, rtol=0.05)


@pytest.mark.parametrize("name", EXPORTABLE)
def test_optimised_c_needs_only_maths_and_has_no_variable_global(name, tmp_path):
    header, source = export(tmp_path, f"controller={name}", "task=slung_load")
    assert "None of this has flown on hardware" in Path(header).read_text()
    assert re.findall("#include (.*)", Path(header).read_text() + Path(source).read_text()) == [
        f'"mjquad_{name}.h"',
        "<math.h>",
    ]
    compile_c("-O1", "-DMJQUAD_FLOAT", "-fno-stack-protector", "-c", source, "-o", tmp_path / "law.o")
    table = subprocess.run(["nm", tmp_path / "law.o"], capture_output=True, text=True, check=True).stdout
    symbols = {line.split()[-1]: line.split()[-2] for line in table.splitlines()}
    assert set(symbols.values()) <= set("TtrU")
    assert {key for key, kind in symbols.items() if kind == "T"} == {f"mjquad_{name}_init", f"mjquad_{name}_step"}
    assert {key for key, kind in symbols.items() if kind == "U"} <= {"sqrtf", "sinf", "cosf", "sincosf", "tanhf"}


@pytest.mark.parametrize("vehicle", ["tracker", "scout", "carrier", "lander"])
def test_single_precision_agrees_in_saturation(vehicle, tmp_path):
    files, random = export(tmp_path, "controller=pid", f"vehicle={vehicle}"), np.random.default_rng(0)
    double, single, commands = Library(files), Library(files, single=True), []
    double.reset()
    single.reset()
    for _ in range(300):
        values = random_inputs(double, random, 3.0)
        commands.append(double.step(values)["command"])
        np.testing.assert_allclose(single.step(values)["command"], commands[-1], rtol=0, atol=1e-3)
    assert np.min(commands) == -1.0 and np.max(commands) == 1.0


def test_a_policy_takes_a_target_in_free_fall(tmp_path):
    library = Library(export(tmp_path, "controller=ppo"))
    library.reset()
    values = random_inputs(library, np.random.default_rng(0), 1.0)
    assert library.status(values | {"target_acceleration": [0, 0, -9.81]}) == 0


def test_a_step_that_is_not_finite_changes_nothing(tmp_path):
    library = Library(export(tmp_path, "controller=indi"))
    library.reset()
    library.step(sound := random_inputs(library, np.random.default_rng(0), 1.0))
    before = [library.structs[name].tobytes() for name in ("memory", "output")]
    for name in library.inputs:
        for value in (np.nan, np.inf):
            assert library.status(sound | {name: value}) == 1, name
    assert [library.structs[name].tobytes() for name in ("memory", "output")] == before


def test_the_header_tells_which_way_each_rotor_turns_the_body(tmp_path):
    files = export(tmp_path, "controller=pid", "vehicle=hexa")
    rows = re.findall(r"^ \* +\d +\((.*?)\) +\(.*?\) +([+-]1)$", Path(files[0]).read_text(), re.MULTILINE)
    positions, spins = np.array([row[0].split(",") for row in rows], float), np.array([row[1] for row in rows], int)
    library = Library(files)
    still = dict.fromkeys(library.inputs, 0.0) | {"orientation": [1, 0, 0, 0]}
    for change, favoured in [
        ({"target_position": [0.1, 0, 0]}, -positions[:, 0]),  # to go forward, the rear pushes harder
        ({"target_position": [0, 0.1, 0]}, -positions[:, 1]),
        ({"target_yaw": 0.1}, -spins),  # a clockwise rotor turns the body anticlockwise
    ]:
        library.reset()
        assert np.corrcoef(library.step(still | change)["thrust"], favoured)[0, 1] > 0.99


def test_the_preview_lies_around_the_lead(tmp_path, capsys):
    line = f"export controller=geometric control_rate=200 overwrite=true out={tmp_path}"
    assert document(capsys, line, "gains.lead=0.032")["preview_times"] == [0.03, 0.035]
    about = document(capsys, line, "gains.lead=0")
    assert about["preview_times"] == [] and not [name for name in about["inputs"] if "preview" in name]


@pytest.mark.parametrize("name", ["ppo", "indi"])
def test_onnx_passes_the_checker_and_a_batch_is_its_rows(name, tmp_path):
    files = export(tmp_path, f"controller={name}", "task=slung_load", "format=onnx")
    onnx.checker.check_model(files[0], full_check=True)
    exported, random = Session(files), np.random.default_rng(0)
    assert exported.about["format"] == 1 and exported.about["inputs"]["velocity"]["meaning"].startswith("m/s")
    feed = {each.name: random.normal(size=(5, *each.shape[1:])).astype("f") for each in exported.session.get_inputs()}
    together = exported.session.run(None, feed)
    for row in range(5):
        alone = exported.session.run(None, {key: values[row : row + 1] for key, values in feed.items()})
        for whole, part in zip(together, alone, strict=True):
            np.testing.assert_allclose(whole[row : row + 1], part, rtol=1e-4, atol=1e-5)


def test_names_stay_text(tmp_path):
    name = "*/\n#error é ??/\n/* {0} \\"
    (tmp_path / "own.toml").write_text(f"name = '''{name}'''\ndescription = '''{name}'''\n{vehicle_text()}", "utf-8")
    words = ["controller=pid", f"vehicle={tmp_path / 'own.toml'}", f"name={name}"]
    files = export(tmp_path / "my résultats", *words)
    assert Library(files).inputs and "#error" not in Path(files[0]).read_text()
    about = Session(export(tmp_path, *words, "format=onnx")).about
    assert about["vehicle"] == about["task"] == name


def test_nothing_is_overwritten_unless_asked(tmp_path, capsys):
    (tmp_path / "mjquad_pid.c").write_text("mine")
    status, _, error = command(capsys, f"export controller=PID out={tmp_path}")
    assert status == 2 and "overwrite=true" in error
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    status, out, _ = command(capsys, f"export controller=PID out={tmp_path} overwrite=true wind.speed=[0,4]")
    assert status == 0 and "middle" in out and "hardware" in out and len(list(tmp_path.iterdir())) == 2
    assert document(capsys, f"export controller=pid out={tmp_path}/a.onnx")["files"] == [f"{tmp_path}/a.onnx"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("controller=mpc", "mpc cannot be exported; those that can are pid, geometric, indi, ppo"),
        ("controller=mine.py:Mine", "mine.py:Mine cannot be exported"),
        ("controller=geometic", "Did you mean 'geometric'"),
        ("controller=pid task=attitude_ideal", "plant=rotors"),
        ("controller=ppo vehicle=hexa", "mjquad train"),
        ("controller=pid gains.gyro_filter=-1e6", "overflows"),
        ("controller=pid gains.gyro_filter=-2e4", "overflows"),
        ("controller=pid format=mjcf", "c or onnx"),
        ("controller=pid out=pid.c", "name a folder"),
        ("format=c", "needs controller="),
        ("gains=agile", "needs controller="),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(words, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    status, _, error = command(capsys, f"export {words}")
    assert status == 2 and cause in error and not list(tmp_path.iterdir())


def test_only_onnx_needs_its_extra(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "mjquad.export.onnx_model", raising=False)
    status, _, error = command(capsys, f"export controller=ppo format=onnx out={tmp_path}")
    assert status == 2 and "mjquad[onnx]" in error
    assert command(capsys, f"export controller=ppo out={tmp_path}")[0] == 0
