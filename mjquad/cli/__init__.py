"""The `mjquad` command. Each subcommand is a module here with `Options`, `EXAMPLE` and `main`."""

import contextlib
import importlib
import io
import json
import sys
from collections.abc import Sequence

from mjquad import __version__
from mjquad.errors import InputError, unknown

COMMANDS = {
    "list": "Show the tasks, controllers and vehicles",
    "run": "Fly one episode and print its metrics",
    "viewer": "Watch a flight in real time",
    "tune": "Search for a controller's best gains",
    "train": "Train a learned baseline with DDPG or PPO",
    "fit": "Learn ground effect from flight logs",
    "validate": "Check MuJoCo against Kane's equations, or against a measured flight",
    "reproduce": "Fly the four papers' experiments, and judge their numbers and claims",
    "leaderboard": "Rank controllers on the benchmark, yours among the baselines",
    "sweep": "Score controllers against one field of a task, and find where each fails",
    "export": "Write a task's scene as MJCF",
}
_HELP = ("-h", "--help", "help")


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command line and returns its exit status: 0, 1 for a failed check, or 2 for bad input."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a pipe may have an encoding with no Greek, such as cp1252
            stream.reconfigure(errors="backslashreplace")
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in _HELP or command == "--version":
        print(f"mjquad {__version__}" if command == "--version" else _overview())
        return 0
    try:
        return _run(command, rest)
    except KeyboardInterrupt:
        print("mjquad: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # whatever was reading, such as head, has seen enough
        return 141
    except Exception as error:
        from mjquad.control.user_files import blame

        message = blame(error) or (error if isinstance(error, InputError | OSError) else None)
        if message is None:
            raise
        print(f"mjquad: {message}", file=sys.stderr)
        return 2


def _run(command: str, words: list[str]) -> int:
    if command not in COMMANDS:
        raise unknown("command", command, COMMANDS)
    from mjquad.cli import options, output

    module = importlib.import_module(f"mjquad.cli.{command}")
    if any(word in _HELP for word in words):
        print(options.help_text(command, COMMANDS[command], module.Options, module.EXAMPLE))
        return 0
    chosen, as_json = options.parse(words, module.Options)
    # Whatever a user's controller prints must not spoil the JSON document.
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        outcome = module.main(chosen)
    if as_json:
        print(json.dumps(outcome.document, indent=2, allow_nan=False))
    else:
        output.show(*outcome.shown)
    return int(outcome.failed)


def _overview() -> str:
    commands = "\n".join(f"  {name:<13}{summary}" for name, summary in COMMANDS.items())
    return (
        f"Usage: mjquad COMMAND key=value ...\n\n{commands}\n\n"
        "Example: mjquad viewer task=slung_load\n'mjquad COMMAND --help' lists a command's keys."
    )
