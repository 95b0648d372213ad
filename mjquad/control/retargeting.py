"""A preview for a law that is shown another target than the task's, so that it follows that one."""

from mjquad.compiled.jit import subroutine
from mjquad.compiled.records import Floats, assign, view
from mjquad.compiled.rotations import from_euler, pointing
from mjquad.compiled.vectors import UP, Vec, norm
from mjquad.control.nominal import Nominal
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.references import Target
from mjquad.tasks.sensors import Observation

_TOLERANCE = 1e-4  # relative; an observation may have been through float32


@subroutine
def retargeted(nominal: Nominal, seen: Observation, jerk: Vec, snap: Vec, preview: Floats, spare: Floats) -> Floats:
    """The task's `preview` if `seen` shows its first row, and otherwise `spare`, filled to suit what it shows.

    A target that moves as the reference does is taken for the reference, shifted. Any other is carried on from its
    derivatives, up to `jerk` and `snap`. `spare` may be `preview` itself.
    """
    now = view(preview[0], Target)
    shift, push = seen.target_position - now.position, seen.target_acceleration - now.acceleration
    small = _TOLERANCE * (1.0 + norm(now.position) + norm(now.velocity) + norm(now.acceleration))
    turned = abs(seen.target_yaw - now.attitude.z) > _TOLERANCE * (1.0 + abs(now.attitude.z))
    alike = norm(seen.target_velocity - now.velocity) <= small and (norm(shift) <= small or norm(now.velocity) > small)
    tilted = nominal.tracks_attitude and norm(seen.target_attitude - now.attitude) > small
    if alike and norm(shift) + norm(push) <= small and not (turned or tilted):
        return preview
    for index in range(len(spare)):
        target, t = view(spare[index], Target), index * nominal.dt
        assign(target, view(preview[index], Target))
        target.position, target.acceleration = target.position + shift, target.acceleration + push
        if not alike:
            velocity, acceleration = seen.target_velocity, seen.target_acceleration
            target.position = seen.target_position + t * (
                velocity + t * (acceleration / 2 + t * (jerk + t * snap / 4) / 6)
            )
            target.velocity = velocity + t * (acceleration + t * (jerk / 2 + t * snap / 6))
            target.acceleration, target.jerk, target.snap = (
                acceleration + t * (jerk + t * snap / 2),
                jerk + t * snap,
                snap,
            )
        if turned:
            target.attitude, target.yaw_rate = Vec(target.attitude.x, target.attitude.y, seen.target_yaw), 0.0
    first = view(spare[0], Target)
    first.orientation = pointing(first.acceleration + GRAVITY * UP, seen.target_yaw)
    if nominal.tracks_attitude:
        first.orientation = from_euler(seen.target_attitude)
    return spare
