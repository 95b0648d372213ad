"""Fits the landing paper's network: ReLU, with every weight matrix spectrally normalised."""

import itertools
import math

import numpy as np

from mjquad.compiled import mlp
from mjquad.compiled.records import Floats
from mjquad.errors import missing_extra
from mjquad.model.ground_effect import LIPSCHITZ, WIDTHS

try:
    import torch
except ModuleNotFoundError:
    raise missing_extra("fitting a network uses torch, and", "train") from None

STEPS, _BATCH, _LEARNING_RATE = 2000, 256, 1e-2


def fit_network(
    inputs: Floats, targets: Floats, seed: int, scale: Floats | None = None, falling: bool = False, steps: int = STEPS
) -> Floats:
    """The packed network f that minimises |`scale` · f(inputs) − `targets`|², for (n, 5) inputs and (n,) targets.

    Each matrix is divided by its largest singular value and multiplied by γ^(1/5), so f is γ-Lipschitz. With
    `falling`, the weights' signs keep f from growing with its first input.
    """
    generator, centre = torch.Generator().manual_seed(seed), inputs.mean(axis=0)
    x, y = torch.tensor(inputs - centre), torch.tensor(targets)
    factor = torch.ones_like(y) if scale is None else torch.tensor(scale)
    weights, biases = _initial(x, generator, falling)
    optimiser = torch.optim.Adam([*weights, *biases], _LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # the same weights on any number of cores, and faster for so small a network
    try:
        for _ in range(steps):
            rows = torch.randint(len(y), (_BATCH,), generator=generator)
            loss = (factor[rows] * _forward(weights, biases, x[rows]) - y[rows]).square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            if falling:
                _keep_signs(weights)
    finally:
        torch.set_num_threads(threads)
    layers = [(_normalised(w).detach().numpy(), b.detach().numpy()) for w, b in zip(weights, biases, strict=True)]
    layers[0] = layers[0][0], layers[0][1] - layers[0][0] @ centre
    return mlp.pack(layers, "relu")


def _initial(
    x: torch.Tensor, generator: torch.Generator, falling: bool
) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """Each unit's kink starts at a sample, so that none is dead or linear from the outset."""
    weights = [
        torch.nn.init.orthogonal_(torch.empty(outputs, inputs, dtype=x.dtype), generator=generator)
        for inputs, outputs in itertools.pairwise(WIDTHS)
    ]
    if falling:
        _keep_signs(weights)
    biases = []
    for weight in weights:
        sums = x[torch.randint(len(x), (_BATCH,), generator=generator)] @ _normalised(weight).T
        biases.append(-sums.diagonal().clone())
        x = torch.relu(sums + biases[-1])
    return [weight.requires_grad_() for weight in weights], [bias.requires_grad_() for bias in biases]


@torch.no_grad()
def _keep_signs(weights: list[torch.Tensor]) -> None:
    weights[0][:, 0].clamp_(max=0.0)
    for weight in weights[1:]:
        weight.clamp_(min=0.0)


def _normalised(weight: torch.Tensor) -> torch.Tensor:
    largest = torch.linalg.matrix_norm(weight, 2).clamp(min=np.finfo(float).eps)
    return weight / largest * math.pow(LIPSCHITZ, 1.0 / (len(WIDTHS) - 1))


def _forward(weights: list[torch.Tensor], biases: list[torch.Tensor], x: torch.Tensor) -> torch.Tensor:
    for index, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        x = torch.addmm(bias, torch.relu(x) if index else x, _normalised(weight).T)
    return x[:, 0]
