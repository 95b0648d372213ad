"""The landing paper's own controller: super-twisting, less the ground effect that a second network estimates.

The compensator takes the rotors' height in radii and the four commanded speeds over that in hover, and gives the
upward force in weights. It is learned from flights in the simulator, and never sees the plant's network.
"""

import dataclasses

from mjquad.baselines.super_twisting import SUPER_TWISTING, Gains, Memory, compensated, rotor_height
from mjquad.compiled import mlp
from mjquad.compiled.jit import inline
from mjquad.compiled.maths import clip, sqrt
from mjquad.compiled.records import local, view
from mjquad.compiled.vectors import PerQuadRotor, PerRotor, Wrench, resized, total
from mjquad.control.baseline import Learned
from mjquad.control.nominal import Nominal
from mjquad.control.steering import total_mass
from mjquad.control.weights import Trained, run_network
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation

# A ReLU network runs on without bound, so in flight its inputs are held to what landings cover.
CEILING = 2.0 / 0.1016  # in rotor radii: the paper's 2 m, on the lander
_SLOWEST, _FASTEST = 0.8, 1.2
_FOUR = PerQuadRotor(1.0, 1.0, 1.0, 1.0)


class _Given(Gains):
    compensator: Trained


@inline
def commanded_speeds(nominal: Nominal, command: PerRotor) -> PerQuadRotor:
    """Over the speed in hover. The network knows four rotors, so more stand as four at their mean thrust."""
    count = nominal.allocation.count
    thrusts = (command + 1.0) * (0.5 * count * nominal.allocation.max_thrust / (total_mass(nominal) * GRAVITY))
    mean = total(nominal.present * thrusts) / count
    return sqrt(resized(thrusts, _FOUR) if count == 4 else mean * _FOUR)


@inline
def law(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation, preview: Preview) -> Wrench:
    """The wrench for one control step."""
    signals = local(mlp.Signals)
    signals.values[0] = clip(rotor_height(memory, observation), 0.0, CEILING)
    for index, speed in enumerate(clip(commanded_speeds(nominal, memory.command), _SLOWEST, _FASTEST)):
        signals.values[1 + index] = speed
    run_network(view(gains, _Given).compensator, signals)
    return compensated(gains, memory, nominal, observation, signals.values[0])


SUPER_TWISTING_DNN = dataclasses.replace(
    SUPER_TWISTING,
    description="Super-twisting, less the ground effect that a network estimates",
    law=law,
    aided=Learned(shapes=((5, 1),), preset=lambda task: "compensator"),
)
