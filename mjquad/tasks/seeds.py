"""Which seeds serve which purpose, so that nothing is scored on a flight that it was tuned or trained on."""

import numbers
import secrets

from mjquad.errors import InputError

EVALUATION = range(0, 1_000_000)
VALIDATION = range(1_000_000, 2_000_000)  # for choosing among tuned or trained candidates
TUNING = range(2_000_000, 2**62)  # for tuning and training


def check_seed(seed: object) -> int:
    """`seed` as an int; for None, a fresh one from the tuning range."""
    if seed is None:
        return TUNING[secrets.randbits(60)]
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < TUNING.stop:
        raise InputError(f"seed = {seed!r}: should be a whole number from 0 to 2**62 - 1")
    return int(seed)
