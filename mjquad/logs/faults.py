"""Finds the samples of a log that no sensor measured: telemetry that was filled in, and wild values."""

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.logs.motion import in_world
from mjquad.logs.recording import Mask
from mjquad.model.vehicle import GRAVITY

_ROUNDING, _SLIP = 2.5e-4, 2e-3  # g
_STEP, _FROZEN = 0.01, 0.1  # s
_FASTEST_TURN, _LARGEST_FORCE = 80.0, 50.0 * GRAVITY  # rad/s and m/s², beyond the range of any flight IMU


def wild(values: dict[str, Floats]) -> Mask:
    """(n,) where the gyro or the accelerometer, in SI, reads what no such sensor can."""
    beyond = (np.abs(values["accelerometer"]) > _LARGEST_FORCE).any(axis=1)
    if "gyro" in values:
        beyond |= (np.abs(values["gyro"]) > _FASTEST_TURN).any(axis=1)
    return np.asarray(beyond)


def filled_in(values: dict[str, Floats], period: float, flying: Mask, logged: Floats) -> Mask:
    """(n,) where the accelerometer is frozen or runs straight, although the commands or the motion do not.

    The second condition spares a simulation without noise. `logged` is the accelerometer's z as the file has it,
    which shows how it was rounded.
    """
    force, stride = values["accelerometer"][:, 2] / GRAVITY, max(round(_STEP / period), 1)
    one_g, steps = abs(float(np.median(logged))), np.diff(np.unique(logged))
    rounding = min(_ROUNDING, 2.5 * steps.min(initial=np.inf) / max(one_g, 1e-30) + 1e-12)
    bends = np.full(len(force), np.inf)
    bends[stride:-stride] = np.abs(force[2 * stride :] - 2.0 * force[stride:-stride] + force[: -2 * stride])
    straight = _throughout(bends < rounding, 4 * stride + 1)
    if (slip := _slip(values, period)) is not None and len(slip := slip[straight & flying]):
        return straight if np.median(np.abs(slip - np.median(slip))) > _SLIP else np.zeros_like(straight)
    frozen = _throughout(np.diff(force, prepend=np.nan) == 0.0, round(_FROZEN / period) | 1) & flying
    collective = values["commands"].mean(axis=1)
    moved = np.abs(collective - np.roll(collective, round(_FROZEN / period) // 2))[frozen]
    return frozen if len(moved) and np.median(moved) > 1e-3 else np.zeros_like(frozen)


def _throughout(holds: Mask, width: int) -> Mask:
    """Where a condition holds on all of the `width` samples around."""
    from scipy.ndimage import minimum_filter1d

    return minimum_filter1d(holds, width, mode="constant")


def _slip(values: dict[str, Floats], period: float) -> Floats | None:
    """(n,) the upward acceleration of the logged motion less the accelerometer's, in g; None without a motion."""
    if "velocity" in values:
        climb = values["velocity"][:, 2]
    elif "position" in values:
        climb = np.gradient(values["position"][:, 2], period)
    else:
        return None
    force = np.nan_to_num(values["accelerometer"])
    upward = (in_world(values["orientation"], force) if "orientation" in values else force)[:, 2]
    return (np.gradient(climb, period) - upward) / GRAVITY + 1.0
