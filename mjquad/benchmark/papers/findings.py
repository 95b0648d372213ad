"""From what was flown to a paper's findings: its numbers and its claims, each beside ours with a verdict."""

import dataclasses
from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np

from mjquad.benchmark.papers import verdicts
from mjquad.benchmark.papers.flying import Flights, Flown, measured
from mjquad.benchmark.papers.study import CONSTANT, PAPER, TUNED, Claim, Measure, Study
from mjquad.compiled.records import Floats
from mjquad.reporting.statistics import MIN_SEEDS

Row = dict[str, Any]
Key = tuple[str, str]


@dataclasses.dataclass
class _Column:
    """One measure of one experiment: a sample for each label and setting."""

    experiment: str
    measure: Measure
    samples: dict[Key, Floats]
    too_few: Container[str]  # the labels with too few seeds, or too few of their networks, for a verdict

    def counted(self, key: Key) -> Floats:
        return np.where(np.isinf(self.samples[key]), self.measure.horizon, self.samples[key])

    def numbers(self) -> Iterator[Row]:
        for label in dict.fromkeys(label for label, _ in self.samples):
            ours, published = self._mean((label, PAPER)), self.measure.published.get(label)
            verdict = None
            if ours and published is not None:
                verdict = self._if_enough(verdicts.number_verdict(ours, published, bool(ours["failed"])), label)
            found = {"published": published, PAPER: ours, "verdict": verdict, TUNED: self._mean((label, TUNED))}
            yield {"experiment": self.experiment, "measure": self.measure.name, "controller": label, **found}

    def claims(self) -> Iterator[Row]:
        for claim in self.measure.claims:
            better, rival = (claim.better, PAPER), (claim.rival, PAPER)
            if better not in self.samples or rival not in self.samples:
                continue
            pairs = {PAPER: (better, rival)}
            if (best := (claim.better, TUNED)) in self.samples:
                pairs[TUNED] = best, (claim.fixed or claim.rival, TUNED)
            if claim.control:
                pairs[CONSTANT] = better, (claim.control, PAPER)
            published = self._published_lead(claim)
            leads = {name: self._lead(*pair, published) for name, pair in pairs.items() if pair[1] in self.samples}
            if claim.fixed and TUNED in leads:
                leads[TUNED]["rival"] = claim.fixed
            about: Row = {"experiment": self.experiment, "measure": self.measure.name}
            about |= {"better": claim.better, "rival": claim.rival, "headline": claim.headline}
            yield {**about, "published": published, **dict.fromkeys((PAPER, CONSTANT, TUNED)), **leads}

    def _published_lead(self, claim: Claim) -> float | None:
        printed = self.measure.published
        if claim.lead is None and claim.better in printed and claim.rival in printed:
            return (printed[claim.better] / printed[claim.rival] - 1) * (1 if self.measure.higher else -1)
        return claim.lead

    def _mean(self, key: Key) -> Row | None:
        if (sample := self.samples.get(key)) is None:
            return None
        counts = {"samples": sample.size, "never": int(np.isinf(sample).sum()), "failed": int(np.isnan(sample).sum())}
        return verdicts.mean_of(self.counted(key)) | counts

    def _lead(self, better: Key, rival: Key, published: float | None) -> Row:
        ours, theirs = self.counted(better), self.counted(rival)
        lead = verdicts.lead_of(ours, theirs, self.measure.higher)
        fails_more = bool(np.isnan(ours).mean() > np.isnan(theirs).mean())
        verdict = verdicts.claim_verdict(lead, published, fails_more)
        return lead | {"verdict": self._if_enough(verdict, better[0], rival[0])}

    def _if_enough(self, verdict: str, *labels: str) -> str:
        return verdicts.UNDECIDED if any(label in self.too_few for label in labels) else verdict


def _columns(name: str, measures: Sequence[Measure], flights: Flights, too_few: Container[str]) -> Iterator[_Column]:
    for index, measure in enumerate(measures):
        yield _Column(name, measure, {key: flown.values[..., index] for key, flown in flights.items()}, too_few)


def findings(study: Study, flights: Sequence[Flights], seeds: int) -> dict[str, Any]:
    """A paper's numbers and claims, with verdicts. `flights` are those of the study's experiments, in order."""
    columns: list[_Column] = []
    for experiment, flown in zip(study.experiments, flights, strict=True):
        networks = {label: len(each.values) for (label, setting), each in flown.items() if setting == PAPER}
        trained_on = {label: len(curves) for label, curves in study.curves.items() if experiment.every_network}
        too_few = {it for it, _ in flown if seeds < MIN_SEEDS or networks.get(it, 0) < trained_on.get(it, 0)}
        columns += _columns(experiment.name, experiment.measures, flown, too_few)
    trained = {
        (label, PAPER): Flown(np.array([[measured(study.training, curve)] for curve in curves]))
        for label, curves in study.curves.items()
    }
    columns += _columns("Training", study.training, trained, too_few=())
    return {
        "title": study.title,
        "claims": [row for column in columns for row in column.claims()],
        "numbers": [row for column in columns for row in column.numbers()],
        "notes": list(study.notes),
    }
