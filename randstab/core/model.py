"""What a fit returns: one model, or a stack of them that predicts in one call."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np

from randstab.core.arrays import Array, Features, Rows, RowSets
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError, RandstabError, describe
from randstab.core.features import as_features, from_tensor, join_rows, take_rows

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Model(ABC):
    """A fitted function. `converged` is false when its solver stopped short of the optimum."""

    converged: bool = True
    lost_class: tuple[int, int] = (0, 0)
    """How many of its members were fitted without some class, and how many members it has."""

    def __init__(self, coding: Coding) -> None:
        self.coding = coding

    def _inherit_status(self, *parts: "Model") -> None:
        self.converged, self.lost_class = all_converged(parts), count_lost_classes(parts)

    @abstractmethod
    def decision_function(self, X: Any) -> Array:
        """Real outputs: (rows,), or (rows, classes) when there are over two classes."""

    def predict(self, X: Any) -> Array:
        """The user's own labels, or the values for regression."""
        return self.coding.decode(self.decision_function(X))


# A user's `fit` may return any object that has a decision_function, and so lack these two.


def all_converged(models: Iterable[Model]) -> bool:
    return all(getattr(model, "converged", True) for model in models)


def count_lost_classes(models: Iterable[Model]) -> tuple[int, int]:
    counts = [getattr(model, "lost_class", (0, 0)) for model in models]
    return sum(lacking for lacking, _ in counts), sum(total for _, total in counts)


class FunctionModel(Model):
    """The model whose real outputs are `function(X)`."""

    def __init__(self, coding: Coding, function: Callable[[Features], Any]) -> None:
        super().__init__(coding)
        self.function = function

    def decision_function(self, X: Any) -> Array:
        return _checked(self.function, as_features(X), self.coding)


class ConstantModel(Model):
    def __init__(self, coding: Coding, output: Array | float) -> None:
        super().__init__(coding)
        self.output = output

    def decision_function(self, X: Any) -> Array:
        return np.full((as_features(X).shape[0], *self.coding.output_shape), self.output)


def trivial_model(coding: Coding, targets: Array, *, probabilities: bool = False) -> Model | None:
    """The constant model for a sample with no row or one class; None for any other."""
    as_shares = probabilities and coding.multiclass
    if len(targets) == 0:
        return ConstantModel(coding, 1 / coding.n_outputs if as_shares else 0.0)
    if coding.classes is None or (targets != targets[0]).any():
        return None
    output = coding.columns(targets[:1])[0].reshape(coding.output_shape)
    return ConstantModel(coding, (output + 1) / 2 if as_shares else output)


def outputs_of(model: Model, X: Features, coding: Coding) -> Array:
    """The outputs of a model that a user may have written, checked for shape."""
    if not hasattr(model, "decision_function"):
        raise FitError(
            f"fit returned a {type(model).__name__}, which has no decision_function. "
            "Return rs.FunctionModel(data.coding, function), or a subclass of rs.Model."
        )
    return _checked(
        model.function if isinstance(model, FunctionModel) else model.decision_function, X, coding
    )


def _checked(function: Callable[[Features], Any], X: Features, coding: Coding) -> Array:
    shape = (X.shape[0], *coding.output_shape)
    if X.shape[0] == 0:
        return np.empty(shape)
    try:
        outputs = np.asarray(from_tensor(function(X)), dtype=np.float64)
    except RandstabError:
        raise
    except Exception as error:
        raise FitError(f"The model failed to predict. {describe(error)}") from error
    if outputs.shape not in (shape, (*shape, 1)):
        raise FitError(
            f"The model gave outputs of shape {outputs.shape} where {shape} is needed: "
            "one real number a row, or one a class when there are over two classes."
        )
    return outputs.reshape(shape)


def _with_released_keyword(method: _Method) -> _Method:
    """Programs may still give the last argument of `paired` and `evaluate` as `lines`."""

    @wraps(method)
    def accepting(*arguments: Any, **keywords: Any) -> Any:
        if "lines" in keywords:
            keywords[list(inspect.signature(method).parameters)[-1]] = keywords.pop("lines")
        return method(*arguments, **keywords)

    return cast(_Method, accepting)


class ModelStack(ABC):
    """Models that share a coding. Subclasses evaluate them all at once."""

    coding: Coding

    def __init_subclass__(cls) -> None:
        for name in {"paired", "evaluate"} & vars(cls).keys():
            setattr(cls, name, _with_released_keyword(vars(cls)[name]))

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def decision_function(self, X: Any) -> Array:
        """(models, rows), with a last axis of classes when there are over two."""

    @abstractmethod
    def paired(self, X: Features, model_of_row: Rows) -> Array:
        """The output of model `model_of_row[j]` on row j of X. `model_of_row` is sorted."""

    @property
    def converged(self) -> Array:
        return np.ones(len(self), bool)

    @_with_released_keyword
    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        """`decision_function(X)` and `paired(own, model_of_row)` together."""
        return self.decision_function(X), self.paired(own, model_of_row)

    def __getitem__(self, index: int) -> Model:
        index = range(len(self))[index]
        model = FunctionModel(self.coding, partial(self._of_model, index))
        model.converged = bool(self.converged[index])
        return model

    def _of_model(self, index: int, X: Features) -> Array:
        return self.paired(X, np.full(X.shape[0], index))

    _of_line = _of_model  # the name that models saved by the first release ask for

    def __iter__(self) -> Iterator[Model]:
        return (self[index] for index in range(len(self)))


class OnePassStack(ModelStack):
    """A stack for which `evaluate` is the cheap way, and the other two are its halves."""

    @abstractmethod
    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]: ...

    def decision_function(self, X: Any) -> Array:
        X = as_features(X)
        return self.evaluate(X, take_rows(X, slice(0)), np.empty(0, np.int64))[0]

    def paired(self, X: Features, model_of_row: Rows) -> Array:
        return self.evaluate(take_rows(X, slice(0)), X, model_of_row)[1]


class ModelList(OnePassStack):
    """The plain stack: a loop over models."""

    def __init__(self, data: Dataset, models: Sequence[Model]) -> None:
        self.coding = data.coding
        self.models = models

    def __len__(self) -> int:
        return len(self.models)

    def __getitem__(self, index: int) -> Model:
        return self.models[index]

    @property
    def converged(self) -> Array:
        return np.array([all_converged([model]) for model in self.models], bool)

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        # One call a model: scikit-learn's input checks often cost more than its predictions.
        shared = X.shape[0]
        outputs = np.empty((len(self), shared, *self.coding.output_shape))
        paired = np.empty((len(model_of_row), *self.coding.output_shape))
        owned = RowSets.from_owners(np.arange(len(model_of_row)), model_of_row, len(self))
        for index, (model, rows) in enumerate(zip(self.models, owned, strict=True)):
            inputs = join_rows([X, take_rows(own, rows)]) if len(rows) else X
            both = outputs_of(model, inputs, self.coding)
            outputs[index], paired[rows] = both[:shared], both[shared:]
        return outputs, paired


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Models part of the way through their training, with each one's vector of weights."""

    models: ModelStack
    weights: Any
