"""`mjquad export`"""

from pathlib import Path

from pydantic import Field

from mjquad import files
from mjquad.cli.fixed_task import fixed
from mjquad.cli.options import Location, Overwrite, TaskOptions
from mjquad.cli.output import Outcome
from mjquad.physics.mujoco.build import LEFT_OUT, export_mjcf

EXAMPLE = "mjquad export task=slung_load out=slung.xml"


class Options(TaskOptions):
    """The keys of `mjquad export`."""

    out: Location | None = Field(
        None, description="NAME.xml, with NAME.plain.xml beside it, or a folder (default: here)"
    )
    overwrite: Overwrite = False


def main(options: Options) -> Outcome:
    """Writes the task's MJCF, with and without plugins."""
    (task, changes, remarks), out = fixed(options.resolved_task()), options.out or Path()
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
