"""Which estimators are recognised, by their exact class, and what stands in for each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from randstab.adapters.estimator import Estimator
from randstab.adapters.estimators.parts import exact_class, sklearn_is_at_least
from randstab.adapters.recognised.parameters import (
    FLAG,
    POSITIVE,
    Parameters,
    class_weight,
    either,
    number,
    one_of,
    require_valid,
    share,
    whole,
)
from randstab.adapters.searches.table import SEARCHES, shuffles
from randstab.learners.kernel.kernel_ridge import KernelRidge
from randstab.learners.kernel.stand_ins import KernelStandIn, PinnedSVM, PinnedSVR
from randstab.learners.linear.penalised import PenalisedLinear
from randstab.learners.neighbors.knn import Neighbors
from randstab.learners.stand_in import Obstacle, StandIn
from randstab.learners.trees.boosting import Boosting
from randstab.learners.trees.forest import Forest

_AT_THE_USUAL_TOLERANCE, _AT_A_LOOSER_ONE = 0.01, 1e-3
_LOGISTIC_SOLVERS = ("lbfgs", "newton-cg", "newton-cholesky", "liblinear", "sag", "saga")


@dataclass(frozen=True, eq=False)
class Recognised:
    stand_in: StandIn
    deterministic: bool = True
    """Of the estimator itself."""
    agreement: float | None = None
    """For a solver that may stop early: how far its fit may be from ours, as a share of the
    outputs' spread. None if there is nothing to check.
    """
    keeps_float32: bool = False
    """Whether it solves in float32 when the columns are, so that its fit needs checking then."""
    feels_rounding: bool = False
    """Whether the last digit of a column can change an output outright."""
    shuffles: bool = False
    """Whether it deals the rows into folds by their positions, which a removal changes."""


def recognise(original: Estimator) -> Recognised:
    """The stand-in for an estimator. It raises an Obstacle for whatever is not understood."""
    name = exact_class(original.estimator)
    if (read := _search if name in SEARCHES else _READERS.get(name)) is None:
        raise _unknown(original.estimator)
    require_valid(original.estimator)
    found = read(parameters := Parameters(original.estimator), original)
    parameters.finish()
    return found


def _search(get: Parameters, original: Estimator) -> Recognised:
    search, is_random = (
        SEARCHES[exact_class(original.estimator)](get, original),
        shuffles(original.estimator),
    )
    return Recognised(search, deterministic=not is_random, shuffles=is_random)


def _unknown(estimator: Any) -> Obstacle:
    name = type(estimator).__name__
    for base in type(estimator).__mro__[1:]:
        if base.__name__ in _READERS and not exact_class(estimator):
            return Obstacle(
                f"{name} is a subclass, which may do anything", f"Use {base.__name__} itself"
            )
    return Obstacle(
        f"{name} has no fast path",
        "Use a linear model, neighbours, trees or a kernel machine that the manual lists",
    )


def _agreement(get: Parameters) -> float:
    get("max_iter", either(whole(-1), one_of(None)))
    return (
        _AT_THE_USUAL_TOLERANCE if get("tol", number()) <= get.defaults["tol"] else _AT_A_LOOSER_ONE
    )


def _logistic(get: Parameters, original: Estimator) -> Recognised:
    solver = get("solver", one_of(*_LOGISTIC_SOLVERS))
    C = get("C", either(POSITIVE, one_of(np.inf)))
    ratio = get("l1_ratio", either(number(0, most=1), one_of(None))) or 0.0
    penalty = get(
        "penalty", one_of("deprecated", "elasticnet", "l1", "l2", None), absent="deprecated"
    )
    ratio, strength = {"l1": 1.0, "l2": 0.0}.get(penalty, ratio), 0.0 if penalty is None else 1 / C
    intercept, scaling = get("fit_intercept", FLAG), get("intercept_scaling", POSITIVE)
    get("dual", FLAG)
    learner = PenalisedLinear(
        original=original,
        classifier=True,
        log_loss=True,
        l1=strength * ratio,
        l2=strength * (1 - ratio),
        intercept=intercept,
        intercept_penalty=1 / scaling if solver == "liblinear" and intercept else 0.0,
        class_weight=get("class_weight", class_weight),
        probabilities=original.probabilities,
    )
    return Recognised(learner, solver in _LOGISTIC_SOLVERS[:3], _agreement(get))


def _least_squares(get: Parameters, original: Estimator) -> Recognised:
    cutoff, intercept = get("tol", number(), absent=1e-12), get("fit_intercept", FLAG)
    learner = PenalisedLinear(original=original, intercept=intercept, cutoff=cutoff)
    return Recognised(learner, keeps_float32=True)


def _ridge(get: Parameters, original: Estimator) -> Recognised:
    get("solver", one_of("auto", "cholesky", "svd"))
    _agreement(get)  # these solvers take no steps, so tol and max_iter have no effect
    learner = PenalisedLinear(
        original=original,
        classifier=original.is_classifier,
        l2=get("alpha", POSITIVE, "Set alpha to one number above 0, or use LinearRegression"),
        intercept=get("fit_intercept", FLAG),
        class_weight=get("class_weight", class_weight),
    )
    return Recognised(learner, keeps_float32=True)


def _elastic_net(get: Parameters, original: Estimator) -> Recognised:
    alpha = get("alpha", POSITIVE, "Set alpha above 0, or use LinearRegression")
    ratio = get("l1_ratio", number(0, most=1), absent=1.0)
    get("precompute", FLAG)
    learner = PenalisedLinear(
        original=original,
        l1=alpha * ratio,
        l2=alpha * (1 - ratio),
        per_row=True,
        intercept=get("fit_intercept", FLAG),
    )
    return Recognised(
        learner, get("selection", one_of("cyclic", "random")) == "cyclic", _agreement(get)
    )


def _neighbors(get: Parameters, original: Estimator) -> Recognised:
    metric = get("metric", one_of("minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1"))
    p = get("p", one_of(1, 2))
    get("leaf_size", whole(1))
    learner = Neighbors(
        original=original,
        classifier=original.is_classifier,
        search=get("algorithm", one_of("auto", "brute", "kd_tree", "ball_tree")),
        k=int(get("n_neighbors", whole(1))),
        by_distance=get("weights", one_of("uniform", "distance", None)) == "distance",
        manhattan=p == 1 if metric == "minkowski" else metric not in ("euclidean", "l2"),
    )
    return Recognised(learner, feels_rounding=True)


@cache
def _least_gap() -> float:
    """Most versions of scikit-learn part no values within 1e-7 of each other. Some part any."""
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(random_state=0).fit([[0.0], [5e-8]], [0.0, 1.0])
    return 0.0 if tree.get_depth() else 1e-7


@cache
def _parts_gaps_from_values() -> bool:
    """Earlier versions of scikit-learn take a column of one value and gaps for a constant."""
    from sklearn.tree import DecisionTreeRegressor

    return DecisionTreeRegressor(random_state=0).fit([[0.0], [np.nan]], [0.0, 1.0]).get_depth() > 0


def _tree_rules(get: Parameters, original: Estimator, by_impurity: bool) -> dict[str, Any]:
    criteria = (
        ("gini", "entropy", "log_loss")
        if by_impurity
        else ("squared_error", "friedman_mse", "deprecated")
    )
    return {
        "original": original,
        "classifier": original.is_classifier,
        "n_estimators": int(get("n_estimators", whole(1), absent=1)),
        "max_depth": get("max_depth", either(whole(1), one_of(None))),
        "min_samples_split": get("min_samples_split", either(whole(2), share)),
        "min_samples_leaf": get("min_samples_leaf", either(whole(1), share)),
        "max_features": get("max_features", either(whole(1), share, one_of("sqrt", "log2", None))),
        "entropy": get("criterion", one_of(*criteria)) in ("entropy", "log_loss"),
        "least_gap": _least_gap(),
    }


def _forest(get: Parameters, original: Estimator, splitter: str = "best") -> Recognised:
    bootstrap = get("bootstrap", FLAG, absent=False)
    if bootstrap:
        get("oob_score", FLAG)
    learner = Forest(
        **_tree_rules(get, original, original.is_classifier),
        random_thresholds=get("splitter", one_of("best", "random"), absent=splitter) == "random",
        bootstrap=bootstrap,
        max_samples=get("max_samples", either(whole(1), share, one_of(None)))
        if bootstrap
        else None,
        class_weight=get(
            "class_weight", class_weight, "Set class_weight to balanced, or to a dict"
        ),
        takes_gaps=_parts_gaps_from_values(),
        weighted_bags=bootstrap and sklearn_is_at_least(1, 9),
    )
    return Recognised(learner, deterministic=False, feels_rounding=True)


def _boosting(get: Parameters, original: Estimator) -> Recognised:
    learner = Boosting(
        **_tree_rules(get, original, by_impurity=False),
        # Longer steps drive the probabilities to 0 and 1, where rounding sets the next step.
        learning_rate=get("learning_rate", number(most=1 if original.is_classifier else np.inf)),
        subsample=get("subsample", number(0, strictly=True, most=1)),
        probabilities=original.probabilities,
    )
    return Recognised(learner, deterministic=False, feels_rounding=True)


def _kernel(get: Parameters, kernels: tuple[str, ...]) -> dict[str, Any]:
    kernel = get("kernel", one_of("linear", "poly", "rbf", *kernels))
    gamma = get("gamma", either(POSITIVE, one_of("auto", "scale", None)))
    return {
        "kernel": kernel,
        "gamma": None if isinstance(gamma, str) else gamma,
        "degree": get("degree", whole(1)),
        "coef0": get("coef0", number()),
    }


def _support_vectors(get: Parameters, original: Estimator) -> Recognised:
    tol = get("tol", POSITIVE)
    settings = _kernel(get, ())
    settings.update(C=get("C", POSITIVE), _widest_range=max(2 * tol, 1e-6))
    get("shrinking", FLAG)
    if original.is_classifier:
        by_pairs = get("decision_function_shape", one_of("ovr", "ovo")) == "ovo"
        get("probability", one_of(False, "deprecated"))
        machine: PinnedSVM | PinnedSVR = PinnedSVM(
            **settings, class_weight=get("class_weight", class_weight)
        )
    else:
        machine = PinnedSVR(**settings, epsilon=get("epsilon", number()))
    agreement = _agreement(get)
    # libsvm keeps its kernel in float32, which only a bounded one is sure to survive.
    sure = (
        settings["kernel"] == "rbf"
        and get("max_iter", whole(-1)) == -1
        and agreement == _AT_THE_USUAL_TOLERANCE
    )
    break_ties = original.is_classifier and get("break_ties", one_of(False) if by_pairs else FLAG)
    scales_gamma = original.estimator.gamma == "scale" and settings["kernel"] != "linear"
    stand_in = KernelStandIn(
        original=original,
        machine=machine,
        break_ties=break_ties,
        tol=tol,
        scales_gamma=scales_gamma,
    )
    return Recognised(stand_in, True, None if sure else agreement)


def _kernel_ridge(get: Parameters, original: Estimator) -> Recognised:
    machine = KernelRidge(get("alpha", POSITIVE), **_kernel(get, ("laplacian", "polynomial")))
    return Recognised(KernelStandIn(original=original, machine=machine), keeps_float32=True)


def _both_tasks(name: str, read: Callable[..., Recognised]) -> dict[str, Callable[..., Recognised]]:
    return {f"{name}Classifier": read, f"{name}Regressor": read}


_READERS: dict[str, Callable[..., Recognised]] = {
    "LogisticRegression": _logistic,
    "LinearRegression": _least_squares,
    "Ridge": _ridge,
    "RidgeClassifier": _ridge,
    "Lasso": _elastic_net,
    "ElasticNet": _elastic_net,
    **_both_tasks("KNeighbors", _neighbors),
    **_both_tasks("DecisionTree", _forest),
    **_both_tasks("ExtraTree", _forest),
    **_both_tasks("RandomForest", _forest),
    **_both_tasks("ExtraTrees", partial(_forest, splitter="random")),
    **_both_tasks("GradientBoosting", _boosting),
    "SVC": _support_vectors,
    "SVR": _support_vectors,
    "KernelRidge": _kernel_ridge,
}
