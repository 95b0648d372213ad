import os
import subprocess
import sys

import matplotlib.image
import pytest
from flying import command, document

import mjquad
from mjquad import cli


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_help_describes_every_key_and_gives_an_example(name, capsys):
    status, out, _ = command(capsys, f"{name} --help")
    assert status == 0 and f"mjquad {name}" in out.partition("Example:")[2]
    assert all(len(line.split()) > 1 for line in out.splitlines() if line.startswith("  ") and "=" in line)
    assert name in command(capsys, "--help")[1]


def test_list_names_what_is_shipped(capsys):
    listed, text = document(capsys, "list"), command(capsys, "list")[1]
    real = {"crazyflie", "crazyflie_published", "nanobench"}
    assert set(listed["vehicles"]) == {"scout", "tracker", "lander", "carrier", "hexa", *real}
    assert (
        "slung_load" in listed["controllers"]["swing_pid"]["tasks"]
        and "paper" in listed["controllers"]["adrc"]["presets"]
    )
    assert all(name in text for section in listed.values() for name in section)


def test_run_prints_what_the_library_returns(capsys):
    printed = document(
        capsys, "run task=slung_load controller=PID seed=3 duration=5 payload.mass=0.3 start.position=1,0,3"
    )
    run = mjquad.run(
        "slung_load", "pid", 3, overrides={"duration": 5, "payload.mass": 0.3, "start.position": [1, 0, 3]}
    )
    assert (printed["status"], printed["score"], printed["metrics"]) == (run.status, run.score, run.metrics)
    assert printed["metrics"]["swing_settling_time"] is None


def test_run_writes_a_run_and_a_figure_and_keeps_earlier_ones(tmp_path, capsys):
    line, out = "run task=attitude duration=1", tmp_path / "my résultats"
    assert command(capsys, line, f"out={out}")[0] == 0
    assert matplotlib.image.imread(out / "run.png").shape[1] > 1000
    status, _, error = command(capsys, line, "seed=1", f"out={out}")
    assert status == 2 and "overwrite=true" in error and mjquad.load_run(out).seed == 0
    assert command(capsys, line, "seed=1", f"out={out}", "overwrite=true")[0] == 0
    assert mjquad.load_run(out).seed == 1 and sorted(path.name for path in out.iterdir()) == ["run.npz", "run.png"]


def test_a_name_that_looks_like_markup_stays_text(tmp_path, capsys):
    name = r"[bold]$\x$:smile:"
    status, out, _ = command(capsys, "run task=hover duration=0.1", f"name={name}", f"out={tmp_path}")
    assert status == 0 and name in out


def test_export_writes_both_forms(tmp_path, capsys):
    written = document(capsys, "export task=slung_load payload.mass=0.25", f"out={tmp_path}")
    full, plain = ((tmp_path / name).read_text() for name in ("slung_load.xml", "slung_load.plain.xml"))
    assert 'mass="0.25"' in full and "<plugin" in full and "<plugin" not in plain and written["left_out"] in plain


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fly", "unknown command 'fly'"),
        ("run hover", "should have the form key=value"),
        ("run task=hovr", "Did you mean 'hover'?"),
        ("run controller=pdi", "Did you mean 'pid'?"),
        ("run sede=1", "Did you mean 'seed'?"),
        ("run seed=-1", "seed = '-1': should be greater than or equal to 0"),
        ("run payload.mass=nan", "payload.mass = 'nan'"),
        ("run payload.mass=0,3", "payload.mass = '0,3'"),
        ("run engine=bullet", "Valid: mujoco, kane"),
        ("run task=landing engine=kane", "use engine=mujoco"),
        ("run gains=tuned", "preset 'tuned'"),
        ("run task=missing.toml", "missing.toml: No such file"),
        ("run start.position=[1,2", "should be a list of 3"),
        ("run out=/proc/version/run", "cannot write"),
        ("list task=hover", "unknown key 'task'"),
    ],
)
def test_bad_input_exits_2_with_one_line(capsys, line, message):
    status, out, error = command(capsys, line)
    assert (status, out) == (2, "") and message in error and error.count("\n") == 1


def test_a_pipe_with_no_greek_gets_the_whole_list():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-m", "mjquad", "list"], env=environment, capture_output=True)
    assert done.returncode == 0 and "tracker" in done.stdout.decode("cp1252").splitlines()[-2], done.stderr
