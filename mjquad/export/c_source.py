"""A program as C99 that needs only math.h, allocates nothing, and keeps no state of its own."""

import collections
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mjquad.export.c_header import prefix_of
from mjquad.export.graph import COMPARISONS, Network, Node
from mjquad.export.tracing import Port, Program

_SOURCE = """\
/* Written by mjquad export; see {prefix}.h. The comments in the step name mjquad's functions. */
#include "{prefix}.h"

#include <math.h>

typedef {prefix}_real real;
#define R(constant) ((real)constant)
#ifdef MJQUAD_FLOAT
#define MATH(function) function##f
#else
#define MATH(function) function
#endif

{helpers}{network}
void {prefix}_init({prefix}_memory *memory)
{{
{zeros}
}}

int {prefix}_step({prefix}_memory *memory, const {prefix}_input *in, {prefix}_output *out)
{{
{step}
    return 0;
}}
"""
_LAYER = """\
/* y = bias + x weight, where weight has a row for each input. */
static void layer(int inputs, int outputs, const float *weight, const float *bias, const real *x, real *y)
{
    for (int j = 0; j < outputs; j++) y[j] = (real)bias[j];
    for (int i = 0; i < inputs; i++)
        for (int j = 0; j < outputs; j++) y[j] += x[i] * (real)weight[i * outputs + j];
}
"""
_HELPERS = {
    "minimum": "static real minimum(real a, real b) { return b < a ? b : a; }\n",
    "maximum": "static real maximum(real a, real b) { return b > a ? b : a; }\n",
}
_ACTIVATIONS = {"relu": "{0} < R(0.0) ? R(0.0) : {0}", "tanh": "MATH(tanh)({})"}
_CHOICE, _COMPARISON, _SUM, _PRODUCT, _NEGATION, _ATOM = range(6)  # how tightly each binds in C
_INFIX = {"add": ("+", _SUM), "sub": ("-", _SUM), "mul": ("*", _PRODUCT), "div": ("/", _PRODUCT)}
_INFIX |= {name: (symbol, _COMPARISON) for name, symbol in COMPARISONS.items()}
_LONGEST_PART = 48  # characters; a longer expression gets a name


class _Expression(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def _expression(node: Node, operands: Sequence[_Expression]) -> _Expression:
    """With the parentheses that keep the order of operations, and so the rounding."""
    operation = node.operation
    if operation == "constant":
        return _Expression(f"R({node.detail!r})")
    if operation == "element":
        return _Expression(f"{operands[0].text}[{node.detail}]")
    if operation == "neg":
        return _Expression(f"-{operands[0].within(_ATOM)}", _NEGATION)
    if operation == "where":
        return _Expression("{} ? {} : {}".format(*(each.within(_COMPARISON) for each in operands)), _CHOICE)
    if operation in _INFIX:
        (symbol, binding), (left, right) = _INFIX[operation], operands
        return _Expression(f"{left.within(binding)} {symbol} {right.within(binding + 1)}", binding)
    function = operation if operation in _HELPERS else f"MATH({operation})"
    return _Expression(f"{function}({', '.join(each.text for each in operands)})")


def _places(owner: str, ports: Iterable[Port]) -> Iterator[tuple[str, Node]]:
    for port in ports:
        for index, node in zip(np.ndindex(port.shape), port.nodes, strict=True):
            yield f"{owner}->{port.name}{''.join(f'[{at}]' for at in index)}", node


def _step(program: Program) -> Iterator[str]:
    """A value that is used once is written where it is used. The memory is written last, when all has been read."""
    inputs = list(_places("in", program.inputs))
    results = [*_places("out", program.outputs), *_places("memory", program.next_memory)]
    known = {node.number: _Expression(place) for place, node in (*inputs, *_places("memory", program.memory))}
    uses = collections.Counter(operand.number for node in program.steps for operand in node.operands)
    named, origin, count = {node.number for _, node in results}, "", 0
    for node in program.steps:
        if node.operation == "input":
            expression = known[node.number]
        else:
            expression = _expression(node, [known[operand.number] for operand in node.operands])
        simple = node.operation in ("input", "constant", "element")
        short = uses[node.number] == 1 and len(expression.text) <= _LONGEST_PART and node.operation != "perceptron"
        if (simple or short) and node.number not in named:
            known[node.number] = expression
            continue
        if node.origin not in (origin, "") and not simple:
            origin = node.origin
            yield f"/* {origin} */"
        count += 1
        known[node.number] = _Expression(name := f"v{count}")
        if node.operation == "perceptron":
            features = ", ".join(known[operand.number].text for operand in node.operands)
            yield f"const real features[{len(node.operands)}] = {{{features}}};"
            yield f"real {name}[{len(node.detail.layers[-1][1])}];"
            yield f"network(features, {name});"
        else:
            yield f"const {'int' if node.operation in COMPARISONS else 'real'} {name} = {expression.text};"
    read = {node.number for node in program.steps}
    checked = dict.fromkeys(known[node.number].text for _, node in (*inputs, *results) if node.number in read)
    yield f"if (!isfinite({' + '.join(checked)})) return 1;"
    yield from (f"{place} = {known[node.number].text};" for place, node in results)


def _indented(lines: Iterable[str]) -> str:
    wrapper = textwrap.TextWrapper(120, "    ", " " * 8, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, lines))


def _array(name: str, values: np.ndarray) -> str:
    """In single precision, as weights are stored."""
    numbers = [np.format_float_scientific(value, trim="0") + "f," for value in values.astype(np.float32).ravel()]
    rows = ("    " + " ".join(numbers[start : start + 7]) for start in range(0, len(numbers), 7))
    return "\n".join([f"static const float {name}[{values.size}] = {{", *rows, "};"])


def _network(network: Network) -> str:
    arrays, body = [], []
    for index, (weight, bias) in enumerate(network.layers, 1):
        (outputs, inputs), hidden = weight.shape, index < len(network.layers)
        x, y = f"x{index - 1}", f"x{index}" if hidden else "y"
        arrays += [_array(f"weight{index}", weight.T), _array(f"bias{index}", bias)]
        body += [f"real {y}[{outputs}];"] if hidden else []
        body.append(f"layer({inputs}, {outputs}, weight{index}, bias{index}, {x}, {y});")
        activated = _ACTIVATIONS[network.activation].format(f"{y}[j]")
        body += [f"for (int j = 0; j < {outputs}; j++) {y}[j] = {activated};"] if hidden else []
    function = f"static void network(const real *x0, real *y)\n{{\n{_indented(body)}\n}}\n"
    return "\n".join(["", *arrays, "", _LAYER, function])


def c_source(program: Program) -> str:
    """The text of PREFIX.c."""
    used = {node.operation for node in program.steps}
    return _SOURCE.format(
        prefix=prefix_of(program),
        helpers="".join(text for name, text in _HELPERS.items() if name in used),
        network="".join(_network(node.detail) for node in program.steps if node.operation == "perceptron"),
        zeros=_indented(f"{place} = R(0.0);" for place, _ in _places("memory", program.memory)),
        step=_indented(_step(program)),
    )
