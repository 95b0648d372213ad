import numpy as np
import pytest
from flying import Trim, command, document

import mjquad
from mjquad import InputError
from mjquad.model.vehicle import VEHICLES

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
        ('"wrench"', '"force"', ":Mine", "unknown action mode 'force'"),
        ("self, info,", "self, info, more,", ":Mine", "must be built as Mine(info)"),
        ('"velocity"', '"speed"', ":Mine", "line 14, in __call__: KeyError: 'speed'"),
        (", 0, 0, 0]", ", 0, 0]", ":Mine", "the output of Mine should be four finite numbers"),
        (", 0, 0, 0]", ", 0, 0, float('nan')]", ":Mine", "nan]"),
        ('print("built")', 'self.action = "rotor"', ":Mine", "Mine.action: unknown action mode 'rotor'"),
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
    assert gains(tmp_path / "mine.toml") == gains(None) | {"kp": (3, 3, 3), "kd": (1, 2, 3)}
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


def test_a_gains_file_with_one_key_flies_as_that_mapping_does(tmp_path):
    (tmp_path / "one.toml").write_text("[gains]\nhorizontal_kp = 9.0\n")
    flights = (
        mjquad.run("figure_eight", "pid", 0, "kane", gains) for gains in (tmp_path / "one.toml", {"horizontal_kp": 9})
    )
    by_file, by_mapping = flights
    assert by_file.gains == by_mapping.gains and by_file.score == by_mapping.score > 0


def test_shipped_weights_go_by_the_vehicles_constants_and_not_by_its_name(tmp_path):
    text = (VEHICLES / "tracker.toml").read_text()
    (tmp_path / "renamed.toml").write_text(text)
    (tmp_path / "tracker.toml").write_text(text.replace("mass = 1.5 ", "mass = 2.0 "))

    def score(gains=None, **overrides):
        return mjquad.run("hover", "ppo", 0, "kane", gains, {"duration": 0.5} | overrides).score

    assert score(vehicle=tmp_path / "renamed.toml") == score()
    for overrides in ({"vehicle": tmp_path / "tracker.toml"}, {"vehicle.mass": 2}, {"payload.mass": 0.1}):
        with pytest.raises(InputError, match="no weights for this task on tracker"):
            score(**overrides)
        assert score("hover", **overrides) > 0


def returning(output, **declared):
    return type("Mine", (), {"__init__": lambda self, info: None, "__call__": lambda self, seen: output} | declared)


@pytest.mark.parametrize(
    ("vehicle", "output"),
    [("tracker", [14.7, 0.3, -0.2, 0]), ("crazyflie", [0.265, 1e-4, 0, 0]), ("tracker", [3.7] * 4)],
)
def test_newtons_from_a_class_that_sets_no_action_are_refused(vehicle, output):
    overrides = {"vehicle": vehicle, "duration": 0.05}
    with pytest.raises(InputError, match=r"sets no action.*action = 'wrench'"):
        mjquad.run("hover", returning(output), overrides=overrides)
    env = mjquad.load("hover", 0, overrides)
    with pytest.raises(InputError, match="sets no action"):
        mjquad.policy(returning(output), env)(env.reset())
    assert mjquad.run("hover", returning(output, action="rotors"), overrides=overrides).status == "ok"


def test_rotor_commands_need_no_action_and_a_crash_says_how_they_were_read():
    assert mjquad.run("hover", returning([1.8, -2.0, 0.4, 1.2]), overrides={"duration": 0.05}).status == "ok"
    assert "Mine sets no action" in mjquad.run("hover", returning([-1] * 4)).reason
