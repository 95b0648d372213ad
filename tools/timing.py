"""How the speed tools time things."""

import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Mapping, Sequence

COMMAND = "from mjquad.cli import main\nsys.exit(main(sys.argv[1:]))"  # for `process`, to run `mjquad`


def best_time(work: Callable[[], object], repeats: int = 5) -> float:
    """The least of `repeats` wall times, after one call to warm up, s."""
    work()
    return min(timeit.repeat(work, number=1, repeat=repeats))


# Linux's VmHWM, in kB. ru_maxrss would not do: a new process inherits it from its parent.
_REPORT_MEMORY = (
    "import atexit, sys\n"
    "atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0], file=sys.stderr))\n"
)


def process(
    code: str, arguments: Sequence[str] = (), environment: Mapping[str, str] | None = None
) -> tuple[float, float]:
    """The wall time (s) and peak memory (MB) of a new Python process that runs `code`."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _REPORT_MEMORY + code, *arguments], env=environment, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024
