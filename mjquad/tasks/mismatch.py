"""Model mismatch: the true plant that a seed draws about the nominal one."""

import collections

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.compiled.rng import uniform
from mjquad.compiled.vectors import Elementwise
from mjquad.model.mismatch import Mismatch
from mjquad.physics.state import Plant

_Deviations = collections.namedtuple("_Deviations", "mass inertia thrust motor_lag payload_mass cable_length drag")


class Deviations(Elementwise, _Deviations):  # type: ignore[misc]
    """One value for each field of `Mismatch`."""


class MismatchParams(Record):
    middle: Deviations
    spread: Deviations


def mismatch_params(mismatch: Mismatch, randomize: bool) -> MismatchParams:
    """The middle and the half-width of each range."""
    low, high = (Deviations(**{name: mismatch.bounds(name, randomize)[end] for name, _ in mismatch}) for end in (0, 1))
    return MismatchParams(middle=0.5 * (low + high), spread=0.5 * (high - low))


@inline
def draw_plant(params: MismatchParams, plant: Plant, key: int) -> Deviations:
    """Turns a nominal plant into a true one, and returns the fractions that it drew."""
    first = uniform(key, 1), uniform(key, 2), uniform(key, 0), uniform(key, 3)
    drawn = params.middle + params.spread * Deviations(*first, uniform(key, 4), uniform(key, 5), uniform(key, 6))
    factor = 1.0 + drawn
    plant.thrust_coefficient *= factor.thrust
    plant.mass *= factor.mass
    plant.inertia *= factor.inertia  # one factor, so that the body stays possible
    plant.inverse_inertia /= factor.inertia
    plant.time_constant *= factor.motor_lag
    plant.payload_mass *= factor.payload_mass
    plant.cable_length *= factor.cable_length
    plant.body_drag *= factor.drag
    plant.rotor_drag *= factor.drag
    plant.payload_drag *= factor.drag
    return drawn
