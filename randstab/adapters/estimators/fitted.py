"""A fitted estimator as a model."""

from contextlib import nullcontext
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.estimators import decisions
from randstab.adapters.estimators.libraries import InputFormat
from randstab.adapters.estimators.rounds import after
from randstab.adapters.seeding import global_seed
from randstab.core.arrays import Array, Features
from randstab.core.coding import Coding, demote_lost_classes
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError, listing
from randstab.core.features import like
from randstab.core.model import FunctionModel
from randstab.core.rounds import rounds_wanted
from randstab.learners.class_order import from_sorted, ties_as_sorted, ties_to_first_label

_LOST_PROBABILITY = -1e-12
_AS_GIVEN = InputFormat()


class EstimatorModel(FunctionModel):
    """A fitted estimator. `labels` names the classes as it was given them, and `seed` sets the
    global generators while it predicts.
    """

    def __init__(
        self,
        data: Dataset,
        estimator: Any,
        *,
        probabilities: bool = False,
        labels: Array | None = None,
        seed: int | None = None,
        input_format: InputFormat = _AS_GIVEN,
    ) -> None:
        self.coding = data.coding
        self.estimator = estimator
        self._probabilities = probabilities
        self._labels: Any = data.classes if labels is None else labels
        self._template = data.no_rows
        self._seed = seed
        self._format = input_format
        if data.coding.multiclass:
            decisions.score_each_class(estimator)

    def function(self, X: Features) -> Array:
        model = self
        if (rounds := rounds_wanted()) is not None:
            model = copy(self)
            model.estimator = after(self.estimator, rounds)
        with nullcontext() if self._seed is None else global_seed(self._seed):
            return model._outputs(like(X, self._template, "X"))

    def _outputs(self, X: Features) -> Array:
        estimator, coding = self.estimator, self.coding

        def rows() -> Any:
            return self._format.rows(X.copy())  # a step may work in place

        def predicted() -> Array:
            places = pd.Index(self._labels).get_indexer(np.ravel(estimator.predict(rows())))
            return np.where(places < 0, np.nan, places if coding.multiclass else 2 * places - 1)

        if coding.classes is None:
            return estimator.predict(rows())
        if not hasattr(estimator, "classes_"):
            return from_sorted(coding, np.asarray(estimator.predict(rows())))
        if (scores := self._scores(rows())) is None:
            return coding.columns(Coding(self._labels).encode(np.ravel(estimator.predict(rows()))))
        if not coding.multiclass and self._scores_the_other_class():
            scores = ties_to_first_label(-scores, coding)
        elif coding.multiclass:
            scores = ties_as_sorted(coding, scores)
        if self._probabilities or decisions.decides_by_its_scores(estimator):
            return scores
        if np.isnan(targets := predicted()).any():
            raise FitError("The estimator predicts a label that is no class. Make it choose one.")
        return coding.deciding(scores, targets)

    def _scores_the_other_class(self) -> bool:
        """Whether, of two classes, the one that its scores are for is not the event."""
        scored = self.estimator.classes_[-1]
        return scored != self._labels[-1] if self.coding.reversed else scored == self._labels[0]

    def _scores(self, X: Any) -> Array | None:
        estimator, coding = self.estimator, self.coding
        may_shift = not (self._probabilities or coding.multiclass)
        if may_shift and (centred := decisions.centred_scores(estimator, X)) is not None:
            return centred
        if not self._probabilities and hasattr(estimator, "decision_function"):
            scores = np.asarray(estimator.decision_function(X), float)
            if not coding.multiclass:
                return scores[:, -1] - scores[:, 0] if scores.shape[1:] == (2,) else scores.ravel()
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
            return widened_scores(scores, self._places(scores), coding.n_outputs)
        if not hasattr(estimator, "predict_proba"):
            return None
        chances = np.asarray(estimator.predict_proba(X), float)
        if not coding.multiclass:
            return chances[:, 1] - chances[:, 0]
        return widened_chances(chances, self._places(chances), coding.n_outputs)

    def _places(self, scores: Array) -> Array:
        """Of the classes that the estimator was fitted on, among all."""
        if self._format.labels == "positions":  # a network scores even those that it never saw
            places = np.argsort(self._labels)
        else:
            places = pd.Index(self._labels).get_indexer(self.estimator.classes_)
        if (places < 0).any():
            raise FitError(
                f"The estimator knows the classes {listing(self.estimator.classes_)}, and the data "
                "lacks some. List them all with classes= on the training data."
            )
        if scores.shape[1] != len(places):
            raise FitError(
                f"The estimator gives {scores.shape[1]} scores for {len(places)} classes. It must "
                "score each class."
            )
        return places


def widened_chances(chances: Array, places: Array, classes: int) -> Array:
    """With a column for every class. Those that the sample lacked score below the others."""
    widened = np.full((*chances.shape[:-1], classes), _LOST_PROBABILITY)
    widened[..., places] = chances
    return widened


def widened_scores(scores: Array, places: Array, classes: int) -> Array:
    present = np.isin(np.arange(classes), places)
    return demote_lost_classes(widened_chances(scores, places, classes), present)
