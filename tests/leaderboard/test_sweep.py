import shlex
from pathlib import Path

import pytest

import mjquad


def test_it_finds_the_first_crash_and_its_command_replays_it(command):
    keys = "task=hover", "duration=3", "start.position=[0, 0, 4]", "field=rotor_fault.loss", "values=0:0.9:3"
    status, document = command("sweep", *keys, "controller=pid,adrc@default", "seeds=3", "workers=1", "out=out")
    assert status == 0 and document["values"] == [0, 0.45, 0.9]
    for curve, (name, gains) in zip(document["curves"], [("pid", None), ("adrc", "default")], strict=True):
        changes = {"duration": 3, "start.position": [0, 0, 4]}
        runs = {
            loss: [
                mjquad.run("hover", name, s, gains=gains, overrides=changes | {"rotor_fault.loss": loss})
                for s in range(3)
            ]
            for loss in document["values"]
        }
        crashes = {loss: [run for run in flown if run.status != "ok"] for loss, flown in runs.items()}
        assert curve["fails_at"] == next(loss for loss in crashes if crashes[loss])
        means = [sum(run.score for run in flown) / 3 for flown in runs.values()]
        assert [point["score"]["value"] for point in curve["points"]] == pytest.approx(means)
        _, replayed = command(*shlex.split(curve["replay"])[1:])
        assert replayed["score"] == curve["worst"]["score"] == min(run.score for run in crashes[curve["fails_at"]])
    assert len(Path("out/sweep.csv").read_text().splitlines()) == 7


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("field=wind.sped values=1,2", "Did you mean 'speed'"),
        ("field=wind.speed values=1,nan", "wind.speed"),
        ("field=wind.speed values=0:1:1000000000", "FIRST:LAST:COUNT"),
        ("field=wind.speed values=1 wind.speed=2", "is swept"),
        ("field=payload.mass values=0.1,50", "cannot lift"),
        ("field=wind.speed", "values is missing"),
    ],
)
def test_bad_input_is_named(command, words, cause):
    status, message = command("sweep", *words.split())
    assert status == 2 and cause in message
