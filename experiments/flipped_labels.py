"""Does the per-row table find labels that were flipped on purpose?"""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score, roc_curve

from randstab.adapters.preprocessed import Preprocessed
from randstab.core.checks import check_integer, check_number
from randstab.core.estimate import Estimate
from randstab.core.randomness import generator
from randstab.core.result import Chart, Series, Table
from randstab.data.load import load
from randstab.learners.kernel.svm import SVM
from randstab.learners.networks.mlp import MLP
from randstab.questions.stability import stability
from randstab.reporting.result import Result


def flipped_labels(
    *, share: float = 0.05, draws: int = 3, trees: int = 30, seed: int = 0, n_jobs: int = 1
) -> Result:
    """The AUC with which a low held-out margin finds flipped labels in breast_cancer.

    The columns are standardised on the test rows, which play no other part in that margin.
    """
    check_number("share", share, at_least=0.01, at_most=0.5)
    check_integer("trees", trees)
    train, test = load("breast_cancer").split(0.3, seed)
    flipped = generator(seed, "flips").permutation(len(train)) < round(share * len(train))
    noisy = train.with_targets(np.where(flipped, -train.targets, train.targets))
    metrics, curves = {}, []
    for name, learner in {
        "svm": SVM(),
        "mlp": MLP(optimizer="cg"),
        "random_forest": RandomForestClassifier(trees),
    }.items():
        rows = stability(
            Preprocessed(learner, fit_on=test), noisy, test, draws=draws, seed=seed, n_jobs=n_jobs
        ).influential_rows
        truth = rows["id"].isin(train.ids[flipped]), -rows["held_out_margin"]
        metrics[f"{name}_auc"] = Estimate(float(roc_auc_score(*truth)))
        false_alarms, caught, _ = roc_curve(*truth)
        curves.append(Series(name, false_alarms, caught, style="line"))
    table = pd.DataFrame(
        {"learner": [curve.label for curve in curves], "auc": [m.value for m in metrics.values()]}
    )
    return Result(
        "flipped_labels",
        (
            f"With {flipped.sum()} of {len(train)} labels flipped, the held-out margin finds them "
            f"with an AUC of {table['auc'].min():.3f} or more.",
        ),
        metrics,
        tables={"table": Table("AUC of the held-out margin", table, head=0)},
        charts={
            "roc": Chart(
                "Finding flipped labels",
                "share of sound rows flagged",
                "share of flipped rows flagged",
                tuple(curves),
                "scatter",
            )
        },
    )
