"""A learner behind imputing, encoding and standardising."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from randstab.adapters.convert import as_algorithm
from randstab.adapters.preprocessor import Preprocessor
from randstab.adapters.transformed import TransformedModel, TransformedRefitter, TransformedStack
from randstab.adapters.wrapper import Wrapper
from randstab.core.algorithm import Job, RandomizedAlgorithm, RefitPath, Refitter, checked_fit
from randstab.core.bound import ESTIMATE, Doubt
from randstab.core.checks import check_flag
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.features import as_features, like, share_found_in
from randstab.core.model import Model, ModelStack
from randstab.core.theory import Theory

ENCODED_ONCE = (
    "Columns were encoded and standardised on the training rows, not anew for each removal."
)
_FITTED = Doubt(
    ESTIMATE, "the preprocessing was fitted on the training rows; set rows aside for it"
)
_KEPT = Doubt(ESTIMATE, "removals kept the preprocessing that the removed row helped to fit")
_SHARED = Doubt(ESTIMATE, "the rows set aside for preprocessing are among these rows")


@dataclass(frozen=True, eq=False)
class Preprocessed(Wrapper):
    """Fill gaps, encode text and standardise the columns before a learner sees them.

    Take it for a table with text or gaps, or whose columns are on different scales, as kernel
    machines and networks need. In a column of numbers or dates, a gap takes the median, and the
    column then gets mean 0 and variance 1. A column of text becomes one 0/1 column for each
    category, a gap being one more; a category that was not seen is all zeros.

    Parameters
    ----------
    estimator : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    refit : bool, default=True
        If true, every refit learns its own transform, which is exact but runs in a loop. If false,
        removals and replacements keep the transform of all the rows, and so the learner's fast
        paths. The removed row has then helped to set the means and scales. Folds and bags learn
        their own transform either way.
    fit_on : Dataset, array or DataFrame, optional
        Rows that were set aside to fix the transform once and for all; `refit` then has no effect.
        That is exact and fast. If they are not among the training or test rows, it also lets the
        guarantees that need no test rows hold.
    impute : bool, default=True
        Whether to fill the gaps in numbers. False leaves them as NaN, for a learner that takes
        them.

    Notes
    -----
    r is the learner's own. `with_params` and `rs.grid` reach the learner's hyperparameters by their
    plain names.

    The model takes rows as the table has them. It has `transform(X)`, which gives the encoded
    columns with the numbers first; `transform.recipe()`, which says how each comes from the table;
    and `model`, the learner's model on those columns.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [30, 50, None, 40], "ward": ["a", "b", "b", "a"]})
    >>> data = rs.Dataset(table, ["well", "ill", "ill", "well"])
    >>> model = rs.Preprocessed(rs.SVM()).fit(data, 0)
    >>> model.transform(table).round(1)
    array([[-1.4,  1. ,  0. ],
           [ 1.4,  0. ,  1. ],
           [ 0. ,  0. ,  1. ],
           [ 0. ,  1. ,  0. ]])
    >>> [rs.Preprocessed(rs.SVM(), refit=refit).refit_path(data).fast for refit in (True, False)]
    [False, True]
    """

    estimator: Any
    refit: bool = True
    fit_on: Any = None
    impute: bool = True

    def __post_init__(self) -> None:
        check_flag("refit", self.refit)
        check_flag("impute", self.impute)
        object.__setattr__(self, "estimator", as_algorithm(self.estimator))
        if self.fit_on is not None:
            rows = self.fit_on.X if isinstance(self.fit_on, Dataset) else self.fit_on
            object.__setattr__(self, "fit_on", as_features(rows, copy=True))
        _ = self._fixed  # now, so that fitting leaves the caller's object as it was

    @cached_property
    def _fixed(self) -> Preprocessor | None:
        return None if self.fit_on is None else Preprocessor(self.fit_on, self.impute)

    @property
    def keeps_transform(self) -> bool:
        return not self.refit or self._fixed is not None

    def prepares_columns(self) -> bool:
        return True

    def _encoded(self, data: Dataset) -> tuple[Preprocessor, Dataset]:
        transform = self._fixed or Preprocessor(require_dataset("data", data).X, self.impute)
        return transform, data.with_features(transform(data.X))

    def tied_to_rows(self, data: Dataset) -> bool:
        return self.estimator.tied_to_rows(self._encoded(data)[1])

    def refit_path(self, data: Dataset) -> RefitPath:
        if self.keeps_transform:
            return self.estimator.refit_path(self._encoded(data)[1])
        remedy = "Set refit=False or fit_on (data.preprocess=once or set_aside)"
        return RefitPath(False, "the preprocessing is fitted anew for each refit", remedy)

    def fit(self, data: Dataset, r: Any) -> Model:
        transform, encoded = self._encoded(data)
        return TransformedModel(data.coding, checked_fit(self.estimator, encoded, r), transform)

    def fit_many(self, data: Dataset, jobs: Sequence[Job]) -> ModelStack:
        if self._fixed is None:
            return super().fit_many(data, jobs)
        transform, encoded = self._encoded(data)
        return TransformedStack(self.estimator.fit_many(encoded, jobs), transform)

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        if not self.keeps_transform:
            return super().refitter(data, r)
        transform, encoded = self._encoded(data)
        return TransformedRefitter(self, data, r, self.estimator.refitter(encoded, r), transform)

    def theory(self, model: Model, data: Dataset) -> Theory:
        if not isinstance(model, TransformedModel):
            return Theory(data)
        inner = self.estimator.theory(model.model, data.with_features(model.transform(data.X)))
        if inner.transform is not None:  # one transform behind another: claim nothing
            return Theory(data, doubts=(_FITTED,), test_doubts=inner.test_doubts)
        learned = self._fixed is None
        own = (_FITTED,) if learned else self._leaks(data)
        leaky = Theory(data, test_doubts=None if learned else self._leaks)
        return replace(
            inner,
            transform=model.transform,
            doubts=inner.doubts + own,
            transform_doubts=own,
            refit_doubts=_KEPT.when(learned and not self.refit),
            test_doubts=Theory.around(data, [inner, leaky]).test_doubts,
        )

    def _leaks(self, data: Dataset) -> tuple[Doubt, ...]:
        X = like(data.X, self.fit_on, "X")
        # A few rows may repeat by chance; most of either side may not.
        shared = max(share_found_in(X, self.fit_on), share_found_in(self.fit_on, X)) > 0.5
        return _SHARED.when(shared)


def preprocessed_once(
    learner: RandomizedAlgorithm, train: Dataset, test: Dataset
) -> tuple[RandomizedAlgorithm, Dataset, Dataset]:
    """The same problem with its columns encoded beforehand, if removals keep the transform.

    Ensembles of the learner can then share the transform, and so the learner's fast paths.
    """
    if not isinstance(learner, Preprocessed) or not learner.keeps_transform:
        return learner, train, test
    transform, encoded = learner._encoded(train)
    return learner.estimator, encoded, test.with_features(transform(test.X))
