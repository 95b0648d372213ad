"""How far a true plant may lie from the nominal one, as a task or a vehicle file declares it."""

from typing import Annotated

from pydantic import AfterValidator, Discriminator, Field, Tag, ValidationInfo

from mjquad.model.spec import TWO, Fraction, Number, Spec, mistaken_for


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
