"""A learner that sees only some of the columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import learner_parameter
from randstab.adapters.wrapper import MappingWrapper
from randstab.core.algorithm import as_draw
from randstab.core.arrays import Features, Rows
from randstab.core.checks import as_list, check_share_or_count, share_or_count
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError, listing
from randstab.core.features import like
from randstab.core.mapped import MappedModel, Maps
from randstab.core.model import Model
from randstab.core.randomness import generator
from randstab.core.theory import Theory


@learner_parameter
@dataclass(frozen=True, eq=False)
class FeatureSubset(MappingWrapper):
    """Fit a learner on only some of the columns, given or drawn at random.

    Inside `rs.Bagging`, a random subset gives each member columns of its own. Inside
    `rs.Ensemble`, given subsets let each member see another part of the table.

    Parameters
    ----------
    columns : list of int or str, optional
        The columns to keep: their positions from 0, or their names if the table is a DataFrame.
        By default they are drawn at random.
    max_features : float or int, default=0.5
        How many to draw: a float is a share of the columns, and an integer is a count. It has no
        effect if `columns` is given.

    Notes
    -----
    r is the drawn columns, and the learner's own r. Refits keep those columns, and take the
    learner's own path.

    The model takes rows with all their columns. It has `transform(X)`, which keeps the chosen
    ones, and `model`, the learner's model on those.

    Examples
    --------
    >>> data = rs.load("iris")
    >>> model = rs.FeatureSubset(rs.SVM(), columns=[2, 3]).fit(data, 0)
    >>> model.transform(data.X).shape, model.predict(data.X).shape
    ((150, 2), (150,))

    Each of these members draws two of the four columns:

    >>> len(rs.Bagging(rs.FeatureSubset(rs.SVM(), max_features=2), 5).fit(data, 0).members)
    5
    """

    estimator: Any
    columns: Sequence[Any] | None = None
    max_features: float | int = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_share_or_count("max_features", self.max_features)
        if self.columns is not None:
            object.__setattr__(self, "columns", tuple(as_list("columns", self.columns)))

    @property
    def deterministic(self) -> bool:
        return self.columns is not None and self.estimator.deterministic

    def _inner_data(self, data: Dataset) -> Dataset:
        return self._mapped(data, 0)[1]

    def draw(self, data: Dataset, seed: int) -> tuple[Rows, Any]:
        total = require_dataset("data", data).n_features
        if self.columns is None:
            count = min(total, share_or_count("max_features", self.max_features, total))
            places = np.sort(generator(seed, "columns").permutation(total)[:count])
        else:
            named = isinstance(data.X, pd.DataFrame) and not all(
                isinstance(c, int | np.integer) for c in self.columns
            )
            names = data.X.columns if named else pd.RangeIndex(total)
            if ((places := names.get_indexer(list(self.columns))) < 0).any():
                raise ParameterError(
                    f"There is no column {self.columns[places.argmin()]!r}. There are: "
                    f"{listing(names)}."
                )
        return places, self.estimator.draw(data, seed)

    def _mapped(self, data: Dataset, r: Any) -> tuple[Maps, Dataset, Any]:
        places, own = as_draw(self, data, r)
        narrow = partial(_columns, data.no_rows, places)
        return Maps(data.coding, narrow), data.with_features(narrow(data.X)), own

    def theory(self, model: Model, data: Dataset) -> Theory:
        if not isinstance(model, MappedModel):
            return Theory(data)
        inner = self.estimator.theory(model.model, data.with_features(model.transform(data.X)))
        # Members of an inner ensemble expect the narrowed rows, which the bounds do not have.
        leaks = inner.test_doubts or (lambda rows: ())
        return replace(
            inner,
            bags=None,
            test_doubts=lambda rows: leaks(rows.with_features(model.transform(rows.X))),
        )


def _columns(template: Features, places: Rows, X: Features) -> Features:
    X = like(X, template, "X")
    return X.iloc[:, places] if isinstance(X, pd.DataFrame) else X[:, places]
