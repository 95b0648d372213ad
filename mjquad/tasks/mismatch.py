"""Model mismatch: the true plant that a seed draws about the nominal one."""

from mjquad.compiled.jit import inline
from mjquad.compiled.rng import uniform
from mjquad.model.spec import Fraction, Spec
from mjquad.physics.state import Plant


class Mismatch(Spec):
    """A seed draws each true value uniformly within this fraction of the nominal one."""

    mass: Fraction = 0.0
    inertia: Fraction = 0.0
    thrust: Fraction = 0.0
    motor_lag: Fraction = 0.0
    payload_mass: Fraction = 0.0
    cable_length: Fraction = 0.0


@inline
def draw_plant(mismatch: Mismatch, plant: Plant, key: int) -> float:
    """Turns a nominal plant into a true one, and returns its thrust over the nominal thrust."""
    strength, bulk = 1.0 + mismatch.thrust * uniform(key, 0), 1.0 + mismatch.inertia * uniform(key, 2)
    plant.thrust_coefficient *= strength
    plant.mass *= 1.0 + mismatch.mass * uniform(key, 1)
    plant.inertia *= bulk  # one factor, so that the body stays possible
    plant.inverse_inertia /= bulk
    plant.time_constant *= 1.0 + mismatch.motor_lag * uniform(key, 3)
    plant.payload_mass *= 1.0 + mismatch.payload_mass * uniform(key, 4)
    plant.cable_length *= 1.0 + mismatch.cable_length * uniform(key, 5)
    return strength
