import numpy as np
import pytest

from mjquad.benchmark.papers import tables, verdicts
from mjquad.benchmark.papers.findings import findings
from mjquad.benchmark.papers.flying import Flown
from mjquad.benchmark.papers.study import CONTROL, Claim, Experiment, Measure, Study

T_4, T_8 = 2.776445, 2.306004  # Student's 97.5 % points, from a table


def interval(low, high):
    return {"value": (low + high) / 2, "low": low, "high": high}


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(7.6, 12.4, "holds"), (7.4, 9, "undecided"), (0, 30, "undecided"), (12.6, 13, "does not hold")],
)
def test_a_number_holds_within_a_quarter(low, high, verdict):
    assert verdicts.number_verdict(interval(low, high), 10.0) == verdict
    assert verdicts.number_verdict(interval(-high, -low), -10.0) == verdict


@pytest.mark.parametrize(
    ("low", "high", "published", "verdict"),
    [
        (0.41, 0.5, 0.8, "holds"),
        (0.39, 0.9, 0.8, "smaller"),
        (-0.1, 0.41, 0.8, "undecided"),
        (-0.1, 0.39, 0.8, "does not hold"),
        (0.02, 0.03, None, "holds"),
        (0.004, 0.006, 0.002, "does not hold"),
    ],
)
def test_a_claim_needs_half_its_lead(low, high, published, verdict):
    assert verdicts.claim_verdict(interval(low, high), published) == verdict


def test_a_lead_over_seeds_is_paired():
    rival = np.random.default_rng(0).uniform(1, 100, (1, 10))
    assert list(verdicts.lead_of(0.9 * rival, rival).values()) == pytest.approx([0.1] * 3)
    assert verdicts.lead_of(0.9 * rival, rival, higher=True)["value"] == pytest.approx(-0.1)
    assert verdicts.lead_of(rival, 0 * rival)["value"] is None


def test_a_learners_interval_is_over_its_training_seeds_however_many_flights_there_are():
    networks = np.repeat([[1.0], [2.0], [3.0], [4.0], [5.0]], 50, axis=1)
    error = np.sqrt(2.5 / 5)
    assert list(verdicts.mean_of(networks).values()) == pytest.approx([3, 3 - T_4 * error, 3 + T_4 * error])
    assert verdicts.lead_of(networks, np.full((1, 50), 6.0))["low"] == pytest.approx((3 - T_4 * error) / 6)
    assert verdicts.lead_of(networks, 2 * networks)["high"] == pytest.approx((3 + T_4 * error) / 6)  # paired
    with_a_failure = np.vstack([networks + 3, np.full(50, np.nan)])
    assert verdicts.lead_of(networks, with_a_failure)["high"] == pytest.approx((3 + T_8 * error * 2**0.5) / 6)


def judged(seeds=8, training_seeds=0, **samples):
    """`new` was published at 1 and `old` at 4, in a flight of 10 s."""
    measure = Measure("time", float, {"new": 1.0, "old": 4.0}, [Claim("new", "old")], horizon=10.0)
    keys = {"new": ("new", "paper"), "old": ("old", "paper"), "best": (CONTROL, "paper"), "tuned": ("old", "tuned")}
    keys["new_tuned"] = "new", "tuned"
    flights = {keys[name]: Flown(np.resize(values, (1, seeds, 1)).astype(float)) for name, values in samples.items()}
    study = Study("", [Experiment("", None, {}, [measure])], [], {"new": [None] * training_seeds})
    return findings(study, [flights], seeds)


def test_a_claim_is_asked_of_the_rival_the_control_and_the_tuned_gains():
    [claim] = judged(new=1, old=4, best=1.25, tuned=0.5, new_tuned=1)["claims"]
    assert claim["published"] == 0.75
    assert [claim[key]["value"] for key in ("paper", "constant", "tuned")] == pytest.approx([0.75, 0.2, -1.0])
    assert [claim[key]["verdict"] for key in ("paper", "constant", "tuned")] == ["holds", "smaller", "does not hold"]


@pytest.mark.parametrize("scant", [{"seeds": 5}, {"training_seeds": 5}])
def test_too_few_seeds_or_one_network_of_five_decides_nothing(scant):
    paper = judged(**scant, new=1, old=4)
    assert {paper["claims"][0]["paper"]["verdict"], paper["numbers"][0]["verdict"]} == {"undecided"}


@pytest.mark.parametrize(("new", "cell"), [([1, 1, 1, np.nan], "1; 2 of 8 failed"), (np.nan, "all failed")])
def test_crashes_do_not_pass_for_good_flights(new, cell):
    paper = judged(new=new, old=4)
    assert paper["claims"][0]["paper"]["verdict"] == paper["numbers"][0]["verdict"] == "does not hold"
    assert tables.numbers_table(paper).rows[0][3].text == cell


def test_a_time_that_never_comes_counts_as_the_whole_flight():
    paper = judged(new=[2, np.inf], old=np.inf)
    new, old = (row[3].text for row in tables.numbers_table(paper).rows)
    assert new.startswith("≥ 6 [") and old == "never"
    assert paper["claims"][0]["paper"]["value"] == pytest.approx(0.4)
