"""What this machine offers."""

import os


def core_count() -> int:
    """The cores that this process may use, which on a cluster node are fewer than the node has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
