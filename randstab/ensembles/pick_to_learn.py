"""Pick-to-Learn: any learner, fitted on so few of the rows that their number bounds its risk."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from randstab.adapters.convert import as_algorithm
from randstab.core.algorithm import RandomizedAlgorithm, Refitter, Traits, as_draw, checked_fit
from randstab.core.arrays import Array, Rows, RowSets
from randstab.core.checks import check_integer, check_number, check_share_or_count, share_or_count
from randstab.core.coding import BARELY
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import FitError, ParameterError, TooFewRows
from randstab.core.folds import RowOrder
from randstab.core.model import ConstantModel, Model, ModelList, ModelStack, outputs_of
from randstab.core.randomness import derive_seed
from randstab.core.refit_path import RefitPath, looping
from randstab.core.theory import Picks, Theory


@dataclass(frozen=True, eq=False)
class PickDraw:
    order: RowOrder
    reserved: int
    """How many of the first in that order."""
    seed: int


class PickedModel(Model):
    """`rows` are those that `model` was fitted on: the reserved ones, then the picks in turn."""

    def __init__(self, data: Dataset, model: Model, rows: Rows, picks: Picks) -> None:
        super().__init__(data.coding)
        self.model, self.rows, self.picks = model, rows, picks
        self._inherit_status(model)

    def decision_function(self, X: Any) -> Array:
        return self.model.decision_function(X)


@dataclass(frozen=True)
class PickToLearn(RandomizedAlgorithm):
    """Fit any learner on so few of the rows that their number bounds its risk.

    It fits on `pretrain` random rows. While some other row is wrong, it adds the worst and fits
    again (Paccagnan, Campi and Garatti 2023). The fewer it adds, the lower the bound that
    `rs.error_bounds` gives as "pick_to_learn", which needs no test rows. That bound is for this
    model, and not for the learner fitted on all the rows. On noisy data it picks many rows, and a
    hold-out bound usually says more.

    Parameters
    ----------
    estimator : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`. Put preprocessing inside it, so that it sees only the rows that were
        taken.
    pretrain : int or float, default=0.25
        How many rows or groups to start from: an integer is a count, which may be 0, and a float
        is a share. To try several values, split delta among them.
    tolerance : float, optional
        The residual beyond which a row is wrong. Regression needs it, and the bound is then on the
        share of such rows. Classification ignores it.
    max_picks : int, optional
        After this many picks it stops, and counts the rows that are still wrong against itself. By
        default it goes on until none is wrong.

    Notes
    -----
    The worst row is the one with the least margin, or the largest residual. A group is picked
    whole, and is wrong if any of its rows is. Each pick costs a fit.

    r is an order of the rows, which chooses those to start from and settles ties, and a seed for
    the learner. Removing a row that was never taken changes nothing; removing any other starts the
    picking again.

    The model has `rows`, the positions of the rows that it started from and then of its picks in
    turn, and `model`, the learner's model on those rows.

    Examples
    --------
    >>> data = rs.Synthetic("moons", noise=0.1)(300)
    >>> learner = rs.PickToLearn(rs.SVM(C=10, gamma=2.0), pretrain=100)
    >>> len(learner.fit(data, 0).rows) < 110
    True
    >>> bound = rs.error_bounds(learner, data, methods=["pick_to_learn"])["pick_to_learn"]
    >>> bound.kind, bound.value < 0.1
    ('guarantee', True)
    """

    estimator: Any
    pretrain: int | float = 0.25
    _: KW_ONLY
    tolerance: float | None = None
    max_picks: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "estimator", as_algorithm(self.estimator))
        if self.pretrain != 0 or isinstance(self.pretrain, bool):
            check_share_or_count("pretrain", self.pretrain)
        if self.tolerance is not None:
            check_number("tolerance", self.tolerance, at_least=0)
        if self.max_picks is not None:
            check_integer("max_picks", self.max_picks, at_least=0)

    def tied_to_rows(self, data: Dataset) -> bool:
        return self.estimator.deterministic

    def refit_path(self, data: Dataset) -> RefitPath:
        return RefitPath(False, "a removal of a row that was taken starts the picking again")

    def probabilistic(self) -> RandomizedAlgorithm | None:
        # Another scale of outputs could pick other rows.
        return self if self.estimator.probabilistic() is self.estimator else None

    @property
    def _traits(self) -> Traits:
        return self.estimator._traits

    def draw(self, data: Dataset, seed: int) -> PickDraw:
        total = len(require_dataset("data", data).units)
        reserved = self.pretrain and share_or_count("pretrain", self.pretrain, total)
        if reserved >= total:
            raise TooFewRows(
                f"pretrain={self.pretrain} leaves none of the {total} rows or groups to certify "
                "with. Lower it, or give a share such as 0.25."
            )
        order = RowOrder.random(data, derive_seed(seed, "picks"))
        return PickDraw(order, int(reserved), derive_seed(seed, "r"))

    def fit(self, data: Dataset, r: Any) -> PickedModel:
        r, units = as_draw(self, data, r), require_dataset("data", data).units
        if data.classes is None and self.tolerance is None:
            raise ParameterError(
                "For regression, set tolerance: the residual that counts as wrong."
            )
        ranks = r.order.ranks_of(data)[units.first_rows]
        order = np.argsort(ranks)
        taken, others = order[ranks[order] < r.reserved].tolist(), order[ranks[order] >= r.reserved]
        model: Model = ConstantModel(data.coding, BARELY)
        among, failure = len(others), None
        while True:
            try:
                model, failure = self._fit_on(data, taken, r.seed) if taken else model, None
            except FitError as error:  # it may need more rows; until then the last model stands
                failure = error
            wrong, badness = self._judged(model, data, units.select(others))
            if not wrong.any() or among - len(others) == self.max_picks:
                break
            worst = np.where(wrong, badness, -np.inf).argmax()
            taken, others = [*taken, others[worst]], np.delete(others, worst)
        if failure is not None:
            raise failure
        picks = Picks(
            among - len(others) + int(wrong.sum()),
            among,
            self.tolerance if data.classes is None else None,
        )
        return PickedModel(data, model, units.select(np.array(taken, np.int64)).rows, picks)

    def _fit_on(self, data: Dataset, units: list[int], seed: int) -> Model:
        """Renumbered, so that the fit depends on these rows alone and not on their places."""
        rows = data.take(data.units.select(np.array(units)).rows).renumbered()
        return checked_fit(self.estimator, rows, self.estimator.draw(rows, seed))

    def _judged(self, model: Model, data: Dataset, units: RowSets) -> tuple[Array, Array]:
        """For each unit, whether any of its rows is wrong, and how bad its worst is."""
        if len(units) == 0:
            return np.empty(0, bool), np.empty(0)
        rows = data.take(units.rows)
        outputs = outputs_of(model, rows.X, data.coding)
        if not np.isfinite(outputs).all():
            raise FitError("A fit on the picked rows gave NaN or infinity. Rescale the data.")
        if data.classes is None:
            badness = np.abs(outputs - rows.targets)
            wrong = badness > self.tolerance
        else:
            badness = -data.coding.margins(outputs, rows.targets)
            wrong = data.coding.decide(outputs) != rows.targets
        return units.largest(wrong), units.largest(badness)

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        return _PickRefitter(self, data, as_draw(self, data, r))

    def theory(self, model: Model, data: Dataset) -> Theory:
        if not isinstance(model, PickedModel):
            return Theory(data)
        inner = (
            [self.estimator.theory(model.model, data.take(model.rows))] if len(model.rows) else []
        )
        return Theory.around(data, inner, picks=model.picks)


class _PickRefitter(Refitter):
    """Refits that pick anew only if a removed row was taken. Any other is the full model."""

    def without(self, removals: Any) -> ModelStack:
        full: Any = self.full
        models = []
        for rows in RowSets.of(removals, len(self.data)):
            taken = bool(np.isin(rows, full.rows).any())
            with looping(int(taken)):
                models.append(
                    self.algorithm.fit(self.data.without(rows), self.r) if taken else full
                )
        return ModelList(self.data, models)
