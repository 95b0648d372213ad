"""Starts and calls worker processes, one for each calling thread, and reports how one failed."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from mjquad.benchmark.evaluation.worker import FAULT_LOG, Worker, WorkerConfig

INSIDE_WORKER = "MJQUAD_WORKER"
_SERVE = "import sys; from mjquad.benchmark.evaluation.worker import serve; serve(*sys.argv[1:])"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
Function = Callable[[Worker, Any], Any]


class WorkerFailure(NamedTuple):
    """The result of a call that timed out or killed its worker."""

    status: str  # "timeout" or "killed"
    cause: str
    traceback: str


class _Process:
    def __init__(self, pool: str, config: WorkerConfig) -> None:
        self.pool, self.config, self._configured = pool, config, False
        self._scratch = tempfile.TemporaryDirectory(prefix="mjquad-", ignore_cleanup_errors=True)
        path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        lifeline, self._lifeline = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _SERVE, self._scratch.name, str(lifeline)],
            pass_fds=[lifeline] if sys.platform == "linux" else [],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_ONE_THREAD, **os.environ, "PYTHONPATH": path, INSIDE_WORKER: "1"},
            start_new_session=True,  # Ctrl-C is for the caller, which then ends its workers
        )
        os.close(lifeline)

    def call(self, function: Function, item: Any) -> Any:
        calls, answers = self._process.stdin, self._process.stdout
        assert calls and answers
        message = cloudpickle.dumps((function, item))
        try:
            if not self._configured:
                pickle.dump(self.config, calls)
                self._configured = True
            pickle.dump(message, calls)
            calls.flush()
            answer, error = pickle.load(answers)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            return self._failure()
        if error:
            raise error
        return answer

    def _failure(self) -> WorkerFailure:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        code, file = self._process.returncode or 0, Path(self._scratch.name) / FAULT_LOG
        log = file.read_text(errors="replace") if file.exists() else ""
        if log.startswith("Timeout"):
            return WorkerFailure("timeout", f"no answer within timeout={self.config.timeout:g} seconds", log)
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return WorkerFailure("killed", f"its process ended: {cause}", log)

    def end(self) -> None:
        os.close(self._lifeline)
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                assert pipe
                pipe.close()
        self._scratch.cleanup()


_processes: dict[int, _Process] = {}  # by thread
_ended: set[str] = set()
_lock = threading.Lock()


def call_worker(pool: str, config: WorkerConfig, function: Function, item: Any) -> Any:
    """`function(worker, item)` in this thread's worker, or its `WorkerFailure`.

    A worker that was killed gets a second try, since the cause may have been the machine and not the controller.
    """
    for _ in range(2):
        answer = _process_for(pool, config).call(function, item)
        if not isinstance(answer, WorkerFailure):
            break
        with _lock:
            if process := _processes.pop(threading.get_ident(), None):
                process.end()
        if answer.status == "timeout":
            break
    return answer


def _process_for(pool: str, config: WorkerConfig) -> _Process:
    thread = threading.get_ident()
    with _lock:
        if pool in _ended:
            raise InterruptedError("the run has ended")
        if (process := _processes.get(thread)) and (process.pool, process.config) != (pool, config):
            _processes.pop(thread).end()
        if thread not in _processes:
            _processes[thread] = _Process(pool, config)
        return _processes[thread]


def end_workers(pool: str) -> None:
    """Kills a pool's worker processes, and refuses it any new ones."""
    with _lock:
        _ended.add(pool)
        for thread in [thread for thread, process in _processes.items() if process.pool == pool]:
            _processes.pop(thread).end()
