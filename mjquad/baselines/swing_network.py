"""`swing_pid` with its three gains set by a network that learns during the flight, by momentum descent or by Adam.

Each horizontal axis has a 4-5-3 network: inputs (e / 0.3, ∫e / 0.3, ė, 1), tanh units, and sigmoid outputs that span
(Kp, Ki, Kd) from floors to caps. The paper's floors are zero, but the best fixed Kd is negative. The plant's Jacobian
is unknown and is taken as a constant of the right sign, so that the gradient in the gains is
∂E/∂K = −(e + λ ė) (e, ∫e, ė). Without the lead λ, descent barely learns the paper's Kd.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from mjquad.baselines import pid, swing_pid
from mjquad.compiled.jit import inline
from mjquad.compiled.records import Floats, Record, local, view
from mjquad.compiled.vectors import Pair, Vec, Wrench, dot
from mjquad.control.baseline import Baseline, Gain, needs_payload
from mjquad.control.nominal import Nominal
from mjquad.tasks.preview import Preview
from mjquad.tasks.sensors import Observation
from mjquad.tasks.spec import Task

INPUTS, HIDDEN, OUTPUTS = 4, 5, 3
SWING_SCALE = 0.3  # rad


class Gains(pid.Gains):
    caps: Annotated[Vec, Gain((3.0, 0.5, 0.6), (0.1, 2e-4, -1.0), (8.0, 8.0, 3.0))]  # on Kp, Ki, Kd
    floors: Annotated[Vec, Gain((0.0, 0.0, 0.0), (0.0, 0.0, -2.0), (3.0, 0.0, 0.0), off=(0.0, 0.0, 0.0))]
    start: Annotated[Vec, Gain((0.3, 0.1, 0.15), 0.02, 0.95)]  # the gains before learning, as fractions of the way
    lead: Annotated[float, Gain(0.3, -1.0, 1.0)]
    weight_seed: Annotated[float, Gain(0.0)]


class MomentumGains(Gains):
    learning_rate: Annotated[float, Gain(0.1, 1e-4, 3.0)]
    momentum: Annotated[float, Gain(0.05)]


class AdamGains(Gains):
    learning_rate: Annotated[float, Gain(1e-3, 1e-6, 3e-2)]
    decay1: Annotated[float, Gain(0.9)]
    decay2: Annotated[float, Gain(0.999)]


class Network(Record):
    """Its weights, or one value for each of them."""

    hidden: Annotated[Floats, HIDDEN, INPUTS]
    output: Annotated[Floats, OUTPUTS, HIDDEN]
    bias: Vec


WEIGHTS = Network.size


class Flat(Record):
    values: Annotated[Floats, WEIGHTS]


class Learner(Record):
    weights: Network
    gradient: Network
    first: Flat  # the last change of the weights, or Adam's first moment
    second: Flat


class Memory(swing_pid.Memory):
    gains_x: Vec  # (Kp, Ki, Kd) now
    gains_y: Vec
    steps: int
    axes: Annotated[Sequence[Learner], 2]


class _Activations(Record):
    values: Annotated[Floats, HIDDEN]


@inline
def forward_and_back(weights: Network, gradient: Network, errors: Vec, spans: Vec, lead: float) -> Vec:
    """The gains above their floors for `errors` = (e, ∫e, ė). Writes the gradient of E in the weights."""
    inputs, hidden = (errors.x / SWING_SCALE, errors.y / SWING_SCALE, errors.z, 1.0), local(_Activations).values
    sums = weights.bias
    for j in range(HIDDEN):
        activation = 0.0
        for i in range(INPUTS):
            activation += weights.hidden[j, i] * inputs[i]
        hidden[j] = math.tanh(activation)
        sums += hidden[j] * Vec(weights.output[0, j], weights.output[1, j], weights.output[2, j])
    share = 1.0 / (1.0 + Vec(math.exp(-sums.x), math.exp(-sums.y), math.exp(-sums.z)))

    delta = gradient.bias = -(errors.x + lead * errors.z) * errors * spans * share * (1.0 - share)
    for j in range(HIDDEN):
        back = dot(delta, Vec(weights.output[0, j], weights.output[1, j], weights.output[2, j])) * (
            1.0 - hidden[j] ** 2
        )
        for k in range(OUTPUTS):
            gradient.output[k, j] = delta[k] * hidden[j]
        for i in range(INPUTS):
            gradient.hidden[j, i] = back * inputs[i]
    return spans * share


@inline
def descend(learner: Learner, rate: float, momentum: float) -> None:
    """Δw = −η g + μ Δw."""
    weights, gradient = view(learner.weights, Flat).values, view(learner.gradient, Flat).values
    change = learner.first.values
    for index in range(WEIGHTS):
        change[index] = momentum * change[index] - rate * gradient[index]
        weights[index] += change[index]


@inline
def adam(learner: Learner, rate: float, decay1: float, decay2: float, step: int) -> None:
    """Δw = −η m̂ / (√v̂ + 1e-8), with the moments corrected for their start at zero. `step` counts from 1."""
    weights, gradient = view(learner.weights, Flat).values, view(learner.gradient, Flat).values
    first, second = learner.first.values, learner.second.values
    scale1, scale2 = rate / (1.0 - decay1**step), 1.0 / (1.0 - decay2**step)
    for index in range(WEIGHTS):
        first[index] = decay1 * first[index] + (1.0 - decay1) * gradient[index]
        second[index] = decay2 * second[index] + (1.0 - decay2) * gradient[index] ** 2
        weights[index] -= scale1 * first[index] / (math.sqrt(scale2 * second[index]) + 1e-8)


@inline
def _fly(gains: Gains, memory: Memory, nominal: Nominal, observation: Observation) -> Wrench:
    error, integral, rate = swing_pid.swing_errors(memory, nominal, observation)
    along_x, along_y = Vec(error.x, integral.x, rate.x), Vec(error.y, integral.y, rate.y)
    x, y, spans = memory.axes[0], memory.axes[1], gains.caps - gains.floors
    memory.gains_x = gains.floors + forward_and_back(x.weights, x.gradient, along_x, spans, gains.lead)
    memory.gains_y = gains.floors + forward_and_back(y.weights, y.gradient, along_y, spans, gains.lead)
    memory.steps += 1
    correction = Pair(dot(memory.gains_x, along_x), dot(memory.gains_y, along_y))
    return swing_pid.chase(gains, memory, nominal, observation, correction)


@inline
def momentum_law(
    gains: MomentumGains, memory: Memory, nominal: Nominal, observation: Observation, _: Preview
) -> Wrench:
    """The wrench, after which each network takes a step of momentum descent."""
    wrench = _fly(gains, memory, nominal, observation)
    for axis in range(2):
        descend(memory.axes[axis], gains.learning_rate, gains.momentum)
    return wrench


@inline
def adam_law(gains: AdamGains, memory: Memory, nominal: Nominal, observation: Observation, _: Preview) -> Wrench:
    """The wrench, after which each network takes a step of Adam."""
    wrench = _fly(gains, memory, nominal, observation)
    for axis in range(2):
        adam(memory.axes[axis], gains.learning_rate, gains.decay1, gains.decay2, memory.steps)
    return wrench


def initialise(gains: Gains, memory: Memory, task: Task) -> None:
    """Small random weights, and output biases that start the gains at `start`."""
    random, start = np.random.default_rng(int(abs(gains.weight_seed))), np.clip(gains.start, 1e-6, 1 - 1e-6)
    for learner in memory.axes:
        learner.weights.hidden = random.uniform(-0.5, 0.5, (HIDDEN, INPUTS))
        learner.weights.output = random.uniform(-0.1, 0.1, (OUTPUTS, HIDDEN))
        learner.weights.bias = Vec(*np.log(start / (1 - start)))


SWING_BPNN = Baseline(
    "swing_pid, its gains learned in flight by a network and momentum descent",
    momentum_law,
    MomentumGains,
    Memory,
    logged=("gains_x", "gains_y"),
    refusal=needs_payload,
    prepare=initialise,
)
SWING_ADAM = dataclasses.replace(
    SWING_BPNN, description="The same network, learning by Adam", law=adam_law, gains=AdamGains
)
