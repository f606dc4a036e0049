"""A question's answer: typed figures, and the one report that every display shows."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from randstab.adapters.nesting import cautions
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.cautions import Caution, unsilenced, warn
from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.refit_path import RefitPath
from randstab.core.result import metrics_frame
from randstab.reporting.result import Result
from randstab.reporting.text import full_text


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Answer(ABC):
    path: RefitPath
    """Give the learner's forecast. It is corrected by the count of what really ran."""
    warnings: tuple[Caution, ...] = ()

    def __post_init__(self) -> None:
        if not self.path.refits:
            object.__setattr__(self, "path", self.path.as_counted())
        object.__setattr__(self, "warnings", unsilenced(self.warnings))

    @abstractmethod
    def report(self) -> Result: ...

    def _result(self, study: str, sentences: Iterable[str], **parts: Any) -> Result:
        """A report with this answer's figures, path and warnings."""
        parts.setdefault("metrics", self.metrics())
        return Result(study, (*sentences, str(self.path)), warnings=self.warnings, **parts)

    def warned(self) -> Self:
        """Gives its warnings as Python's too, for an answer that programs seldom print."""
        warn(*self.warnings)
        return self

    def metrics(self) -> dict[str, Estimate]:
        """The figures by name; by default, the fields that are estimates."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Estimate)}

    def to_frame(self) -> pd.DataFrame:
        return metrics_frame(self.metrics())

    def plot(self, ax: Any = None) -> Any:
        return self.report().plot(ax=ax)

    def to_tensorboard(self, folder: str | os.PathLike[str]) -> None:
        self.report().to_tensorboard(folder)

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def __repr__(self) -> str:
        return full_text(self.report())


def about(algorithm: RandomizedAlgorithm, data: Dataset, *more: Caution) -> dict[str, Any]:
    """An answer's `path` and `warnings`, for one learner on these rows."""
    return {"path": algorithm.refit_path(data), "warnings": (*cautions(algorithm), *more)}


def about_all(answers: Sequence[Answer] | Mapping[str, Answer]) -> dict[str, Any]:
    """The `path` and `warnings` of an answer that is made of others.

    If those have names, a warning says which it is about, unless that is all of them.
    """
    each = list(answers.values() if isinstance(answers, Mapping) else answers)
    warnings = dict.fromkeys(warning for one in each for warning in one.warnings)
    if isinstance(answers, Mapping):
        warnings = dict.fromkeys(_naming(warning, answers) for warning in warnings)
    slowest = next((one.path for one in each if not one.path.fast), each[0].path)
    return {"path": replace(slowest, refits=0), "warnings": tuple(warnings)}


def _naming(warning: Caution, answers: Mapping[str, Answer]) -> Caution:
    names = [name for name, one in answers.items() if warning in one.warnings]
    return warning if len(names) == len(answers) else warning.about("; ".join(names))
