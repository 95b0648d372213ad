"""An episode's own path as quintic pieces, and its target at any step, on any kind of number."""

from mjquad.compiled.jit import inline, subroutine
from mjquad.compiled.maths import minimum, signed, where
from mjquad.compiled.records import Floats, Record, assign, row_of
from mjquad.compiled.rotations import pointing
from mjquad.compiled.vectors import UP, Pose, Vec
from mjquad.model.vehicle import GRAVITY
from mjquad.tasks.references import Target


class Quintic(Record):
    """Σ cₖ τᵏ, with τ the time since `start`. It lasts until the next piece's start."""

    start: float
    c0: Pose
    c1: Pose
    c2: Pose
    c3: Pose
    c4: Pose
    c5: Pose


class TargetTable(Record):
    """How to read the array of targets, whose rows are each a `Target` or each a `Quintic`."""

    stride: int  # the rows of one episode; 0 if all episodes share one table
    pieces: int  # whether they are quintics
    last_step: int
    dt: float


@inline
def _place(pose: Pose) -> Vec:
    return Vec(pose.x, pose.y, pose.z)


@subroutine
def _evaluate(table: TargetTable, pieces: Floats, first: int, time: float, target: Target) -> None:
    index, count = first, table.stride
    while count > 1:  # a binary search with no branch on the time
        half = count // 2
        index, count = where(row_of(pieces, index + half, Quintic).start <= time, index + half, index), count - half
    it = row_of(pieces, index, Quintic)
    t, c1, c2, c3, c4, c5 = time - it.start, it.c1, it.c2, it.c3, it.c4, it.c5
    pose = it.c0 + t * (c1 + t * (c2 + t * (c3 + t * (c4 + t * c5))))
    rate = c1 + t * (2.0 * c2 + t * (3.0 * c3 + t * (4.0 * c4 + t * 5.0 * c5)))
    target.position, target.velocity, target.yaw_rate = _place(pose), _place(rate), rate.yaw
    target.acceleration = _place(2.0 * c2 + t * (6.0 * c3 + t * (12.0 * c4 + t * 20.0 * c5)))
    target.jerk, target.snap = _place(6.0 * c3 + t * (24.0 * c4 + t * 60.0 * c5)), _place(24.0 * c4 + t * 120.0 * c5)
    target.orientation, target.attitude = pointing(target.acceleration + GRAVITY * UP, pose.yaw), pose.yaw * UP


@inline
def target_at(table: TargetTable, targets: Floats, row: int, step: int, spare: Target) -> Target:
    """Writes the target of the episode in `row` into `spare`, and returns that.

    From pieces, roll and pitch are in the orientation alone: as angles they are slow, and no reward or law reads them.
    """
    step = signed(minimum(step, table.last_step))
    if table.pieces:
        _evaluate(table, targets, row * table.stride, step * table.dt, spare)
    else:
        assign(spare, row_of(targets, row * table.stride + step, Target))
    return spare
