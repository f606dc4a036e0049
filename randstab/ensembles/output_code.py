"""Many classes from binary learners, by an error-correcting output code."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from randstab import bounds
from randstab.adapters.wrapper import Wrapper
from randstab.core.algorithm import Refitter, Traits, as_draw
from randstab.core.arrays import Array, Features, Rows, RowSets
from randstab.core.checks import check_choice
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import DataError, ParameterError
from randstab.core.model import Model, ModelStack, outputs_of
from randstab.core.randomness import derive_seed
from randstab.core.theory import Theory
from randstab.ensembles.combined import CombinedModel, CombinedStack
from randstab.learners.class_weights import class_counts


def _hinge(margins: Array) -> Array:
    return np.maximum(1 - margins, 0)


_DECODINGS: dict[str, Any] = {"linear": np.negative, "hinge": _hinge}


@dataclass(frozen=True, eq=False)
class OutputCode(Wrapper):
    """Classify among many classes with binary learners, by an error-correcting output code.

    The code M has a row for each class and a column for each member. Member s learns to tell the
    classes marked +1 in its column from those marked -1, and skips the rows of those marked 0. The
    predicted class is the q with the least::

        sum_s L(M[q, s] f_s(x))

    Take it for a learner that knows only two classes, such as `rs.QuantizedLinear`, or to fit an
    `rs.SVM` to each pair of classes.

    Parameters
    ----------
    estimator : learner
        The binary learner: one of ours, a scikit-learn estimator, a PyTorch module or a function;
        see `rs.as_algorithm`.
    code : {"one_vs_all", "one_vs_one"} or array of shape (classes, members), default="one_vs_all"
        A member for each class, a member for each pair of classes, or your own matrix of -1, 0 and
        +1 with its rows in the order of `data.classes`. The rows must differ, and each column
        needs a -1 and a +1.
    decoding : {"linear", "hinge"}, default="linear"
        The loss L(u): -u, or max(0, 1 - u).

    Notes
    -----
    r is each member's own r. A removal refits only the members that learned from the row, by the
    learner's own path. For kernel machines, `rs.error_bounds` gives "multiclass_loo", a bound on
    the leave-one-out error (ours, after Passerini, Pontil and Frasconi 2004).

    The model has `members`, the binary models in the order of the columns. With over two classes,
    its output for a class is minus half of that class's sum.

    Examples
    --------
    >>> data = rs.load("digits").take(slice(200))
    >>> model = rs.OutputCode(rs.SVM(kernel="linear"), code="one_vs_one").fit(data, 0)
    >>> len(model.members), model.decision_function(data.X).shape
    (45, (200, 10))
    """

    estimator: Any
    code: Any = "one_vs_all"
    decoding: str = "linear"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("decoding", self.decoding, _DECODINGS)
        if isinstance(self.code, str):
            check_choice("code", self.code, ("one_vs_all", "one_vs_one"))
            return
        code = np.array(self.code, dtype=object)
        if code.ndim != 2 or not np.isin(code, (-1, 0, 1)).all():
            raise ParameterError("code must be a matrix of -1, 0 and 1, with a row for each class.")
        code = code.astype(np.float64)
        if len(np.unique(code, axis=0)) < len(code) or (np.ptp(code, axis=0) < 2).any():
            raise ParameterError(
                "The rows of code must differ, and each column needs a -1 and a 1."
            )
        object.__setattr__(self, "code", code)

    def probabilistic(self) -> None:
        return None

    @property
    def _traits(self) -> Traits:
        return replace(super()._traits, output_scale="scores")

    def _inner_data(self, data: Dataset) -> Dataset:
        return self.problems(data)[0][1]

    def matrix(self, data: Dataset) -> Array:
        if require_dataset("data", data).classes is None:
            raise DataError("An output code is for classes. Set task to classification.")
        unit = np.eye(max(2, data.coding.n_outputs))
        if not isinstance(self.code, str):
            if len(self.code) != len(unit):
                raise ParameterError(
                    f"code has {len(self.code)} rows, but there are {len(unit)} classes."
                )
            return self.code
        if self.code == "one_vs_all":
            return 2 * unit - 1
        return np.column_stack([later - earlier for earlier, later in combinations(unit, 2)])

    def problems(self, data: Dataset) -> list[tuple[Rows, Dataset]]:
        """For each machine, its rows and their binary data set."""
        signs = self.matrix(data)[data.coding.positions(data.targets)].T
        return [
            (rows := np.flatnonzero(own), data.take(rows).as_binary(own[rows])) for own in signs
        ]

    def draw(self, data: Dataset, seed: int) -> tuple[Any, ...]:
        # From all the rows, since a replacement may bring a row's key to another machine.
        signs = self.matrix(data)[data.coding.positions(data.targets)].T
        wholes = (data.as_binary(np.where(own > 0, 1.0, -1.0)) for own in signs)
        return tuple(
            self.estimator.draw(whole, derive_seed(seed, "machine", n))
            for n, whole in enumerate(wholes)
        )

    def fit(self, data: Dataset, r: Any) -> Model:
        return self.refitter(data, r).full

    def refitter(self, data: Dataset, r: Any) -> Refitter:
        return _CodeRefitter(self, data, as_draw(self, data, r))

    def theory(self, model: Model, data: Dataset) -> Theory:
        if not isinstance(model, CombinedModel):
            return Theory(data)
        shifts, theories = np.zeros((len(data), len(model.members))), []
        for machine, (member, (rows, binary)) in enumerate(
            zip(model.members, self.problems(data), strict=True)
        ):
            theories.append(self.estimator.theory(member, binary))
            if (fit := theories[-1].kernel) is None:
                return Theory.around(data, theories)
            shifts[rows, machine] = fit.coefficients * fit.diagonal
        outputs = np.array(
            [outputs_of(one, data.X, model.member_coding) for one in model.members]
        ).T
        labels = data.coding.positions(data.targets)
        # A class's only row takes the class with it, so it counts as an error: as a tie, here.
        shifts = np.where(np.bincount(labels)[labels, None] == 1, outputs, shifts)
        bound = bounds.output_code_loo(
            outputs, shifts, self.matrix(data), labels, _DECODINGS[self.decoding]
        )
        return Theory.around(data, theories, multiclass_loo=(bound, fit))


def _decode(code: Array, decoding: str, outputs: Array, X: Features) -> Array:
    loss = _DECODINGS[decoding]
    scores: Any = -sum(
        loss(one[..., None] * column) for one, column in zip(outputs, code.T, strict=True)
    )
    return scores / 2 if len(code) > 2 else (scores[..., 1] - scores[..., 0]) / (2 * code.shape[1])


class _CodeRefitter(Refitter):
    """A removal refits only the machines that learned from the row."""

    algorithm: OutputCode

    def __init__(self, algorithm: OutputCode, data: Dataset, r: Any) -> None:
        super().__init__(algorithm, data, r)
        pairs = zip(algorithm.problems(data), r, strict=True)
        self.machines = [
            (rows, algorithm.estimator.refitter(binary, own)) for (rows, binary), own in pairs
        ]
        self.shares_work = self.machines[0][1].shares_work

    @cached_property
    def full(self) -> CombinedModel:
        coding, members = self.data.coding, [refitter.full for _, refitter in self.machines]
        decode = partial(_decode, self.algorithm.matrix(self.data), self.algorithm.decoding)
        present = coding.present(self.data.targets) if coding.multiclass else None
        return CombinedModel(coding, members, decode, self.machines[0][1].data.coding, present)

    @property
    def chunk_size(self) -> int:
        return min(256, self.machines[0][1].chunk_size)

    def release(self) -> None:
        for _, refitter in self.machines:
            refitter.release()

    def without(self, removals: Any) -> ModelStack:
        removed, data = RowSets.of(removals, len(self.data)), self.data
        parts = []
        for rows, refitter in self.machines:
            refits, places = removed.among(rows)
            parts.append((refitter.without(places) if len(refits) else None, refits))
        present = class_counts(data, removed) > 0 if data.coding.multiclass else None
        return CombinedStack(self.full, len(removed), parts, present)
