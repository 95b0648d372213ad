import numpy as np
import pytest
from flying import Trim, command, document

import mjquad
from mjquad import InputError

SOURCE = """
from neighbour_of_mine import GRAVITY

class Mine:
    action = "wrench"
    gain_ranges = {"kp": (1.0, 50.0), "kd": (0.5, 20.0)}

    def __init__(self, info, kp=2.0, kd=0.5):
        self.mass, self.kp, self.kd = info.vehicle.mass, kp, kd
        print("built")

    def __call__(self, observation):
        error = observation["target_position"][2] - observation["position"][2]
        return [self.mass * (GRAVITY + self.kp * error - self.kd * observation["velocity"][2]), 0, 0, 0]
"""
CLIMB = "task=hover randomize=false duration=3 reference.points=[[0,0,5.5]] reference.yaw=0"


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "neighbour_of_mine.py").write_text("GRAVITY = 9.81")
    (tmp_path / "my file.py").write_text(SOURCE)
    return tmp_path / "my file.py"


def test_a_file_flies_prints_nothing_into_json_and_is_read_again_after_an_edit(mine, capsys):
    first = document(capsys, f"run {CLIMB}", f"controller={mine}:Mine")
    mine.write_text(SOURCE.replace("kd=0.5", "kd=2.5"))
    second = document(capsys, f"run {CLIMB}", f"controller={mine}:Mine")
    assert first["status"] == "ok" and second["metrics"]["final_error"] < first["metrics"]["final_error"]


def test_it_is_tuned_like_a_baseline_and_flown_with_the_file(mine, tmp_path, capsys):
    controller, gains = f"controller={mine}:Mine", tmp_path / "gains.toml"
    tuned = document(capsys, f"tune {CLIMB} episodes=60", controller, f"out={gains}")
    before, after = (
        document(capsys, f"run {CLIMB}", controller, *extra)["score"] for extra in ([], [f"gains={gains}"])
    )
    assert after > before + 100 and tuned["after"]["score"] == pytest.approx(after, abs=0.01)


def test_it_is_built_once_an_episode_from_the_nominal_plant():
    built = []

    class Spy(Trim):
        def __init__(self, info):
            super().__init__(info)
            built.append(info)

    run = mjquad.run("slung_load", Spy, overrides={"duration": 1, "mismatch.mass": 0.2, "mismatch.cable_length": 0.2})
    (info,) = built
    assert (info.vehicle.mass, info.payload.mass, info.payload.cable_length, info.dt) == (1.4, 0.1, 1.0, 0.01)
    np.testing.assert_allclose(info.reference(0.5).position, run.signals["target_position"][50])
    np.testing.assert_allclose(info.mixer.wrench(info.mixer([12, 0.1, -0.2, 0.03])), [12, 0.1, -0.2, 0.03])


@pytest.mark.parametrize(
    ("old", "new", "suffix", "message"),
    [
        ("", "", "", "name the class too"),
        ("", "", ":Mien", "unknown class 'Mien'. Did you mean 'Mine'?"),
        ("class Mine:", "class Mine", ":Mine", "my file.py, line 4: expected ':'"),
        ("neighbour_of_mine", "nowhere", ":Mine", "line 2, in <module>: ModuleNotFoundError"),
        ('"wrench"', '"force"', ":Mine", "unknown action level 'force'"),
        ("self, info,", "self, info, more,", ":Mine", "must be built as Mine(info)"),
        ('"velocity"', '"speed"', ":Mine", "line 14, in __call__: KeyError: 'speed'"),
        (", 0, 0, 0]", ", 0, 0]", ":Mine", "the output of Mine should be four finite numbers"),
        (", 0, 0, 0]", ", 0, 0, float('nan')]", ":Mine", "nan]"),
        ('print("built")', 'self.action = "rotors"', ":Mine", "set action = 'rotors' on the class"),
        ("(1.0, 50.0)", "(50.0, 1.0)", ":Mine", "should be (low, high)"),
    ],
)
def test_a_mistake_in_it_is_one_line_that_says_where(mine, capsys, old, new, suffix, message):
    mine.write_text(SOURCE.replace(old, new))
    status, _, error = command(capsys, f"run {CLIMB}", f"controller={mine}{suffix}")
    assert status == 2 and message in error and error.count("\n") == 1


def test_only_numbers_are_gains_and_whole_ones_stay_whole():
    class Sized(Trim):
        def __init__(self, info, horizon=10, limit=np.inf, axes=("x", "y")):
            super().__init__(info)
            assert len(range(horizon)) == 20

    assert mjquad.run("gust", Sized, gains={"horizon": 20}, overrides={"duration": 0.01}).gains == {"horizon": 20}


def test_gains_come_from_a_preset_a_file_or_a_mapping(tmp_path):
    def gains(given):
        return mjquad.run("gust", "pid_bsm", engine="kane", gains=given, overrides={"duration": 0.01}).gains

    (tmp_path / "mine.toml").write_bytes("\ufeff[GAINS]\r\nKp = 3\r\nkd = [1, 2, 3]\r\n".encode())
    assert gains(tmp_path / "mine.toml") == gains("default") | {"kp": (3, 3, 3), "kd": (1, 2, 3)}
    assert gains({"kp": np.array([1, 2, 3])}) == gains(None) | {"kp": (1, 2, 3)}
    assert gains(None) == gains("position") != gains("paper")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[gains]\nkq = 1", "mine.toml: unknown gain 'kq'"),
        ("[gains]\nkp = [1, 2]", r"gains.kp = \[1.0, 2.0\]: should be one number or 3"),
        ("[gains]\nkp = nan", "gains.kp = nan: should be"),
        ('controller = "adrc"\n[gains]', "holds gains for adrc, not for pid_bsm"),
        ("kp = 1", "unknown key 'kp'"),
    ],
)
def test_a_bad_gains_file_is_refused(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        mjquad.run("gust", "pid_bsm", gains=tmp_path / "mine.toml")


def test_a_baseline_that_gives_nan_has_diverged_and_scores_nothing():
    run = mjquad.run("hover", "pid_bsm", gains={"bandwidth": 0})
    assert (run.status, run.score) == ("diverged", 0) and np.isfinite(run.signals["position"]).all()
