"""How often the limits of rs.compare, rs.sample_stability and rs.expected_stability hold.

The truth of the change between samples is measured on independent tables and fresh rows. The other
figures are unbiased by construction, so their truth is their mean over the tables.
"""

from typing import Any

import numpy as np

from experiments.trials.populations import Pair
from randstab.adapters.convert import as_algorithm
from randstab.core.randomness import generator
from randstab.measure.decision_rule import DecisionRule
from randstab.measure.every_row.risks import Sigmoid
from randstab.measure.removals.change_reducers import output_change
from randstab.refit.problem import Problem

_FRESH_ROWS, _INDEPENDENT_TABLES = 2000, 300


def true_changes(pair: Pair, learner: Any, seed: int) -> tuple[float, float]:
    """The mean change in a risk or a value between independent tables, and in the decisions."""
    rng, learner = generator(seed, "truth"), as_algorithm(learner)
    fresh = pair.population(_FRESH_ROWS, rng)
    coding = fresh.coding
    of_risks = None if coding.classes is None else learner.probabilistic()
    tables = (pair.population(pair.rows, rng) for _ in range(_INDEPENDENT_TABLES))
    outputs = np.array(
        [
            Problem.seeded(of_risks or learner, table, fresh.X, number).outputs[0]
            for number, table in enumerate(tables)
        ]
    )
    values = DecisionRule(coding, of_risks and "probabilities").values(outputs)
    if coding.classes is not None and of_risks is None:
        pooled = np.concatenate(outputs[:30]), np.tile(fresh.targets, 30)
        values = Sigmoid.of(coding, *pooled)(outputs)
    decisions = coding.decide(outputs)
    apart = output_change(coding, values[1:], values[:-1])
    return float(apart.mean()), float((decisions[1:] != decisions[:-1]).mean())
