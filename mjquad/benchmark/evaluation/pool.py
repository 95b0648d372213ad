"""Worker processes on this machine's cores, or under the workers of a Dask cluster."""

import concurrent.futures
import contextlib
import functools
import itertools
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

from mjquad.benchmark.evaluation.processes import INSIDE_WORKER, Function, WorkerFailure, call_worker, end_workers
from mjquad.benchmark.evaluation.sources import Bundle
from mjquad.benchmark.evaluation.worker import WorkerConfig
from mjquad.errors import InputError, missing_extra
from mjquad.machine import core_count
from mjquad.notices import notice

TIMEOUT = 30.0
MAX_WORKERS = 1024
_CONNECT_SECONDS = 10
_QUEUED_ON_CLUSTER = 2048
_TRIES_ON_CLUSTER = 3
_POLL_SECONDS = 2.0  # without a result, after which the cluster is asked whether it has workers


class Pool:
    """A context that starts workers as they are needed, and ends them all on leaving.

    Args:
        workers: processes on this machine; one for each core unless given. They talk through pipes, not ports.
        cluster: the address of a Dask scheduler, to use in their place.
        timeout: the seconds that one call of a user's controller may take.
    """

    def __init__(self, workers: int | None = None, cluster: str | None = None, timeout: float = TIMEOUT) -> None:
        if INSIDE_WORKER in os.environ:
            raise InputError(
                "the controller's file starts a run of its own when it is imported; put that call under"
                " if __name__ == '__main__':"
            )
        if workers is not None and cluster:
            raise InputError("workers= is for this machine; a cluster uses all the workers that it has")
        if workers is not None and not 1 <= workers <= MAX_WORKERS:
            raise InputError(f"workers = {workers}: should be from 1 to {MAX_WORKERS}")
        self.timeout, self.workers, self.cluster = timeout, workers or core_count(), cluster
        self._name, self._stack = uuid.uuid4().hex, contextlib.ExitStack()
        self._client = _connect(cluster, self._stack) if cluster else None
        self._configs: dict[int, tuple[object, Any]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    @functools.cached_property
    def _executor(self) -> concurrent.futures.Executor:
        if self._client:
            self._stack.callback(self._end_remote_workers)
            return self._client.get_executor(pure=False)
        executor = concurrent.futures.ThreadPoolExecutor(self.workers)
        self._stack.callback(executor.shutdown, cancel_futures=True)
        self._stack.callback(end_workers, self._name)
        return executor

    def _end_remote_workers(self) -> None:
        assert self._client
        if self._client.status == "running":
            with contextlib.suppress(OSError):
                self._client.run(end_workers, self._name, on_error="ignore")

    def _config(self, controller: Bundle | bytes | None) -> Any:
        """On a cluster it travels once, as a task: scattered data would be lost with the worker that held it."""
        if id(controller) not in self._configs:
            config = WorkerConfig(controller, self.timeout)
            sent = self._client.submit(_unwrap, _Opaque(config), pure=False) if self._client else config
            self._configs[id(controller)] = controller, sent
        return self._configs[id(controller)][1]

    def each(self, function: Function, jobs: Iterable[tuple[Bundle | bytes | None, Any]]) -> Iterator[tuple[Any, Any]]:
        """For each (controller, item), the item and `function(worker, item)` or its `WorkerFailure`, as they finish."""
        jobs = iter(jobs)
        running: dict[concurrent.futures.Future[Any], tuple[Any, Any, int]] = {}
        window = _QUEUED_ON_CLUSTER if self._client else 4 * self.workers

        def submit(controller: Bundle | bytes | None, item: Any, tries: int) -> None:
            call = functools.partial(_call, self._name, function, _Opaque(item))
            running[self._executor.submit(call, self._config(controller))] = controller, item, tries

        while True:
            for controller, item in itertools.islice(jobs, window - len(running)):
                submit(controller, item, 1)
            if not running:
                return
            for future in self._next_done(running):
                controller, item, tries = running.pop(future)
                if not self._lost_its_worker(future):
                    yield item, self._result(future)
                elif tries < _TRIES_ON_CLUSTER:  # Dask blames a task for workers that were pre-empted under it
                    submit(controller, item, tries + 1)
                else:
                    yield item, WorkerFailure("killed", "every Dask worker that took it up died", "")

    def _next_done(self, running: Iterable[concurrent.futures.Future[Any]]) -> set[concurrent.futures.Future[Any]]:
        """Waits for at least one, and says so if the cluster has no worker for them."""
        said = False
        while not (done := concurrent.futures.wait(running, _POLL_SECONDS, "FIRST_COMPLETED").done):
            if not said and self._client and (said := not self._client.nthreads()):
                notice(f"the cluster at {self.cluster} has no workers; waiting for one")
        return done

    def _lost_its_worker(self, future: concurrent.futures.Future[Any]) -> bool:
        if not self._client or future.cancelled():
            return False
        from distributed import KilledWorker

        lost = isinstance(future.exception(), KilledWorker)
        if lost:  # it may have held a WorkerConfig, which is then sent again
            self._configs = {key: sent for key, sent in self._configs.items() if sent[1].status != "error"}
        return lost

    def _result(self, future: concurrent.futures.Future[Any]) -> Any:
        if future.cancelled():
            raise InputError(f"the cluster at {self.cluster} was lost")
        if self._client and (error := future.exception()) and not isinstance(error, InputError):
            raise InputError(f"on the cluster at {self.cluster}: {type(error).__name__}: {error}")
        return future.result()

    def map(self, function: Function, controller: Bundle | bytes | None, items: Sequence[Any]) -> list[Any]:
        """`function(worker, item)` for each item, in order. A worker's failure raises InputError."""
        answers = {}
        numbered = ((controller, pair) for pair in enumerate(items))
        for (index, _), answer in self.each(functools.partial(_numbered, function), numbered):
            if isinstance(answer, WorkerFailure):
                name = f"{controller.file}: " if isinstance(controller, Bundle) else "the controller: "
                raise InputError(name + answer.cause)
            answers[index] = answer
        return [answers[index] for index in range(len(items))]


class _Opaque:
    """Wraps a value so that Dask neither searches it for tasks nor rebuilds it."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(opaque: _Opaque) -> Any:
    return opaque.value


def _call(pool: str, function: Function, item: _Opaque, config: WorkerConfig) -> Any:
    return call_worker(pool, config, function, item.value)


def _numbered(function: Function, worker: Any, pair: tuple[int, Any]) -> Any:
    return function(worker, pair[1])


def _connect(address: str, stack: contextlib.ExitStack) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("cluster= runs on Dask, and", "cluster") from None
    try:
        return stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError) as error:
        raise InputError(f"cluster = {address!r}: no Dask scheduler answers there ({error})") from None
