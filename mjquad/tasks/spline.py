"""A curve through timed samples that adds as little motion of its own as it can.

The curve is a quintic between nodes, each with a position, a velocity and an acceleration, so all three are continuous.
Densely sampled stretches get their nodes from a least-squares spline, which keeps rounding and noise out of the
derivatives. Every other sample is a node, and is met exactly.
"""

import numpy as np
from scipy import linalg, ndimage
from scipy.interpolate import BSpline, CubicSpline, PPoly

from mjquad.compiled.records import Floats

_DENSE_STEP, _DENSE_SAMPLES = 0.15, 12  # a dense stretch has steps no longer (s), and at least so many samples
_KNOT_SPACING = 0.4  # s, before any refinement
_SHORTEST_SPAN, _JUMP = 0.065, 0.025  # a shorter span (s) is halved only for a larger miss (m)
_TOLERANCES = (5e-5, 0.1)  # the least and the most by which a dense sample may be missed, m
_GLITCH = 1e-3  # the least, where the samples are noisy
_STRAY = 0.1  # how far a piece may leave its chord, in chord lengths
_RUNAWAY = (0.1, 0.5)  # m beyond twice that, between dense samples and in a gap, at which the fit is overruled
_WITHIN = np.linspace(0.1, 0.9, 9)  # where a piece is checked
_SHORTEST_BLEND = 0.4  # s, from the end of a dense stretch onto the chord of a gap
# From (p, h v, h² a) at both ends of a piece of duration h to its coefficients in t / h, lowest power first.
_HERMITE = np.linalg.inv(
    [[np.polynomial.Polynomial.basis(n).deriv(order)(end) for n in range(6)] for end in (0, 1) for order in range(3)]
)


def fit_samples(times: Floats, values: Floats) -> PPoly:
    """The curve through `values` (n, d) at rising `times` (n,), in time linear in n."""
    curve = fitted = _curve(*_nodes(times, values))
    # Bursts of samples can mislead the fit. Where it runs away, each sample is made a corner, until it does not.
    pinned = np.zeros(len(times), bool)
    while (runaway := _ends(_runs_away(curve, times, values)) & ~pinned).any():
        pinned |= runaway
        changed = pinned[:-1] | pinned[1:]
        inside = changed[np.searchsorted(times, fitted.x[:-1], side="right") - 1]
        breaks = np.union1d(np.r_[fitted.x[:-1][~inside], times[-1]], times[_ends(changed)])
        nodes, at = _motion(fitted, breaks), np.searchsorted(breaks, times[pinned])
        nodes[at, 0], nodes[at, 1], nodes[at, 2] = values[pinned], _corner_velocities(times, values)[pinned], 0.0
        curve = _curve(breaks, nodes)
    return curve


def _nodes(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The times (m,) of the nodes, and their positions, velocities and accelerations, (m, 3, d)."""
    nodes = np.zeros((len(times), 3, values.shape[1]))
    nodes[:, 0] = values
    dense, kept = np.zeros(len(times), bool), np.ones(len(times), bool)
    for rows in np.split(np.arange(len(times)), np.flatnonzero(np.diff(times) > _DENSE_STEP) + 1):
        if len(rows) >= _DENSE_SAMPLES:
            spline, kept[rows] = _smooth(times[rows], values[rows])
            nodes[rows], dense[rows] = _motion(spline, times[rows]), True
    times, nodes, dense = times[kept], nodes[kept], dense[kept]
    cubic = CubicSpline(times, nodes[:, 0])
    nodes[~dense, 1], nodes[~dense, 2] = cubic(times[~dense], 1), cubic(times[~dense], 2)

    # A piece with samples inside it follows them. One without has only its chord to go by.
    empty = np.diff(np.flatnonzero(kept)) == 1
    gap = empty & (np.diff(times) > _DENSE_STEP)
    strays = empty & _strays(times, nodes)
    corner = (_ends(strays) & ~dense) | _ends(strays & ~gap)
    nodes[corner, 1], nodes[corner, 2] = _corner_velocities(times, nodes[:, 0])[corner], 0.0
    return _rejoin_chords(times, nodes, gap & _strays(times, nodes), dense)


def _motion(curve: BSpline | PPoly, times: Floats) -> Floats:
    return np.stack([curve(times, order) for order in range(3)], axis=1)


def _curve(times: Floats, nodes: Floats) -> PPoly:
    powers = np.diff(times)[:, None, None] ** np.arange(6)[:, None]
    return PPoly((_pieces(times, nodes) / powers).swapaxes(0, 1)[::-1], times)


def _smooth(times: Floats, values: Floats) -> tuple[BSpline, np.ndarray]:
    """A least-squares quintic spline, and a mask of the samples that are its knots.

    Each span that misses a sample by more than the noise explains is halved. One that is already too short for a
    vehicle to follow is halved only for a jump, so that a glitch of motion capture is not flown.
    """
    tolerance = _tolerance(times, values)
    if np.median(tolerance, axis=0).max() > _TOLERANCES[0]:  # measured or rounded, and not exact
        tolerance, shortest = tolerance.clip(_GLITCH), _SHORTEST_SPAN
    else:
        shortest = _SHORTEST_SPAN / 2
    knot = np.diff(np.floor((times - times[0]) / _KNOT_SPACING + 1e-6), prepend=-1) > 0
    knot[:3], knot[-3:], knot[[0, -1]] = False, False, True  # no more coefficients than samples
    while True:
        spline, knots = _least_squares(times, values, times[knot]), np.flatnonzero(knot)
        error = np.abs(spline(times) - values)
        miss = np.maximum.reduceat((error * (error > tolerance)).max(axis=1), knots[:-1])
        middles = ((knots[:-1] + knots[1:]) // 2).clip(3, len(times) - 4)
        # A span with no sample left to become a knot passes its miss on to its neighbours.
        miss = np.maximum(miss, ndimage.maximum_filter1d(miss * knot[middles], 5))
        knot[middles[miss > _JUMP * (np.diff(times[knots]) < shortest)]] = True
        if knot.sum() == len(knots):
            return spline, knot


def _least_squares(times: Floats, values: Floats, breaks: Floats) -> BSpline:
    """By the banded normal equations, as SciPy's `make_lsq_spline` takes time quadratic in the samples."""
    knots = np.pad(breaks, 5, mode="edge")
    basis = BSpline.design_matrix(times, knots, 5)
    normal = basis.T @ basis
    bands = np.array([np.pad(normal.diagonal(k), (0, k)) for k in range(6)])
    bands[0] += 1e-13  # keeps them definite where times nearly coincide
    return BSpline(knots, values[0] + linalg.solveh_banded(bands, basis.T @ (values - values[0]), lower=True), 5)


def _tolerance(times: Floats, values: Floats) -> Floats:
    """By how much each value may be missed, (n, d): its last decimal, or six standard deviations of its noise."""
    # Sixth divided differences of unit gain remove the motion and leave the noise.
    windows = np.lib.stride_tricks.sliding_window_view(times, 7)
    weights = np.array([1 / np.delete(windows - windows[:, [k]], k, axis=1).prod(axis=1) for k in range(7)])
    weights /= np.linalg.norm(weights, axis=0)
    noise = np.abs(sum(weights[k, :, None] * values[k : k + len(windows)] for k in range(7))) / 0.6745
    nearby = np.column_stack(
        [ndimage.median_filter(column, min(41, len(column)), mode="reflect") for column in noise.T]
    )
    deviation = np.pad(np.maximum(nearby, np.median(noise, axis=0)), ((3, 3), (0, 0)), mode="edge")
    moves = np.diff(values, axis=0)
    decimals = next((n for n in range(1, 5) if np.abs(moves - moves.round(n)).max() < 1e-9), None)
    rounding = 10.0**-decimals if decimals and decimals > 1 else 0.0  # values as round as 0.1 are meant
    return np.maximum(6 * deviation, rounding).clip(*_TOLERANCES)


def _pieces(times: Floats, nodes: Floats) -> Floats:
    """Coefficients in the fraction of each piece's duration, (n − 1, 6, d)."""
    scale = np.diff(times)[:, None, None] ** np.arange(3)[:, None]
    ends = np.concatenate([nodes[:-1] * scale, nodes[1:] * scale], axis=1)
    ends[:, [0, 3]] -= nodes[:-1, :1]  # so that a hold is exactly still
    pieces = _HERMITE @ ends
    pieces[:, 0] = nodes[:-1, 0]
    return pieces


def _off_chords(offsets: Floats, chords: Floats) -> tuple[Floats, Floats]:
    """Each chord's greatest distance from the points at `offsets` (n, k, d) from its start, and its length."""
    lengths, chords = np.linalg.norm(chords, axis=1), chords[:, None]
    along = ((offsets * chords).sum(axis=2) / (lengths[:, None] ** 2 + 1e-300)).clip(0, 1)
    return np.linalg.norm(offsets - along[..., None] * chords, axis=2).max(axis=1), lengths


def _runs_away(curve: PPoly, times: Floats, values: Floats) -> np.ndarray:
    """Whether the curve is far from the chord between each two samples."""
    breaks = np.union1d(times, curve.x)
    row = np.searchsorted(times, breaks[:-1], side="right") - 1
    offsets = curve(breaks[:-1, None] + np.outer(np.diff(breaks), _WITHIN)) - values[row, None]
    distance, lengths = _off_chords(offsets, np.diff(values, axis=0)[row])
    allowed = 2 * _STRAY * lengths + np.where(np.diff(times)[row] > _DENSE_STEP, _RUNAWAY[1], _RUNAWAY[0])
    return np.bincount(row, distance > allowed) > 0


def _strays(times: Floats, nodes: Floats) -> np.ndarray:
    """Whether each piece leaves its chord by more than is allowed."""
    offsets = _WITHIN[:, None] ** np.arange(1, 6) @ _pieces(times, nodes)[:, 1:]
    distance, lengths = _off_chords(offsets, np.diff(nodes[:, 0], axis=0))
    # A smooth turn back overshoots its short chord by up to an eighth of the chords beside it. A hold does not.
    beside = np.minimum(np.r_[0.0, lengths[:-1]], np.r_[lengths[1:], 0.0])
    return distance > _STRAY * np.maximum(lengths, 1.5 * beside - lengths) * (lengths > _TOLERANCES[0]) + 1e-9


def _ends(pieces: np.ndarray) -> np.ndarray:
    """The mask of the nodes at either end of the masked pieces."""
    return np.r_[pieces, False] | np.r_[False, pieces]


def _corner_velocities(times: Floats, positions: Floats) -> Floats:
    """The slower chord's speed times the cosine of the turn, along the bisector, and zero from a right angle up.

    The first and the last position take the speed of the one beside them.
    """
    slopes = np.pad(np.diff(positions, axis=0) / np.diff(times)[:, None], ((1, 1), (0, 0)))
    speeds = np.linalg.norm(slopes, axis=1, keepdims=True)
    directions = slopes / (speeds + 1e-300)
    cosine = (directions[:-1] * directions[1:]).sum(axis=1, keepdims=True).clip(0)
    speed = np.minimum(speeds[:-1], speeds[1:]) * cosine
    speed[[0, -1]] = speed[[1, -2]]
    bisector = directions[:-1] + directions[1:]
    return speed * bisector / (np.linalg.norm(bisector, axis=1, keepdims=True) + 1e-300)


def _rejoin_chords(times: Floats, nodes: Floats, gaps: np.ndarray, dense: np.ndarray) -> tuple[Floats, Floats]:
    """Adds a node on the chord of each of the masked pieces, near each end whose motion dense samples fix."""
    all_times, all_nodes = [times], [nodes]
    for side, sign in ((0, 1.0), (1, -1.0)):
        piece = np.flatnonzero(gaps & dense[side : len(dense) - 1 + side])
        end, duration, chord = nodes[piece + side], np.diff(times)[piece], np.diff(nodes[:, 0], axis=0)[piece]
        slope, allowed = chord / duration[:, None], _STRAY * np.linalg.norm(chord, axis=1)
        # A quintic that sheds a velocity v and an acceleration a in time τ strays by 0.2 v τ and by 0.02 a τ².
        velocity, acceleration = np.linalg.norm([end[:, 1] - slope, end[:, 2]], axis=2) + 1e-12
        blend = np.minimum(allowed / (0.2 * velocity), np.sqrt(allowed / (0.02 * acceleration)))
        blend = sign * np.minimum(np.maximum(blend, _SHORTEST_BLEND), 0.45 * duration)
        all_times.append(times[piece + side] + blend)
        all_nodes.append(np.stack([end[:, 0] + blend[:, None] * slope, slope, 0 * slope], axis=1))
    order = np.argsort(np.concatenate(all_times))
    return np.concatenate(all_times)[order], np.concatenate(all_nodes)[order]
