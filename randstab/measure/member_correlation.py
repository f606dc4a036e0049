"""How alike the errors of a bagged model's members are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from randstab.core.arrays import Array
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.mapped import MappedModel, Transform, unchanged
from randstab.core.model import Model
from randstab.ensembles.averaged import AveragedModel
from randstab.measure.uncertainty import Source, Terms, combine

_MOST_ROWS = 2000
_NOTE = "between two members' errors; averaging helps least at 1"


def member_correlation(models: Sequence[Model], test: Dataset) -> Estimate | None:
    """The mean correlation of two members' residuals, or of their mistakes (Breiman 2001).

    `models` holds one for each draw of r. None unless they are bagged, and their errors vary.
    """
    if not all(isinstance(_unwrapped(model)[0], AveragedModel) for model in models):
        return None
    if len(test.units) > _MOST_ROWS:
        test = test.take_units(np.linspace(0, len(test.units) - 1, _MOST_ROWS).astype(int))
    values, influences = [], []
    for model in models:
        (bagged, transforms), X = _unwrapped(model), test.X
        for transform in transforms:
            X = transform(X)
        decided = test.coding.decide(bagged.members.decision_function(X))
        errors = decided - test.targets if test.classes is None else 1.0 * (decided != test.targets)
        if (found := _mean_correlation(errors)) is not None:
            values.append(found[0])
            influences.append(test.unit_means(found[1]))
    if not values:
        return None
    sources = [
        Source.of("r", np.array(values)),
        Source.of_rows("test rows", np.mean(influences, 0), 0),
    ]
    return combine(float(np.mean(values)), sources, Terms(least=-1, most=1, missed_ratio=0), _NOTE)


def _unwrapped(model: Model) -> tuple[Any, list[Transform]]:
    transforms = []
    while isinstance(model, MappedModel) and model.maps.outputs is unchanged:
        transforms.append(model.transform)
        model = model.model
    return model, transforms


def _mean_correlation(errors: Array) -> tuple[float, Array] | None:
    """The mean correlation, and each row's influence on it, which gives its standard error."""
    errors = errors[np.ptp(errors, axis=1) > 0]
    if (members := len(errors)) < 2:
        return None
    scores = (errors - errors.mean(1, keepdims=True)) / errors.std(1, keepdims=True)
    total, pairs = scores.sum(0), members * (members - 1)
    products = (total**2 - (scores**2).sum(0)) / pairs
    with_others = scores @ total / scores.shape[1] - 1
    return float(products.mean()), products - with_others @ scores**2 / pairs
