"""The `mjquad` command. Each subcommand is a module here with `Options`, `EXAMPLE` and `main`."""

import contextlib
import importlib
import json
import sys
from collections.abc import Sequence

from mjquad import __version__
from mjquad.cli.program import FLAGS_HELP, HELP, run_program
from mjquad.errors import unknown

COMMANDS = {
    "list": "Show the tasks, controllers and vehicles",
    "run": "Fly one episode and print its metrics",
    "viewer": "Watch a flight in real time",
    "tune": "Search for a controller's best gains",
    "train": "Train a learned baseline with DDPG or PPO",
    "identify": "Find a vehicle's constants from its flight logs",
    "fit": "Learn ground effect from flight logs",
    "validate": "Check MuJoCo against Kane's equations, or against measured flights",
    "reproduce": "Fly the four papers' experiments, and judge their numbers and claims",
    "leaderboard": "Rank controllers on the benchmark, yours among the baselines",
    "sweep": "Score controllers against one field of a task, and find where each fails",
    "export": "Write a controller as C or ONNX, or a task's scene as MJCF",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command line and returns its exit status: 0, 1 for a failed check, or 2 for bad input."""
    return run_program(_dispatch, arguments)


def _dispatch(words: list[str]) -> int:
    if "--version" in words or words in ([], [HELP]):
        print(f"mjquad {__version__}" if "--version" in words else _overview())
        return 0
    # A flag file that is named before the command puts its key=value words before it too.
    command = next((word for word in words if "=" not in word and not word.startswith("-")), words[0])
    if command not in COMMANDS:
        raise unknown("command", command, COMMANDS)
    words.remove(command)
    from mjquad.cli.options import help_text, parse
    from mjquad.cli.output import show

    module = importlib.import_module(f"mjquad.cli.{command}")
    if HELP in words:
        print(help_text(command, COMMANDS[command], module.Options, module.EXAMPLE))
        return 0
    chosen, as_json = parse(words, module.Options)
    # Whatever a user's controller prints must not spoil the JSON document.
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        outcome = module.main(chosen)
    if as_json:
        print(json.dumps(outcome.document, indent=2, allow_nan=False))
    else:
        show(*outcome.shown)
    return int(outcome.failed)


def _overview() -> str:
    commands = "\n".join(f"  {name:<13}{summary}" for name, summary in COMMANDS.items())
    return (
        f"Usage: mjquad COMMAND key=value ...\n\n{commands}\n\n{FLAGS_HELP}\n\n"
        "Example: mjquad viewer task=slung_load\n'mjquad COMMAND --help' lists a command's keys."
    )
