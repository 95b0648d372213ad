"""`mjquad fit`"""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from mjquad.cli.options import Location, Overwrite, archive_and_figure
from mjquad.cli.output import Outcome, table
from mjquad.compiled.mlp import lipschitz_bound
from mjquad.learning.identification.thrust_labels import LabelFormat
from mjquad.model.spec import LISTED, Positive, Spec
from mjquad.model.vehicle import Length, load_vehicle

EXAMPLE = "mjquad fit logs=flights/ vehicle=mine.toml height=z motors=m1,m2,m3,m4 command_range=1000,2000 out=mine.npz"


class _Job(Spec):
    logs: Annotated[tuple[Location, ...], LISTED] = Field(
        description="flight logs (CSV, ULog or Crazyflie SD card), or folders of them"
    )
    out: Location = Field(
        Path("results/ground_effect"), description="a folder for ground_effect.npz and .png; or NAME.npz, with NAME.png"
    )
    overwrite: Overwrite = False
    vehicle: str = Field("crazyflie", description="the vehicle that flew, by name or TOML file, for the next two")
    rotor_radius: Length | None = Field(None, description="in m (default: the vehicle's)")
    rotor_height: Length | None = Field(None, description="above the floor at rest, in m (default: the vehicle's)")
    held_out: Annotated[Positive, Field(lt=1)] = Field(0.25, description="the fraction of flights kept out of training")
    seed: int = Field(0, ge=0, lt=2**62, description="decides the split and the first weights")


class Options(LabelFormat, _Job):
    """The keys of `mjquad fit`. The order of the bases puts the job's keys first in the help."""


def main(options: Options) -> Outcome:
    """Fits ground effect to the logs, and writes the model and a figure."""
    from mjquad.learning.identification.ground_fit import NEAR, fit_ground_effect, survey
    from mjquad.reporting.ground_figures import fit_figure
    from mjquad.reporting.plotting import save_figure

    weights, picture = archive_and_figure(options.out, "ground_effect", options.overwrite)
    vehicle = load_vehicle(options.vehicle)
    if vehicle.name != "crazyflie" and "lag" not in options.model_fields_set:
        options = options.model_copy(update={"lag": vehicle.rotors.time_constant})
    radius = options.rotor_radius or vehicle.rotors.radius
    standing = options.rotor_height or vehicle.standing_height + float(vehicle.hubs[:, 2].mean())

    found = survey(options.logs, options, radius, standing)
    fit = fit_ground_effect(found.flights, options.held_out, options.seed)
    errors, near = fit.errors(), fit.errors(NEAR)
    trained, kept_out = len(found.flights) - len(fit.held_out_flights), len(fit.held_out_flights)
    about = {
        "rotor_radius": radius,
        "rotor_height": standing,
        "flights": {"training": trained, "held_out": kept_out},
        "samples": {"training": len(fit.training.ratio), "held_out": len(fit.held_out.ratio)},
        "held_out_rmse": errors,
        "held_out_rmse_near": near,
        "lipschitz_bound": lipschitz_bound(fit.model.network),
        "seed": options.seed,
    }
    fit.model.save(weights, about)
    save_figure(fit_figure(fit), picture)

    shown: list[Any] = [f"Set aside {path}: {cause}" for path, cause in found.set_aside.items()]
    shown += [
        *found.notes,
        f"Rotors of radius {radius:.4g} m, resting {standing:.4g} m up, with lag={options.lag:g} and"
        f" exponent={options.exponent:g}; for others give vehicle=.",
        f"Fitted {len(fit.training.ratio):,} samples from {trained} flights, down to {fit.model.lowest:.2f} radii."
        f" The thrust ratio's RMSE on {kept_out} held-out flights:",
        table(
            ["model", "all", f"below {NEAR:g} radii"],
            [(name, f"{errors[name]:.4f}", f"{near[name]:.4f}") for name in errors],
            right=[1, 2],
        ),
    ]
    if errors["network"] >= min(errors["cheeseman_bennett"], errors["none"]):
        shown.append("The network is no better than a model that needs no data; check the columns, exponent and lag.")
    shown.append(f"Wrote {weights} and {picture}. Fly it with ground_effect={weights}")
    lists = {
        "held_out": [str(path) for path in fit.held_out_flights],
        "set_aside": {str(path): cause for path, cause in found.set_aside.items()},
        "notes": found.notes,
        "files": [str(weights), str(picture)],
    }
    return Outcome(about | lists, shown)
