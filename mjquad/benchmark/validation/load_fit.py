"""Fits a slung load's drag and the offset of its hook to a measured flight, by Gauss-Newton on the predicted path."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import lsq_linear

from mjquad.benchmark.validation.load_model import LoadConstants, LoadModel, Window
from mjquad.compiled.records import Floats

_ITERATIONS, _PROBE = 3, 0.01
_USUAL_DRAG, _USUAL_SIDE, _USUAL_DROP = 0.3, 0.02, 0.1  # 1/s, and shares of the cable's length
_MOST = 4.0  # times the usual size


def fit_load(model: LoadModel, windows: Sequence[Window]) -> tuple[LoadConstants, list[LoadConstants]]:
    """The constants from all of the windows, and for each window those from the others.

    A weak prior, worth one window's error at each constant's usual size, holds what the flight does not show near
    zero. The constants without a window come from repeating the last step without it.
    """
    length = model.length(LoadConstants())
    usual = np.array([_USUAL_DRAG, _USUAL_SIDE * length, _USUAL_SIDE * length, _USUAL_DROP * length])
    scaled = np.zeros(len(usual))
    for _ in range(_ITERATIONS):
        errors = _errors(model, windows, scaled * usual)
        probed = [_errors(model, windows, (scaled + _PROBE * unit) * usual) for unit in np.eye(len(usual))]
        slopes = [(np.column_stack(moved) - at[:, None]) / _PROBE for at, *moved in zip(errors, *probed, strict=True)]
        systems = [np.column_stack([a, e - a @ scaled]) for a, e in zip(slopes, errors, strict=True)]
        scaled = _solve(systems)
    without = [_solve(systems[:index] + systems[index + 1 :]) for index in range(len(windows))]
    return _constants(scaled * usual), [_constants(each * usual) for each in without]


def _constants(values: Floats) -> LoadConstants:
    return LoadConstants(*values.tolist())


def _errors(model: LoadModel, windows: Sequence[Window], values: Floats) -> list[Floats]:
    """Each window's errors as one vector, m."""
    paths = model.predict(windows, _constants(values))
    return [(path - window.measured).ravel() for path, window in zip(paths, windows, strict=True)]


def _solve(systems: Sequence[Floats]) -> Floats:
    """The constants, in their usual sizes, that minimise the prior and each window's errors, system · [x, 1]."""
    stacked = np.vstack(systems)
    slopes, offsets = stacked[:, :-1], stacked[:, -1]
    left = slopes @ np.linalg.lstsq(slopes, -offsets, rcond=1e-6)[0] + offsets
    count, weight = slopes.shape[1], np.sqrt(left @ left / len(systems)) + 1e-6
    bounds = np.append(0.0, np.full(count - 1, -_MOST)), np.full(count, _MOST)
    prior = np.vstack([slopes, weight * np.eye(count)]), np.append(-offsets, np.zeros(count))
    return lsq_linear(*prior, bounds, method="bvls").x
