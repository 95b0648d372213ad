"""Learns ground effect from flight logs, and measures it on flights that were kept out of training."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.learning.identification.thrust_labels import LabelFormat, Samples, label
from mjquad.logs.flight_logs import cause_of, read_logs
from mjquad.model.ground_effect import FittedGroundEffect
from mjquad.physics.ground_effect import CAP, fade, thrust_ratio

NEAR = 4.0  # radii
_LEAST_NEAR = 10  # samples, on each side of the split
Curve = Callable[[Floats, Floats], Floats]  # the thrust ratio, from heights and speeds


@dataclasses.dataclass(frozen=True)
class Survey:
    """The flights that can be used, why the others cannot, and what was passed over in those that can."""

    flights: dict[Path, Samples]
    set_aside: dict[Path, str]
    notes: list[str]


@dataclasses.dataclass(frozen=True)
class GroundFit:
    """`curves` holds the model, as "network", and its alternatives, all fitted to the training flights alone."""

    model: FittedGroundEffect
    curves: dict[str, Curve]
    training: Samples
    held_out: Samples
    held_out_flights: list[Path]

    def errors(self, below: float = np.inf) -> dict[str, float]:
        """Each curve's RMSE in thrust ratio, on the held-out samples with the rotors `below` a height in radii."""
        data, rows = self.held_out, self.held_out.height < below
        misses = {name: (curve(data.height, data.speeds) - data.ratio)[rows] for name, curve in self.curves.items()}
        return {name: float(np.sqrt(np.mean(miss**2))) for name, miss in misses.items()}


def survey(places: Sequence[Path], form: LabelFormat, radius: float, standing: float) -> Survey:
    """Reads and labels each log, for rotors of `radius` (m) that are `standing` (m) above the floor at rest."""
    logs, set_aside = read_logs(places, form)
    found, noted = Survey({}, set_aside, []), dict[str, list[Path]]()
    for log in logs:
        try:
            found.flights[log.path] = label(log, form, radius, standing)
        except InputError as error:
            set_aside[log.path] = cause_of(error, log.path)
            continue
        for note in log.notes:
            noted.setdefault(note, []).append(log.path)
    for note, paths in noted.items():
        found.notes.append(f"{paths[0]}{f' and {len(paths) - 1} more' * (len(paths) > 1)}: {note}")
    if len(found.flights) < 2:
        causes = "".join(f"\n  {path}: {cause}" for path, cause in list(found.set_aside.items())[:5])
        raise InputError(
            f"{len(found.flights)} of {len(found.flights) + len(set_aside)} logs can be used, and it takes two"
            f" flights: one to fit and one to hold out{causes}"
        )
    return found


def fit_ground_effect(flights: dict[Path, Samples], held_out: float, seed: int) -> GroundFit:
    """Fits the model. The fraction `held_out` is of whole flights, as neighbouring samples are correlated."""
    order = np.random.default_rng(seed).permutation(len(flights))
    count = int(np.clip(round(held_out * len(flights)), 1, len(flights) - 1))
    kept_out = [path for path, rank in zip(flights, order, strict=True) if rank < count]
    training = Samples.joined([samples for samples, rank in zip(flights.values(), order, strict=True) if rank >= count])
    test = Samples.joined([flights[path] for path in kept_out])
    for name, samples in (("training", training), ("held-out", test)):
        if (near := (samples.height < NEAR).sum()) < _LEAST_NEAR:
            raise InputError(
                f"too little was flown near the ground: the {name} flights have {near} samples with the rotors below"
                f" {NEAR:g} radii, and {_LEAST_NEAR} are needed; check vehicle= or rotor_radius="
            )
    if not 0.8 < (typical := np.median(training.ratio)) < 1.0 + CAP:
        raise InputError(f"the median thrust ratio near the ground is {typical:.3g}; check the columns and their units")
    slowest, fastest = np.percentile(training.speeds[training.height < NEAR], [1, 99])
    model = _fit(training, slowest, fastest, seed)
    polynomial = np.polynomial.Polynomial.fit(training.height, training.ratio, 5)
    curves: dict[str, Curve] = {
        "network": functools.partial(thrust_ratio, model),
        "height_only": functools.partial(thrust_ratio, _fit(training, 1.0, 1.0, seed)),
        "polynomial": lambda height, speeds: polynomial(height),
        "cheeseman_bennett": functools.partial(thrust_ratio, "cheeseman_bennett"),
        "none": functools.partial(thrust_ratio, "none"),
    }
    return GroundFit(model, curves, training, test, kept_out)


def _fit(samples: Samples, slowest: float, fastest: float, seed: int) -> FittedGroundEffect:
    from mjquad.learning.identification.spectral import fit_network

    inputs = np.column_stack([samples.height, samples.speeds.clip(slowest, fastest)])
    faded = np.array([fade(height) for height in samples.height.tolist()])
    network = fit_network(inputs, samples.ratio - 1.0, seed, scale=faded, falling=True)
    return FittedGroundEffect.of(network, name="fitted", lowest=samples.height.min(), slowest=slowest, fastest=fastest)
