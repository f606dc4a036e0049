"""Which bounds say anything on a few hundred real rows, and what splitting costs."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from randstab.adapters.preprocessed import Preprocessed
from randstab.core.bound import ESTIMATE, Bound, Doubt
from randstab.core.checks import check_integer
from randstab.core.estimate import Estimate
from randstab.core.randomness import derive_seed
from randstab.core.result import Chart, Series, Table
from randstab.data.load import load
from randstab.ensembles.bagging import Bagging
from randstab.learners.kernel.svm import SVM
from randstab.learners.linear.quantized import QuantizedLinear
from randstab.questions.error_bounds import error_bounds
from randstab.reporting.result import Result
from randstab.runtime.progress import track

_PICKED = Doubt(ESTIMATE, "the settings were picked after seeing the rows")


def informative_bounds(*, splits: int = 5, delta: float = 0.05, seed: int = 0) -> Result:
    """400 rows of breast_cancer, standardised on the other 169; medians over the splits."""
    check_integer("splits", splits)
    lines: list[tuple[str, Bound]] = []
    with track("Splits", splits) as advance:
        for split in range(splits):
            lines += _one_split(derive_seed(seed, "split", split), delta)
            advance(1)
    frame = pd.DataFrame(
        [(learner, b.name, b.kind, b.target, b.value) for learner, b in lines],
        columns=["learner", "name", "kind", "target", "value"],
    )
    table = frame.groupby(["learner", "name", "target"], sort=False, as_index=False).agg(
        kind=("kind", lambda kinds: kinds.mode()[0]), value=("value", "median")
    )
    guess, error = (
        table.loc[table["name"] == name, "value"].iloc[0] for name in ("guess_error", "test_error")
    )
    table = table[~table["name"].isin(["guess_error", "test_error"])].reset_index(drop=True)
    table = table.assign(vacuous=table["value"] >= 1, beats_guessing=table["value"] < guess)
    proven = table[(table["kind"] == "guarantee") & (table["target"] != "loo_error")]
    series = [
        Series(str(kind), part["value"].to_numpy(), part.index.to_numpy())
        for kind, part in table.groupby("kind")
    ]
    marks = Series.level("the SVM's test error", error), Series.level("always guessing", guess)
    return Result(
        "informative_bounds",
        (
            f"The SVM errs {error:.3f} and always guessing {guess:.2f}, so only values below "
            f"{guess:.2f} say anything.",
            f"{proven['beats_guessing'].sum()} of {len(proven)} guarantees on a risk do.",
        ),
        {"test_error": Estimate(error), "guess_error": Estimate(guess)},
        tables={"table": Table(f"Medians over {splits} splits", table)},
        charts={
            "bounds": Chart(
                "Bounds on 400 rows",
                "value",
                "",
                (*series, *marks),
                "dots",
                log_x=True,
                names=tuple(table["name"] + ", " + table["learner"]),
            )
        },
    )


def _one_split(seed: int, delta: float) -> Iterator[tuple[str, Bound]]:
    train, other = load("breast_cancer").split(169, seed)
    svm = partial(SVM, gamma=1 / 30, intercept=False)

    def table(
        learner: Any, methods: Sequence[str], parts: Any = (train, other), **options: Any
    ) -> Any:
        options.setdefault("delta", delta)
        return error_bounds(
            Preprocessed(learner, fit_on=other),
            *parts,
            methods=methods,
            seed=seed,
            **options,
        )

    main = (
        "loo_error",
        "kfold_asymptotic",
        "kfold_union",
        "kfold_hoeffding",
        "measured_polynomial_loo",
        "pac_bayes_gibbs",
        "pac_bayes",
        "compression",
        "local_rademacher",
        "oneto",
        "jaakkola_haussler",
        "margin_count",
    )
    found = table(svm(), main)
    for name in ("test_error", "guess_error"):
        yield "SVM", Bound(name, getattr(found, name).value, ESTIMATE)
    held_out = ("holdout_clopper_pearson", "holdout_kl", "holdout_hoeffding", "holdout_bernstein")
    votes = ("out_of_bag_first_order", "out_of_bag_tandem")
    trees = partial(Bagging, DecisionTreeClassifier(max_features="sqrt"), 50, combine="vote")
    for learner, one in {
        "SVM on 300 rows": table(svm(), held_out, train.split(100, seed)),
        "SVM": found,
        "hard-margin SVM": table(svm(C=1e6), ["radius_margin"]),
        "linear SVM": table(SVM(kernel="linear"), ["vc"]),
        "1-NN": table(KNeighborsClassifier(1), ["nearest_neighbors"]),
        "50 trees on 100 rows": table(trees(max_samples=100, bootstrap=False), votes),
        "50 trees, bootstrap": table(trees(), votes),
    }.items():
        yield from ((learner, bound) for bound in one.bounds)
    picked = table(svm(C=0.03), ["second_moment_loo"], margin=0.5).bounds[0]
    yield "SVM, C = 0.03, margin 0.5", picked.doubted(_PICKED)
    tuned = ("marg", "exponential_train", "polynomial_train")
    grid = [
        table(svm(C=C), tuned, margin=margin)
        for C, margin in product(np.logspace(-3, 1, 9), (0.1, 0.25, 0.5, 1))
    ]
    for name in tuned:
        yield "SVM, best C and margin", min((one[name] for one in grid), key=float).doubted(_PICKED)
    sizes = list(product((1, 2), (2, 3, 4, 6)))
    counted = [
        table(QuantizedLinear(bits, nonzero), ["counting"], delta=delta / len(sizes))
        for bits, nonzero in sizes
    ]
    yield "1 or 2 bits, delta split", min((one["counting"] for one in counted), key=float)
