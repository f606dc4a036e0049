"""Which searches are recognised, by their exact class, and what stands in for each."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from randstab.adapters.estimator import Estimator
from randstab.adapters.estimators.parts import exact_class
from randstab.adapters.recognised.parameters import (
    FLAG,
    POSITIVE,
    Parameters,
    anything,
    class_weight,
    either,
    number,
    one_of,
    whole,
)
from randstab.adapters.searches import scoring
from randstab.adapters.searches.grid import Candidate, GridSearch
from randstab.adapters.searches.penalties import LassoSearch, LogisticSearch, RidgeSearch
from randstab.adapters.searches.search import Search
from randstab.core.errors import RandstabError
from randstab.learners.linear.penalised import PenalisedLinear
from randstab.learners.stand_in import Obstacle

_SPLITTERS = ("KFold", "RepeatedKFold", "ShuffleSplit")


def _is_splitter(cv: Any) -> bool:
    return cv is None or whole(2)(cv) or exact_class(cv).replace("Stratified", "") in _SPLITTERS


def shuffles(estimator: Any) -> bool:
    cv = getattr(estimator, "cv", None)
    return not (cv is None or isinstance(cv, Integral)) and getattr(cv, "shuffle", True)


def _are_positive(values: Any) -> bool:
    is_list = isinstance(values, list | tuple | np.ndarray) and len(values) > 0
    return is_list and all(map(POSITIVE, values))


def _score(get: Parameters, classifier: bool, log_odds: bool) -> scoring.Score:
    known = scoring.OF_CLASSES if classifier else scoring.OF_VALUES
    known = {name: one for name, one in known.items() if log_odds or one not in scoring.OF_LOG_ODDS}
    name = get("scoring", one_of("warn", *known))
    return known[None if name == "warn" else name]


def _logistic(get: Parameters, original: Estimator) -> Search:
    Cs = get("Cs", either(whole(1), _are_positive))
    get("cv", _is_splitter), get("use_legacy_attributes", anything)
    get("l1_ratios", lambda ratios: one_of("warn", None)(ratios) or np.array_equal(ratios, [0]))
    get("penalty", one_of("deprecated", "l2"))
    return LogisticSearch(
        original=original,
        classifier=True,
        log_loss=True,
        penalties=np.logspace(-4, 4, Cs) if isinstance(Cs, Integral) else np.array(Cs, float),
        intercept=get("fit_intercept", FLAG),
        class_weight=get("class_weight", class_weight),
        probabilities=original.probabilities,
        score=_score(get, True, True),
        tol=get("tol", number()),
        max_iter=get("max_iter", whole(1)),
    )


def _ridge(get: Parameters, original: Estimator) -> Search:
    get("gcv_mode", anything), get("store_cv_results", FLAG)
    alphas = np.array(get("alphas", _are_positive), float)
    return RidgeSearch(original=original, penalties=alphas, intercept=get("fit_intercept", FLAG))


def _lasso(get: Parameters, original: Estimator) -> Search:
    get("cv", _is_splitter), get("precompute", either(FLAG, one_of("auto")))
    return LassoSearch(
        original=original,
        penalties=get("alphas", either(whole(2), _are_positive)),
        l1_ratio=get("l1_ratio", number(0, strictly=True, most=1), absent=1.0),
        least_share=get("eps", POSITIVE),
        intercept=get("fit_intercept", FLAG),
        tol=get("tol", number()),
        max_iter=get("max_iter", whole(1)),
    )


def _grid(get: Parameters, original: Estimator) -> Search:
    from sklearn.model_selection import ParameterGrid

    from randstab.adapters.convert import as_algorithm

    get("cv", _is_splitter), get("pre_dispatch", anything)
    get("return_train_score", FLAG), get("error_score", anything)
    try:
        learner = as_algorithm(get("estimator", anything))
        learner = learner.probabilistic() or learner if original.probabilities else learner
        points = [learner.with_params(**one) for one in ParameterGrid(get("param_grid", anything))]
    except (RandstabError, TypeError, ValueError):
        raise Obstacle("scikit-learn refuses its grid") from None
    candidates = list(map(_candidate, points))
    if len({one.recipe is None for one in candidates}) != 1:
        raise Obstacle("only some of its candidates have steps")
    log_odds = all(one.linear.log_loss for one in candidates)
    return GridSearch(
        original=original,
        candidates=candidates,
        score=_score(get, original.is_classifier, log_odds),
        reads_tables=candidates[0].recipe is not None,
    )


def _candidate(learner: Any) -> Candidate:
    if isinstance(found := getattr(learner, "_recognised", None), Obstacle):
        raise Obstacle(found.reason, found.remedy)
    if found is None or not isinstance(found.stand_in, PenalisedLinear):
        raise Obstacle("a grid search has a fast path only around a linear model")
    if not found.deterministic:
        raise Obstacle("its solver is random, and may decide its choice", "Use the default solver")
    return Candidate(learner, learner._pipeline, found.stand_in)


SEARCHES: dict[str, Callable[[Parameters, Estimator], Search]] = {
    "LogisticRegressionCV": _logistic,
    "RidgeCV": _ridge,
    "LassoCV": _lasso,
    "ElasticNetCV": _lasso,
    "GridSearchCV": _grid,
}
