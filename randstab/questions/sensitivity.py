"""How far the outputs move, with r fixed, when the features or a hyperparameter are nudged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from randstab.adapters.convert import as_algorithm
from randstab.adapters.estimator import Estimator
from randstab.adapters.nesting import innermost
from randstab.core.algorithm import RandomizedAlgorithm, checked_fit
from randstab.core.arrays import Array, Features
from randstab.core.checks import as_list, check_choice, check_integer, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.errors import ParameterError
from randstab.core.estimate import Estimate
from randstab.core.randomness import generator
from randstab.core.refit_path import RefitCount, add_to_count
from randstab.core.result import Chart, Table
from randstab.core.rounding import plain
from randstab.ensembles.bagging import Bagging
from randstab.measure.removals.change_reducers import output_change
from randstab.measure.uncertainty import MarginalMeans, Terms
from randstab.questions.answer import Answer, about
from randstab.questions.on_split import curve
from randstab.questions.question import options_of, question, study
from randstab.refit.problem import finite_outputs, seed_of_draw
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task, run
from randstab.reporting.result import Result

_OF_FEATURES = ("train_features", "test_features")
PERTURBATIONS = (*_OF_FEATURES, "gamma", "regularization")
SIZES = (0.01, 0.1, 0.3)


@question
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
    table.attrs["path"] = str(algorithm.refit_path(train).as_counted())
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
        is_estimator = isinstance(inner := innermost(algorithm), Estimator)
        alpha = inner._traits.step_prefix + "alpha" if is_estimator else ""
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

    refits = sum(name != "test_features" for name, _ in cases)
    add_to_count(RefitCount(refits, refits, "each nudge changes every row, or the learner"))
    return {
        "changes": np.array([output_change(train.coding, after(*case), before) for case in cases])
    }


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivities(Answer):
    by_learner: dict[str, dict[tuple[str, float], Estimate]]
    """Single and subagged; then by the perturbation and its size."""

    def report(self) -> Result:
        """The report.

        Returns
        -------
        Result
            What `randstab study=sensitivity` shows.

            - `tables`: `sensitivity`, which is that of `rs.sensitivity` for each `learner`,
              "single" and "subagged".
            - `metrics`: the change at the largest size, under names such as `single_gamma` and
              `subagged_train_features`.
            - `charts`: one over the sizes, under the name of each perturbation.

        Examples
        --------
        >>> train, test = rs.Synthetic("moons")(100).split()
        >>> result = rs.sensitivity_study(
        ...     rs.SVM(), train, test, perturbations=["train_features"], sizes=[0.3], draws=2
        ... )
        >>> {name: round(change.value, 1) for name, change in result.metrics.items()}
        {'single_train_features': 0.1, 'subagged_train_features': 0.1}
        """
        table = pd.concat(
            {name: sensitivity_table(one) for name, one in self.by_learner.items()},
            names=["learner"],
        ).reset_index(0)
        largest = table[table["size"] == table["size"].max()]
        changes = largest.pivot(index="perturbation", columns="learner", values="output_change")
        return self._result(
            "sensitivity",
            tuple(
                f"Perturbing {name.replace('_', ' ')} by {table['size'].max():g} moves the "
                f"outputs by {plain(line['single'], 3)} alone, and {plain(line['subagged'], 3)} "
                "subagged."
                for name, line in changes.iterrows()
            ),
            metrics={
                f"{learner}_{name}": estimate
                for learner, one in self.by_learner.items()
                for (name, size), estimate in one.items()
                if size == table["size"].max()
            },
            tables={"sensitivity": Table("Mean change in the test outputs, with r fixed", table)},
            charts={
                str(name): Chart(
                    f"Sensitivity to {str(name).replace('_', ' ')}",
                    "size of the perturbation",
                    "mean change in the test outputs",
                    tuple(
                        curve(kind, part[part["learner"] == kind], "size", "output_change")
                        for kind in self.by_learner
                    ),
                    log_x=True,
                )
                for name, part in table.groupby("perturbation")
            },
        )


@question
def compare_sensitivity(
    algorithm: Any,
    train: Dataset,
    test: Dataset,
    *,
    fraction: float = 0.2,
    n_estimators: int = 30,
    rescale: bool | None = None,
    **options: Any,
) -> Sensitivities:
    """Compares `rs.sensitivity` of a learner with that of its subagged form.

    Parameters
    ----------
    fraction : float, default=0.2
        The share of the rows in each bag, drawn without replacement.
    n_estimators : int, default=30
        How many members the ensemble has.
    rescale : bool, optional
        Whether each member keeps the single learner's penalty per row, as in `rs.Bagging`. By
        default it does, if the learner has a penalty that we know.
    **options
        `perturbations`, `sizes`, `draws`, `seed` and `n_jobs`, as in `rs.sensitivity`.
    """
    check_number("fraction", fraction, above=0, at_most=1)
    single = as_algorithm(algorithm)
    rescale = single.rescaled(1.0) is not None if rescale is None else rescale
    subagged = Bagging(
        single, n_estimators, max_samples=float(fraction), bootstrap=False, rescale=rescale
    )
    options = options_of(sensitivity, options)
    found = {
        name: sensitivities(one, train, test, **options)
        for name, one in [("single", single), ("subagged", subagged)]
    }
    return Sensitivities(found, **about(single, train))


sensitivity_study = study(compare_sensitivity, "sensitivity_study")
