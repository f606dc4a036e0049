"""How the user's labels map to a model's real outputs, and back."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from randstab.core.arrays import Array, Rows
from randstab.core.checks import check_choice
from randstab.core.errors import DataError, listing, suggestion

MOST_GUESSED_CLASSES = 20
"""Whole-number targets with more distinct values than this are taken for regression."""
LARGEST_VALUE = 1e100
"""Solvers and squared losses multiply such values together."""
BARELY = 1e-9
_PLAIN_PAIRS = (
    ("0", "1"),
    ("-1", "1"),
    ("false", "true"),
    ("f", "t"),
    ("no", "yes"),
    ("n", "y"),
    ("negative", "positive"),
    ("neg", "pos"),
    ("-", "+"),
)
"""Text labels that say by themselves which is the event: the second."""


@dataclass(frozen=True, eq=False)
class Coding:
    """Regression (no classes), binary (one signed output) or multiclass (one output a class)."""

    classes: Array | None = None
    """Sorted, unless they came with an order. Of two, the event is last."""
    positive_named: bool = False
    """Whether the user said which is the event, by its name or by the classes' order."""

    @classmethod
    def infer(cls, y: Array, task: str | None = None, classes: Any = None) -> "Coding":
        if task is not None:
            check_choice("task", task, ("classification", "regression"))
        if task == "regression":
            return cls()
        if classes is not None and np.ndim(classes) != 1:
            raise DataError(f"classes must be a list of labels, not {classes!r}.")
        try:
            found = np.unique(y if classes is None else np.asarray(classes))
        except TypeError:
            raise DataError("The labels mix text and numbers. Make them all one type.") from None
        if found.dtype.kind in "iuf":
            few_whole = len(found) <= MOST_GUESSED_CLASSES and (found == np.round(found)).all()
            # Counts or prices in a very small table are few too, but they do not repeat.
            repeated = len(found) <= max(2, 0.75 * len(y))
            if task is None and classes is None and not (few_whole and repeated):
                return cls()
            if len(found) == 1 and found.dtype.kind != "u" and abs(found[0]) == 1:
                found = np.array([-1, 1], found.dtype)
        return cls(found[::-1].copy() if _is_plain_pair(found[::-1]) else found)

    def in_order(self, labels: Iterable[Any]) -> "Coding":
        """With the classes in the order of these labels. Of two, that names the event."""
        if self.classes is None:
            return self
        order = np.argsort(pd.Index(labels).get_indexer(self.classes), kind="stable")
        return Coding(self.classes[order], positive_named=len(order) == 2)

    def with_positive(self, label: Any) -> "Coding":
        """`label` may be spelled as text, as it is on a command line."""
        if self.classes is None:
            raise DataError(
                "positive names a class, but the task is regression. Leave it out, or set task to "
                "classification."
            )
        labels = self.classes.tolist()
        if len(labels) != 2:
            raise DataError(
                f"positive needs two classes, but there are {len(labels)}: {listing(labels)}. "
                "Leave it out, or recode the target as the event and the rest."
            )
        found = [one for one in labels if np.isscalar(label) and one == label] or [
            one for one in labels if str(label).casefold() in _spellings(one)
        ]
        if len(found) != 1:
            raise DataError(
                f"No row has the class {label!r}.{suggestion(label, labels)} Set positive "
                f"(data.positive) to one of: {listing(labels)}."
            )
        return Coding(self.classes if found[0] == labels[1] else self.classes[::-1].copy(), True)

    @property
    def reversed(self) -> bool:
        """Whether the positive class is the one that scikit-learn takes for the negative."""
        return self.classes is not None and self.binary and self.classes[0] > self.classes[-1]

    @property
    def sorted_positions(self) -> Rows:
        """Each class's place among the sorted labels, which is how scikit-learn numbers them."""
        assert self.classes is not None
        return np.argsort(np.argsort(self.classes))

    @property
    def event_known(self) -> bool:
        """Whether there are two classes, and it is plain or was said which is the event."""
        if self.classes is None or self.multiclass:
            return False
        are_codes = self.classes.dtype.kind in "biuf"
        return self.positive_named or are_codes or _is_plain_pair(self.classes)

    def require_event(self, purpose: str) -> None:
        """`purpose` is what depends on the event, as the subject of a sentence."""
        if self.classes is not None and self.binary and not self.event_known:
            options = " or ".join(map(repr, self.classes.tolist()))
            raise DataError(
                f"{purpose} depends on which class is the event, and the labels do not say. Set "
                f"positive (data.positive) to {options}."
            )

    @property
    def task(self) -> str:
        return "regression" if self.classes is None else "classification"

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes is None or len(self.classes) <= 2 else len(self.classes)

    @property
    def binary(self) -> bool:
        return self.classes is not None and not self.multiclass

    @property
    def multiclass(self) -> bool:
        return self.n_outputs > 1

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of a model's output on one row."""
        return (self.n_outputs,) if self.multiclass else ()

    def encode(self, y: Array) -> Array:
        """Targets: the value itself, -1 or +1 for two classes, the class's position for more."""
        if self.classes is None:
            return _as_values(y)
        if y.dtype.kind in "biuf" and self.classes.dtype.kind in "biuf":
            order = np.argsort(self.classes)
            positions = order[np.searchsorted(self.classes[order], y).clip(max=len(order) - 1)]
            positions[self.classes[positions] != y] = -1
        else:
            codes, labels = pd.factorize(y)
            positions = pd.Index(self.classes).get_indexer(labels)[codes]
        if (positions < 0).any():
            raise DataError(
                f"The label {y[positions < 0].tolist()[0]!r} is not among the classes "
                f"({listing(self.classes)}). Spell labels alike everywhere, or list every class "
                "with classes= on the training data."
            )
        if self.multiclass:
            return positions.astype(np.int64)
        return np.where(positions == len(self.classes) - 1, 1.0, -1.0)

    def decide(self, outputs: Array) -> Array:
        """The targets that outputs predict."""
        if self.classes is None:
            return outputs
        return outputs.argmax(-1) if self.multiclass else np.where(outputs > 0, 1.0, -1.0)

    def votes(self, outputs: Array) -> Array:
        """Outputs hardened to -1 and +1. NaN stays, so that a model that diverged still shows."""
        if not self.multiclass:
            return self.decide(outputs) + 0 * outputs
        return 2.0 * (outputs.argmax(-1)[..., None] == np.arange(self.n_outputs)) - 1 + 0 * outputs

    def deciding(self, outputs: Array, targets: Array) -> Array:
        """The outputs, moved just enough to predict `targets` where they do not."""
        wrong = (self.decide(outputs) != targets) & ~np.isnan(self.margins(outputs, targets))
        if not self.multiclass:
            return np.where(wrong, BARELY * targets, outputs)
        raised = wrong[:, None] & (targets[:, None] == np.arange(self.n_outputs))
        top = outputs.max(-1, keepdims=True)
        return np.where(raised, top + BARELY * np.maximum(np.abs(top), 1), outputs)

    def decode(self, outputs: Array) -> Array:
        """The user's labels that outputs predict."""
        if self.classes is None:
            return outputs
        return self.classes[outputs.argmax(-1) if self.multiclass else np.where(outputs > 0, -1, 0)]

    def positions(self, targets: Array) -> Array:
        """Each target's class, counted from 0."""
        return targets if self.multiclass else (targets > 0).astype(np.int64)

    def columns(self, targets: Array) -> Array:
        """(rows, outputs): what each output should be, one class against all the others."""
        if self.multiclass:
            return np.where(targets[:, None] == np.arange(self.n_outputs), 1.0, -1.0)
        return targets[:, None]

    def present(self, targets: Array) -> Array:
        """Which classes a sample holds. For regression, whether it holds any row."""
        if self.classes is None:
            return np.array([len(targets) > 0])
        if self.multiclass:
            return np.bincount(targets, minlength=self.n_outputs) > 0
        return np.array([(targets < 0).any(), (targets > 0).any()])

    def margins(self, outputs: Array, targets: Array) -> Array:
        """y f(x), or the right class's output less the best other's."""
        if not self.multiclass:
            return outputs * targets
        right = targets[:, None] == np.arange(self.n_outputs)
        return (outputs * right).sum(-1) - np.where(right, -np.inf, outputs).max(-1)


def _spellings(label: Any) -> set[str]:
    is_whole = isinstance(label, int | float) and label == int(label)
    return {str(label).casefold(), *([str(int(label)), str(float(label))] if is_whole else [])}


def _is_plain_pair(classes: Array) -> bool:
    is_text = classes.dtype.kind in "OU"
    return is_text and tuple(str(one).strip().casefold() for one in classes) in _PLAIN_PAIRS


def _as_values(y: Array) -> Array:
    try:
        values = y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"Regression needs a numeric target ({error}). Correct it, or set task to "
            "classification."
        ) from None
    if not np.isfinite(values).all():
        row = np.flatnonzero(~np.isfinite(values))[0]
        raise DataError(f"The target is {values[row]} at row {row}. Correct it, or drop the row.")
    if (largest := np.abs(values).max(initial=0)) > LARGEST_VALUE:
        raise DataError(
            f"The target reaches {largest:.3g}, and sums of its squares would overflow. Give it in "
            "a larger unit, or take its logarithm."
        )
    return values


def samples_lacking_a_class(coding: Coding, targets: Array, samples: Iterable[Rows]) -> int:
    """How many of these samples of the rows lack a class that the rows have."""
    whole = coding.present(targets).sum()
    return int(sum(coding.present(targets[rows]).sum() < whole for rows in samples))


def demote_lost_classes(scores: Array, present: Array) -> Array:
    """Give each class that a sample lost a finite score below all the others."""
    if present.all() or not present.any():
        return scores
    lowest = np.where(present, scores, 0.0).min(-1, keepdims=True)
    return np.where(present, scores, lowest - 1.0)
