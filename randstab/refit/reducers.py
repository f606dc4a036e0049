"""What to keep from refitted models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from randstab.core.arrays import Array, RowSets
from randstab.core.model import ModelStack
from randstab.refit.records import per_refit, per_refit_and_row, per_row

Record = TypeVar("Record")


@dataclass(frozen=True, eq=False)
class Refits:
    """A chunk of refitted models, on one block of the rows to predict.

    Outputs have a last axis of classes when there are over two.
    """

    models: ModelStack
    rows: slice
    """Where the block lies in the problem's X."""
    outputs: Array
    """(refits, rows)."""
    full: Array
    """(rows,): the outputs of the full model with the same r. Empty if each refit has its own r."""
    held_out: Array
    """Each refit's outputs on the training rows that it held out, end to end."""
    held_out_rows: RowSets
    """Which those are."""


class Reducer(ABC, Generic[Record]):
    """One statistic. `record` is a dataclass whose fields say how its parts merge."""

    record: Any

    @abstractmethod
    def reduce(self, refits: Refits) -> Record: ...


@dataclass(frozen=True, eq=False)
class Totals:
    """The record of a (refits, rows) table that is never built whole."""

    by_row: Array = per_row(np.add)
    """The sum over the refits."""
    by_refit: Array = per_refit(np.add)
    """The weighted sum over the rows."""

    @classmethod
    def of(cls, values: Array, row_weights: Array) -> "Totals":
        return cls(values.sum(0), values @ row_weights)


@dataclass(frozen=True, eq=False)
class HeldOutRecord:
    held_out: Array = per_refit()


class HeldOut(Reducer[HeldOutRecord]):
    """The outputs on the held-out rows, in the design's order."""

    record = HeldOutRecord

    def reduce(self, refits: Refits) -> HeldOutRecord:
        return HeldOutRecord(refits.held_out)


@dataclass(frozen=True, eq=False)
class OutputsRecord:
    outputs: Array = per_refit_and_row()


class Outputs(Reducer[OutputsRecord]):
    """The whole table of outputs, which the memory budget does not limit."""

    record = OutputsRecord

    def reduce(self, refits: Refits) -> OutputsRecord:
        return OutputsRecord(refits.outputs)
