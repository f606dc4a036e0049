"""What a fit returns: one model, or a stack of them that predicts in one call."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from randstab.core.arrays import Array, Features, Rows, RowSets
from randstab.core.coding import Coding
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError, RandstabError, describe
from randstab.core.features import as_features, join_rows, take_rows
from randstab.core.inputs import from_tensor


class Model(ABC):
    """A fitted function, as a learner's `fit` returns it.

    A subclass needs only `decision_function`. For a plain function, take `rs.FunctionModel`.

    Parameters
    ----------
    coding : Coding
        How real outputs map to labels: the training data's `coding`.

    Attributes
    ----------
    converged : bool
        False if its solver stopped short of the optimum. Measurements count such fits, and warn.
    lost_class : tuple of int
        For a bagged model, how many of its members were fitted without some class, and how many
        members it has. (0, 0) if it has no bags.

    Examples
    --------
    >>> class Threshold(rs.Model):
    ...     def decision_function(self, X):
    ...         return X[:, 0] - 2.5
    >>> data = rs.Dataset([[1], [2], [3]], ["no", "no", "yes"])
    >>> Threshold(data.coding).predict(data.X).tolist()
    ['no', 'no', 'yes']
    """

    converged: bool = True
    lost_class: tuple[int, int] = (0, 0)

    def __init__(self, coding: Coding) -> None:
        self.coding = coding

    def _inherit_status(self, *parts: "Model") -> None:
        self.converged = all_converged(parts)
        self.lost_class = count_lost_classes(parts)

    @abstractmethod
    def decision_function(self, X: Any) -> Array:
        """The real outputs on these rows.

        For regression an output is the predicted value. For two classes it is above 0 where the
        positive class is predicted, and a probability p is given as 2p - 1. With more classes, the
        largest output wins.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix
            Rows with the training columns, such as `test.X`.

        Returns
        -------
        array
            Of shape (rows,), or (rows, classes) when there are over two classes.

        Examples
        --------
        >>> train, test = rs.load("iris").split()
        >>> model = rs.SVM().fit(train, rs.SVM().draw(train, seed=0))
        >>> model.decision_function(test.X).shape
        (45, 3)
        """

    def predict(self, X: Any) -> Array:
        """The predictions for these rows.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix
            Rows with the training columns, such as `test.X`.

        Returns
        -------
        array of shape (rows,)
            Labels as they were spelled in the training data's `y`, or the values for regression.

        Examples
        --------
        >>> data = rs.Dataset([[1], [2], [8], [9]], ["low", "low", "high", "high"])
        >>> model = rs.SVM().fit(data, rs.SVM().draw(data, seed=0))
        >>> model.predict([[1.5], [8.5]]).tolist()
        ['low', 'high']
        """
        return self.coding.decode(self.decision_function(X))


# A user's `fit` may return any object that has a decision_function, and so lack these two.


def all_converged(models: Iterable[Model]) -> bool:
    return all(getattr(model, "converged", True) for model in models)


def count_lost_classes(models: Iterable[Model]) -> tuple[int, int]:
    counts = [getattr(model, "lost_class", (0, 0)) for model in models]
    return sum(lacking for lacking, _ in counts), sum(total for _, total in counts)


class FunctionModel(Model):
    """The model whose real outputs are `function(X)`.

    It is the shortest way to return a model from the `fit` of your own `rs.RandomizedAlgorithm`.
    If the function raises, or its outputs have the wrong shape, that is an `rs.FitError`.

    Parameters
    ----------
    coding : Coding
        How real outputs map to labels: the training data's `coding`.
    function : callable
        Takes rows of features, and returns their outputs as an array or a tensor: one number a
        row, or one a class when there are over two. See `rs.Model.decision_function`.

    Examples
    --------
    >>> data = rs.Dataset([[1], [2], [3]], ["no", "no", "yes"])
    >>> model = rs.FunctionModel(data.coding, lambda X: X[:, 0] - 2.5)
    >>> model.decision_function(data.X).tolist(), model.predict(data.X).tolist()
    ([-1.5, -0.5, 0.5], ['no', 'no', 'yes'])
    """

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


_NEW_CATEGORY = ". Part of the table lacks that category: set the encoder's handle_unknown."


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
        remedy = _NEW_CATEGORY * ("unknown categories" in str(error))  # scikit-learn's words
        raise FitError(f"The model failed to predict. {describe(error)}{remedy}") from error
    if outputs.shape not in (shape, (*shape, 1)):
        raise FitError(
            f"The model gave outputs of shape {outputs.shape} where {shape} is needed: "
            "one real number a row, or one a class when there are over two classes."
        )
    return outputs.reshape(shape)


class ModelStack(ABC):
    """Many models of one task, which predict in one call.

    A learner's `fit_many` and the methods of `rs.Refitter` return one. `len(stack)` counts the
    models, and indexing or iterating gives each as an `rs.Model`.

    Write a subclass if your models are quicker to evaluate together than in a loop. It sets
    `coding`, and defines `__len__`, `decision_function` and `paired`.

    Attributes
    ----------
    coding : Coding
        How real outputs map to labels: the training data's `coding`.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(40).split()
    >>> stack = rs.SVM().refitter(train, rs.SVM().draw(train, seed=0)).without([0, 1, 2])
    >>> len(stack), stack[0].predict(test.X).shape
    (3, (12,))
    """

    coding: Coding

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def decision_function(self, X: Any) -> Array:
        """The real outputs of every model on every row.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix
            Rows with the training columns.

        Returns
        -------
        array
            Of shape (models, rows), with a last axis of classes when there are over two.

        Examples
        --------
        >>> train, test = rs.load("iris").split()
        >>> stack = rs.SVM().refitter(train, rs.SVM().draw(train, seed=0)).without([0, 1])
        >>> stack.decision_function(test.X).shape
        (2, 45, 3)
        """

    @abstractmethod
    def paired(self, X: Features, model_of_row: Rows) -> Array:
        """Each row's output from one model of its own.

        This is how each refit is evaluated on the rows that it left out, and on no others.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix
            Rows with the training columns.
        model_of_row : array of int, of shape (rows,)
            For each row, the position of its model in the stack. It must be sorted.

        Returns
        -------
        array
            Entry j is the output of model `model_of_row[j]` on row j. There is a last axis of
            classes when there are over two.

        Examples
        --------
        >>> import numpy as np
        >>> data = rs.Synthetic("moons")(40)
        >>> stack = rs.SVM().refitter(data, rs.SVM().draw(data, seed=0)).without([0, 1, 2])
        >>> held_out = stack.paired(data.X[:3], np.arange(3))
        >>> np.allclose(held_out, stack.decision_function(data.X[:3]).diagonal())
        True
        """

    @property
    def converged(self) -> Array:
        """For each model, whether its solver reached the optimum. By default, all true."""
        return np.ones(len(self), bool)

    def evaluate(self, X: Features, own: Features, model_of_row: Rows) -> tuple[Array, Array]:
        """`decision_function` and `paired` together.

        Override it if one pass gives both for less than two calls cost.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix
            The rows on which every model is evaluated.
        own : array, DataFrame or sparse matrix
            The rows that each have one model of their own.
        model_of_row : array of int
            For each row of `own`, the position of its model in the stack. It must be sorted.

        Returns
        -------
        outputs, paired : array
            `decision_function(X)` and `paired(own, model_of_row)`.

        Examples
        --------
        >>> import numpy as np
        >>> train, test = rs.Synthetic("moons")(40).split()
        >>> stack = rs.SVM().refitter(train, rs.SVM().draw(train, seed=0)).without([0, 1, 2])
        >>> outputs, held_out = stack.evaluate(test.X, train.X[:3], np.arange(3))
        >>> outputs.shape, held_out.shape
        ((3, 12), (3,))
        """
        return self.decision_function(X), self.paired(own, model_of_row)

    def __getitem__(self, index: int) -> Model:
        index = range(len(self))[index]
        model = FunctionModel(self.coding, partial(self._of_model, index))
        model.converged = bool(self.converged[index])
        return model

    def _of_model(self, index: int, X: Features) -> Array:
        return self.paired(X, np.full(X.shape[0], index))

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
