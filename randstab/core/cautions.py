"""Warnings with codes, which users can look up in docs/warnings.md and silence."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from enum import StrEnum
from typing import Any, Self

import numpy as np

from randstab.core.checks import check_choice


class Code(StrEnum):
    CONSTANT_MODEL = "constant-model"
    FAILED_FITS = "failed-fits"
    FEW_ROWS = "few-rows"
    FILE_READING = "file-reading"
    GAPS = "gaps"
    LEAK = "leak"
    LOST_CLASS = "lost-class"
    MIXED_SCALES = "mixed-scales"
    NOISE_FLOOR = "noise-floor"
    NOT_CONVERGED = "not-converged"
    OPTIMISTIC = "optimistic"
    POOR_FIT = "poor-fit"
    RANDOM_ROWS = "random-rows"
    SHARED_ROWS = "shared-rows"
    SLOW = "slow"
    STOPPED_EARLY = "stopped-early"
    UNCODED = "uncoded"
    UNSEEN_VALUE = "unseen-value"
    UNUSED_SETTING = "unused-setting"


class Caution(str):
    """A warning's text, with its `code`."""

    code: Code

    def __new__(cls, code: str, text: str) -> Self:
        caution = super().__new__(cls, text)
        caution.code = Code(code)
        return caution

    def __reduce__(self) -> Any:
        return Caution, (self.code, str(self))

    def about(self, what: str) -> "Caution":
        return Caution(self.code, f"[{what}] {self}")

    @property
    def with_code(self) -> str:
        return f"{self} [{self.code}]"


_silenced: ContextVar[frozenset[str]] = ContextVar("silenced", default=frozenset())


def silence(*codes: str) -> AbstractContextManager[None]:
    """Leaves out the warnings with these codes, from results and from Python's warnings.

    Every warning ends with its code in brackets, and each of a result's `warnings` has it as
    `code`. On the command line, set `silence=[code,...]`.

    Parameters
    ----------
    *codes : str
        Such as "few-rows". The manual's page on warnings explains each.

    Returns
    -------
    context manager
        It applies to the answers that are made inside its `with` block.

    Examples
    --------
    >>> parts = rs.SVM(C=0.001), *rs.load("breast_cancer").split()
    >>> [warning.code.value for warning in rs.stability(*parts).warnings]
    ['constant-model']
    >>> with rs.silence("constant-model"):
    ...     rs.stability(*parts).warnings
    ()
    """
    for code in codes:
        check_choice("A warning's code", code, [one.value for one in Code])
    return _silencing(codes)


@contextmanager
def _silencing(codes: Iterable[str]) -> Iterator[None]:
    token = _silenced.set(_silenced.get().union(codes))
    try:
        yield
    finally:
        _silenced.reset(token)


def unsilenced(cautions: Iterable[Caution]) -> tuple[Caution, ...]:
    """Each once."""
    return tuple(dict.fromkeys(one for one in cautions if one.code not in _silenced.get()))


def warn(*cautions: Caution) -> None:
    """As Python's warnings, for what cannot wait for a result, or has none that shows them."""
    for caution in unsilenced(cautions):
        warnings.warn(caution.with_code, stacklevel=3)


def unconverged(converged: Any, where: str) -> list[Caution]:
    """A warning, unless every fit converged."""
    text = f"The solver did not converge {where}. Raise max_iter."
    return [] if np.all(converged) else [Caution(Code.NOT_CONVERGED, text)]
