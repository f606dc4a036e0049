"""What XGBoost, LightGBM, CatBoost and skorch need that scikit-learn's estimators do not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.estimators.parts import (
    estimators_in,
    is_a,
    is_from,
    reads_documents,
    steps_of,
)
from randstab.core.arrays import Array, Features, Rows
from randstab.core.dataset import Dataset
from randstab.learners.class_order import sorted_targets

_LIGHTGBM_THREADS = ("num_threads", "num_thread", "nthread", "nthreads")


def use_one_thread_quietly(estimator: Any) -> None:
    """Sets one thread, since the refits share out the cores, and turns each library's log off."""
    for part in estimators_in(estimator):
        if is_a(part, "XGBModel", "LGBMModel"):
            given = part.get_params()
            part.set_params(n_jobs=1, **{name: 1 for name in _LIGHTGBM_THREADS if name in given})
            if is_a(part, "LGBMModel") and not {"verbose", "verbosity"} & set(given):
                part.set_params(verbosity=-1)
        elif is_a(part, "CatBoost"):
            part.set_params(thread_count=1, allow_writing_files=False)
            if not {"verbose", "silent", "logging_level", "verbose_eval"} & set(part.get_params()):
                part.set_params(logging_level="Silent")
        elif is_a(part, "NeuralNet"):
            part.verbose = 0


@dataclass(frozen=True)
class InputFormat:
    """The form in which an estimator takes its rows and labels."""

    documents: bool = False
    float32: bool = False
    labels: str = "own"
    """own; present, numbered from 0 among those that a sample has; positions; or floats."""

    @classmethod
    def of(cls, estimator: Any) -> "InputFormat":
        found = estimators_in(estimator, fitted=True)
        if networks := [part for part in found if is_a(part, "NeuralNet")]:
            first = steps_of(getattr(estimator, "estimator", estimator))[0] is networks[0]
            labels = "positions" if is_a(networks[0], "NeuralNetClassifier") else "floats"
            return cls(float32=first, labels=labels)
        numbered = any(is_from(part, "xgboost") for part in found)
        refitted = any(is_from(part, "xgboost") for part in estimators_in(estimator))
        labels = "present" if refitted else "positions" if numbered else "own"
        return cls(reads_documents(estimator), labels=labels)

    def rows(self, X: Features) -> Any:
        if self.documents and X.shape[1] == 1:
            return X.iloc[:, 0] if isinstance(X, pd.DataFrame) else X[:, 0]
        if self.float32 and isinstance(X, pd.DataFrame | np.ndarray):
            values = np.asarray(X)
            return values.astype(np.float32) if values.dtype == np.float64 else X
        return X

    def targets(self, data: Dataset, rows: Rows, classifier: bool) -> tuple[Array, Array | None]:
        """The labels to fit, and the name that they give each class of the data.

        Classes are numbered in the sorted order of their labels, whichever is the event.
        """
        targets, coding = data.targets[rows], data.coding
        if not classifier:
            targets = sorted_targets(coding, targets)
            floats = self.labels == "floats"
            return targets.astype(np.float32)[:, None] if floats else targets, None
        if self.labels == "own":
            return data.y[rows], None
        names = coding.sorted_positions
        if self.labels == "present":
            present = coding.present(targets)
            names = np.where(present, np.searchsorted(np.sort(names[present]), names), -1 - names)
        labels = names[coding.positions(targets)]
        return labels.astype(np.float32) if self.labels == "floats" else labels, names
