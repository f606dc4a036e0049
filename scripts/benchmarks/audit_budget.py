"""Audits against their time budgets."""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import randstab as rs
from benchmarks import pipelines
from benchmarks.timing import Bench


def table(rows: int, columns: int, task: str = "classification") -> rs.Dataset:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    signal = X.iloc[:, :5].sum(axis=1) + rng.normal(size=rows)
    return rs.Dataset(X, signal if task == "regression" else signal > 0)


def audit_budget(bench: Bench) -> None:
    """the share of its budget that an audit takes, on wide, small and long tables"""
    learners = {
        "logistic": LogisticRegression(),
        "forest": RandomForestClassifier(),
        "SVM": rs.SVM(),
        "SVC": SVC(),
        "neighbours": KNeighborsClassifier(),
        "boosting, looped": HistGradientBoostingClassifier(max_iter=20),
        "MLP": rs.MLP(),
        "lasso": Lasso(0.1),
    }
    for learner in learners.values():  # so that nothing is left to compile
        task = "regression" if isinstance(learner, Lasso) else "classification"
        rs.audit(learner, table(60, 5, task), effort=0.1)
    for rows, columns, seconds in [(500, 2000, 5), (500, 2000, 20), (300, 10, 2), (8000, 20, 10)]:
        for name, learner in learners.items():
            data = table(rows, columns, "regression" if name == "lasso" else "classification")
            with warnings.catch_warnings(record=True, action="always") as said:
                started = time.perf_counter()
                found = rs.audit(learner, data, time_budget=seconds)
            share = (time.perf_counter() - started) / seconds
            warned = any("first fits" in str(one.message) for one in said)
            print(
                f"  {rows} x {columns}, {seconds} s, {name}: {share:.2f} of the budget, "
                f"{found.findings['ranked']} rows ranked, {repr(found).count('Not answered')} "
                f"unanswered, given up {found.findings['skipped']}{', warned' if warned else ''}",
                flush=True,
            )


def audit_default(bench: Bench) -> None:
    """a default audit of 600 rows, of a pipeline with an imputer, a scaler and an encoder"""
    for estimator in (LogisticRegression(), RandomForestClassifier()):
        rs.audit(pipelines.prepared(estimator), table(60, 5), effort=0.01)
        for name in ("flchain", "german"):
            data, started = pipelines.split(name, estimator)[0], time.perf_counter()
            found = rs.audit(pipelines.prepared(estimator), data)
            print(
                f"  {type(estimator).__name__}, {name}: {time.perf_counter() - started:.1f} s, "
                f"{repr(found).count('Not answered')} unanswered",
                flush=True,
            )


CASES = {"audit_budget": audit_budget, "audit_default": audit_default}
