"""A small set of training rows whose removal overturns a conclusion."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.adapters.preprocessor import Preprocessor
from randstab.core.algorithm import Draw, RandomizedAlgorithm, checked_fit
from randstab.core.arrays import Array, Features, Rows
from randstab.core.checks import check_choice, check_integer, check_number
from randstab.core.dataset import Dataset, new_rows_like, require_dataset
from randstab.core.errors import DataError, FitError, ParameterError
from randstab.core.estimate import Estimate
from randstab.core.features import flattened, take_rows
from randstab.core.inputs import from_tensor
from randstab.core.model import Model, ModelList, ModelStack
from randstab.core.result import Table
from randstab.measure.probes import Probes
from randstab.questions.answer import Answer, about
from randstab.questions.question import options_of, question, study
from randstab.refit.designs import Removals, require_removable
from randstab.refit.engine import refit
from randstab.refit.problem import Problem
from randstab.refit.records import per_refit
from randstab.refit.reducers import Reducer, Refits
from randstab.refit.resources import Resources
from randstab.refit.tasks import in_sequence
from randstab.reporting.result import Result

_MOST_ROUNDS, _MOST_PRUNED = 60, 100


@dataclass(frozen=True, eq=False, repr=False)
class FlippingRows(Answer):
    """A real refit without `rows` has overturned the conclusion. A smaller set may exist."""

    rows: Rows | None
    """Positions in the training data, or None if no set was found."""
    ids: Array | None
    """The same as ids, or as the names of groups."""
    before: Any
    after: Any
    """The class, value or coefficient, with all the rows and without those."""
    sentence: str
    _train: Dataset

    def to_frame(self) -> pd.DataFrame:
        rows = self._train.take([] if self.rows is None else self.rows)
        return pd.DataFrame(rows.names_of() | {"label": rows.y, "row": rows.positions})

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=flipping_rows` shows.

            - `findings`: whether a set was `found`; and the class, value or coefficient `before`
              and `after` its removal.
            - `tables`: `flipping_rows`, with the `id`, any `group`, and the `label` of each row.
            - `metrics`: `rows_found`, which is 0 if no set was found.

        Examples
        --------
        >>> train, new = rs.Synthetic("moons")(60).split()
        >>> rs.flipping_rows_study(rs.SVM(), train, new, row=3).findings
        {'found': True, 'before': -1, 'after': 1}
        """
        table = self.to_frame()
        return self._result(
            "flipping_rows",
            [self.sentence],
            metrics={"rows_found": Estimate(float(len(table)), note="0 if no set was found")},
            tables={"flipping_rows": Table("The rows to remove", table, head=20)},
            findings={"found": self.rows is not None, "before": self.before, "after": self.after},
        )


@dataclass(frozen=True, eq=False)
class _LeadsRecord:
    leads: Array = per_refit()


@dataclass(eq=False)
class _Conclusion(Reducer[_LeadsRecord]):
    """A prediction or a sign, which is overturned when its lead over some rival falls to 0."""

    name: str
    outputs_of: Callable[[ModelStack], Array]
    """One for each model."""
    leads_in: Callable[[Array], Array]
    """(models, rivals)."""
    read: Callable[[Array], Any]
    side: Callable[[Array], Any]
    nearness: Array | None = None
    """Of each row, to try first where no single removal helps."""
    record = _LeadsRecord

    def reduce(self, refits: Refits) -> _LeadsRecord:
        return _LeadsRecord(self.leads_in(self.outputs_of(refits.models)))


@question
def flipping_rows(
    algorithm: Any,
    train: Dataset,
    x: Any = None,
    *,
    coefficient: str | None = None,
    threshold: float | None = None,
    max_rows: int | None = None,
    seed: int = 0,
    n_jobs: int = 1,
) -> FlippingRows:
    """Finds a small set of training rows whose removal changes a prediction or a sign.

    Exact single removals propose rows, round by round, and a real refit with the same r confirms
    the set. So a set that is reported always works, but a smaller one may exist, and finding none
    does not show that there is none. The rows are chosen to do the most harm: they show how narrow
    a conclusion is, and are no reason to drop them. If the rows have groups, whole groups go.

    Parameters
    ----------
    x : array, Series, DataFrame or Dataset, optional
        One row, whose prediction is to change. Give this or `coefficient`.
    coefficient : str, optional
        The column of a linear model whose coefficient is to change its sign. For a level of a
        category, against its first, write "site=B". Unnamed columns are "x0", "x1" and so on.
    threshold : float, optional
        The value that the prediction for `x` is to cross. It is needed for regression,
        refused for classes, and not used with `coefficient`.
    max_rows : int, optional
        The most rows or groups to remove. By default half of them.

    Returns
    -------
    FlippingRows
        If no set was found, `rows`, `ids` and `after` are None.

        - `rows`: the positions in `train` of the rows to remove.
        - `ids`: their ids, or the names of their groups.
        - `before`, `after`: the class, value or coefficient, with all the rows and without those.
        - `sentence`: the finding in words.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> data = rs.Dataset([[0], [1], [2], [3], [4]], [0.0, -1.0, -2.0, -3.0, 9.5])
    >>> found = rs.flipping_rows(LinearRegression(), data, coefficient="x0")
    >>> found.rows.tolist(), round(found.before, 1), round(found.after, 1)
    ([4], 1.7, -1.0)
    """
    algorithm = as_algorithm(algorithm)
    resources = Resources(n_jobs)
    require_removable(require_dataset("train", train))
    if (x is None) == (coefficient is None):
        raise ParameterError("Give either x, a row to predict, or the name of a coefficient.")
    most = len(train.units) // 2 if max_rows is None else max_rows
    check_integer("max_rows", most)
    r = algorithm.draw(train, seed)
    with in_sequence():
        model = checked_fit(algorithm, train, r)
        if coefficient is None:
            conclusion = _about_a_row(train, model, x, threshold)
        else:
            conclusion = _about_a_sign(train, model, coefficient)
        search = _Search(algorithm, train, r, conclusion, resources)
    units = search.units(min(most, len(train.units) - 1))
    before, unit = conclusion.read(search.full), train.unit_name
    if units is None:
        text = (
            f"No set of up to {most} {unit}s was found whose removal overturns {conclusion.name}, "
            f"which is {_shown(before)}. One may still exist."
        )
        return FlippingRows(None, None, before, None, text, train, **about(algorithm, train))
    after = conclusion.read(search.without(units))
    text = (
        f"Removing {len(units)} of the {len(train.units)} {unit}s takes {conclusion.name} from "
        f"{_shown(before)} to {_shown(after)}, as a refit confirms. A smaller set may exist."
    )
    rows = np.sort(train.units.select(units).rows)
    ids = train.unit_ids[units]
    return FlippingRows(rows, ids, before, after, text, train, **about(algorithm, train))


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else repr(value)


def _one_row(x: Any, train: Dataset) -> Features:
    if isinstance(x, pd.Series):
        x = pd.DataFrame([x]).infer_objects()
    elif not isinstance(x, Dataset) and np.shape(x := from_tensor(x)) == train.X.shape[1:]:
        x = [x]
    if (X := new_rows_like(x, train, "x")[0]).shape[0] != 1:
        raise DataError(f"x has {X.shape[0]} rows. Give one.")
    return X


def _about_a_row(train: Dataset, model: Model, x: Any, threshold: float | None) -> _Conclusion:
    X, coding = _one_row(x, train), train.coding
    if (threshold is None) != (train.classes is not None):
        raise ParameterError("Give threshold for regression, and only then: the value to cross.")

    def outputs_of(models: ModelStack) -> Array:
        return models.decision_function(X)[:, 0]

    full = outputs_of(ModelList(train, [model]))
    if threshold is not None:
        check_number("threshold", threshold)
        return _signed("the prediction", outputs_of, float(full[0]), threshold)
    (own,) = coding.decide(full)

    def leads_in(outputs: Array) -> Array:
        if not coding.multiclass:
            return own * outputs[:, None]
        return outputs[:, [own]] - np.delete(outputs, own, axis=1)

    encode = Preprocessor.of(flattened(train.X))
    distances = np.linalg.norm(encode(flattened(train.X)) - encode(flattened(X)), axis=1)
    nearness = np.where(train.targets == own, 1 / (1 + distances), 0)
    return _Conclusion(
        "the prediction",
        outputs_of,
        leads_in,
        lambda f: coding.decode(f).tolist()[0],
        coding.decide,
        nearness,
    )


def _about_a_sign(train: Dataset, model: Model, name: str) -> _Conclusion:
    probes = Probes(train)
    terms = {term: number for number, term in enumerate(probes.term_names)}
    for column in np.flatnonzero(np.bincount(probes.column_of_term) == 1):
        terms[probes.names[column]] = int(np.searchsorted(probes.column_of_term, column))
    check_choice("coefficient", str(name), terms)
    if train.coding.multiclass or not probes.is_linear(model):
        raise ParameterError(
            "A coefficient needs a model with one output that is linear in the columns, such as "
            "ridge or logistic regression. Give x instead."
        )

    def outputs_of(models: ModelStack) -> Array:
        return probes.coefficients(models, np.array([terms[str(name)]]))[:, 0, 0]

    if not (full := float(outputs_of(ModelList(train, [model]))[0])):
        raise ParameterError(f"The coefficient of {name} is 0, and so has no sign to change.")
    return _signed(f"the coefficient of {name}", outputs_of, full, 0.0)


def _signed(
    name: str, outputs_of: Callable[[ModelStack], Array], full: float, level: float
) -> _Conclusion:
    """A value must pass the level: a lasso that drops a coefficient has not reversed it."""
    sign = 1 if full > level else -1
    return _Conclusion(
        name,
        outputs_of,
        lambda values: sign * (values[:, None] - level),
        lambda values: float(values[0]),
        lambda values: sign * (values - level) >= 0,
    )


class _Search:
    def __init__(
        self,
        algorithm: RandomizedAlgorithm,
        train: Dataset,
        r: Draw,
        conclusion: _Conclusion,
        resources: Resources,
    ) -> None:
        self.algorithm, self.train, self.r = algorithm, train, r
        self.conclusion, self.resources = conclusion, resources
        self.fast = algorithm.refit_path(train).fast
        self.full = self.without(np.empty(0, np.int64))

    def _rest(self, units: Rows) -> Dataset:
        return self.train.without(self.train.units.select(units).rows)

    def without(self, units: Rows) -> Array:
        """The conclusion's outputs after a real refit without these units."""
        with in_sequence():
            model = checked_fit(self.algorithm, self._rest(units), self.r)
            return self.conclusion.outputs_of(ModelList(self.train, [model]))

    def _overturns(self, outputs: Array) -> bool:
        side = self.conclusion.side
        return bool(np.isfinite(outputs).all() and side(outputs) != side(self.full))

    def units(self, most: int) -> Rows | None:
        removed, outputs = np.empty(0, np.int64), self.full
        for _ in range(_MOST_ROUNDS):
            try:
                proposed = self._proposed(removed, outputs, most - len(removed))
                outputs = self.without(removed := np.concatenate([removed, proposed]))
            except FitError:  # it cannot be fitted on so few rows
                return None
            if self._overturns(outputs):
                return np.sort(self._pruned(removed))
            if len(removed) >= most or len(proposed) == 0:
                break
        return None

    def _proposed(self, removed: Rows, outputs: Array, room: int) -> Rows:
        """Some of the units whose single removals, added up, would soonest close a lead."""
        rest, conclusion = self._rest(removed), self.conclusion
        left = np.delete(np.arange(len(self.train.units)), removed)
        problem = Problem(self.algorithm, rest, rest.no_rows, [self.r])
        after = refit(problem, Removals.of_all(rest), [conclusion], self.resources)[
            conclusion
        ].leads[0]
        leads = conclusion.leads_in(outputs)[0]
        gains = np.where(np.abs(leads - after) > 1e-9 * np.abs(outputs).max(), leads - after, 0)
        totals = -np.sort(-gains.clip(0), axis=0).cumsum(0)
        needed = 1 + (totals < leads).sum(0)
        rival = np.lexsort((leads - totals[-1], needed))[0]
        nearness = np.zeros(len(left))
        if conclusion.nearness is not None:
            nearness = self.train.unit_means(conclusion.nearness)[left]
        order = np.lexsort((-nearness, -gains[:, rival]))
        order = order[
            (gains[order, rival] > 0) | ((gains[order, rival] == 0) & (nearness[order] > 0))
        ]
        # Fast refits can afford to look again after a few. Far from a flip, the steps grow.
        helpful = int(np.count_nonzero(gains[:, rival] > 0))
        count = min(int(needed[rival]), max(helpful, 1 + len(removed) // 2), room)
        return left[order[: max(1, count // 4) if self.fast else count]]

    def _pruned(self, units: Rows) -> Rows:
        """Puts back each that is not needed, the last taken first."""
        for unit in units[::-1][:_MOST_PRUNED]:
            if len(units) > 1 and self._overturns(self.without(fewer := units[units != unit])):
                units = fewer
        return units


@question
def _of_a_new_row(
    algorithm: Any,
    train: Dataset,
    X_new: Any,
    *,
    row: int = 0,
    coefficient: str | None = None,
    **options: Any,
) -> FlippingRows:
    """Finds a small set of training rows whose removal changes a new row's prediction, or a sign.

    Parameters
    ----------
    X_new : array, DataFrame or Dataset
        New rows, with the training columns. It is not used if `coefficient` is given.
    row : int, default=0
        The position in `X_new` of the row whose prediction is to change.
    coefficient : str, optional
        In place of a row, the column of a linear model whose coefficient is to change its sign.
    **options
        `threshold`, `max_rows`, `seed` and `n_jobs`, as in `rs.flipping_rows`.
    """
    options_of(flipping_rows, options)
    if coefficient is not None:
        return flipping_rows(algorithm, train, coefficient=coefficient, **options)
    X, index = new_rows_like(X_new, require_dataset("train", train))
    check_integer("row", row, at_least=0)
    if row >= len(index):
        raise ParameterError(
            f"row={row}, but there are {len(index)} rows to predict. Count from 0."
        )
    found = flipping_rows(algorithm, train, take_rows(X, slice(row, row + 1)), **options)
    return replace(found, sentence=f"For new row {row}, counting from 0: {found.sentence}")


flipping_rows_study = study(_of_a_new_row, "flipping_rows_study")
