"""Model mismatch: the true plant that a seed draws about the nominal one."""

import collections
from typing import Annotated

from pydantic import AfterValidator, Discriminator, Field, Tag, ValidationInfo

from mjquad.compiled.jit import inline
from mjquad.compiled.records import Record
from mjquad.compiled.rng import uniform
from mjquad.compiled.vectors import Elementwise
from mjquad.model.spec import TWO, Fraction, Number, Spec, mistaken_for
from mjquad.physics.state import Plant


def _rising(bounds: tuple[float, float], info: ValidationInfo) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("should be [low, high], with low at most high")
    if info.context and 0.5 <= bounds[0] <= 1.0 < bounds[1]:
        raise ValueError(
            f"looks like factors; give the fractions that they add: [{bounds[0] - 1:.6g}, {bounds[1] - 1:.6g}]"
        )
    return bounds


Signed = Annotated[Number, mistaken_for("a percentage", 4.0, "as a fraction", 0.01), Field(gt=-1)]
Bounds = Annotated[
    Annotated[Fraction, Tag("[either way]")]
    | Annotated[tuple[Signed, Signed], TWO, AfterValidator(_rising), Tag("[pair]")],
    Discriminator(lambda value: "[pair]" if isinstance(value, list | tuple) else "[either way]"),
]


class Mismatch(Spec):
    """A seed draws by what fraction each true value exceeds the nominal one: within ± a number, or [low, high]."""

    mass: Bounds = 0.0
    inertia: Bounds = 0.0
    thrust: Bounds = 0.0
    motor_lag: Bounds = 0.0
    payload_mass: Bounds = 0.0
    cable_length: Bounds = 0.0
    drag: Bounds = 0.0

    def bounds(self, name: str, randomize: bool = True) -> tuple[float, float]:
        """The least and the greatest fraction. Without `randomize`, both are the middle."""
        value = getattr(self, name)
        low, high = value if isinstance(value, tuple) else (-value, value)
        return (low, high) if randomize else (0.5 * (low + high),) * 2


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
