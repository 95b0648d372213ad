"""Learns ground effect from flight logs, and measures it on flights that were kept out of training."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from mjquad.compiled.records import Floats
from mjquad.errors import InputError
from mjquad.learning.identification.thrust_labels import Samples, gaps_in, label
from mjquad.logs.flight_logs import LogFormat, Repeats, read_log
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


def survey(paths: Sequence[Path], form: LogFormat, radius: float, standing: float) -> Survey:
    """Reads and labels each log, for rotors of `radius` (m) that are `standing` (m) above the floor at rest."""
    found, repeats, absent = Survey({}, {}, []), Repeats(), set[str]()
    for path in paths:
        try:
            log = read_log(path, form)
            samples = label(log, form, radius, standing)
            repeats.check(log)
        except InputError as error:
            found.set_aside[path] = str(error).removeprefix(str(path)).lstrip(":, ")
            continue
        found.flights[path] = samples
        absent.update(log.absent)
        if (gaps := gaps_in(log).sum()) or log.empty_rows:
            found.notes.append(
                f"{path}: passed over rows with an empty cell ({log.empty_rows}) and gaps in time ({gaps})"
            )
    if absent:
        found.notes.append(f"Did without these columns where a log lacks them: {', '.join(sorted(absent))}")
    if len(found.flights) < 2:
        causes = "".join(f"\n  {path}: {cause}" for path, cause in list(found.set_aside.items())[:5])
        raise InputError(
            f"{len(found.flights)} of {len(paths)} logs can be used, and it takes two flights: one to fit and one to"
            f" hold out{causes}"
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
