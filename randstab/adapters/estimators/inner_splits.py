"""Keeping a row's copies, and a group, on one side of an estimator's own cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.estimators.parts import estimators_in, is_a, is_pipeline, steps_of
from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.dataset import Dataset
from randstab.core.features import as_features, fingerprints


def _leaves_one_out(part: Any) -> bool:
    return is_a(part, "_BaseRidgeCV") and part.cv is None


def _takes_a_splitter(part: Any) -> bool:
    if _leaves_one_out(part):  # these three work only with its closed form
        return not (part.scoring or part.store_cv_results or getattr(part, "alpha_per_target", 0))
    cv = getattr(part, "__dict__", {}).get("cv", "none")
    return cv is None or isinstance(cv, int) or hasattr(cv, "get_n_splits")


def splitting_parts(estimator: Any) -> list[Any]:
    return [part for part in estimators_in(estimator) if _takes_a_splitter(part)]


def _given_the_very_rows(estimator: Any) -> Iterator[Any]:
    for step in steps_of(estimator):
        yield step
        if hasattr(step, "fit_resample"):
            return


def keep_units_whole(estimator: Any, data: Dataset, classifier: bool) -> None:
    """Each splitter splits the units, and their rows follow. It changes the estimator."""
    if len(data.units) == len(data):
        return
    direct = [id(step) for step in _given_the_very_rows(estimator)]
    unit_of_row = data.to_rows(np.arange(len(data.units)))
    for part in splitting_parts(estimator):
        splitter = part.cv
        if _leaves_one_out(part):
            from sklearn.model_selection import LeaveOneOut

            splitter, part.scoring = LeaveOneOut(), _less_squared_error
        if id(part) in direct:
            part.cv = list(_split_units(splitter, unit_of_row, data.targets, classifier))
        else:
            part.cv = _ByUnit(splitter, _prints(data.X), unit_of_row, classifier)


def _less_squared_error(ridge: Any, X: Any, y: Array) -> float:
    """What RidgeCV and RidgeClassifierCV maximise when they leave one out."""
    if not hasattr(ridge, "decision_function"):
        return -float(np.mean((ridge.predict(X) - y) ** 2))
    scores = ridge.decision_function(X).reshape(len(y), -1)
    signs = np.where(np.asarray(y)[:, None] == ridge.classes_[-scores.shape[1] :], 1, -1)
    return -float(np.mean((scores - signs) ** 2))


def _split_units(cv: Any, names: Array, y: Any, classifier: bool) -> Iterator[tuple[Rows, ...]]:
    from sklearn.model_selection import check_cv

    unit_of_row, distinct = pd.factorize(names)
    order, numbers = np.argsort(unit_of_row, kind="stable"), np.arange(len(distinct))
    units = RowSets.from_owners(order, unit_of_row[order], len(distinct))
    labels = None if y is None else np.asarray(y)[units.first_rows]
    splitter = check_cv(cv, labels, classifier=classifier)
    by_group = {"groups": numbers} if "Group" in type(splitter).__name__ else {}
    for split in splitter.split(numbers[:, None], labels, **by_group):
        yield tuple(units.select(part).rows for part in split)


def _prints(X: Any) -> Array:
    """They survive the changes of form and precision that an estimator's own checks make."""
    X = as_features(X)
    try:
        return fingerprints(X.astype(np.float32))
    except (TypeError, ValueError):
        return fingerprints(X)


@dataclass(frozen=True, eq=False)
class _ByUnit:
    """For a part that is given only some of the rows. It knows them by their values."""

    cv: Any
    prints: Array
    unit_of_row: Rows
    classifier: bool

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Rows, ...]]:
        known, first = np.unique(self.prints, return_index=True)
        places = pd.Index(known).get_indexer(prints := _prints(X))
        # A row that was transformed on its way here still equals its copies.
        names = np.where(places < 0, -1 - pd.factorize(prints)[0], self.unit_of_row[first[places]])
        return _split_units(self.cv, names, y, self.classifier)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        from sklearn.model_selection import check_cv

        return check_cv(self.cv).get_n_splits() if X is None else len(list(self.split(X, y)))


def blind_splits(estimator: Any, groups: bool) -> list[str]:
    """The parts that hold rows out in a way that we cannot steer."""
    found = estimators_in(estimator)
    blind = [part for part in found if _holds_rows_out(part)]
    changes_rows = (
        is_a(part, "BaseBagging") or (is_pipeline(part) and len(steps_of(part)) > 1)
        for part in found
    )
    if groups and any(changes_rows):
        direct = [id(step) for step in _given_the_very_rows(estimator)]
        blind += [part for part in splitting_parts(estimator) if id(part) not in direct]
    return list(dict.fromkeys(type(part).__name__ for part in blind))


def _holds_rows_out(part: Any) -> bool:
    settings = getattr(part, "__dict__", {})
    stops_early = settings.get("early_stopping") is True or (
        is_a(part, "BaseGradientBoosting") and settings["n_iter_no_change"] is not None
    )
    own_split = isinstance(settings.get("cv"), float) or (
        _leaves_one_out(part) and not _takes_a_splitter(part)
    )
    return stops_early or own_split or is_a(part, "EarlyStopping")
