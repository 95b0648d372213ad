"""What is drawn, against the simulated model itself."""

import mujoco
import numpy as np
import pytest

import mjquad
from mjquad.tasks.catalogue import task_names
from mjquad.viewer import marks
from mjquad.viewer.charts import charts
from mjquad.viewer.player import COLOURS, Player
from mjquad.viewer.session import Choice, Session
from mjquad.viewer.stage import Stage
from mjquad.viewer.tracks import Track


def staged(run, seconds, count=1):
    player = Player([Track(run, run.controller)] * count)
    player.seek(seconds)
    return Stage(player)


def test_every_shape_is_where_the_simulation_has_it():
    player = Session(Choice("slung_load", ("pid",))).start()
    player.seek(9.0, wait=True)
    stage, engine = Stage(player), player.tracks[0].flight.simulation.engine
    for number in range(engine.model.ngeom):
        name = engine.model.geom(number).name
        true, drawn = engine.data.geom(name), stage.data.geom(name if name in ("floor", "target") else f"{name}0")
        np.testing.assert_allclose([*drawn.xpos, *drawn.xmat], [*true.xpos, *true.xmat], atol=1e-9, err_msg=name)
    assert stage.model.nplugin == 0  # a browser could not load one


@pytest.mark.parametrize("task", task_names())
def test_eight_flights_of_any_task_fit_in_studio(task):
    run = mjquad.run(task, "pid")
    for seconds in (0.0, 0.6 * run.time[-1]):
        stage = staged(run, seconds, count=len(COLOURS))
        geoms = [mark.write(mujoco.MjvGeom()) for mark in stage.marks()]
        assert len(geoms) <= 1024 and all(np.isfinite(geom.mat).all() for geom in geoms)
        assert all(np.isfinite(chart.top) for chart in charts(stage.player))
    assert len({tuple(stage.model.geom(f"disc1{index}").rgba) for index in range(8)}) == 8


def test_the_arrow_shows_the_gust_on_the_load_while_it_blows():
    run = mjquad.run("slung_load", "pid", overrides={"randomize": False})
    before, (during,), after = ([m for m in staged(run, t).marks() if m.arrow] for t in (39.9, 40.5, 41.1))
    assert not before and not after
    np.testing.assert_array_equal(during.start, run.signals["payload_position"][4050])
    direction = during.end - during.start
    assert direction / np.linalg.norm(direction) == pytest.approx([0.5**0.5, 0.5**0.5, 0.0])
    assert [load.caption for load in marks.loads(run, 4050)] == ["Force on the payload 0.43 N"]


def test_the_reference_keeps_its_corners():
    run = mjquad.run("slung_load", "pid", overrides={"duration": 20})
    path = [mark for mark in staged(run, 0.0).marks() if mark.colour == marks.REFERENCE]
    np.testing.assert_allclose([path[0].start, *(m.end for m in path)], [[0, 0, 2], [0, 0, 10], [6, 6, 10]], atol=1e-3)


def test_a_target_for_the_load_is_drawn_at_the_load():
    stage = staged(mjquad.run("slung_tracking", "pid"), 3.4)
    assert stage.data.body("target").xpos == pytest.approx([6.0, -1.2, 4.0])  # the task's waypoint


def test_a_floor_square_is_a_metre_and_a_small_vehicle_leaves_no_speckles():
    from mjquad.envs.gl import dm_mujoco

    env = mjquad.load("hover", overrides={"vehicle": "crazyflie", "start.position": [0, 0, 0.1], "randomize": False})
    env.reset()
    above = dm_mujoco.MovableCamera(env.physics, 100, 400)
    above.set_pose([0.5, 2.5, 0.0], 0.5 / np.tan(np.pi / 8), 90, -90)  # a metre is 100 pixels
    row = above.render()[50, :, 0]
    assert np.flatnonzero(np.diff(row > row.mean())) == pytest.approx([49, 149, 249, 349], abs=2)
    assert env.physics.render(300, 400, camera_id=0)[:90].min() > 120
