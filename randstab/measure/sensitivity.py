"""How far the outputs move, with r fixed, when the features or a hyperparameter are nudged."""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.adapters.nesting import HasSteps, innermost
from randstab.core.algorithm import RandomizedAlgorithm, checked_fit
from randstab.core.arrays import Array, Features
from randstab.core.checks import as_list, check_choice, check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.randomness import generator
from randstab.measure.removals.change_reducers import output_change
from randstab.measure.uncertainty import MarginalMeans, Terms
from randstab.refit.problem import finite_outputs, seed_of_draw
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task, run

_OF_FEATURES = ("train_features", "test_features")
PERTURBATIONS = (*_OF_FEATURES, "gamma", "regularization")
SIZES = (0.01, 0.1, 0.3)


def sensitivity(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    perturbations: Sequence[str] | None = None,
    sizes: Sequence[float] = SIZES,
    draws: int = 5,
    seed: int = 0,
    n_jobs: int = 1,
) -> pd.DataFrame:
    """Measures how far the outputs move when the features or a hyperparameter are nudged.

    No row is removed, and r stays fixed. Take it to see whether measurement error, or a slightly
    different setting, would matter more than one row does in `rs.stability`.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    train : Dataset
        The rows to fit on.
    test : Dataset
        Other rows, on which the models are compared.
    perturbations : list of str, optional
        What to nudge. By default, each of these that the learner has.

        - "train_features", "test_features": every numeric column of those rows gets normal
          noise, of `size` times its standard deviation in `train`.
        - "gamma": the kernel's gamma is multiplied by `1 + size`.
        - "regularization": the penalty is multiplied by `1 + size`, so C is divided by it.
    sizes : list of float, default=(0.01, 0.1, 0.3)
        The values of `size` to try.
    draws : int, default=5
        How many values of r to use. Each also has noise of its own.
    seed : int, default=0
        Decides r and whatever is sampled.
    n_jobs : int, default=1
        How many workers share the refits; -1 is one for each core. It changes no result.

    Returns
    -------
    DataFrame
        A line for each `perturbation` and `size`, with `output_change`, the mean absolute change
        in the test outputs, and `output_change_stderr`, which covers the draws and the test
        rows. With over two classes, a row's change is the largest among their outputs.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(100).split()
    >>> table = rs.sensitivity(rs.SVM(), train, test, sizes=[0.1])
    >>> table[["perturbation", "size", "output_change"]].round(2)
         perturbation  size  output_change
    0  train_features   0.1           0.05
    1   test_features   0.1           0.07
    2           gamma   0.1           0.05
    3  regularization   0.1           0.02
    """
    algorithm = as_algorithm(algorithm)
    found = sensitivities(algorithm, train, test, perturbations, sizes, draws, seed, n_jobs)
    table = sensitivity_table(found)
    table.attrs["path"] = str(algorithm.refit_path(train))
    return table


def sensitivities(
    algorithm: RandomizedAlgorithm,
    train: Dataset,
    test: Dataset,
    perturbations: Sequence[str] | None = None,
    sizes: Sequence[float] = SIZES,
    draws: int = 5,
    seed: int = 0,
    n_jobs: int = 1,
) -> dict[tuple[str, float], Estimate]:
    test = require_dataset("train", train).conform_test(test)
    check_integer("draws", draws)
    sizes = as_list("sizes", sizes)
    for size in sizes:
        check_number("Each of sizes", size, above=0)
    usable = [name for name in PERTURBATIONS if _nudged(algorithm, name, 1.0, train) is not None]
    names = usable if perturbations is None else as_list("perturbations", perturbations)
    for name in names:
        check_choice("Each of perturbations", name, PERTURBATIONS)
        if name not in usable:
            raise ParameterError(f"This learner has no numeric {name} to perturb. Leave it out.")
    cases = [(name, size) for name in names for size in sizes]
    tasks = [
        Task(partial(_changes, algorithm, train, test, cases, seed_of_draw(seed, n)))
        for n in range(draws)
    ]
    changes = np.array([record["changes"] for record in run("Draws", tasks, Resources(n_jobs))])
    by_case = test.unit_means(changes).swapaxes(0, 1)
    found = [MarginalMeans(Terms.like(one), one).estimate() for one in by_case]
    return dict(zip(cases, found, strict=True))


def sensitivity_table(found: dict[tuple[str, float], Estimate]) -> pd.DataFrame:
    return pd.DataFrame(list(found), columns=["perturbation", "size"]).assign(
        output_change=[estimate.value for estimate in found.values()],
        output_change_stderr=np.array([estimate.stderr for estimate in found.values()], float),
    )


def _nudged(
    algorithm: RandomizedAlgorithm, name: str, size: float, train: Dataset
) -> RandomizedAlgorithm | None:
    if name in _OF_FEATURES:
        return algorithm
    settings = innermost(algorithm).hyperparameters()
    if name == "regularization":
        if settings.get("alpha") == 0 or (stronger := algorithm.rescaled(1 + size)) is None:
            return None
        inner = innermost(algorithm)
        alpha = inner.last_step_prefix() + "alpha" if isinstance(inner, HasSteps) else ""
        if isinstance(settings.get(alpha), Real):  # more rows may leave a penalty per batch alone
            return algorithm.with_params(**{alpha: settings[alpha] * (1 + size)})
        return stronger
    if settings.get("kernel") not in ("rbf", "laplacian", "poly", "polynomial"):
        return None
    gamma = settings.get("gamma", "unknown")
    if gamma is None:  # 1 / the number of columns that the kernel sees
        theory = algorithm.theory(checked_fit(algorithm, train, algorithm.draw(train, 0)), train)
        gamma = 1 / (theory.bags.theories[0] if theory.bags else theory).data.n_features
    return (
        algorithm.with_params(gamma=float(gamma) * (1 + size)) if isinstance(gamma, Real) else None
    )


def _noisy(X: Features, spread_of: Features, size: float, rng: np.random.Generator) -> Features:
    if not isinstance(X, pd.DataFrame):
        X, spread_of = (
            np.asarray(t.toarray() if hasattr(t, "toarray") else t, float) for t in (X, spread_of)
        )
        return X + size * np.nanstd(spread_of, axis=0) * rng.standard_normal(X.shape)
    X, numeric = X.copy(), X.select_dtypes("number").columns
    X[numeric] = _noisy(X[numeric].to_numpy(float), spread_of[numeric].to_numpy(float), size, rng)
    return X


def _changes(
    algorithm: RandomizedAlgorithm,
    train: Dataset,
    test: Dataset,
    cases: Sequence[tuple[str, float]],
    seed: int,
) -> Arrays:
    r = algorithm.draw(train, seed)
    model = checked_fit(algorithm, train, r)
    before = finite_outputs(model, test.X, train)

    def after(name: str, size: float) -> Array:
        rng = generator(seed, name)
        if name == "test_features":
            return finite_outputs(model, _noisy(test.X, train.X, size, rng), train)
        data = (
            train.with_features(_noisy(train.X, train.X, size, rng))
            if name == "train_features"
            else train
        )
        return finite_outputs(
            checked_fit(_nudged(algorithm, name, size, train) or algorithm, data, r), test.X, train
        )

    return {
        "changes": np.array([output_change(train.coding, after(*case), before) for case in cases])
    }
