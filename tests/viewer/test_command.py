"""`mjquad viewer` as a process: its sockets, its ends, its window and its refusals."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import psutil
import pytest

from mjquad.cli import main
from mjquad.viewer.labels import ALERT

HEADLESS = {key: value for key, value in os.environ.items() if key not in ("DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL")}
HEADLESS.pop("PYOPENGL_PLATFORM", None)
VIEWER = [sys.executable, "-m", "mjquad.viewer"]


@contextlib.contextmanager
def started(*command, **variables):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, env=HEADLESS | variables, preexec_fn=as_in_a_terminal, **pipes) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_it_listens_on_loopback_alone_and_leaves_nothing(stop):
    with started(*VIEWER, "task=slung_load") as process:
        address, port = re.search(r"http://127\.0\.0\.1:(\d+)/", process.stdout.readline()).group(0, 1)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as response:
            assert b"<canvas" in response.read()
        sockets = process.net_connections("inet")
        assert {tuple(each.laddr) for each in sockets} == {("127.0.0.1", int(port))}
        assert not process.children(recursive=True)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == 0


def test_a_port_in_use_is_refused_and_a_chosen_one_is_given_back(capsys):
    from mjquad.viewer.session import Choice, Session
    from mjquad.viewer.studio import Page

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["viewer", f"port={port}"]) == 2
    assert f"port = {port} is in use" in capsys.readouterr().err
    session = Session(Choice("hover"))
    with contextlib.closing(Page(session.start(), session, port)) as page:
        assert page.address == f"http://127.0.0.1:{port}/"
    socket.create_server(("127.0.0.1", port)).close()


def test_a_video_that_is_stopped_leaves_no_file_and_no_encoder(tmp_path):
    with started(*VIEWER, f"video={tmp_path}/flight.mp4", "size=320,180") as process:
        wait_for(lambda: any(tmp_path.iterdir()))
        encoders = process.children(recursive=True)
        process.terminate()
        process.communicate(timeout=60)
    assert process.returncode == 130 and not any(tmp_path.iterdir())
    assert encoders and not any(encoder.is_running() for encoder in encoders)


def test_a_missing_gl_library_is_named(tmp_path):
    without_gl = (
        "import sys; from mjquad.cli import main\n"
        "for name in ('egl', 'osmesa'): sys.modules[f'dm_control._render.pyopengl.{name}_renderer'] = None\n"
        "sys.exit(main(sys.argv[1:]))"
    )
    with started(sys.executable, "-c", without_gl, "viewer", f"video={tmp_path}/flight.gif") as process:
        error = process.communicate(timeout=120)[1]
    assert process.returncode == 2 and "libosmesa6" in error and not any(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_window_with_no_display_is_refused():
    with started(*VIEWER, "window=true") as process:
        error = process.communicate(timeout=120)[1]
    assert process.returncode == 2 and "needs a display" in error and "Traceback" not in error


@pytest.mark.skipif(not shutil.which("Xvfb"), reason="no Xvfb is on PATH")
def test_the_window_shows_the_flight_and_the_error_of_another(tmp_path):
    import numpy as np
    from PIL import ImageGrab

    (tmp_path / "bad.py").write_text("class Bad:\n    def __init__(self, info): 1 / 0\n")
    words = ("window=true", "json=true", "seek=5", f"controller=pid,{tmp_path}/bad.py:Bad")

    def shows_both(display):
        pixels = np.array(ImageGrab.grab(xdisplay=display), int)[:, :300]  # clear of the plots
        rotors, error = pixels[..., 2] - pixels[..., 0] > 130, abs(pixels - ALERT).max(axis=2) < 30
        return rotors.sum() > 100 and error[:, :100].sum() > 20

    with started("Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "720x480x24") as server:
        display = f":{server.stdout.readline().strip()}"
        with started(*VIEWER, *words, DISPLAY=display) as process:
            wait_for(lambda: process.poll() is not None or shows_both(display))
            assert process.poll() is None, process.stderr.read()
            process.send_signal(signal.SIGINT)
            output, error = process.communicate(timeout=60)
    assert process.returncode == 0, error
    assert json.loads(output)["time"] >= 5.0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("controller=pid,pdi", "unknown controller 'pdi'"),
        ("controller=" + ",".join(["pid"] * 9), "from 1 to 8"),
        ("controller=absent.py:Mine", "absent.py: No such file"),
        ("controller=pid@absent", "absent"),
        ("controller=pid@a.toml gains=b.toml", "names its gains already"),
        ("port=70000", "port = '70000'"),
        ("speed=nan", "speed = 'nan'"),
        ("seek=71", "after the end, at 70 s"),
        ("run=absent.npz", "absent.npz: No such file"),
        ("run=a.npz payload.mass=1", "payload.mass= cannot change a saved run"),
        ("until=3", "until= needs video="),
        ("video=a.avi", "should end in .mp4 or .gif"),
        ("video=a.gif window=true", "cannot go with video="),
        ("video=a.gif seek=5 until=2", "should be after seek"),
        ("video=a.gif size=641,360", "multiple of 2"),
        ("video=a.gif speed=0.01", "over the limit of 100,000"),
    ],
)
def test_bad_input_is_named(words, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["viewer", *words.split()]) == 2
    assert message in capsys.readouterr().err and not any(tmp_path.iterdir())
