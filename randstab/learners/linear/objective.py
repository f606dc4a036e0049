"""What every linear model here minimises, over weights w of shape (outputs, columns):

    sum_i weight_i loss(w z_i, goal_i) + sum_kj (l2_j w_kj^2 / 2 + l1_j |w_kj|)

The last column of z is 1, and its weight is the intercept. The compiled parts here serve only the
L1 solver, so a model without that penalty compiles nothing.
"""

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.learners.compiled import compiled, compiled_finite, compiled_inner, compiled_part

SQUARED, LOGISTIC, SOFTMAX = range(3)
"""Goals are the value; 0 or 1; and 0 or 1 for each class."""
_TAYLOR = tuple(1 / np.cumprod(np.arange(1.0, 12))[::-1])


@compiled_finite
def _exp_of_negative(x: float) -> float:
    """Within 1e-14, and vectorised, which the library's is not."""
    x = x if x > -700.0 else -700.0
    power = np.floor(x * 1.4426950408889634 + 0.5)
    rest, series = x - power * 0.6931471805599453, 0.0
    for coefficient in _TAYLOR:
        series = (series + coefficient) * rest
    return (series + 1.0) * np.int64((np.int64(np.int32(power)) + 1023) << 52).view(np.float64)


@compiled_finite
def to_means(loss: int, scores: Array, spare: Array) -> None:
    """Scores (outputs, rows) become what they predict. Less the goal, that is the loss's slope."""
    if loss == LOGISTIC:
        values = scores[0]
        for i in range(len(values)):
            small = _exp_of_negative(-abs(values[i]))
            values[i] = (1.0 if values[i] > 0.0 else small) / (1.0 + small)
    elif loss == SOFTMAX:
        top, mass = spare[0], spare[1]
        for i in range(scores.shape[1]):
            top[i], mass[i] = scores[0, i], 0.0
        for k in range(1, len(scores)):
            values = scores[k]
            for i in range(len(values)):
                top[i] = values[i] if values[i] > top[i] else top[i]
        for k in range(len(scores)):
            values = scores[k]
            for i in range(len(values)):
                values[i] = _exp_of_negative(values[i] - top[i])
                mass[i] += values[i]
        for i in range(scores.shape[1]):
            mass[i] = 1.0 / mass[i]
        for k in range(len(scores)):
            values = scores[k]
            for i in range(len(values)):
                values[i] *= mass[i]


@compiled_inner
def to_slopes(means: Array, goals: Array, weights: Array) -> None:
    for k in range(len(means)):
        values, wanted = means[k], goals[k]
        for i in range(len(values)):
            values[i] = weights[i] * (values[i] - wanted[i])


@compiled_inner
def total_loss(loss: int, means: Array, goals: Array, weights: Array) -> float:
    total = 0.0
    for k in range(len(means)):
        for i in range(len(weights)):
            if loss == SQUARED:
                total += weights[i] * (means[k, i] - goals[k, i]) ** 2 / 2
            elif loss == LOGISTIC or goals[k, i] == 1.0:
                chance = means[k, i] if goals[k, i] == 1.0 else 1.0 - means[k, i]
                total -= weights[i] * np.log(max(chance, 1e-300))
    return total


@compiled
def hessian(
    loss: int, columns: Array, means: Array, weights: Array, l1: Array, l2: Array, used: Rows
) -> Array:
    """In the weights `used`, which are sorted positions in w.ravel(). `columns` is z transposed.

    Adding one number to every class's weight of a column changes no softmax. Without L1 the
    optimum's sum to 0, and a term here keeps Newton steps from straying along that flat direction.
    """
    width, rows = columns.shape
    roots, factors = np.empty(means.shape), np.empty((len(used), rows))
    for k in range(len(means)):
        for i in range(rows):
            p = means[k, i]
            bend = 1.0 if loss == SQUARED else (p * (1.0 - p) if loss == LOGISTIC else p * p)
            roots[k, i] = np.sqrt(weights[i] * bend)
    result = _products(columns, roots, used, factors)
    if loss == SOFTMAX:
        result *= -1.0
        first = 0
        for k in range(len(means)):
            last = first
            while last < len(used) and used[last] // width == k:
                last += 1
            for i in range(rows):
                roots[k, i] = np.sqrt(weights[i] * means[k, i])
            own = _products(columns, roots, used[first:last], factors[first:last])
            for s in range(len(own)):
                for t in range(len(own)):
                    result[first + s, first + t] += own[s, t]
            first = last
    for s in range(len(used)):
        j = used[s] % width
        result[s, s] += l2[j]
        if loss == SOFTMAX and l1[j] == 0.0:
            for t in range(len(used)):
                result[s, t] += 1.0 if used[t] % width == j else 0.0
    return result


@compiled_part
def _products(columns: Array, roots: Array, used: Rows, factors: Array) -> Array:
    for s in range(len(used)):
        factor, root, column = (
            factors[s],
            roots[used[s] // len(columns)],
            columns[used[s] % len(columns)],
        )
        for i in range(len(factor)):
            factor[i] = root[i] * column[i]
    products = np.empty((len(used), len(used)))
    for first in range(0, len(used), 96):  # it is symmetric, so half of the blocks will do
        block = np.dot(factors[first : first + 96], factors[first:].T)
        for s in range(len(block)):
            for t in range(block.shape[1]):
                products[first + s, first + t] = products[first + t, first + s] = block[s, t]
    return products
