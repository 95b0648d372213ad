"""Inside a worker process, which serves the baselines or one controller of a user's, and never both.

It is a new interpreter that imports mjquad and never the caller's script. Calls come in on standard input, and
answers go out on what was standard output.
"""

import contextlib
import dataclasses
import faulthandler
import functools
import os
import pickle
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from mjquad.benchmark.evaluation.keys import installation
from mjquad.benchmark.evaluation.sources import Bundle
from mjquad.control.controller import load_controller
from mjquad.errors import InputError
from mjquad.sim.flight import Flight
from mjquad.sim.timing import time_law
from mjquad.tasks.catalogue import load_task
from mjquad.user_files import blame, load_definition, one_line

FAULT_LOG = "fault_log.txt"


@dataclasses.dataclass(frozen=True)
class WorkerConfig:
    """What a worker is sent as it starts."""

    controller: Bundle | bytes | None  # the user's files, a pickled class, or None for the baselines
    timeout: float  # for importing the controller, building it or one call of it, s
    directory: Path = dataclasses.field(default_factory=Path.cwd)
    installation: str = dataclasses.field(default_factory=installation)


class Worker:
    """Holds the user's controller, times it, and ends the process if it hangs."""

    def __init__(self, config: WorkerConfig, scratch: Path) -> None:
        self.config, self._scratch = config, scratch
        self._fault_log = (scratch / FAULT_LOG).open("w")
        self.spent, self.calls, self._restart_at = 0.0, 0, 0.0
        faulthandler.enable(self._fault_log)

    def restart_timeout(self, now: float) -> None:
        """Restarts the watchdog at `now` (s). It is faulthandler's C thread, so it fires even while the GIL is held."""
        if now >= self._restart_at:  # restarting it costs several control steps
            grace = self.config.timeout / 20
            faulthandler.dump_traceback_later(self.config.timeout + grace, exit=True, file=self._fault_log)
            self._restart_at = now + grace

    def stop_timing(self) -> None:
        """Cancels the watchdog, and clears the time and the count of the controller's calls."""
        faulthandler.cancel_dump_traceback_later()
        self.spent, self.calls, self._restart_at = 0.0, 0, 0.0

    @functools.cached_property
    def users_class(self) -> Callable[..., Any]:
        """The user's class, imported under the timeout."""
        warm_up()  # compiling is not the controller's time
        source = self.config.controller
        self.restart_timeout(time.perf_counter())
        if not isinstance(source, Bundle):
            return pickle.loads(source or b"")
        folder = source.place(self._scratch / "controller")
        os.chdir(self.config.directory if self.config.directory.is_dir() else folder)
        users_class, imports = load_definition(f"{folder / source.file.name}:{source.class_name}")
        imports.__enter__()  # for good: this process serves no other controller
        return users_class

    @functools.cached_property
    def timed_class(self) -> Callable[..., Any]:
        """The user's class, wrapped so that each call is timed and under the timeout."""
        users_class = self.users_class

        @functools.wraps(users_class, updated=())
        def build(*arguments: Any, **gains: Any) -> Any:
            self.restart_timeout(time.perf_counter())
            instance = users_class(*arguments, **gains)
            return _Timed(self, instance) if callable(instance) else instance

        for name in ("action", "gain_ranges"):
            with contextlib.suppress(AttributeError):
                setattr(build, name, getattr(users_class, name))
        return build


class _Timed:
    """A user's instance, with each call timed and under the timeout."""

    def __init__(self, worker: Worker, instance: Callable[..., Any]) -> None:
        self._worker, self._instance = worker, instance
        for name in ("action", "inner_loop", "close"):
            with contextlib.suppress(AttributeError):
                setattr(self, name, getattr(instance, name))

    def __call__(self, observation: Mapping[str, Any]) -> Any:
        worker, start = self._worker, time.perf_counter()
        output = self._instance(observation)
        end = time.perf_counter()
        worker.spent += end - start
        worker.calls += 1
        worker.restart_timeout(end)
        return output


@functools.cache
def warm_up(engine: str = "mujoco") -> None:
    """Compiles the episode loop, or loads it from the cache."""
    time_law(Flight(load_controller("pid", load_task("hover", {"duration": 0.01}), "default"), engine=engine))


def _answer(worker: Worker, call: bytes) -> tuple[Any, Exception | None]:
    try:
        if worker.config.installation != installation():
            raise InputError("a worker has another version of mjquad, Python or a library than this process has")
        function, item = pickle.loads(call)
        return function(worker, item), None
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError | SystemExit) or blame(error) or isinstance(worker.config.controller, bytes):
            return None, InputError(one_line(error))
        return None, RuntimeError(f"in a worker:\n{traceback.format_exc()}")
    finally:
        worker.stop_timing()


def _end_with_caller(lifeline: int) -> None:
    """However the caller ends, its end of this pipe closes, and Linux then ends this process and its children.

    That takes no thread, so it works even while a controller holds the GIL.
    """
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def serve(scratch: str, lifeline: str) -> None:
    """The worker's main loop. `scratch` is its temporary folder, and `lifeline` the descriptor of the caller's pipe."""
    _end_with_caller(int(lifeline))
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a controller prints goes to standard error
    if hasattr(os, "register_at_fork"):  # a controller's child process must not keep the pipe open
        os.register_at_fork(after_in_child=answers.close)
    with contextlib.suppress(EOFError, BrokenPipeError):
        worker = Worker(pickle.load(calls), Path(scratch).resolve())
        while True:
            answer = _answer(worker, pickle.load(calls))
            sys.stdout.flush()
            pickle.dump(answer, answers)
            answers.flush()
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)  # the caller has gone; the controller's own threads must not keep us alive
