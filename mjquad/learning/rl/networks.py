"""One perceptron for each seed, stacked so that every product serves them all, with the backward pass written out.

At these sizes autograd's bookkeeping costs more than the arithmetic. All parameters lie in one flat tensor, so that an
Adam step or a target update is one operation, and a `Pass` allocates its tensors once.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mjquad.compiled import mlp
from mjquad.compiled.records import Floats

_relu_backward = torch.ops.aten.threshold_backward.grad_input


class Stack:
    """ReLU networks with a linear last layer. A layer is a weight, (seeds, inputs, outputs), and a bias."""

    def __init__(self, seeds: int, widths: Sequence[int]) -> None:
        self.seeds, self.widths = seeds, list(widths)
        self.parameters = torch.zeros(seeds * sum((a + 1) * b for a, b in itertools.pairwise(widths)))
        self.gradient = torch.zeros_like(self.parameters)
        self.layers = self.split(self.parameters)

    def split(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The layers of the parameters, or of their gradient, as views."""
        shapes = [(self.seeds, rows, b) for a, b in itertools.pairwise(self.widths) for rows in (a, 1)]
        parts = [part.view(shape) for part, shape in zip(flat.split([*map(math.prod, shapes)]), shapes, strict=True)]
        return list(zip(parts[::2], parts[1::2], strict=True))

    def initialise(self, generators: Sequence[np.random.Generator], last_scale: float) -> None:
        """Weights uniform within ±√(3 / inputs), the last layer's times `last_scale`, and no biases."""
        for weights, _ in self.layers:
            bound = (3 / weights.shape[1]) ** 0.5 * (last_scale if weights is self.layers[-1][0] else 1.0)
            for weight, generator in zip(weights, generators, strict=True):
                weight.copy_(torch.from_numpy(generator.uniform(-bound, bound, weight.shape)))

    def clone(self) -> "Stack":
        twin = Stack(self.seeds, self.widths)
        twin.parameters.copy_(self.parameters)
        return twin

    def pack(self, seed: int, input_scale: Floats | float = 1.0) -> Floats:
        """One network, for the compiled kernel, to take inputs that have not been multiplied by `input_scale`."""
        layers = [(weight[seed].numpy().T, bias[seed, 0].numpy()) for weight, bias in self.layers]
        layers[0] = ((layers[0][0] * input_scale).astype(np.float32), layers[0][1])
        return mlp.pack(layers, "relu")


class Pass:
    """A stack applied to one tensor of `inputs`, (seeds, batch, width), which the caller refills."""

    def __init__(self, stack: Stack, inputs: Tensor) -> None:
        values = [inputs, *(torch.zeros(*inputs.shape[:2], width) for width in stack.widths[1:])]
        slopes = [torch.zeros_like(value) for value in values]
        self.inputs, self.outputs, self.input_slope, self.output_slope = inputs, values[-1], slopes[0], slopes[-1]
        self._forward = [
            (bias, x, weight, y, y is not self.outputs)
            for (weight, bias), (x, y) in zip(stack.layers, itertools.pairwise(values), strict=True)
        ]
        self._backward = [
            (x, x.mT, weight.mT, *gradient, before, after)
            for (weight, _), gradient, x, (before, after) in zip(
                stack.layers, stack.split(stack.gradient), values, itertools.pairwise(slopes), strict=False
            )
        ][::-1]

    def forward(self) -> Tensor:
        for bias, x, weight, y, hidden in self._forward:
            torch.baddbmm(bias, x, weight, out=y)
            if hidden:
                y.relu_()
        return self.outputs

    def backward(self, to_inputs: bool = False) -> None:
        """From the loss's `output_slope` to the stack's `gradient` or else to `input_slope`."""
        for x, x_transposed, weight_transposed, weight_gradient, bias_gradient, before, after in self._backward:
            if not to_inputs:
                torch.bmm(x_transposed, after, out=weight_gradient)
                torch.sum(after, 1, True, out=bias_gradient)
            if to_inputs or x is not self.inputs:
                torch.bmm(after, weight_transposed, out=before)
            if x is not self.inputs:
                _relu_backward(before, x, 0, grad_input=before)


class Adam:
    """torch's fused Adam, without `torch.optim`'s overhead, which is larger than the step. It moves one seed or all."""

    def __init__(self, stack: Stack, seed: int | None = None) -> None:
        self.state = {name: torch.zeros_like(stack.parameters) for name in ("mean", "square")}
        flats = [stack.parameters, stack.gradient, *self.state.values()]
        parts = [[it] if seed is None else [part[seed] for layer in stack.split(it) for part in layer] for it in flats]
        self.state["steps"] = self._steps = torch.zeros(())
        self._tensors: Any = (*parts, [], [self._steps] * len(parts[0]))

    def step(self, rate: float) -> None:
        self._steps.add_(1.0)
        torch._fused_adam_(
            *self._tensors, lr=rate, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8, amsgrad=False, maximize=False
        )
