"""The header of an exported controller: its types and functions, with all that a caller must know in comments."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mjquad.export.description import MEANINGS, describe
from mjquad.export.tracing import Port, Program

_HEADER = """\
/*
{about}
 */
#ifndef {PREFIX}_H
#define {PREFIX}_H

#ifdef __cplusplus
extern "C" {{
#endif

/* For single precision, define MJQUAD_FLOAT in every file that includes this one, {prefix}.c among them. */
#ifdef MJQUAD_FLOAT
typedef float {prefix}_real;
#else
typedef double {prefix}_real;
#endif

#define {PREFIX}_FORMAT {format}
#define {PREFIX}_ROTORS {rotors}
#define {PREFIX}_PERIOD {period!r} /* s between calls; the law holds for no other */
{preview}
/* The measured state, and the reference: target_ is its value now. Set every field before each step. */
typedef struct {{
{inputs}
}} {prefix}_input;

/* One value for each rotor, in the order above. The three say the same thing; use whichever suits. */
typedef struct {{
{outputs}
}} {prefix}_output;

/* What the controller carries from step to step. Each vehicle needs its own. */
typedef struct {{
{memory}
}} {prefix}_memory;

/* Call this before each flight. */
void {prefix}_init({prefix}_memory *memory);

/* One control step. Returns 0, or else 1 if an input or a result is not finite, and then changes nothing. */
int {prefix}_step({prefix}_memory *memory, const {prefix}_input *in, {prefix}_output *out);

#ifdef __cplusplus
}}
#endif

#endif
"""
_PREVIEW = """
/* Row i of each preview_ field is the reference PREVIEW_TIMES[i] seconds from now. */
#define {PREFIX}_PREVIEW_ROWS {rows}
#define {PREFIX}_PREVIEW_TIMES {{{times}}}
"""


def prefix_of(program: Program) -> str:
    """Of the files and of every public name. It holds no text of a user's."""
    return f"mjquad_{program.controller.name}"


def _inert(text: str) -> str:
    """A name with nothing that could end a comment, join two lines or form a trigraph."""
    return '"' + re.sub(r"[^A-Za-z0-9 _.,+()-]", "_", text[:80]) + '"'


def _triple(values: Iterable[float]) -> str:
    return "(" + ", ".join(f"{round(value, 4) + 0.0:7.4f}" for value in values) + ")"


def _about(about: Mapping[str, Any]) -> str:
    load = about["payload"] and "a load of {mass:.6g} kg on {cable_length:.6g} m of cable".format(**about["payload"])
    gains = ", ".join(f"{name}={value:.6g}" for name, value in about["gains"].items())
    paragraphs = [
        f"The controller {about['controller']}, written by mjquad {about['mjquad']} from the source that it simulates.",
        about["warning"],
        f"It follows {about['follows']} at {1 / about['period']:.6g} Hz, as on the task {_inert(about['task'])}. The"
        f" vehicle {_inert(about['vehicle'])}, of {about['mass']:.6g} kg with {load or 'no load'}, is built in, and so"
        f" are the {f'gains: {gains}' if gains else 'weights'}. To change any of these, export it again.",
        about["frames"],
        f"Each rotor gives up to {about['max_thrust']:.6g} N, at {about['max_speed']:.6g} rad/s. Its position (m) and"
        f" axis are in the body frame. A spin of {about['spins']}.",
    ]
    if volts := about["rated_voltage"]:
        mixed = "The mixer keeps within the thrust that the input voltage allows, so a voltage of 0 all but stops them."
        paragraphs.append(
            f"The rotors reach that speed with {volts:.4g} V from the battery. No output is corrected for the voltage."
            + f" {mixed}" * ("voltage" in about["inputs"])
        )
    lines = [line for paragraph in paragraphs for line in (*textwrap.wrap(paragraph, 114), "")]
    lines.append(f"  index  {'position':<27}  {'axis':<27}  spin")
    for index, rotor in enumerate(about["rotors"]):
        lines.append(f"  {index:<5}  {_triple(rotor['position'])}  {_triple(rotor['axis'])}  {rotor['spin']:+d}")
    return "\n".join(f" * {line}".rstrip() for line in lines)


def _fields(prefix: str, ports: Sequence[Port], meanings: Mapping[str, str]) -> str:
    fields = {port.name: f"{prefix}_real {port.name}{''.join(f'[{size}]' for size in port.shape)};" for port in ports}
    width = max(map(len, fields.values()))
    return "\n".join(
        f"    {field:<{width}} /* {meanings[name]} */" if meanings else f"    {field}" for name, field in fields.items()
    )


def c_header(program: Program) -> str:
    """The text of PREFIX.h."""
    about, prefix = describe(program), prefix_of(program)
    times = about["preview_times"]
    preview = _PREVIEW.format(PREFIX=prefix.upper(), rows=len(times), times=", ".join(map(repr, times)))
    return _HEADER.format(
        about=_about(about),
        prefix=prefix,
        PREFIX=prefix.upper(),
        format=about["format"],
        rotors=len(about["rotors"]),
        period=about["period"],
        preview=preview if times else "",
        inputs=_fields(prefix, program.inputs, MEANINGS),
        outputs=_fields(prefix, program.outputs, MEANINGS),
        memory=_fields(prefix, program.memory, {}),
    )
