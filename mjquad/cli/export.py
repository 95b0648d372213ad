"""`mjquad export`"""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from mjquad import files
from mjquad.cli.fixed_task import fixed
from mjquad.cli.options import GainsName, Location, Overwrite, TaskOptions
from mjquad.cli.output import Outcome
from mjquad.errors import InputError
from mjquad.export.c_header import c_header, prefix_of
from mjquad.export.c_source import c_source
from mjquad.export.description import WARNING, describe
from mjquad.export.tracing import EXPORTABLE, exportable_controller, trace
from mjquad.model.spec import LOWER
from mjquad.physics.mujoco.build import LEFT_OUT, export_mjcf
from mjquad.tasks.catalogue import load_task

EXAMPLE = "mjquad export controller=geometric vehicle=crazyflie format=c out=firmware"


class Options(TaskOptions):
    """The keys of `mjquad export`."""

    task: str = Field("slung_load", description="a task's name, or a TOML file (with controller=, hover by default)")
    controller: str | None = Field(None, description=f"one of {', '.join(EXPORTABLE)} (default: write the scene)")
    gains: GainsName = None
    format: Annotated[Literal["c", "onnx", "mjcf"], LOWER] | None = Field(
        None, description="c or onnx for a controller (default: c); a scene is mjcf"
    )
    out: Location | None = Field(
        None, description="a folder (default: here); or NAME.onnx; or NAME.xml, with NAME.plain.xml beside it"
    )
    overwrite: Overwrite = False


def main(options: Options) -> Outcome:
    """Writes a controller if one is named, and otherwise the task's scene."""
    out = options.out or Path()
    if options.controller:
        return _controller(options, options.controller, out)
    if options.gains or options.format in ("c", "onnx"):
        key = "gains=" if options.gains else f"format={options.format}"
        raise InputError(f"{key} needs controller=, which is one of {', '.join(EXPORTABLE)}")
    return _scene(options, out)


def _scene(options: Options, out: Path) -> Outcome:
    """As MJCF, with and without plugins."""
    task, changes, remarks = fixed(options.resolved_task())
    full = out if out.suffix.lower() == ".xml" else out / f"{task.name}.xml"
    plain = full.with_suffix(".plain.xml")
    files.check_free(full, plain, overwrite=options.overwrite)
    files.write_text(full, export_mjcf(task))
    files.write_text(plain, export_mjcf(task, plugins=False))
    shown = [
        f"Wrote {full}. Call mjquad.register_plugins() before loading it.",
        f"Wrote {plain}, which loads in any MuJoCo. It leaves out {LEFT_OUT}.",
    ]
    return Outcome({"file": str(full), "plugin_free": str(plain), "left_out": LEFT_OUT} | changes, [*shown, *remarks])


def _controller(options: Options, name: str, out: Path) -> Outcome:
    suffix = out.suffix.lower()
    form = options.format or ("onnx" if suffix == ".onnx" else "c")
    if form == "mjcf":
        raise InputError("format=mjcf is for a scene; a controller is written as c or onnx")
    if suffix in (".c", ".h", ".xml", ".onnx") and (suffix, form) != (".onnx", "onnx"):
        raise InputError(f"out = {str(out)!r}: for format={form}, name a folder" + ", or NAME.onnx" * (form == "onnx"))
    given = options.resolved_task() if "task" in options.model_fields_set else load_task("hover", options.overrides)
    task, changes, remarks = fixed(given)
    program = trace(exportable_controller(name, given, options.gains).for_task(task))
    stem = out / prefix_of(program)
    if form == "onnx":
        from mjquad.export.onnx_model import onnx_model

        contents = {out if suffix == ".onnx" else stem.with_suffix(".onnx"): onnx_model(program)}
    else:
        texts = {".h": c_header(program), ".c": c_source(program)}
        contents = {stem.with_suffix(ending): text.encode("ascii") for ending, text in texts.items()}
    files.check_free(*contents, overwrite=options.overwrite)
    for path, content in contents.items():
        with files.atomic(path) as scratch:
            scratch.write_bytes(content)
    about, trained_on = describe(program), program.controller.weights and program.controller.tuning.get("tasks")
    shown = [
        f"Wrote {' and '.join(map(str, contents))}: {about['controller']} for {task.vehicle.name} on {task.name}, at"
        f" {task.control_rate:g} Hz.",
        f"It reads {', '.join(about['inputs'])}.",
    ]
    if options.gains and trained_on:
        command = program.controller.tuning.get("command", ", ".join(map(str, trained_on)))
        shown.append(
            f"The weights hold no vehicle; check that task= and vehicle= are those of their training: {command}"
        )
    return Outcome(about | {"files": list(map(str, contents))} | changes, [*shown, *remarks, WARNING])
