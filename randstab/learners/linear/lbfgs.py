"""The steps that SciPy's L-BFGS-B takes without bounds, for many convex problems at once.

A search's choice can turn on where its inner solver stops, so that solver is followed and not
improved on. The line search is that of Moré and Thuente (1994).
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from randstab.core.arrays import Array, Rows

Objective: TypeAlias = Callable[[Array, Rows], tuple[Array, Array]]
"""The values and the gradients of some of the problems, each at its own point."""
_MEMORY, _MOST_TRIALS = 10, 20
_DECREASE, _CURVATURE, _NARROW = 1e-3, 0.9, 0.1
_LEAST_GAIN = 64 * np.finfo(np.float64).eps
_ONLY_ROUNDING = 1e-7
"""With a gradient under this, it hardly matters where a failed line search stops."""


def lbfgs(objective: Objective, start: Array, tol: float, max_iter: int) -> tuple[Array, Array]:
    """Where each problem stops, and whether it is sure to be where SciPy converges."""
    found, sure, live = start.copy(), np.ones(len(start), bool), np.arange(len(start))
    x, (values, gradients) = start, objective(start, live)
    pairs: list[tuple[Array, Array, Array]] = []
    going = np.abs(gradients).max(1) > tol
    for _ in range(max_iter):
        if not going.all():
            live, x, values, gradients = (one[going] for one in (live, x, values, gradients))
            pairs = [(s[going], y[going], bend[going]) for s, y, bend in pairs]
        if len(live) == 0:
            return found, sure
        directions = _directions(gradients, pairs)
        lengths = np.ones(len(x)) if pairs else 1 / np.linalg.norm(directions, axis=1)
        slopes = _dot(gradients, directions)
        lengths, lower, new, searched = _line_search(
            objective, live, x, directions, _Point(np.zeros(len(x)), values, slopes), lengths
        )
        s, y = lengths[:, None] * directions, new - gradients
        found[live] = x = x + s
        largest = np.abs(new).max(1)
        sure[live] = searched | (largest < _ONLY_ROUNDING)
        gained = values - lower > _LEAST_GAIN * np.maximum(values, 1)
        going, values, gradients = searched & gained & (largest > tol), lower, new
        pairs = [*pairs[1 - _MEMORY :], (s, y, _dot(s, y))]
    sure[live] = False
    return found, sure


def _dot(first: Array, second: Array) -> Array:
    return np.einsum("bc,bc->b", first, second)


def _directions(gradients: Array, pairs: list[tuple[Array, Array, Array]]) -> Array:
    directions, shares = -gradients, []
    for s, y, bend in reversed(pairs):
        shares.append(_dot(s, directions) / bend)
        directions -= shares[-1][:, None] * y
    if pairs:
        _, y, bend = pairs[-1]
        directions *= (bend / _dot(y, y))[:, None]
    for s, y, bend in pairs:
        directions += (shares.pop() - _dot(y, directions) / bend)[:, None] * s
    return directions


class _Point(NamedTuple):
    """On each problem's line."""

    length: Array
    value: Array
    slope: Array

    def where(self, condition: Array, other: "_Point") -> "_Point":
        return _Point(*np.where(condition, self, other))

    def tilted(self, by: Array) -> "_Point":
        return _Point(self.length, self.value - self.length * by, self.slope - by)

    def select(self, some: Array) -> "_Point":
        return _Point(*(one[some] for one in self))


def _line_search(
    objective: Objective, live: Rows, x: Array, directions: Array, origin: _Point, lengths: Array
) -> tuple[Array, Array, Array, Array]:
    """The lengths, the values and gradients there, and whether the search ended as it should."""
    values, gradients, ended = np.empty(len(x)), np.empty_like(x), np.zeros(len(x), bool)
    some, best, other = np.arange(len(x)), origin, origin
    bracketed, is_first_stage = np.zeros(len(x), bool), np.ones(len(x), bool)
    widths, least = np.full((2, len(x)), np.inf), np.zeros(len(x))
    for _ in range(_MOST_TRIALS):
        along = directions[some]
        values[some], gradients[some] = objective(x[some] + lengths[some, None] * along, live[some])
        trial = _Point(lengths[some], values[some], _dot(gradients[some], along))
        is_lower = trial.value <= origin.value + _DECREASE * trial.length * origin.slope
        ended[some] = is_lower & (np.abs(trial.slope) <= -_CURVATURE * origin.slope)
        is_narrow = bracketed & (widths[0] <= _NARROW * np.maximum(best.length, other.length))
        if not (on := ~ended[some] & ~is_narrow).any():
            break
        is_first_stage &= ~(is_lower & (trial.slope >= 0))
        tilt = _DECREASE * origin.slope * (is_first_stage & (trial.value <= best.value) & ~is_lower)
        with np.errstate(all="ignore"):
            tilted = best.tilted(tilt), other.tilted(tilt), trial.tilted(tilt)
            length, rose, turned = _next_length(*tilted, bracketed, least)
        other = trial.where(rose, best.where(turned, other))
        best, bracketed = best.where(rose, trial), bracketed | rose | turned
        width = np.where(bracketed, np.abs(other.length - best.length), np.inf)
        length = np.where(
            bracketed & (width >= 0.66 * widths[1]), (best.length + other.length) / 2, length
        )
        least, widths = length + 1.1 * (length - best.length), np.array([width, widths[0]])
        if not (on := on & np.isfinite(length)).any():
            break
        some, bracketed, is_first_stage, least = (
            a[on] for a in (some, bracketed, is_first_stage, least)
        )
        origin, best, other = (point.select(on) for point in (origin, best, other))
        lengths[some], widths = length[on], widths[:, on]
    return lengths, values, gradients, ended


def _next_length(
    best: _Point, other: _Point, trial: _Point, bracketed: Array, least: Array
) -> tuple[Array, Array, Array]:
    """And whether the value rose, or else the slope turned. NaN where the line is not convex."""
    apart, side = trial.length - best.length, np.sign(trial.length - best.length)
    rose, turned = trial.value > best.value, trial.slope * best.slope < 0
    theta = 3 * (best.value - trial.value) / apart + best.slope + trial.slope
    gamma = side * np.sqrt(np.maximum(theta**2 - best.slope * trial.slope, 0))
    share = (gamma - best.slope + theta) / (2 * gamma - best.slope + trial.slope)
    cubic = best.length + share * apart
    secant = trial.length + trial.slope / (best.slope - trial.slope) * apart
    quadratic = (
        best.length + best.slope / ((best.value - trial.value) / apart + best.slope) / 2 * apart
    )

    is_nearer = np.abs(cubic - best.length) < np.abs(quadratic - best.length)
    after_a_rise = np.where(is_nearer, cubic, (cubic + quadratic) / 2)

    def farther(cubic: Array) -> Array:
        return np.abs(cubic - trial.length) > np.abs(secant - trial.length)

    after_a_turn = np.where(farther(cubic), cubic, secant)
    most = trial.length + 4 * apart
    cubic = np.where((share > 1) & (gamma != 0), cubic, np.where(bracketed, other.length, most))
    limit = trial.length + 0.66 * (other.length - trial.length)
    within = np.where(farther(cubic), secant, cubic)
    within = np.where(side > 0, np.minimum(limit, within), np.maximum(limit, within))
    beyond = np.clip(np.where(farther(cubic), cubic, secant), least, most)
    flatter = np.where(
        np.abs(trial.slope) < np.abs(best.slope), np.where(bracketed, within, beyond), np.nan
    )
    return (
        np.where(rose, after_a_rise, np.where(turned, after_a_turn, flatter)),
        rose,
        turned & ~rose,
    )
