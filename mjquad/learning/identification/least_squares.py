"""Prediction-error fitting by Gauss-Newton steps, with errors by the jackknife.

Residuals are whitened, and each stretch has its own offsets and steady wind. The filter takes out the mean, so four
more equations hold the mean force and torques over all stretches to what was measured.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from mjquad.compiled.records import Floats
from mjquad.learning.identification.noise_model import ORDER, BandWeight
from mjquad.learning.identification.prediction import Predictor, rotor_speeds
from mjquad.learning.identification.residuals import BALANCE, SENSOR_BIAS, WIND, Point, evaluate
from mjquad.learning.identification.stretches import Stretch
from mjquad.learning.identification.unknowns import OF_SPEEDS, UNKNOWNS

LEVEL = 0.99  # of intervals
_GROUPS, _LEAST_FLIGHTS = 20, 5
_NOISE_TERMS, _SLACK = ORDER + 1, 5.0


class Solution(NamedTuple):
    step: Floats  # for each name; zero for those that were held
    covariances: list[tuple[Floats, float]]  # each way of estimating it, with the quantile for LEVEL

    def margin(self, direction: Floats) -> float:
        """Half the widest interval of `direction @ step`."""
        return max(quantile * abs(float(direction @ it @ direction)) ** 0.5 for it, quantile in self.covariances)


class NormalEquations:
    """The fit, linearised about a point and summed over each block of time.

    Columns are the `names`, then the noise models' terms, then the residual. Each stretch's own terms are eliminated.
    """

    def __init__(self, point: Point, stretches: Sequence[Stretch], names: Sequence[str]) -> None:
        self.point, self.names = point, list(names)
        steps = [1e-3 * UNKNOWNS[name].scale for name in names]
        models = (
            point.model.with_values({it: point.model.values[it] + step}) for it, step in zip(names, steps, strict=True)
        )
        self._moved = [(Predictor(it.vehicle, it.wiring), step) for it, step in zip(models, steps, strict=True)]
        self._here = Predictor(point.model.vehicle, point.model.wiring)
        grams, sums, counts, self._wind_terms = zip(*(self._of(*each) for each in enumerate(stretches)), strict=True)
        self.grams, self._sums, self._counts = (np.concatenate(each) for each in (grams, sums, counts))
        paths = [each.path for each, own in zip(stretches, grams, strict=True) for _ in own]
        self._flights = np.unique([str(path) for path in paths], return_inverse=True)[1]  # of each block

    def _of(self, index: int, stretch: Stretch) -> tuple[Floats, Floats, Floats, Floats]:
        """One stretch's blocks: their Gram matrices, and each axis's sums and count; and the terms of its wind."""
        speeds, wind, residual = self.point.speeds[index], self.point.winds[index], self.point.residuals[index]
        base, count, rows = self._here.motion(stretch, speeds, wind), len(self.names), residual.shape[1]
        slopes = np.zeros((6, count + 3, rows))  # for the names and the wind; then the residual
        for column, (name, (moved, step)) in enumerate(zip(self.names, self._moved, strict=True)):
            own = rotor_speeds(moved.vehicle, moved.wiring, stretch) if name in OF_SPEEDS else speeds
            slopes[:, column] = (moved.motion(stretch, own, wind) - base) / step
        for column, gust in enumerate(0.01 * np.eye(2) if stretch.heading is not None else (), count):
            slopes[:, column] = (self._here.motion(stretch, speeds, wind + gust) - base) / 0.01
        slopes[:, -1] = residual
        blocks = [slice(*span) for span in itertools.pairwise([*stretch.blocks, rows])]
        blocks = [block for block in blocks if stretch.fitted[block].any()]
        shared = count + 6 * _NOISE_TERMS + 1  # then come the wind, and each axis's offset and first row
        grams, prior = np.zeros((len(blocks), shared + 14, shared + 14)), np.diag(np.r_[np.zeros(shared), [1e-6] * 14])
        places = [*range(count), shared, shared + 1, shared - 1]
        for axis, noise in enumerate(self.point.noise[index]):
            if noise is None:
                slopes[axis] = 0.0
                continue
            means = slopes[axis].mean(axis=1, keepdims=True)
            white = np.vstack([slopes[axis] - means, np.ones(rows), np.arange(rows) == 0])
            white, moving = stretch.bridged(white) if isinstance(noise, BandWeight) else white, white.any(axis=1)
            white[moving] = noise.whiten(white[moving])
            white = np.vstack([white, noise.sensitivities(residual[axis] - means[-1])])
            white *= stretch.fitted
            terms = range(count + axis * _NOISE_TERMS, count + (axis + 1) * _NOISE_TERMS)
            where = np.ix_(*[[*places, shared + 2 + 2 * axis, shared + 3 + 2 * axis, *terms]] * 2)
            for gram, block in zip(grams, blocks, strict=True):
                gram[where] += white[:, block] @ white[:, block].T
            if axis < 2:  # a mean side force is the wind's, but for the accelerometer's bias
                prior[np.ix_(places, places)] += means @ means.T / SENSOR_BIAS**2
        calm = np.zeros((2, shared + 14))
        calm[:, shared : shared + 2], calm[:, shared - 1] = np.eye(2) / WIND, -wind / WIND
        grams += (prior + calm.T @ calm) / max(len(blocks), 1)
        whole = grams.sum(axis=0) if blocks else prior + calm.T @ calm
        own_terms = np.linalg.solve(whole[shared:, shared:], whole[shared:, :shared])
        eliminate = np.vstack([np.eye(shared), -own_terms])
        sums = np.zeros((len(blocks), 6, shared))
        for total, block in zip(sums, blocks, strict=True):
            total[:, [*range(count), -1]] = slopes[:, [*range(count), -1], block] @ stretch.fitted[block]
        counts = np.outer([stretch.fitted[block].sum() for block in blocks], np.isfinite(residual[:, 0]))
        return eliminate.T @ grams @ eliminate, sums, counts, own_terms[:2]

    def unit(self, name: str) -> Floats:
        """The direction of one name."""
        return np.equal(self.names, name).astype(float)

    def _totals(self, masks: np.ndarray) -> Floats:
        """The Gram matrix of the blocks in each row of `masks`, with the equations for their means."""
        means = np.tensordot(masks, self._sums, 1) / ((masks @ self._counts).clip(1) * BALANCE)[..., np.newaxis]
        return np.tensordot(masks, self.grams, 1) + means.mT @ means

    def _steps(self, grams: Floats, free: Sequence[str], held: Floats) -> tuple[Floats, Floats]:
        """For each Gram matrix: the step of every column, and the covariance that white noise would give it."""
        count, columns = len(self.names), grams.shape[-1] - 1
        index = [*map(self.names.index, free), *range(count, columns)]
        inverse, step = np.zeros((len(grams), columns, columns)), np.r_[held, np.zeros(columns - count)]
        inverse[:, *np.ix_(index, index)] = np.linalg.inv(grams[:, *np.ix_(index, index)] + self._damping(free))
        slope = grams[:, :-1, -1] - grams[:, :-1, :-1] @ step
        return step + np.einsum("gij,gj->gi", inverse, slope), inverse[:, :count, :count]

    def advance(self) -> tuple[Floats, Floats, Floats]:
        """The step of every name within its bounds, its standard errors, and the winds' step."""
        count, (gram,) = len(self.names), self._totals(np.ones((1, len(self.grams))))
        values = [self.point.model.values[name] for name in self.names]
        bounds = np.full((2, len(gram) - 1), [[-np.inf], [np.inf]])
        bounds[:, :count] = np.array([UNKNOWNS[name][1:3] for name in self.names]).T - values
        curvature = gram[:-1, :-1] + self._damping(self.names)
        size = np.sqrt(curvature.diagonal())
        root = np.linalg.cholesky(curvature / np.outer(size, size) + 1e-13 * np.eye(len(size)))
        aim = np.linalg.solve(root, gram[:-1, -1] / size)
        step = (optimize.lsq_linear(root.T, aim, bounds * size, "bvls").x / size).clip(*bounds)
        errors = np.linalg.norm(np.linalg.inv(root), axis=0) / size
        return step[:count], errors[:count], np.array(self._wind_terms) @ np.r_[-step, 1.0]

    def _damping(self, free: Sequence[str]) -> Floats:
        """Keeps what the logs do not determine near where it is, and its interval finite."""
        return np.diag(np.r_[[UNKNOWNS[name].scale ** -2 for name in free], np.ones(6 * _NOISE_TERMS)])

    @functools.cached_property
    def _jackknife(self) -> list[Floats]:
        """The whole Gram matrix; then those that lack each of up to 20 spans of time; and each flight, if five."""
        blocks = len(self.grams)
        groupings = [np.arange(blocks) * min(_GROUPS, blocks) // blocks]
        groupings += [self._flights % (2 * _GROUPS)] * int(self._flights.max() + 1 >= _LEAST_FLIGHTS)
        masks = [np.ones((1, blocks)), *(groups != np.unique(groups)[:, np.newaxis] for groups in groupings)]
        return [self._totals(each.astype(float)) for each in masks]

    def solve(self, free: Sequence[str], held: Floats | None = None) -> Solution:
        """The step with no bounds. Names that are not `free` take theirs from `held`."""
        count, (whole, *lacking) = len(self.names), self._jackknife
        held = np.zeros(count) if held is None else held
        (step,), (covariance,) = self._steps(whole, free, held)
        covariances = [(covariance, float(special.ndtri(0.5 + LEVEL / 2)))]
        for grams in lacking:
            steps, degrees = self._steps(grams, free, held)[0][:, :count], max(len(grams) - 1, 1)
            spread = steps - steps.mean(axis=0)
            quantile = float(special.stdtrit(degrees, 0.5 + LEVEL / 2))
            covariances.append((spread.T @ spread * degrees / len(steps), quantile))
        return Solution(step[:count], covariances)


def fit(point: Point, stretches: Sequence[Stretch], free: Sequence[str], most_steps: int = 12) -> Point:
    """Varies the `free` unknowns and the winds until the steps are well within their errors."""
    scales = np.array([UNKNOWNS[name].scale for name in free])
    curving = [name in OF_SPEEDS or not UNKNOWNS[name].least for name in free]  # the rest act almost linearly
    for count in range(most_steps):
        step, errors, gusts = NormalEquations(point, stretches, free).advance()
        longest = min(1.0, 0.5 / (np.abs(step) / scales)[curving].max(initial=1e-9))
        for size in longest * np.array([1.0, 0.4, 0.15, 0.05]):
            values = {name: float(point.model.values[name] + size * it) for name, it in zip(free, step, strict=True)}
            trial = evaluate(point.model.with_values(values), stretches, point.winds + size * gusts)
            # The step also restores the balance, and the cost leaves out the stretches' own terms. Hence the slack.
            if trial.cost < point.cost + max(point.imbalance, _SLACK) or (not count and point.imbalance > _SLACK):
                break
        else:
            break
        point, gain = trial, point.cost - trial.cost
        if (np.abs(step) < np.maximum(0.5 * errors, 5e-4 * scales)).all() or (count > 1 and -_SLACK < gain < 1.0):
            break
    return point
