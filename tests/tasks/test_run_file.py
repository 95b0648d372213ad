import json

import numpy as np
import pytest

import mjquad
from mjquad import InputError, files


@pytest.fixture
def saved(tmp_path):
    run = mjquad.run("slung_load", "swing_adam", 4, overrides={"duration": 2, "payload.mass": 0.3})
    run.save(tmp_path / "run.npz")
    return run, tmp_path / "run.npz"


def test_a_run_opens_whole_and_can_be_flown_again_from_its_file(saved):
    run, path = saved
    loaded = mjquad.load_run(path.parent)
    for name in ("task", "controller", "seed", "engine", "status", "score", "metrics", "versions", "onset"):
        assert getattr(loaded, name) == getattr(run, name)
    assert list(loaded.signals) == list(run.signals) and "controller.gains_x" in run.signals
    again = mjquad.run(loaded.task, loaded.controller, loaded.seed, gains=loaded.gains)
    for name, values in run.signals.items():
        np.testing.assert_array_equal([loaded.signals[name], again.signals[name]], [values, values])


def test_the_file_needs_only_numpy_and_json(saved):
    with np.load(saved[1], allow_pickle=False) as archive:
        header = json.loads(archive["header"].item())
        assert archive["position"].shape == (201, 3)
    assert (header["format"], header["seed"], header["task"]["payload"]["mass"]) == (3, 4, 0.3)
    assert {"mjquad", "mujoco", "numba"} <= set(header["versions"])


@pytest.mark.parametrize("kept", [0, 10, 5000, -30])
def test_a_truncated_file_is_named_as_such(saved, kept):
    saved[1].write_bytes(saved[1].read_bytes()[:kept])
    with pytest.raises(InputError, match=r"run\.npz is truncated"):
        mjquad.load_run(saved[1])


@pytest.mark.parametrize(
    ("kind", "version", "message"), [("run", 4, "upgrade mjquad"), ("weights", 1, "not a run file")]
)
def test_another_kind_or_a_newer_format_is_refused(tmp_path, kind, version, message):
    files.write_arrays(tmp_path / "other.npz", kind, version, {}, {})
    with pytest.raises(InputError, match=message):
        mjquad.load_run(tmp_path / "other.npz")
