"""Exported files as ordinary Python controllers. They go by what the files say, as a user would."""

import contextlib
import ctypes
import io
import json
import re
import subprocess
from pathlib import Path

import numpy as np

from mjquad import cli

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Wconversion", "-Wdouble-promotion", "-Wshadow", "-Werror"]


def export(folder, *words):
    """The files that the command writes."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert cli.main(["export", *words, f"out={folder}", "json=true"]) == 0
    return json.loads(printed.getvalue())["files"]


def compile_c(*arguments):
    done = subprocess.run(["cc", "-std=c99", *STRICT, *map(str, arguments), "-lm"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


class Library:
    """A header and its source, compiled. Each struct is a NumPy record, laid out as the header declares it."""

    def __init__(self, files, single=False, flags=("-O0",)):
        (header, source), real = files, "float32" if single else "float64"
        compile_c(*flags, *["-DMJQUAD_FLOAT"] * single, "-shared", "-fPIC", source, "-o", f"{source}.{real}.so")
        text = Path(header).read_text(encoding="ascii")
        prefix, library = re.search(r"int (\w+)_step", text)[1], ctypes.CDLL(f"{source}.{real}.so")
        self._init, self._step = library[f"{prefix}_init"], library[f"{prefix}_step"]
        self.structs = {}
        for body, name in re.findall(rf"typedef struct {{(.*?)}} {prefix}_(\w+);", text, re.DOTALL):
            fields = re.findall(r"_real (\w+)((?:\[\d+\])*);", body)
            shaped = [(field, real, tuple(map(int, re.findall(r"\d+", shape)))) for field, shape in fields]
            self.structs[name] = np.zeros((), shaped)
        times = re.search(r"_PREVIEW_TIMES {(.*)}", text)
        self.inputs, self.preview_times = (
            self.structs["input"].dtype.names,
            json.loads(f"[{times[1] if times else ''}]"),
        )
        self._pointers = [ctypes.c_void_p(self.structs[name].ctypes.data) for name in ("memory", "input", "output")]

    def reset(self):
        self.structs["memory"][...] = np.nan
        self._init(self._pointers[0])

    def status(self, values):
        for name in self.inputs:
            self.structs["input"][name] = values[name]
        return self._step(*self._pointers)

    def step(self, values):
        assert self.status(values) == 0
        return {name: self.structs["output"][name].copy() for name in ("command", "thrust", "speed")}


class Session:
    """An ONNX file in onnxruntime."""

    def __init__(self, files):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(files[0], options, providers=["CPUExecutionProvider"])
        self.about = {key: json.loads(text) for key, text in self.session.get_modelmeta().custom_metadata_map.items()}
        self.inputs, self.preview_times = list(self.about["inputs"]), self.about["preview_times"]
        self.outputs = [each.name for each in self.session.get_outputs()]

    def reset(self):
        self.memory = np.zeros((1, sum(self.about["memory"].values())), np.float32)

    def step(self, values):
        feed = {name: np.float32([values[name]]) for name in self.inputs} | {"memory": self.memory}
        results = dict(zip(self.outputs, self.session.run(None, feed), strict=True))
        self.memory = results.pop("next_memory")
        return {name: value[0] for name, value in results.items()}


def reference_inputs(info, steps):
    """Each `target_` input at every control step."""
    setpoint = info.reference(info.dt * np.arange(steps))
    values = {name: getattr(setpoint, name) for name in ("position", "velocity", "acceleration", "jerk", "snap")}
    values |= dict(zip(("roll", "pitch", "yaw"), setpoint.attitude.T, strict=True))
    return values | {"yaw_rate": np.gradient(values["yaw"], info.dt)}


def controller_of(exported, steps):
    """A class that flies a `Library` or a `Session` for up to `steps` control steps."""

    class Exported:
        action = "rotors"

        def __init__(self, info):
            self.ahead = np.rint(np.array(exported.preview_times) / info.dt).astype(int)
            self.reference, self.step = reference_inputs(info, steps + self.ahead.max(initial=0) + 2), 0
            self.log = info.log
            exported.reset()

        def __call__(self, observation):
            values = dict(observation)
            for name, table in self.reference.items():
                values |= {f"target_{name}": table[self.step], f"preview_{name}": table[self.step + self.ahead]}
            outputs, self.step = exported.step(values), self.step + 1
            self.log("thrust", outputs["thrust"])
            self.log("speed", outputs["speed"])
            return outputs["command"]

    return Exported
