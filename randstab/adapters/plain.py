"""A learner as an object of scikit-learn's alone, which loads without randstab."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import BaggingClassifier, BaggingRegressor, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from randstab.adapters.estimator import Estimator
from randstab.adapters.estimators import parts, trained
from randstab.adapters.estimators.inner_splits import fit_with_units_whole
from randstab.adapters.estimators.libraries import InputFormat, use_one_thread_quietly
from randstab.adapters.preprocessed import Preprocessed
from randstab.adapters.seeding import global_seed
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.dataset import Dataset
from randstab.core.errors import FitError, RandstabError, describe
from randstab.core.features import take_rows
from randstab.core.randomness import generator


def plain_form(learner: RandomizedAlgorithm, data: Dataset) -> Any:
    """An unfitted estimator that is the same recipe, or None if there is none."""
    if isinstance(learner, Preprocessed):
        inner, steps = plain_form(learner.estimator, data), _plain_steps(learner, data)
        if inner is None or steps is None:
            return None
        return Pipeline([("columns", steps), ("model", inner)])
    if not isinstance(learner, Estimator) or learner.pretrained is not None:
        return None
    is_network = any(parts.is_a(one, "NeuralNet") for one in parts.parts_of(learner.estimator))
    if is_network or learner._bag_share != 1 or learner.is_classifier != (data.classes is not None):
        return None
    return trained.copied(learner.estimator)


def _plain_steps(learner: Preprocessed, data: Dataset) -> ColumnTransformer | None:
    """The same columns, in the same order. The categories are those of these rows."""
    is_frame, wanted = isinstance(data.X, pd.DataFrame), learner._wanted(data.X)
    columns = learner._coded(data)[0]
    has_dates = is_frame and any(kind.kind in "Mm" for kind in data.X.dtypes)
    is_dense = is_frame or (isinstance(data.X, np.ndarray) and not columns.texts)
    if wanted.names or learner.fit_on is not None or has_dates or not is_dense:
        return None
    by_name = is_frame and all(isinstance(name, str) for name in columns.names)
    names = columns.names if by_name else list(range(len(columns.names)))

    def numbers() -> Pipeline:
        filling = [SimpleImputer(strategy="median", keep_empty_features=True)] * learner.impute
        return make_pipeline(*filling, StandardScaler())

    def one_hot(texts: pd.Index) -> Pipeline:
        return make_pipeline(
            FunctionTransformer(pd.DataFrame.astype, kw_args={"dtype": "string"}),
            FunctionTransformer(pd.DataFrame.fillna, kw_args={"value": ""}),
            OneHotEncoder(categories=[list(texts)], handle_unknown="ignore", sparse_output=False),
        )

    in_place, further = [], []
    for is_text, run in groupby(range(len(names)), columns.is_text.__getitem__):
        places = list(run)
        if not is_text:
            in_place.append((numbers(), [names[n] for n in places]))
        for n in places if is_text else ():
            texts = columns.texts[n]
            in_place.append((one_hot(texts[:1]), [names[n]]))
            further += [(one_hot(texts[1:]), [names[n]])] * (len(texts) > 1)
    return ColumnTransformer([(f"part {n}", *one) for n, one in enumerate(in_place + further)])


def fitted_alone(estimator: Any, data: Dataset, seed: int) -> Any:
    """XGBoost takes only numbered classes, so other labels get an ensemble of one around it."""
    form = InputFormat.of(estimator)
    if data.classes is not None and form.labels != "own":
        classes = np.sort(data.classes).tolist()
        if classes != list(range(len(classes))):
            estimator = VotingClassifier([("model", _by_position(estimator, data))], voting="soft")
    return _fitted(estimator, form.rows(data.X), data.y, data, seed)


def can_be_bagged(estimator: Any, data: Dataset) -> bool:
    return data.X.ndim == 2 and not InputFormat.of(estimator).documents


def fitted_subagged(estimator: Any, data: Dataset, share: float, members: int, seed: int) -> Any:
    use_one_thread_quietly(estimator)
    # Inside a Pipeline a member gets its bag's rows alone. Bare, it would get all the rows with
    # weights of 0, which is another model wherever a step counts rows.
    member = Pipeline([*_table_again(data), ("model", _by_position(estimator, data))])
    kind = BaggingRegressor if data.classes is None else BaggingClassifier
    bagged = kind(member, members, max_samples=share, bootstrap=False, random_state=seed % 2**32)
    _fitted(bagged, data.X, data.y, data, seed)
    if len(data.units) < len(data):  # scikit-learn draws rows, and these come in groups
        X = np.asarray(data.X) if isinstance(data.X, pd.DataFrame) else data.X
        y = data.y if data.classes is None else np.searchsorted(bagged.classes_, data.y)
        size = max(int(share * len(data.units)), 1)
        for number, one in enumerate(bagged.estimators_):
            units = generator(seed, "bag", number).choice(len(data.units), size, replace=False)
            rows = data.units.select(np.sort(units)).rows
            _fitted(one, take_rows(X, rows), y[rows], data.take(rows), seed)
    return bagged


def _table_again(data: Dataset) -> list[tuple[str, Any]]:
    """scikit-learn's bagging hands its members a bare array."""
    if not isinstance(data.X, pd.DataFrame):
        return []
    types = {"dtype": data.X.dtypes.to_dict(), "errors": "ignore"}
    return [
        ("names", FunctionTransformer(pd.DataFrame, kw_args={"columns": list(data.X.columns)})),
        ("types", FunctionTransformer(pd.DataFrame.astype, kw_args=types)),
    ]


def _by_position(estimator: Any, data: Dataset) -> Any:
    """scikit-learn's ensembles number the classes, so weights by label must go by number."""
    labels = [] if data.classes is None else np.sort(data.classes).tolist()
    for part in parts.estimators_in(estimator):
        if isinstance(weights := parts.settings_of(part).get("class_weight"), dict):
            part.class_weight = {n: weights.get(label, 1.0) for n, label in enumerate(labels)}
    return estimator


def _fitted(estimator: Any, X: Any, y: Any, data: Dataset, seed: int) -> Any:
    try:
        with global_seed(seed):
            fit_with_units_whole(estimator, X, y, data, seed)
    except RandstabError:
        raise
    except Exception as error:
        raise FitError(f"The model failed to fit on all the rows. {describe(error)}") from error
    return estimator
