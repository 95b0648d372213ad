"""A program as an ONNX model in single precision. Every input and output has a batch axis in front."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from mjquad import __version__
from mjquad.errors import missing_extra
from mjquad.export.description import FORMAT, FRAMES, MEANINGS, WARNING, describe
from mjquad.export.graph import Network, Node
from mjquad.export.tracing import Port, Program

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise missing_extra("format=onnx", "onnx") from None

OPSET, _IR_VERSION = 13, 7  # old enough for embedded runtimes
_OPERATORS = {"lt": "Less", "le": "LessOrEqual", "gt": "Greater", "ge": "GreaterOrEqual", "eq": "Equal"}
_OPERATORS |= {"minimum": "Min", "maximum": "Max", "fabs": "Abs"}
_OPERATORS |= {name: name.title() for name in ("add", "sub", "mul", "div", "neg", "where", "sqrt", "sin", "cos")}
_MEMORY = {"memory": "zeros at the start of a flight, and then the last step's next_memory", "next_memory": "keep it"}


class _Builder:
    """Each number of the program is a tensor of shape (batch, 1), or (1, 1) if it is constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.names: dict[int, str] = {}

    def add(self, operator: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, values: Any, dtype: str = "float32") -> str:
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def split(self, matrix: str, count: int) -> list[str]:
        columns = [f"{matrix}_{index}" for index in range(count)]
        self.nodes.append(helper.make_node("Split", [matrix], columns, axis=1))
        return columns

    def take(self, port: Port) -> None:
        columns = self.split(self.add("Flatten", port.name, axis=1), len(port.nodes))
        self.names |= {node.number: column for node, column in zip(port.nodes, columns, strict=True)}

    def join(self, nodes: Sequence[Node], output: str = "") -> str:
        """(batch, len(nodes))."""
        columns = [self.names[node.number] for node in nodes]
        for index, node in enumerate(nodes):
            if node.operation == "constant":
                columns[index] = self.add("Expand", columns[index], self.add("Shape", next(iter(self.names.values()))))
        return self.add("Concat", *columns, output=output, axis=1)

    def network(self, network: Network, x: str) -> str:
        for index, (weight, bias) in enumerate(network.layers):
            x = self.add(network.activation.title(), x) if index else x
            x = self.add("Gemm", x, self.constant(weight.T), self.constant(bias))
        self.split(x, len(bias))
        return x

    def compute(self, node: Node) -> str:
        operands = [self.names[operand.number] for operand in node.operands]
        match node.operation:
            case "input":
                return self.names[node.number]
            case "constant":
                return self.constant([[node.detail]])
            case "perceptron":
                return self.network(node.detail, self.join(node.operands))
            case "element":
                return f"{operands[0]}_{node.detail}"
            case "ne":
                return self.add("Not", self.add("Equal", *operands))
        return self.add(_OPERATORS[node.operation], *operands)


def _flat(name: str, ports: Sequence[Port]) -> Port:
    nodes = [node for port in ports for node in port.nodes]
    return Port(name, (len(nodes),), nodes)


def _declared(port: Port) -> Any:
    meaning = (MEANINGS | _MEMORY)[port.name]
    return helper.make_tensor_value_info(port.name, TensorProto.FLOAT, ["batch", *port.shape], meaning)


def onnx_model(program: Program) -> bytes:
    """The file. Its metadata has each entry of `describe`, as JSON."""
    inputs = [*program.inputs, _flat("memory", program.memory)]
    outputs = [*program.outputs, _flat("next_memory", program.next_memory)]
    builder = _Builder()
    for port in inputs:
        builder.take(port)
    for node in program.steps:
        builder.names[node.number] = builder.compute(node)
    for port in outputs:
        builder.join(port.nodes, port.name)
    declared = (list(map(_declared, ports)) for ports in (inputs, outputs))
    model = helper.make_model(
        helper.make_graph(builder.nodes, program.controller.name, *declared, builder.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=_IR_VERSION,
        producer_name="mjquad",
        producer_version=__version__,
        model_version=FORMAT,
        doc_string=f"{WARNING} {FRAMES}",
    )
    helper.set_model_props(model, {name: json.dumps(value) for name, value in describe(program).items()})
    return model.SerializeToString()
