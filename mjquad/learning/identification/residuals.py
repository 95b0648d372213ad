"""What a candidate leaves unexplained in each stretch, and how likely that is."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.learning.identification.noise_model import BandWeight, NoiseModel, fit_band, fit_noise
from mjquad.learning.identification.prediction import Predictor, Speeds, rotor_speeds
from mjquad.learning.identification.stretches import Stretch
from mjquad.learning.identification.unknowns import Model

_QUIETEST_FORCE, _QUIETEST_RATE = 0.005, 0.0005  # m/s² and rad/s: the least noise that a sensor is taken to have
BALANCE = np.array([np.inf, np.inf, 0.01, 0.003, 0.003, 0.003])  # how closely each mean is held, m/s² and rad/s²
WIND, SENSOR_BIAS = 4.0, 0.15  # m/s and m/s², as standard deviations
Weight = NoiseModel | BandWeight


def _noise_floor(axis: int, period: float) -> float:
    """For a row of `Stretch.motion`."""
    return _QUIETEST_FORCE if axis < 3 else _QUIETEST_RATE / period


def noise_models(
    stretches: Sequence[Stretch], residuals: Sequence[Floats], axis: int, banded: bool = False
) -> list[Weight | None]:
    """For each stretch's residual (n,). Stretches of one rate share a model; one that lacks the axis has none."""
    rates = [round(0.2 / each.period) if np.isfinite(each.motion[axis, 0]) else 0 for each in stretches]
    models: dict[int, Weight] = {}
    for rate in set(rates) - {0}:
        alike = [index for index, own in enumerate(rates) if own == rate]
        period = stretches[alike[0]].period
        rows, floor = [stretches[index].fitted for index in alike], _noise_floor(axis, period)
        parts = [stretches[index].bridged(residuals[index]) if banded else residuals[index] for index in alike]
        models[rate] = fit_band(parts, rows, floor, period) if banded else fit_noise(parts, rows, floor)
    return [models.get(rate) for rate in rates]


@dataclasses.dataclass(frozen=True)
class Point:
    """A model with each stretch's wind (stretches, 2), and what follows from them."""

    model: Model
    winds: Floats
    speeds: list[Speeds]
    residuals: list[Floats]  # (6, n): measured less predicted
    noise: list[tuple[Weight | None, ...]]
    cost: float  # −2 log likelihood, up to a constant
    imbalance: float  # a mild charge for means that differ from those measured


def evaluate(model: Model, stretches: Sequence[Stretch], winds: Floats | None = None) -> Point:
    """Predicts each stretch, and fits the noise that is left."""
    winds = np.zeros((len(stretches), 2)) if winds is None else winds
    predictor = Predictor(model.vehicle, model.wiring)
    speeds = [rotor_speeds(predictor.vehicle, model.wiring, each) for each in stretches]
    residuals = [
        each.motion - predictor.motion(each, speeds[index], winds[index]) for index, each in enumerate(stretches)
    ]
    axes = [noise_models(stretches, [it[at] for it in residuals], at, model.banded and at > 1) for at in range(6)]
    noise = list(zip(*axes, strict=True))
    cost, sums, counts = float(((winds / WIND) ** 2).sum()), np.zeros(6), np.zeros(6)
    for stretch, residual, models in zip(stretches, residuals, noise, strict=True):
        seen = np.nan_to_num(residual[:, stretch.fitted])
        sums, counts = sums + seen.sum(axis=1), counts + seen.shape[1] * np.isfinite(residual[:, 0])
        cost += sum(2.0 * seen.shape[1] * each.worth * np.log(each.deviation) for each in models if each)
        cost += ((np.nan_to_num(residual[:2].mean(axis=1)) / SENSOR_BIAS) ** 2).sum()
    imbalance = 10.0 * np.log1p((sums / counts.clip(1) / BALANCE) ** 2).sum()
    return Point(model, winds, speeds, residuals, noise, cost, imbalance)
