"""`mjquad reproduce`"""

import json
from typing import Annotated, Any

from pydantic import Field

from mjquad import files
from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.papers import tables
from mjquad.benchmark.papers.reproduce import PAPERS, SEEDS, reproduce, studies_of
from mjquad.cli.evaluating import Cluster, Seeds, Workers, titled_tables
from mjquad.cli.options import EngineName, Location, Overwrite
from mjquad.cli.output import Outcome, progress
from mjquad.errors import unknown
from mjquad.model.spec import LISTED, LOWER, Spec
from mjquad.sim.engines import ENGINES

EXAMPLE = "mjquad reproduce paper=slung out=results/papers"
Papers = Annotated[
    tuple[Annotated[str, LOWER], ...], LISTED, Field(description=f"{', '.join(PAPERS)} (default: all four)")
]


class Options(Spec):
    """The keys of `mjquad reproduce`."""

    paper: Papers = ()
    seeds: Seeds = SEEDS
    engine: EngineName = "mujoco"
    out: Location | None = Field(None, description="a folder for each paper's tables (.md, .json) and figures (.png)")
    overwrite: Overwrite = False
    workers: Workers = None
    cluster: Cluster = None


def main(options: Options) -> Outcome:
    """Flies the papers' experiments, and writes each paper's tables and figures."""
    if options.engine not in ENGINES:
        raise unknown("engine", options.engine, ENGINES)
    studies = studies_of(options.paper)
    paths = [options.out / file for name in studies for file in studies[name].files(name)] if options.out else []
    files.check_free(*paths, overwrite=options.overwrite)
    with Pool(options.workers, options.cluster) as pool, progress("Flying", lazy=True) as report:
        found = reproduce(studies, options.seeds, options.engine, pool, report)
    shown: list[Any] = []
    for paper in found.document["papers"].values():
        shown += titled_tables(tables.numbers_table(paper), tables.claims_table(paper))
        shown += [f"{note}\n" for note in paper["notes"]]
    shown.append(tables.conditions(found.document))
    if options.out:
        from mjquad.benchmark.papers.figures import save_figures

        for name, paper in found.document["papers"].items():
            pictures = [path.name for path in save_figures(name, studies[name], found.flights[name], options.out)]
            alone = found.document | {"papers": {name: paper}}
            files.write_text(options.out / f"{name}.md", tables.page(found.document, paper, pictures))
            files.write_text(options.out / f"{name}.json", json.dumps(alone, indent=2) + "\n")
        shown.append(f"Wrote {', '.join(path.name for path in paths)} in {options.out}")
    return Outcome(found.document | {"files": [str(path) for path in paths]}, shown)
