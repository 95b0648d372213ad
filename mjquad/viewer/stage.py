"""The model that is drawn: the scene's shapes on mocap bodies, once for each track, posed from its signals.

It has no physics and no plugin, so a browser can load it, and it shows saved runs and either engine alike.
"""

from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

import mujoco
import numpy as np

from mjquad import files
from mjquad.compiled.records import Floats
from mjquad.physics.mujoco.build import build_model, remove_plugins
from mjquad.sim.run import Run
from mjquad.tasks.spec import Task
from mjquad.viewer.marks import REFERENCE, Mark, Marks, judged_offset
from mjquad.viewer.player import COLOURS, Player

_AZIMUTH, _ELEVATION = 115.0, -17.0
# Settings of the browser's renderer.
_FILAMENT = {
    "ao.enabled": 0.0,  # ambient occlusion is costly, and nothing here is in a corner
    "fallback.head_light_intensity": 85_000.0,  # only the brightest light casts shadows, and that should be the sun
    "fallback.scene_light_intensity": 85_000.0,
    "fallback.environment_light_diffuse_scale": 0.45,
    "cg.exposure": 0.35,
}


class Stage:
    """Shows the tracks of a player, or only those whose indices are in `shown`."""

    def __init__(self, player: Player, shown: Sequence[int] | None = None) -> None:
        self.player, self.shown = player, list(range(len(player.tracks)) if shown is None else shown)
        self.bodies = ["quadrotor", "payload"] if player.task.payload else ["quadrotor"]
        self.model = self._compose(build_model(player.task)).compile()
        self.data = mujoco.MjData(self.model)
        self.extent: float = self.model.stat.extent
        self._marks = Marks(player, self.extent)
        self.pose(self.data)

    @property
    def followed(self) -> int:
        """The index of the track that the camera follows: the chosen one or, once that ends, one still flying."""
        player = self.player
        order = sorted(self.shown, key=lambda index: index != player.followed)
        return next((index for index in order if player.tracks[index].head >= player.step), order[0])

    def pose(self, data: mujoco.MjData) -> None:
        """Writes the step on show into data of this stage's model."""
        for index in self.shown:
            track = self.player.tracks[index]
            signals, row = track.run.signals, self.player.row(track)
            data.mocap_pos[self._mocap(f"quadrotor{index}")] = signals["position"][row]
            data.mocap_quat[self._mocap(f"quadrotor{index}")] = signals["orientation"][row]
            if "payload" in self.bodies:
                data.mocap_pos[self._mocap(f"payload{index}")] = signals["payload_position"][row]
        track = self.player.tracks[self.followed]
        target, focus = self._target_and_focus(track.run, self.player.row(track))
        data.mocap_pos[self._mocap("target")], data.mocap_pos[self._mocap("focus")] = target, focus
        data.time = self.player.time
        mujoco.mj_forward(self.model, data)

    def marks(self) -> list[Mark]:
        """The marks to draw at the current step."""
        return self._marks.at(self.shown, self.followed)

    def aim(self, camera: mujoco.MjvCamera) -> None:
        """Makes `camera` follow the flight, from the standard angle."""
        camera.type, camera.trackbodyid = mujoco.mjtCamera.mjCAMERA_TRACKING, self.model.body("focus").id
        camera.lookat[:] = self.data.body("focus").xpos
        camera.azimuth, camera.elevation = _AZIMUTH, _ELEVATION
        camera.distance = (2.3 if self.player.task.payload else 2.8) * self.extent

    def _target_and_focus(self, run: Run, row: int) -> tuple[Floats, Floats]:
        """The camera leans towards the target, so that an error shows as the vehicle's motion, not the floor's."""
        task, position, target = run.task, run.signals["position"][row], run.signals["target_position"][row].copy()
        if task.reference.tracks == "attitude":
            target[:2] = position[:2]
        lean = target - position
        lean /= np.hypot(1.0, np.linalg.norm(lean) / (0.35 * self.extent))
        drop = 0.4 * task.payload.cable_length if task.payload else 0.0
        return target - judged_offset(task), position + lean - (0.0, 0.0, min(drop, 0.5 * position[2]))

    def _mocap(self, name: str) -> int:
        return self.model.body(name).mocapid[0]

    def _compose(self, scene: mujoco.MjModel) -> mujoco.MjSpec:
        ground = ElementTree.parse(files.DATA / "assets" / "ground.xml").getroot()
        remove_plugins(ground)
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(ground, "unicode"))
        spec.modelname, spec.stat.extent = "mjquad", scene.stat.extent
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
        for name, value in _FILAMENT.items():
            spec.add_numeric(name=f"filament.{name}", data=[value], size=1)
        sun = scene.light("sun")
        spec.worldbody.add_body(name="focus", mocap=True).add_light(
            name="sun", type=sun.type[0], pos=sun.pos, dir=sun.dir, diffuse=sun.diffuse, specular=sun.specular
        )
        _copy_body(spec, scene, "target", "", {})
        _add_pad(spec, self.player.task)
        for index in self.shown:
            colour = COLOURS[index]
            tints = {"blades": (*colour, 0.7), "effector": (*colour, 1.0)}
            for body in self.bodies:
                _copy_body(spec, scene, body, str(index), tints)
        return spec


def _add_pad(spec: mujoco.MjSpec, task: Task) -> None:
    """A disc on the floor where the load is to be set down, or the vehicle to land."""
    if task.delivery:
        (x, y), radius = task.delivery.mark, 0.12 * spec.stat.extent
    elif task.landing:
        (x, y, _), radius = task.path(task.duration).position, 1.5 * task.vehicle.reach
    else:
        return
    disc = mujoco.mjtGeom.mjGEOM_CYLINDER
    spec.worldbody.add_geom(name="pad", type=disc, pos=(x, y, 0), size=(radius, radius / 200, 0), rgba=(*REFERENCE, 1))


def _copy_body(
    spec: mujoco.MjSpec, scene: mujoco.MjModel, name: str, suffix: str, tints: Mapping[str, tuple[float, ...]]
) -> None:
    """`tints` replaces the colours of materials, by their names."""
    body = spec.worldbody.add_body(name=name + suffix, mocap=True)
    for number in np.flatnonzero(scene.geom_bodyid == scene.body(name).id):
        geom = scene.geom(number)
        material = scene.material(geom.matid[0])
        body.add_geom(
            name=geom.name + suffix,
            type=geom.type[0],
            size=geom.size,
            pos=geom.pos,
            quat=geom.quat,
            rgba=tints.get(material.name, material.rgba),
        )
