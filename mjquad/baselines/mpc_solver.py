"""Iterative LQR with bounded inputs, on `mpc_model`: Gauss-Newton steps, a box QP at each node, and a line search."""

from collections.abc import Sequence
from typing import Annotated

from mjquad.baselines import mpc_model
from mjquad.baselines.mpc_model import (
    NO_COMMAND,
    RESIDUALS,
    RIGID,
    STATES,
    Aim,
    Model,
    Point,
    Residual,
    Residuals,
    States,
)
from mjquad.compiled.jit import inline, subroutine
from mjquad.compiled.maths import clip
from mjquad.compiled.records import Floats, Record, assign, local, view
from mjquad.compiled.vectors import PerQuadRotor, Vec, resized

NODES = 18
BOTH = STATES + 4  # the state and then the input
_NUDGE = 1e-6  # of the forward differences


class Node(Record):
    point: Point
    command: PerQuadRotor


class Plan(Record):
    nodes: Annotated[Sequence[Node], NODES + 1]


class Stage(Record):
    """What is given for one interval, and the feedback that the last backward pass found for it."""

    h: float
    weight: float  # of its cost
    payload_force: Vec
    aim: Aim
    step: PerQuadRotor
    feedback: Annotated[Floats, 4, STATES]


class Problem(Record):
    model: Model
    weights: Residual
    effort: Annotated[Floats, 4, 4]  # R, on the command's departure from the reference's
    stages: Annotated[Sequence[Stage], NODES + 1]
    plan: Plan
    trial: Plan


class _Quadratic(Record):
    """A cost about the plan, in (δx, δu); its leading block is in δx alone."""

    gradient: Annotated[Floats, BOTH]
    hessian: Annotated[Floats, BOTH, BOTH]


class _Jacobian(Record):
    matrix: Annotated[Floats, STATES, BOTH]


class _Slopes(Record):
    matrix: Annotated[Floats, RESIDUALS, RIGID]


class BoxStep(Record):
    """min ½ dᵀ H d + gᵀ d with low ≤ d ≤ high. Columns of `system`: H, then g, then the cross term with δx."""

    system: Annotated[Floats, 4, 5 + STATES]
    solved: Annotated[Floats, 4, 5 + STATES]
    low: Annotated[Floats, 4]
    high: Annotated[Floats, 4]
    held: Annotated[Floats, 4]  # −1 at its lower bound, +1 at its upper, else 0
    step: Annotated[Floats, 4]


@inline
def advance(problem: Problem, plan: Plan, k: int) -> None:
    """Predicts node k + 1 of `plan` from node k."""
    stage, node = problem.stages[k], plan.nodes[k]
    problem.model.external.payload_force = stage.payload_force
    mpc_model.predict(problem.model, node.point, node.command, stage.h, plan.nodes[k + 1].point)


@subroutine
def cost(problem: Problem, plan: Plan) -> float:
    """Of a plan: half its weighted squared errors and effort."""
    errors, total = local(Residuals), 0.0
    for k in range(NODES + 1):
        stage, node, squares = problem.stages[k], plan.nodes[k], 0.0
        mpc_model.residuals(problem.model, node.point, stage.aim, problem.weights, view(errors, Residual))
        for i in range(RESIDUALS):
            squares += errors.values[i] ** 2
        change = node.command - stage.aim.command if k < NODES else NO_COMMAND
        for i in range(4):
            for j in range(4):
                squares += change[i] * problem.effort[i, j] * change[j]
        total += 0.5 * stage.weight * squares
    return total


@subroutine
def roll_out(problem: Problem, start: Point, share: float) -> float:
    """Flies the plan's feedback and `share` of its step from `start`, into the trial. Returns the cost."""
    assign(problem.trial.nodes[0].point, start)
    for k in range(NODES):
        stage, old, new = problem.stages[k], problem.plan.nodes[k], problem.trial.nodes[k]
        command, was, now, gain = old.command + share * stage.step, view(old, States), view(new, States), stage.feedback
        for i in range(STATES):
            command += (now.values[i] - was.values[i]) * PerQuadRotor(gain[0, i], gain[1, i], gain[2, i], gain[3, i])
        new.command = clip(command, -1.0, 1.0)
        advance(problem, problem.trial, k)
    return cost(problem, problem.trial)


@inline
def _linearise(problem: Problem, k: int, jacobian: Floats) -> None:
    """[A B] by forward differences. Position only carries over, and the lag is linear, so neither needs them."""
    model, stage, node = problem.model, problem.stages[k], problem.plan.nodes[k]
    model.external.payload_force = stage.payload_force
    mean, left = mpc_model.lag_shares(model, stage.h)
    drive, base = node.command + mean * (node.point.acting - node.command), view(problem.plan.nodes[k + 1], States)
    nudged, end = local(States), local(States)
    for row in range(STATES):
        for column in range(BOTH):
            jacobian[row, column] = 1.0 if row == column < 3 else 0.0
    for column in range(3, STATES):
        if _FREE <= column < RIGID and model.plant.payload_mass == 0.0:
            continue
        assign(nudged, node.point)
        nudged.values[column] += _NUDGE
        wrench = mpc_model.drive(model, drive + (view(nudged, Point).acting - node.point.acting))
        mpc_model.coast(model, view(nudged, Point), wrench, stage.h, view(end, Point))
        for row in range(RIGID):
            jacobian[row, column] = (end.values[row] - base.values[row]) / _NUDGE
    for column in range(RIGID, STATES):
        for row in range(RIGID):
            jacobian[row, column + 4] = (1.0 - mean) * jacobian[row, column]
            jacobian[row, column] *= mean
        jacobian[column, column], jacobian[column, column + 4] = left, 1.0 - left


_FREE = Point.fields["swing"].start


@inline
def _stage_cost(problem: Problem, k: int, out: _Quadratic) -> None:
    """Gauss-Newton: Jᵀr and JᵀJ."""
    stage, node = problem.stages[k], problem.plan.nodes[k]
    base, errors, nudged, slopes = local(Residuals), local(Residuals), local(States), local(_Slopes).matrix
    mpc_model.residuals(problem.model, node.point, stage.aim, problem.weights, view(base, Residual))
    for column in range(RIGID):
        assign(nudged, node.point)
        nudged.values[column] += _NUDGE
        mpc_model.residuals(problem.model, view(nudged, Point), stage.aim, problem.weights, view(errors, Residual))
        for row in range(RESIDUALS):
            slopes[row, column] = (errors.values[row] - base.values[row]) / _NUDGE
    for i in range(BOTH):
        out.gradient[i] = 0.0
        for j in range(BOTH):
            out.hessian[i, j] = 0.0
    for row in range(RESIDUALS):
        for i in range(RIGID):
            slope = stage.weight * slopes[row, i]
            if slope != 0.0:
                out.gradient[i] += slope * base.values[row]
                for j in range(RIGID):
                    out.hessian[i, j] += slope * slopes[row, j]
    change = node.command - stage.aim.command
    for i in range(4):
        for j in range(4):
            out.hessian[STATES + i, STATES + j] = stage.weight * problem.effort[i, j]
            out.gradient[STATES + i] += stage.weight * problem.effort[i, j] * change[j]


@inline
def _eliminate(box: BoxStep) -> None:
    """Gauss-Jordan on the system, with each held input's row replaced by its bound. H is positive definite."""
    solved = box.solved
    for i in range(4):
        for j in range(5 + STATES):
            solved[i, j] = (1.0 if i == j else 0.0) if box.held[i] else box.system[i, j]
        if box.held[i]:
            solved[i, 4] = -box.step[i]
    for i in range(4):
        scale = 1.0 / solved[i, i]
        for j in range(5 + STATES):
            solved[i, j] *= scale
        for other in range(4):
            factor = solved[other, i] if other != i else 0.0
            for j in range(5 + STATES):
                solved[other, j] -= factor * solved[i, j]


@subroutine
def solve_box(box: BoxStep) -> None:
    """The primal active-set method from d = 0. It leaves the step, and minus the feedback at the end of `solved`."""
    for i in range(4):
        box.held[i] = box.step[i] = 0.0
    for _ in range(12):
        _eliminate(box)
        reach, blocker = 1.0, -1
        for i in range(4):
            move, goal = -box.solved[i, 4] - box.step[i], clip(-box.solved[i, 4], box.low[i], box.high[i])
            if not box.held[i] and goal != -box.solved[i, 4] and (goal - box.step[i]) / move < reach:
                reach, blocker = (goal - box.step[i]) / move, i
        for i in range(4):
            box.step[i] += reach * (-box.solved[i, 4] - box.step[i])
        if blocker >= 0:
            box.held[blocker] = 1.0 if -box.solved[blocker, 4] > box.high[blocker] else -1.0
            continue
        pull, freed = 1e-12, -1  # the bound that the cost most wants to leave
        for i in range(4):
            slope = box.system[i, 4]
            for j in range(4):
                slope += box.system[i, j] * box.step[j]
            if box.held[i] * slope > pull:
                pull, freed = box.held[i] * slope, i
        if freed < 0:
            return
        box.held[freed] = 0.0


@inline
def _add_future(value: _Quadratic, jacobian: Floats, q: _Quadratic) -> None:
    """Adds Fᵀ v and Fᵀ V F, for F = [A B]."""
    product = local(_Jacobian).matrix
    for i in range(STATES):
        for j in range(BOTH):
            product[i, j] = 0.0
        for inner in range(STATES):
            for j in range(BOTH):
                product[i, j] += value.hessian[i, inner] * jacobian[inner, j]
    for i in range(BOTH):
        for inner in range(STATES):
            entry = jacobian[inner, i]
            if entry != 0.0:
                q.gradient[i] += entry * value.gradient[inner]
                for j in range(BOTH):
                    q.hessian[i, j] += entry * product[inner, j]


@inline
def _minimise(q: _Quadratic, node: Node, stage: Stage, value: _Quadratic) -> None:
    """Finds the stage's step d and feedback K, and the value that they leave."""
    box = local(BoxStep)
    for i in range(4):
        box.low[i], box.high[i] = -1.0 - node.command[i], 1.0 - node.command[i]
        box.system[i, 4] = q.gradient[STATES + i]
        for j in range(4):
            box.system[i, j] = q.hessian[STATES + i, STATES + j]
        for j in range(STATES):
            box.system[i, 5 + j] = q.hessian[STATES + i, j]
    solve_box(box)
    stage.step = resized(box.step, NO_COMMAND)
    # Free inputs are at their optimum and held ones have no feedback, so the terms in Kᵀ cancel.
    assign(value, q)
    for u in range(4):
        for i in range(STATES):
            stage.feedback[u, i] = -box.solved[u, 5 + i]
        for i in range(STATES):
            value.gradient[i] += q.hessian[STATES + u, i] * box.step[u]
            for j in range(STATES):
                value.hessian[i, j] += q.hessian[STATES + u, i] * stage.feedback[u, j]
    for i in range(STATES):  # rounding would otherwise grow in the unsymmetric part
        for j in range(i):
            value.hessian[i, j] = value.hessian[j, i] = 0.5 * (value.hessian[i, j] + value.hessian[j, i])


@subroutine
def improve(problem: Problem, before: float) -> float:
    """One iteration on a plan that costs `before`. Returns its cost after."""
    value, q, jacobian = local(_Quadratic), local(_Quadratic), local(_Jacobian).matrix
    for k in range(NODES, -1, -1):
        _stage_cost(problem, k, q)
        if k == NODES:
            assign(value, q)
        else:
            _linearise(problem, k, jacobian)
            _add_future(value, jacobian, q)
            _minimise(q, problem.plan.nodes[k], problem.stages[k], value)
    share = 1.0
    for _ in range(5):
        after = roll_out(problem, problem.plan.nodes[0].point, share)
        if after <= before:
            assign(problem.plan, problem.trial)
            return after
        share *= 0.4
    return before
