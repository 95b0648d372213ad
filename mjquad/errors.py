"""The errors for bad input, and the wording that lists valid choices."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the value and the cause."""


class BadOutput(InputError):
    """An action, or what a controller or a hook returned, has the wrong shape or is not finite."""


def with_notes(error: BaseException) -> str:
    """An exception's message and its notes, in one line."""
    notes = ", ".join(getattr(error, "__notes__", ()))
    return f"{error} ({notes})" if notes else str(error)


def missing_extra(what: str, extra: str) -> InputError:
    """The error for a feature, `what`, whose optional dependencies are not installed."""
    return InputError(f"{what} needs mjquad[{extra}]; in mjquad's folder, run: pip install '.[{extra}]'")


def unknown(kind: str, name: object, choices: Iterable[str], otherwise: str = "") -> InputError:
    """The error for a name that is not among `choices`, with the nearest match."""
    choices = list(choices)
    lowered = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).lower(), lowered, n=1)
    hint = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
    valid = ", ".join([*choices, f"or {otherwise}"] if otherwise else choices)
    return InputError(f"unknown {kind} {name!r}.{hint} Valid: {valid or 'none'}.")
