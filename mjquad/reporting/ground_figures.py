"""Figures of ground effect: a fit over its data, and a compensator's extrapolation."""

import numpy as np
from matplotlib.figure import Figure

from mjquad.learning.identification.compensator import Training
from mjquad.learning.identification.ground_fit import GroundFit
from mjquad.physics.ground_effect import FREE_AIR
from mjquad.reporting.plotting import style

_MOST_POINTS = 5000


@style()
def fit_figure(fit: GroundFit) -> Figure:
    """Each curve over the data, at the rotor speeds usual at each height, and its bias on held-out flights."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    curves, biases = figure.subplots(1, 2, width_ratios=(3, 2))
    for name, samples, colour in (("training", fit.training, "0.8"), ("held out", fit.held_out, "0.35")):
        rows = slice(None, None, 1 + len(samples.height) // _MOST_POINTS)
        curves.plot(samples.height[rows], samples.ratio[rows], ".", color=colour, markersize=1.5, label=name)
    heights, test = np.linspace(0.5, FREE_AIR + 2.0, 300), fit.held_out
    edges = np.geomspace(min(fit.model.lowest, test.height.min()), FREE_AIR, 13)

    def binned(height: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts = np.histogram(height, edges)[0]
        sums = (np.histogram(height, edges, weights=weights)[0][counts > 0] for weights in (height, values))
        return next(sums) / counts[counts > 0], next(sums) / counts[counts > 0]

    usual = np.column_stack([np.interp(heights, *binned(fit.training.height, w)) for w in fit.training.speeds.T])
    for name, error in fit.errors().items():
        curve, width = fit.curves[name], 2.2 if name == "network" else 1.2
        curves.plot(heights, curve(heights, usual), linewidth=width, label=f"{name} (RMSE {error:.4f})")
        biases.plot(*binned(test.height, curve(test.height, test.speeds) - test.ratio), ".-", linewidth=width)
    low, high = np.percentile(fit.training.ratio, [0.2, 99.8])
    curves.set(title="Thrust near the ground over thrust in free air", ylim=(min(low, 1.0) - 0.02, high + 0.06))
    biases.set(title="Mean error on the held-out flights")
    curves.legend(markerscale=5)
    figure.supxlabel("rotor height, in rotor radii", fontsize=9)
    return figure


@style()
def extrapolation_figure(training: Training) -> Figure:
    """The compensator and the polynomial on landings that start higher than any they were fitted to."""
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes, test, errors = figure.subplots(), training.test, training.errors()
    rows = np.argsort(test.altitude)[:: 1 + len(test.altitude) // _MOST_POINTS]
    altitude, force = test.altitude[rows], training.weight * test.force[rows]
    axes.axvspan(training.ceiling, altitude[-1], color="0.93", label="not flown in training")
    axes.plot(altitude, force, ".", color="0.6", markersize=1.5, label="from the accelerometer, on new landings")
    for name, estimate in training.estimates().items():
        below, above = errors[name]["trained"], errors[name]["extrapolated"]
        label = f"{name} (RMSE {below:.2g} N below {training.ceiling:.2g} m, {above:.2g} N above)"
        axes.plot(altitude, training.weight * estimate[rows], ".", markersize=1.5, label=label)
    axes.set(title="Ground effect as the compensator learns it", xlabel="altitude, m", ylabel="upward force, N")
    axes.legend(markerscale=5, loc="lower left")
    return figure
