"""One search for each row's nearest neighbours, which serves every refit."""

import numpy as np

from randstab.core.arrays import Array, Rows
from randstab.core.dataset import Dataset
from randstab.learners.compiled import compiled, compiled_finite, compiled_inner


def ballots(data: Dataset) -> Array:
    """(rows, outputs): what each row adds to a vote."""
    values = data.coding.columns(data.targets) * 1.0
    return (values + 1) / 2 if data.coding.multiclass else values


@compiled
def nearest(columns: Array, X: Array, count: int, manhattan: bool) -> tuple[Rows, Array]:
    """The training rows nearest to each of X, in order, and their distances, squared or L1."""
    rows, distances = np.empty((len(X), count), np.int64), np.full((len(X), count), np.inf)
    to_all = np.empty(columns.shape[1])
    for query in range(len(X)):
        distances_to(columns, X[query], manhattan, to_all)
        found, kept, farthest = rows[query], distances[query], np.inf
        for i in range(len(to_all)):
            if to_all[i] < farthest:
                place = min(i, count - 1)
                while place > 0 and kept[place - 1] > to_all[i]:
                    found[place], kept[place] = found[place - 1], kept[place - 1]
                    place -= 1
                found[place], kept[place] = i, to_all[i]
                farthest = kept[count - 1]
    return rows, distances


@compiled_finite
def distances_to(columns: Array, x: Array, manhattan: bool, out: Array) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(0, len(x), 2):
        other, share = min(j + 1, len(x) - 1), 1.0 if j + 1 < len(x) else 0.0
        first, second, a, b = columns[j], columns[other], x[j], x[other]
        if manhattan:
            for i in range(len(out)):
                out[i] += abs(first[i] - a) + share * abs(second[i] - b)
        else:
            for i in range(len(out)):
                out[i] += (first[i] - a) ** 2 + share * (second[i] - b) ** 2


@compiled
def vote_in_all(
    rows: Rows, distances: Array, slack: Array, copies: Array, values: Array, k: int, power: float
) -> tuple[Array, Array]:
    """(queries, refits, outputs) and whether each is in doubt. `copies` is (training rows, refits).

    Most refits keep all of a query's first k + 1 neighbours, and so share one answer.
    """
    refits, outputs = copies.shape[1], values.shape[1]
    votes, doubts = np.empty((len(rows), refits, outputs)), np.zeros((len(rows), refits), np.bool_)
    whole, usual = np.ones((len(copies), 1), copies.dtype), np.empty(outputs)
    touched = np.empty(refits, np.bool_)
    for query in range(len(rows)):
        near, far = rows[query], distances[query]
        in_doubt = _vote(near, far, slack[query], whole, 0, values, k, power, usual)
        for b in range(refits):
            touched[b] = in_doubt
        for place in range(len(near)):
            if place > k and far[place] > far[k] + slack[query]:
                break
            held = copies[near[place]]
            for b in range(refits):
                touched[b] |= held[b] != 1
        own = votes[query]
        if outputs == 1:
            flat = own.reshape(-1)
            for b in range(refits):
                flat[b] = usual[0]
        else:
            for b in range(refits):
                for c in range(outputs):
                    own[b, c] = usual[c]
        for b in range(refits):
            if touched[b]:
                doubts[query, b] = _vote(
                    near, far, slack[query], copies, b, values, k, power, own[b]
                )
    return votes, doubts


@compiled
def vote_in_one(
    refit_of_query: Rows,
    rows: Rows,
    distances: Array,
    slack: Array,
    copies: Array,
    values: Array,
    k: int,
    power: float,
) -> tuple[Array, Array]:
    votes, doubts = np.empty((len(rows), values.shape[1])), np.zeros(len(rows), np.bool_)
    for query, refit in enumerate(refit_of_query):
        doubts[query] = _vote(
            rows[query],
            distances[query],
            slack[query],
            copies,
            refit,
            values,
            k,
            power,
            votes[query],
        )
    return votes, doubts


@compiled_inner
def _vote(
    rows: Rows,
    distances: Array,
    slack: float,
    copies: Array,
    refit: int,
    values: Array,
    k: int,
    power: float,
    out: Array,
) -> bool:
    """The mean of the k nearest values, weighted by distance to the `power`, or of those at 0.

    True if that is in doubt: the list ran out, the slack is infinite, or rows that tie for the last
    place disagree.
    """
    for c in range(len(out)):
        out[c] = 0.0
    wanted, mass, last, spare, at_zero = k, 0.0, 0, 0, False
    while wanted > 0:
        if last == len(rows):
            return True
        held = copies[rows[last], refit]
        taken = min(held, wanted)
        if taken > 0:
            at_zero |= power != 0.0 and distances[last] == 0.0
            if at_zero or power == 0.0:
                weight = float(taken) if power == 0.0 or distances[last] == 0.0 else 0.0
            else:
                weight = taken / (distances[last] if power == -1.0 else np.sqrt(distances[last]))
            for c in range(len(out)):
                out[c] += weight * values[rows[last], c]
            mass += weight
        wanted, spare, last = wanted - taken, held - taken, last + 1
    for c in range(len(out)):
        out[c] /= mass
    if slack == np.inf:
        return True
    edge, contested, disputed = distances[last - 1], spare > 0, False
    if at_zero and edge > slack:
        return False
    for place in range(len(rows)):
        if distances[place] > edge + slack:
            return contested and disputed
        if distances[place] >= edge - slack and copies[rows[place], refit] > 0:
            contested |= place >= last
            for c in range(len(out)):
                disputed |= values[rows[place], c] != values[rows[last - 1], c]
    return len(rows) < len(copies) or (contested and disputed)
