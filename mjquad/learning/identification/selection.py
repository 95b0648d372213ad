"""Decides which unknowns the logs determine, which effects they show, and what the rest are held at."""

from collections.abc import Sequence

import numpy as np
from scipy import signal

from mjquad.learning.identification.least_squares import NormalEquations, Point
from mjquad.learning.identification.noise_model import ORDER
from mjquad.learning.identification.stretches import AXES, Stretch
from mjquad.learning.identification.unknowns import TRIMS, UNKNOWNS, Values

# The widest half-interval at which a constant that every vehicle has counts as found. Most are logarithms.
WIDEST = {"lag": 0.8, "roll_inertia": 0.5, "pitch_inertia": 0.5, "torque_ratio": 0.7, "flatness": 0.1}
WIDEST |= {"delay": 0.03, "accelerometer_delay": 0.01}
_POLES = (0.0, 0.5, 0.8, 0.93, 0.98)
_CLEAR_MISFIT, _LEAST_MISFIT = 100.0, 0.01  # as χ², and as a share of the innovation
DEBUG = False
_STRICTER = 1.25  # than one interval, as a dozen effects are tried


def select(equations: NormalEquations, given: Values) -> tuple[list[str], Values]:
    """The names to fit, and a value for every name of the equations.

    Effects are added one at a time, the clearest first. One that is not seen is off, unless the logs allow its given
    value too.
    """
    names, here = equations.names, equations.point.model.values
    effects = [name for name in names if UNKNOWNS[name].least and name not in TRIMS]
    held = {name: 0.0 if name in effects else given[name] for name in names}
    free = [name for name in names if name not in effects or here[name]]

    def tried(name: str, others: Sequence[str]) -> tuple[float, float]:
        """Its value and its margin, if it is fitted along with the others."""
        steps = np.array([0.0 if it in (name, *others) else held[it] - here[it] for it in names])
        solution, index = equations.solve(list(dict.fromkeys([name, *others])), steps), names.index(name)
        return here[name] + solution.step[index], solution.margin(np.eye(len(names))[index])

    def clarity(name: str) -> float:
        if name == "linear" and "constant" in free:  # a curve gains its terms in order
            return np.inf
        if name == "constant" and "linear" not in free:
            return 0.0
        value, margin = tried(name, free)
        allowed = UNKNOWNS[name].low <= value and abs(value) > UNKNOWNS[name].least
        return allowed * abs(value) / (_STRICTER * margin)

    for _ in range(2 * len(effects)):
        clarities = {name: clarity(name) for name in effects}
        best = max((name for name in effects if name not in free), key=clarities.__getitem__, default=None)
        worst = min((name for name in effects if name in free), key=clarities.__getitem__, default=None)
        if worst and clarities[worst] < 1.0:
            free.remove(worst)
        elif best and clarities[best] > 1.0:
            free.append(best)
        else:
            break
    for name in effects:
        if name not in free and given[name]:
            value, margin = tried(name, free)
            held[name] = given[name] if abs(given[name] - value) < margin else 0.0
    for name in reversed(WIDEST):
        if name in free:
            value, margin = tried(name, free)
            if margin > WIDEST[name] or (name == "flatness" and not 0.5 < value < 1.05 + margin):
                free.remove(name)
    steps = np.array([0.0 if name in free else held[name] - here[name] for name in names])
    found = dict(zip(names, equations.solve(free, steps).step, strict=True))
    bounded = {name: float(np.clip(here[name] + found[name], *UNKNOWNS[name][1:3])) for name in free}
    return free, held | bounded


def lacks_physics(point: Point, stretches: Sequence[Stretch]) -> bool:
    """Whether the commands act in some way that the plant cannot, as a real vehicle's usually do.

    If the plant can be the truth, then on no axis does its past prediction, at any time scale, foretell the innovation.
    """
    for axis in AXES.values():
        gram, rows = np.zeros((len(_POLES) + ORDER + 2,) * 2), 0
        for stretch, residual, models in zip(stretches, point.residuals, point.noise, strict=True):
            if (noise := models[axis]) and stretch.fitted.any():
                error, predicted = (it - it.mean() for it in (residual[axis], stretch.motion[axis] - residual[axis]))
                white = noise.whiten(predicted)
                past = [signal.lfilter([0.0, 1.0 - pole], [1.0, -pole], white) for pole in _POLES]
                table = np.vstack([*past, noise.sensitivities(error), noise.whiten(error)])[:, stretch.fitted]
                table -= table.mean(axis=1, keepdims=True)
                gram, rows = gram + table @ table.T, rows + table.shape[1]
        if rows:
            gram += 1e-6 * np.eye(len(gram))
            explained = np.subtract(
                *(1.0 / np.linalg.inv(it)[-1, -1] for it in (gram[len(_POLES) :, len(_POLES) :], gram))
            )
            if DEBUG:
                print("SPEC", axis, explained, rows)
            if explained > max(_CLEAR_MISFIT, _LEAST_MISFIT * rows):
                return True
    return False
