"""A graph of scalar operations, which code builds by running on `Boxed` symbols. C and ONNX are written from it."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from mjquad.compiled.boxed import Boxed
from mjquad.compiled.mlp import Activation, Layer

COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_LAWS = ("mjquad.baselines.", "mjquad.control.", "mjquad.model.", "mjquad.physics.")


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
    layers: Sequence[Layer]
    activation: Activation


def _operator(name: str, reflected: bool = False) -> Callable[["Node", Any], "Node"]:
    return lambda node, other: node.graph.apply(name, *((other, node) if reflected else (node, other)))


@dataclasses.dataclass(eq=False)
class Node:
    """One value. `==` makes a node too, so nodes are told apart by `is` or by their `number`.

    Attributes:
        number: its place in the graph, after all of its operands.
        operation: "input", "constant", "perceptron", "element", or the name of an operator or a function.
        detail: an input's name, a constant's value, a `Network`, or the index of one of its outputs.
        origin: the function that computed it, as "module.function".
    """

    graph: "Graph"
    number: int
    operation: str
    operands: tuple["Node", ...]
    detail: Any
    origin: str

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("add", "sub", "mul", "div"))
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(name, True) for name in ("add", "sub", "mul", "div"))
    __lt__, __le__, __gt__, __ge__, __eq__, __ne__ = map(_operator, COMPARISONS)  # type: ignore[assignment]

    def __neg__(self) -> "Node":
        return self.graph.apply("neg", self)

    def is_constant(self, value: float) -> bool:
        return self.operation == "constant" and self.detail == value

    def is_of(self, operation: str, *operands: "Node") -> bool:
        return self.operation == operation and _numbers(self.operands) == _numbers(operands)


def _numbers(nodes: Iterable[Node]) -> tuple[int, ...]:
    return tuple(node.number for node in nodes)


def _origin() -> str:
    frame = inspect.currentframe()
    while frame:
        if (module := frame.f_globals.get("__name__", "")).startswith(_LAWS):
            return f"{module.rpartition('.')[2]}.{frame.f_code.co_name}"
        frame = frame.f_back
    return ""


def _function(name: str) -> Callable[..., Node]:
    return lambda graph, *values: graph.apply(name, *values)


class Graph:
    """The library of its boxes, as `jax.numpy` is of JAX's. What is computed twice is one node."""

    def __init__(self) -> None:
        self.__name__ = __name__  # as a module has
        self.nodes: list[Node] = []
        self._known: dict[tuple[Any, ...], Node] = {}

    sqrt, sin, cos, fabs = map(_function, ("sqrt", "sin", "cos", "fabs"))

    def _node(self, operation: str, operands: Sequence[Node] = (), detail: Any = None) -> Node:
        if (key := (operation, _numbers(operands), detail)) not in self._known:
            self._known[key] = Node(self, len(self.nodes), operation, tuple(operands), detail, _origin())
            self.nodes.append(self._known[key])
        return self._known[key]

    def input(self, name: str, *index: int) -> Any:
        """A symbol in a box. The same name and index give the same one."""
        return Boxed(self._node("input", detail=(name, *index)), self)

    def number(self, value: Any) -> Node:
        """A box, a constant or a comparison as a node that holds a number."""
        value = value.value if isinstance(value, Boxed) else value
        if not isinstance(value, Node):
            return self._node("constant", detail=float(value) + 0.0)  # and so never −0
        return self.where(value, 1.0, 0.0) if value.operation in COMPARISONS else value

    def apply(self, operation: str, *values: Any) -> Node:
        operands = [self.number(value) for value in values]
        if operation == "mul" and operands[1].is_constant(-1.0):  # which is how a vector is negated
            return self.apply("neg", operands[0])
        if operation == "sub" and operands[0].is_constant(0.0):
            return self.apply("neg", operands[1])
        if operation == "neg" and operands[0].operation == "neg":
            return operands[0].operands[0]
        return self._node(operation, operands)

    def where(self, condition: Node, if_true: Any, if_false: Any) -> Node:
        """It finds `minimum`, `maximum` and `sqrt` again in the choices that `compiled.maths` spells them as."""
        chosen, other = self.number(if_true), self.number(if_false)
        condition = condition if condition.operation in COMPARISONS else self.apply("ne", condition, 0.0)
        if chosen is other:
            return chosen
        for name, pair in (("minimum", (chosen, other)), ("maximum", (other, chosen))):
            if condition.is_of("lt", *pair) or condition.is_of("gt", *reversed(pair)):
                return self._node(name, (other, chosen))
        value, zero = condition.operands[0], self.number(0.0)
        guarded = other.operation == "sqrt" and other.operands[0].is_of("where", condition, self.number(1.0), value)
        if guarded and chosen is zero and condition.is_of("eq", value, zero):
            return self.apply("sqrt", value)
        return self._node("where", (condition, chosen, other))

    def perceptron(self, layers: Sequence[Layer], activation: Activation, inputs: Sequence[Any]) -> list[Node]:
        """A network's outputs."""
        whole = self._node("perceptron", [self.number(value) for value in inputs], Network(layers, activation))
        return [self._node("element", (whole,), index) for index in range(len(layers[-1][1]))]

    def needed_for(self, results: Iterable[Node]) -> list[Node]:
        """The nodes that `results` are computed from, and those themselves, in order."""
        needed = set(_numbers(results))
        for node in reversed(self.nodes):
            if node.number in needed:
                needed.update(_numbers(node.operands))
        return [self.nodes[number] for number in sorted(needed)]
