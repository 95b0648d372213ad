"""Runs `mjquad reproduce`, and rewrites the tables in docs/papers.md and its pictures in docs/images.

python tools/publish_papers.py                           every paper
python tools/publish_papers.py paper=slung               only this one; the others stay as they are
python tools/publish_papers.py paper=slung search=true   instead, search again for its constant gains
"""

import sys
from collections.abc import Mapping
from pathlib import Path

from PIL import Image
from pydantic import Field

from mjquad import files
from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.papers import figures, tables
from mjquad.benchmark.papers.constants import REWARDS, SEARCHES, best_constants, best_for_reward
from mjquad.benchmark.papers.reproduce import SEEDS, Reproduction, reproduce, studies_of
from mjquad.benchmark.papers.study import Study
from mjquad.cli import evaluating
from mjquad.cli.options import run_tool
from mjquad.cli.output import progress
from mjquad.cli.reproduce import Papers
from mjquad.model.spec import Spec
from mjquad.notices import notice
from mjquad.reporting.plotting import save_figure

ROOT = Path(__file__).parents[1]
PAGE = "docs/papers.md"


class Options(Spec):
    """The script's keys."""

    paper: Papers = ()
    search: bool = Field(False, description="write the constant presets, and not the page")
    workers: evaluating.Workers = None


def publish(root: Path, studies: Mapping[str, Study], found: Reproduction) -> None:
    """Rewrites the marked tables in the page, and the pictures, under the repository `root`."""
    texts = {f"{name} claims": tables.headlines_markdown(paper) for name, paper in found.document["papers"].items()}
    files.replace_marked(root / PAGE, texts)
    for name, study in studies.items():
        path = root / f"docs/images/paper-{name}.png"
        save_figure(figures.flights_figure(study, found.flights[name]), path)
        with Image.open(path) as picture:  # a palette makes a plot a third of the size
            small = picture.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
        small.save(path, optimize=True)


def search_constants(root: Path, name: str) -> None:
    """Tunes and writes the constant presets of the paper `name`."""
    command = f"python tools/publish_papers.py paper={name} search=true"
    results = [best_for_reward(learner, command) for learner in REWARDS.get(name, ())]
    for preset, found in results + [(search.preset, best_constants(search, command)) for search in SEARCHES[name]]:
        found.write(path := root / "baselines" / found.controller / f"{preset}.toml")
        print(f"Wrote {path}")


def main(chosen: Options) -> None:
    """Publishes the papers, or searches for their constant gains."""
    if chosen.search:
        for name in chosen.paper or SEARCHES:
            search_constants(ROOT, name)
        return
    studies = studies_of(chosen.paper)
    with Pool(chosen.workers) as pool, progress("Flying") as report:
        found = reproduce(studies, SEEDS, "mujoco", pool, report)
    publish(ROOT, studies, found)
    for paper in found.document["papers"].values():
        for note in paper["notes"]:
            notice(note)


if __name__ == "__main__":
    sys.exit(run_tool(main, Options, __doc__))
