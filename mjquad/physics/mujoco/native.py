"""All that depends on MuJoCo's binary interface: its functions' addresses, struct offsets and plugin registry.

Offsets come from `mujoco.introspect` and are checked against the Python bindings. Compiled code holds them as
constants, and its cache is keyed on the MuJoCo version.
"""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from mujoco.introspect import ast_nodes, structs
from numba import types

from mjquad.compiled.jit import callback, inline
from mjquad.compiled.records import Record, view

_FOLDER = Path(mujoco.__file__).parent
_LIBRARY = ctypes.CDLL(str(next(path for name in ("libmujoco.*", "mujoco.dll") for path in _FOLDER.glob(name))))
_SCALARS = {
    "char": ctypes.c_char,
    "float": ctypes.c_float,
    "int": ctypes.c_int,
    "mjtBool": ctypes.c_bool,
    "mjtByte": ctypes.c_ubyte,
    "mjtNum": ctypes.c_double,
    "mjtSize": ctypes.c_int64,
    "size_t": ctypes.c_size_t,
    "uint64_t": ctypes.c_uint64,
    "uintptr_t": ctypes.c_size_t,
}


def function_address(name: str) -> int:
    """Of a symbol of MuJoCo's library."""
    return ctypes.cast(_LIBRARY[name], ctypes.c_void_p).value or 0


def _c_type(node: Any) -> Any:
    if isinstance(node, ast_nodes.PointerType):
        return ctypes.c_void_p
    if isinstance(node, ast_nodes.ArrayType):
        return functools.reduce(lambda inner, extent: inner * extent, node.extents, _c_type(node.inner_type))
    if isinstance(node, ast_nodes.ValueType):
        return _SCALARS.get(node.name) or _c_type(structs.STRUCTS[node.name])
    return type("Struct", (ctypes.Structure,), {"_fields_": [(part.name, _c_type(part.type)) for part in node.fields]})


_PROBE = mujoco.MjModel.from_xml_string(
    '<mujoco><size nuserdata="1"/><custom><numeric name="n" size="1"/><tuple name="t">'
    '<element objtype="joint" objname="j"/></tuple></custom><worldbody><body><joint name="j"/>'
    '<geom size="1"/></body></worldbody><actuator><general joint="j" dyntype="filter"/></actuator>'
    '<tendon><fixed range="1 2"><joint joint="j" coef="1"/></fixed></tendon></mujoco>'
)
_PROBE_DATA = mujoco.MjData(_PROBE)
mujoco.mj_forward(_PROBE, _PROBE_DATA)  # the tendon is past its limit, so there is a constraint
_MODEL, _DATA = _c_type(structs.STRUCTS["mjModel"]), _c_type(structs.STRUCTS["mjData"])


def _offsets(layout: Any, probe: Any, *names: str) -> list[int]:
    struct = layout.from_address(probe._address)
    for name in names:
        if getattr(struct, name) != getattr(probe, name).ctypes.data:
            raise ImportError(f"mujoco {mujoco.__version__} does not keep {name} where its own description says")
    return [getattr(layout, name).offset for name in names]


NUMERIC_DATA, TUPLE_OBJPRM, ACTUATOR_CTRLRANGE = _offsets(
    _MODEL, _PROBE, "numeric_data", "tuple_objprm", "actuator_ctrlrange"
)
QPOS, QVEL, ACT, CTRL, XQUAT, USERDATA, QFRC_PASSIVE = _offsets(
    _DATA, _PROBE_DATA, "qpos", "qvel", "act", "ctrl", "xquat", "userdata", "qfrc_passive"
)
EFC_MARGIN, TENDON_EFCADR = _offsets(_DATA, _PROBE_DATA, "efc_margin", "tendon_efcadr")
NNUMERICDATA = _MODEL.nnumericdata.offset
DISABLEFLAGS = _MODEL.opt.offset + dict(_MODEL._fields_)["opt"].disableflags.offset


def model_layout(model: mujoco.MjModel) -> list[tuple[int, int, str]]:
    """The first address, the last plus one and the name of each array and option of a model, in memory order."""
    options, layout = model._address + _MODEL.opt.offset, dict(_MODEL._fields_)["opt"]
    spans = [(options + (it := getattr(layout, name)).offset, it.size, f"opt.{name}") for name, _ in layout._fields_]
    for name, _ in _MODEL._fields_:
        if isinstance(array := getattr(model, name, None), np.ndarray) and array.size and not array.flags.owndata:
            spans.append((array.ctypes.data, array.nbytes, name))
    return sorted((start, start + size, name) for start, size, name in spans)


class _Pointer(Record):
    address: int


@inline
def array_at(struct: int, offset: int) -> int:
    """The address of the array that an mjModel or mjData points to at `offset`."""
    return view(struct + offset, _Pointer).address


@inline
def first_int(address: int) -> int:
    """The first of an array of C ints. MuJoCo pads its arrays, and runs on little-endian machines only."""
    return (view(address, _Pointer).address << 32) >> 32


class _Plugin(ctypes.Structure):
    """The head of mjpPlugin, which `mujoco.introspect` does not describe, and room for the rest."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("nattribute", ctypes.c_int),
        ("attributes", ctypes.c_void_p),
        ("capabilityflags", ctypes.c_int),
        ("needstage", ctypes.c_int),
        *((name, ctypes.c_void_p) for name in ("nstate", "nsensordata", "init", "destroy", "copy", "reset", "compute")),
        ("unused", ctypes.c_void_p * 32),
    )


_registered: list[Any] = []  # MuJoCo calls these for as long as the process lives


def register_passive_plugin(
    name: str, compute: Callable[[int, int, int, int], None], init: Callable[[int, int, int], int]
) -> None:
    """Compiles `compute(model, data, instance, capability)` and registers it as a passive plugin with no state.

    `init(model, data, instance)` returns 0, or −1 to refuse the model.
    """
    compiled = callback(compute, types.void(types.int64, types.int64, types.int32, types.int32))
    check = callback(init, types.int32(types.int64, types.int64, types.int32))
    _registered.extend([compiled, check])
    zero = _returns_zero().address  # no state, and nothing to reset
    passive = int(mujoco.mjtPluginCapabilityBit.mjPLUGIN_PASSIVE)
    plugin = _Plugin(name.encode(), capabilityflags=passive, nstate=zero, init=check.address, reset=zero)
    plugin.compute = compiled.address
    _LIBRARY.mjp_registerPlugin(ctypes.byref(plugin))


def _zero() -> int:
    return 0


@functools.cache
def _returns_zero() -> Any:
    """A C function that ignores its arguments, which every C calling convention that MuJoCo runs on allows."""
    return callback(_zero, types.int32())
