"""One line of text for a controller's or a hook's error."""

import inspect
import os
from pathlib import Path

from mjquad.errors import BadOutput
from mjquad.reporting.formats import printable
from mjquad.user_files import blame, one_line

_LONGEST = 600  # characters


def describe(error: BaseException, source: object = None) -> str:
    """The file, the line and the error. A bad output has no line of its own, so that of `source`'s call is given."""
    text = one_line(error)
    if isinstance(error, BadOutput) and not blame(error) and not text.startswith("hooks."):  # which names its own place
        text = _place_of_call(source) + text
    text = text.removeprefix(f"{Path.cwd()}{os.sep}")
    return printable(text if len(text) <= _LONGEST else f"{text[:_LONGEST]}...")


def _place_of_call(source: object) -> str:
    """Where a class defines `__call__`, or `forward` if it is a torch module; or where a function is defined."""
    methods = [vars(base).get(name) for base in getattr(source, "__mro__", ()) for name in ("__call__", "forward")]
    for method in (*methods, source):
        if inspect.isfunction(method):
            code = inspect.unwrap(method).__code__
            return f"{code.co_filename}, line {code.co_firstlineno}, in {code.co_name}: "
    return ""
