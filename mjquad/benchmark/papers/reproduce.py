"""The papers by name, and their reproduction from start to end."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mjquad.benchmark.evaluation.pool import Pool
from mjquad.benchmark.evaluation.results import Progress
from mjquad.benchmark.papers import adrc, bsm, landing, slung
from mjquad.benchmark.papers.findings import findings
from mjquad.benchmark.papers.flying import Flights, fly
from mjquad.benchmark.papers.study import Study
from mjquad.benchmark.papers.verdicts import RULES
from mjquad.errors import unknown
from mjquad.sim.run import library_versions

FORMAT = 1
SEEDS = 10
PAPERS = {"adrc": adrc.study, "bsm": bsm.study, "landing": landing.study, "slung": slung.study}


class Reproduction(NamedTuple):
    """The JSON document of findings, and the flights behind it."""

    document: dict[str, Any]
    flights: dict[str, list[Flights]]  # by paper, for each of its experiments


def studies_of(names: Sequence[str]) -> dict[str, Study]:
    """The named papers' studies, or all of them if none is named."""
    for name in names:
        if name not in PAPERS:
            raise unknown("paper", name, PAPERS)
    return {name: PAPERS[name]() for name in names or PAPERS}


def reproduce(studies: Mapping[str, Study], seeds: int, engine: str, pool: Pool, report: Progress) -> Reproduction:
    """Flies every study's experiments on `seeds` evaluation seeds, and judges the results."""
    flown = iter(fly([each for study in studies.values() for each in study.experiments], seeds, engine, pool, report))
    flights = {name: [next(flown) for _ in study.experiments] for name, study in studies.items()}
    papers = {name: findings(study, flights[name], seeds) for name, study in studies.items()}
    about = {"kind": "reproduction", "format": FORMAT, "versions": library_versions(), "engine": engine, "seeds": seeds}
    return Reproduction(about | {"rules": RULES, "papers": papers}, flights)
