import json
import logging
import os
import subprocess
import sys

import pytest
from absl import flags

from mjquad import __version__
from mjquad.cli import main
from mjquad.notices import detail, notice

SHORT = ["task=hover", "duration=0.1"]
BROKEN = """
class Broken:
    def __init__(self, info):
        pass

    def __call__(self, observation):
        clue = 6 * 7
        raise RuntimeError("no thrust")
"""


def test_a_flag_file_holds_flags_and_keys_and_may_come_first(tmp_path, capsys):
    file = tmp_path / "hover.flags"
    file.write_text("# a comment\n--verbosity=1\ntask=hover\n--duration=0.1\nseed=3\njson=true\n")
    for words, seed in (([f"--flagfile={file}", "run"], 3), (["run", "--flagfile", str(file), "seed=4"], 4)):
        assert main(words) == 0
        out, err = capsys.readouterr()
        assert (json.loads(out)["task"], json.loads(out)["seed"]) == ("hover", seed)
        assert "mjquad: task hover: " in err and "mjquad: gains of pid: shipped, from mjquad tune" in err


def test_a_call_leaves_the_flags_and_the_root_logger_as_they_were(capsys):
    before = list(logging.root.handlers), logging.root.level
    assert main(["-v", "1", "--pdb_post_mortem", "run", *SHORT]) == 0
    assert "gains of" in capsys.readouterr().err
    assert (logging.root.handlers, logging.root.level) == before and not flags.FLAGS["pdb_post_mortem"].value
    assert main(["run", *SHORT]) == 0
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("words", "expected"),
    [([], "mjquad: 5 % done\n"), (["--verbosity=-1"], ""), (["--verbosity=1"], "mjquad: 5 % done\nmjquad: why\n")],
)
def test_verbosity_chooses_the_messages(words, expected, capsys, monkeypatch):
    def command(words):
        notice("5 % done")
        detail("why")
        return 0

    monkeypatch.setattr("mjquad.cli._dispatch", command)
    assert main(words) == 0
    assert capsys.readouterr().err == expected


def test_a_python_caller_gets_plain_notices_and_can_silence_them():
    script = """
import logging
from absl import logging as absl_logging
from mjquad.notices import detail, notice
notice("one"), detail("two")
absl_logging.set_verbosity(-1)
notice("three")
print(logging.root.handlers)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "mjquad: one\n")


def test_verbosity_does_not_open_other_libraries_logs(tmp_path):
    command = [sys.executable, "-m", "mjquad", "run", *SHORT, f"out={tmp_path}", "--verbosity=1"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    assert lines and all(line.startswith("mjquad: ") for line in lines)


@pytest.mark.parametrize(
    ("word", "cause"),
    [("--verbosity=loud", "loud"), ("--flagfile=absent", "absent"), ("--flagfile", "flagfile"), ("--tsak=a", "'task'")],
)
def test_a_bad_flag_is_one_line(word, cause, capsys):
    assert main(["run", word]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("mjquad: ") and cause in line


@pytest.mark.parametrize(
    ("words", "expected"),
    [(["--help"], "COMMAND"), (["run", "--help"], "mjquad run key"), (["--version"], __version__), ([], "--flagfile")],
)
def test_help_and_version_go_with_flags(words, expected, capsys):
    assert main(["--verbosity=1", *words]) == 0
    assert expected in capsys.readouterr().out


def in_terminal(words, typed):
    """absl opens the debugger only when standard output is a terminal."""
    ours, theirs = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-m", "mjquad", "run", "--pdb_post_mortem", *words]
    done = subprocess.run(command, input=typed, stdout=theirs, stderr=subprocess.PIPE, text=True)
    os.write(theirs, b"\n")  # so that there is always something to read
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    return done, shown


def test_the_debugger_opens_in_the_users_frame(tmp_path):
    (tmp_path / "mine.py").write_text(BROKEN)
    done, shown = in_terminal([*SHORT, f"controller={tmp_path / 'mine.py'}:Broken"], "p clue\nq\n")
    assert "mine.py(8)__call__()" in shown and "(Pdb) 42" in shown
    assert done.returncode == 2 and "line 8, in __call__: RuntimeError: no thrust (at 0 s of simulated" in done.stderr


def test_the_debugger_stays_shut_for_a_mistyped_key():
    done, shown = in_terminal(["tsak=hover"], "q\n")
    assert (done.returncode, shown.strip(), len(done.stderr.splitlines())) == (2, "", 1)
