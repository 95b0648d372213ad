"""Experience replay for several seeds at once: uniform, or hybrid prioritised.

Hybrid replay draws transition i with probability λ |δᵢ| / Σ|δ| + (1 − λ) Rᵢ / ΣR, where δ is the TD error and the
rarity R is one over the number of visits to the transition's cell of a grid on the state. Each sum has its own tree, so
a draw takes logarithmic time. Both priorities are set when a transition is stored, and again when it is replayed; a
new one is given the largest TD error of the latest batch. There are no importance weights.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mjquad.compiled.jit import inline, kernel
from mjquad.compiled.records import Floats
from mjquad.compiled.rng import fold_in, uniform

Singles = NDArray[np.float32]
Integers = NDArray[np.int64]
_CELLS = 2**18  # the grid is hashed into this many counters
_LEAST_ERROR = 1e-9
_BRANCHES = 8  # a node's children fill one cache line


@inline
def _set(tree: Floats, first_leaf: int, leaf: int, priority: float) -> None:
    """Node n has the children 8n to 8n + 7, and the root is node 1. Sums are taken afresh, so they cannot drift."""
    node = first_leaf + leaf
    tree[node] = priority
    while node > 1:
        node >>= 3
        children = tree[node * _BRANCHES :]
        tree[node] = ((children[0] + children[1]) + (children[2] + children[3])) + (
            (children[4] + children[5]) + (children[6] + children[7])
        )


@inline
def _find(tree: Floats, first_leaf: int, share: float) -> int:
    """The leaf at which the running sum of priorities passes `share` of their total."""
    node, rest = 1, share * tree[1]
    while node < first_leaf:
        node *= _BRANCHES
        passed, below, running = 0, 0.0, 0.0
        for child in range(_BRANCHES - 1):
            running += tree[np.uint64(node + child)]
            passed += running <= rest
            below = running if running <= rest else below
        node, rest = node + passed, rest - below
    return node - first_leaf


@kernel
def _prioritise_new(
    trees: Floats, visits: Integers, cells: Integers, newest: Floats, slot: int, states: Singles, cell_size: float
) -> None:
    first_leaf = trees.shape[2] // 2
    for seed in range(len(trees)):
        cell = 0
        for axis in range(states.shape[1]):
            cell = fold_in(cell, int(np.rint(states[seed, axis] / cell_size)))
        cells[seed, slot] = cell = cell & (_CELLS - 1)
        visits[seed, cell] += 1
        _set(trees[seed, 0], first_leaf, slot, newest[seed])
        _set(trees[seed, 1], first_leaf, slot, 1.0 / visits[seed, cell])


@kernel
def _prioritise(
    trees: Floats, visits: Integers, cells: Integers, newest: Floats, drawn: Integers, errors: Singles
) -> None:
    first_leaf = trees.shape[2] // 2
    for seed in range(len(trees)):
        newest[seed] = 0.0
        for row in range(drawn.shape[1]):
            slot, error = drawn[seed, row], abs(errors[seed, row]) + _LEAST_ERROR
            newest[seed] = max(newest[seed], error)
            _set(trees[seed, 0], first_leaf, slot, error)
            _set(trees[seed, 1], first_leaf, slot, 1.0 / visits[seed, cells[seed, slot]])


@kernel
def _draw(
    rows: Singles, size: int, trees: Floats, balance: float, keys: Integers, draws: int, drawn: Integers, batch: Singles
) -> None:
    for seed in range(len(rows)):
        key = fold_in(keys[seed], draws)
        for row in range(drawn.shape[1]):
            share = 0.5 * (uniform(key, 2 * row) + 1.0)
            if len(trees):
                rare = 0.5 * (uniform(key, 2 * row + 1) + 1.0) >= balance
                slot = _find(trees[seed, int(rare)], trees.shape[2] // 2, share)
            else:
                slot = int(share * size)
            drawn[seed, row] = min(slot, size - 1)  # rounding can step past the last
        for row in range(drawn.shape[1]):
            source, target = rows[seed, drawn[seed, row]], batch[seed, row]
            for column in range(len(source)):
                target[np.uint64(column)] = source[np.uint64(column)]


class Replay:
    """A ring of rows for each seed. `balance` is λ, or None for uniform replay.

    Attributes:
        batch: (seeds, batch, width), which `draw` refills.
        drawn: the places in the ring that the batch came from.
        state: the arrays that a checkpoint keeps.
    """

    def __init__(
        self, keys: Sequence[int], capacity: int, width: int, batch: int, balance: float | None, cell_size: float
    ) -> None:
        seeds, leaves = len(keys), _BRANCHES
        while leaves < capacity:
            leaves *= _BRANCHES
        self._keys, self._balance, self._cell_size = np.array(keys), balance, cell_size
        self._rows, self._counts = np.zeros((seeds, capacity, width), np.float32), np.zeros(2, np.int64)
        self.batch, self.drawn = np.zeros((seeds, batch, width), np.float32), np.zeros((seeds, batch), np.int64)
        ranked = 0 if balance is None else seeds
        priorities = {
            "trees": np.zeros((ranked, 2, 2 * leaves)),
            "visits": np.zeros((ranked, _CELLS), np.int64),
            "cells": np.zeros((ranked, capacity), np.int64),
            "newest": np.ones(ranked),
        }
        self._priorities: tuple[Any, Any, Any, Any] = tuple(priorities.values())  # type: ignore[assignment]
        self.state = {"rows": self._rows, "counts": self._counts, **priorities}

    def __len__(self) -> int:
        return min(self._counts.item(0), self._rows.shape[1])

    def add(self, rows: Singles, states: Singles) -> None:
        """One row for each seed, with the state that decides its rarity."""
        slot = self._counts.item(0) % self._rows.shape[1]
        self._rows[:, slot] = rows
        self._counts[0] += 1
        if self._balance is not None:
            _prioritise_new(*self._priorities, slot, states, self._cell_size)

    def draw(self) -> None:
        trees, draws = self._priorities[0], self._counts.item(1)
        _draw(self._rows, len(self), trees, self._balance or 0.0, self._keys, draws, self.drawn, self.batch)
        self._counts[1] += 1

    def prioritise(self, errors: Singles) -> None:
        """Takes the TD errors of the latest batch, (seeds, batch)."""
        if self._balance is not None:
            _prioritise(*self._priorities, self.drawn, errors)
