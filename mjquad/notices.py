"""Messages on standard error, through a child of absl's logger and under absl's verbosity."""

import logging
import sys

from absl import flags
from absl import logging as absl_logging


class _PlainHandler(logging.Handler):
    """absl's own handler adds a timestamp, warns when flags are unparsed, and keeps the `sys.stderr` of import time."""

    def emit(self, record: logging.LogRecord) -> None:
        print(f"mjquad: {record.getMessage()}", file=sys.stderr, flush=True)


_logger = absl_logging.get_absl_logger().getChild("mjquad")
_logger.addHandler(_PlainHandler())
_logger.propagate = False


def notice(message: str) -> None:
    """Logs at INFO, which is shown unless the verbosity has been set below 0."""
    # Outside `app.run`, absl's default verbosity hides INFO.
    _logger.setLevel(logging.INFO if flags.FLAGS["verbosity"].using_default_value else logging.NOTSET)
    _logger.info(message)


def detail(message: str) -> None:
    """Logs at DEBUG, which is shown from verbosity 1."""
    if absl_logging.level_debug():
        _logger.setLevel(logging.NOTSET)
        _logger.debug(message)
