"""The multilayer perceptron that every shipped network runs through, so that flying needs no torch.

    network = pack([(weight, bias), ...], "relu")    # one flat array, which can lie anywhere in a record or a model

    signals = local(Signals)                         # in compiled code:
    signals.values[0] = ...                          # the inputs,
    forward(network, signals)                        # which the outputs replace

The array holds the number of layers, the activation and the widths, and then each layer's bias and transposed weight.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from mjquad.compiled.boxed import Boxed, unboxed
from mjquad.compiled.jit import compiled_for, kernel
from mjquad.compiled.maths import any_of, maximum, tanh
from mjquad.compiled.records import Floats, Record, local

MAX_WIDTH = 256
Activation = Literal["relu", "tanh"]
Layer = tuple[Floats, Floats]
_ACTIVATIONS: tuple[Activation, ...] = ("relu", "tanh")


class Signals(Record):
    """What passes between two layers."""

    values: Annotated[Floats, MAX_WIDTH]


def packed_size(widths: Sequence[int]) -> int:
    """The length of the array for a network of these widths, inputs and outputs included."""
    return 2 + len(widths) + sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))


def pack(layers: Sequence[tuple[ArrayLike, ArrayLike]], activation: Activation) -> Floats:
    """Layers of (weight, bias), shaped as in `torch.nn.Linear`. The activation follows every layer but the last."""
    arrays = [(np.asarray(weight, float), np.asarray(bias, float)) for weight, bias in layers]
    if not arrays or any(weight.ndim != 2 for weight, _ in arrays):
        raise ValueError("a network needs at least one layer, and each weight is a matrix")
    widths = [arrays[0][0].shape[1], *(len(weight) for weight, _ in arrays)]
    for (weight, bias), inputs in zip(arrays, widths, strict=False):
        if weight.shape[1] != inputs or bias.shape != weight.shape[:1]:
            raise ValueError(f"a weight of shape {weight.shape} and a bias of {bias.shape} cannot take {inputs} inputs")
    if min(widths) < 1 or max(widths) > MAX_WIDTH:
        raise ValueError(f"a layer is 1 to {MAX_WIDTH} wide, and these are {widths}")
    parts = [part for weight, bias in arrays for part in (bias, weight.T.ravel())]
    network = np.concatenate([[len(arrays), _ACTIVATIONS.index(activation), *widths], *parts])
    if not np.isfinite(network).all():
        raise ValueError("a weight is not finite")
    return network


def unpack(network: Floats) -> tuple[list[Layer], Activation]:
    """What `pack` was given. It raises ValueError for any other array, which `forward` would read past the end of."""
    depth = int(network[0]) if network.ndim == 1 and len(network) > 1 and np.isfinite(network).all() else 0
    widths = [int(width) for width in network[2 : 3 + depth]] if depth > 0 else []
    sized = len(widths) == depth + 1 and 1 <= min(widths) <= max(widths) <= MAX_WIDTH
    if not sized or network[1] not in (0, 1) or len(network) != packed_size(widths):
        raise ValueError("the array is not a packed network")
    layers, start = [], 3 + depth
    for inputs, outputs in itertools.pairwise(widths):
        block = network[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
        layers.append((block[1:].T, block[0]))
        start += block.size
    return layers, _ACTIVATIONS[int(network[1])]


def lipschitz_bound(network: Floats) -> float:
    """The product of the weights' largest singular values."""
    return math.prod(float(np.linalg.norm(weight, 2)) for weight, _ in unpack(network)[0])


def forward(network: Floats, signals: Signals) -> None:
    """Replaces the inputs, at the start of `signals`, by the outputs. `network` may run on past its own end."""
    inputs = signals.values[: int(network[2])]
    box = next((value for value in inputs if isinstance(value, Boxed)), None)
    if box is None:
        return _forward(network, signals)
    # A graph with a node for each weight would take minutes to compile, so these get matrix products.
    xp, size = box.library, packed_size(network[2 : 3 + int(network[0])].astype(int).tolist())
    run = getattr(xp, "perceptron", functools.partial(_products, xp))  # an exported graph has a node of its own
    for index, output in enumerate(run(*unpack(network[:size].astype(float)), list(map(unboxed, inputs)))):
        signals.values[index] = Boxed(output, xp)  # type: ignore[call-overload]


def _products(xp: Any, layers: Sequence[Layer], activation: Activation, inputs: Sequence[Any]) -> Any:
    x, (*hidden, last) = xp.stack(xp.broadcast_arrays(*inputs), -1), layers
    for weight, bias in hidden:
        x = xp.tanh(x @ weight.T + bias) if activation == "tanh" else xp.maximum(x @ weight.T + bias, 0.0)
    return xp.moveaxis(x @ last[0].T + last[1], -1, 0)


@compiled_for(forward)
def _forward(network: Floats, signals: Signals) -> None:
    # Unsigned indices spare numba's test for negative ones, which would keep the inner loop from vectorising.
    x, sums, depth = signals.values, local(Signals, signals).values, int(network[0])
    start = np.uint64(3 + depth)
    for layer in range(depth):
        inputs, outputs = np.uint64(network[2 + layer]), np.uint64(network[3 + layer])
        for j in range(outputs):
            sums[j] = network[start + np.uint64(j)]
        for i in range(inputs):
            start += outputs
            if any_of(x[i] != 0.0):  # about half of a ReLU layer is off
                for j in range(outputs):
                    sums[j] += x[i] * network[start + np.uint64(j)]
        start += outputs
        for j in range(outputs):
            x[j] = sums[j] if layer == depth - 1 else tanh(sums[j]) if network[1] else maximum(sums[j], 0.0)


@kernel
def _forward_rows(network: Floats, inputs: Floats, outputs: Floats) -> None:
    signals = local(Signals)
    for row in range(len(inputs)):
        for i in range(inputs.shape[1]):
            signals.values[i] = inputs[row, i]
        forward(network, signals)
        for j in range(outputs.shape[1]):
            outputs[row, j] = signals.values[j]


def evaluate(network: Floats, inputs: ArrayLike) -> Floats:
    """From Python: the outputs for inputs of shape (..., width)."""
    rows, width = np.array(inputs, float, order="C"), int(network[2])
    if rows.shape[-1:] != (width,):
        raise ValueError(f"the network takes {width} inputs, not an array of shape {rows.shape}")
    outputs = np.empty((rows.size // width, int(network[2 + int(network[0])])))
    _forward_rows(network, rows.reshape(-1, width), outputs)
    return outputs.reshape(*rows.shape[:-1], outputs.shape[1])
