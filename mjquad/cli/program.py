"""Runs a command line under `absl.app`, and turns its errors into one line and an exit status."""

import io
import logging
import sys
from collections.abc import Callable, Sequence
from typing import Any

from absl import app, flags

from mjquad.errors import InputError, with_notes

HELP = "--help"
FLAGS_HELP = "Flags: --verbosity=1 (or -1 for quiet), --flagfile=FILE, --pdb_post_mortem"
_FlagStates = dict[str, tuple[Any, bool]]


def run_program(command: Callable[[list[str]], int], arguments: Sequence[str] | None, name: str = "mjquad") -> int:
    """Calls `command` with the words that are not absl's flags, and returns the exit status.

    Any request for help reaches `command` as HELP. The flags and the root logger are left as they were found.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a pipe may have an encoding with no Greek, such as cp1252
            stream.reconfigure(errors="backslashreplace")
    before, handlers, level = _flag_states(), list(logging.root.handlers), logging.root.level
    status = None

    def restore(states: _FlagStates) -> None:
        logging.root.handlers[:] = handlers
        logging.root.setLevel(level)
        for key, (value, is_default) in states.items():
            flags.FLAGS[key].value, flags.FLAGS[key].using_default_value = value, is_default

    def call(parsed: tuple[list[str], _FlagStates]) -> None:
        nonlocal status
        words, states = parsed
        restore(states)  # `app.run` has opened the root logger to every library's INFO or DEBUG messages
        try:
            status = command(words)  # not returned: absl would open the debugger on any status but 0
        except InputError as error:
            if _blame(error):
                raise
            status = _refuse(name, with_notes(error))  # a mistyped key is nothing to debug

    try:
        app.run(call, [name, *(sys.argv[1:] if arguments is None else arguments)], flags_parser=_parse_flags)
    except SystemExit:  # `app.run` always ends with one
        if status is None:
            raise
        return status
    except KeyboardInterrupt:
        print(f"{name}: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # whatever was reading, such as head, has seen enough
        return 141
    except Exception as error:
        if not (_blame(error) or isinstance(error, InputError | OSError)):
            raise
        return _refuse(name, _blame(error) or error)
    finally:
        restore(before)


def _parse_flags(argv: list[str]) -> tuple[list[str], _FlagStates]:
    """Unknown flags stay among the words, since `--task=hover` means `task=hover`."""
    try:
        words = flags.FLAGS.read_flags_from_files(argv[1:])
        kept = [word for word in words if word not in ("-h", HELP, "help")]
        _, *rest = flags.FLAGS([argv[0], *kept], known_only=True)
    except (flags.Error, ValueError) as error:
        raise InputError(str(error).removeprefix("ERROR:: ")) from None
    return rest if kept == words else [*rest, HELP], _flag_states()


def _flag_states() -> _FlagStates:
    return {key: (flags.FLAGS[key].value, flags.FLAGS[key].using_default_value) for key in flags.FLAGS}


def _blame(error: Exception) -> str | None:
    from mjquad.user_files import blame

    return blame(error)


def _refuse(name: str, message: object) -> int:
    print(f"{name}: {message}", file=sys.stderr)
    return 2
