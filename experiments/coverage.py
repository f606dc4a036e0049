"""How often each guarantee and interval fails, on problems whose truth is known."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import binom
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from experiments.ida_runs import gathered
from experiments.trials import formula_trials
from experiments.trials.certificate_trials import false_certificates
from experiments.trials.formula_trials import CONTROL
from experiments.trials.interval_coverage import interval_coverage
from experiments.trials.known_risk import IN_EXPECTATION, LearnerTrial, NoisySign, Trial
from experiments.trials.score_coverage import score_coverage
from randstab.core.checks import check_integer, check_number
from randstab.core.estimate import Estimate
from randstab.core.randomness import generator
from randstab.core.result import Chart, Series, Table
from randstab.ensembles.bagging import Bagging
from randstab.ensembles.pick_to_learn import PickToLearn
from randstab.learners.kernel.svm import SVM
from randstab.learners.networks.mlp import MLP
from randstab.refit.chunks import chunks_of
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task
from randstab.reporting.result import Result

_FALSE_ALARM = 1e-3


def _trials() -> dict[str, Trial]:
    easy, clean, hard = NoisySign(0.7, 0.02), NoisySign(0.5, 0.0), NoisySign(0.0, 0.2)
    theory = partial(SVM, gamma=2.0, intercept=False)
    held_out = (
        "holdout_clopper_pearson",
        "holdout_kl",
        "holdout_hoeffding",
        "holdout_bernstein",
        "kfold_union",
        "kfold_hoeffding",
        "kfold_asymptotic",
    )
    stable = (
        "uniform_stability",
        "polynomial_loo",
        "polynomial_train",
        "exponential_loo",
        "exponential_train",
        "second_moment_loo",
        "second_moment_train",
        "margin",
        "marg",
        "pac_bayes",
        "pac_bayes_gibbs",
    )
    on_loo = ("zhang", "jaakkola_haussler", "margin_count")
    votes = ("out_of_bag_first_order", "out_of_bag_tandem", "out_of_bag_mean", "out_of_bag_vote")
    descent = MLP(0, optimizer="sgd", loss="log", batch_size=1, steps=60, learning_rate=0.05)
    return {
        "overfitted SVM": LearnerTrial(
            theory(C=30, gamma=300.0),
            hard,
            100,
            (*held_out, *on_loo, "block_stability", "kim_barber"),
            {"tolerance": 0.9},
        ),
        "stable SVM": LearnerTrial(theory(C=0.001), easy, 600, stable, {"margin": 0.2}),
        "hard-margin SVM": LearnerTrial(
            theory(C=1e4), clean, 100, ("compression", "radius_margin", "margin_count"), {}
        ),
        "linear SVM": LearnerTrial(
            SVM(kernel="linear"), easy, 200, ("vc", "compression", "marg"), {}
        ),
        "1-NN": LearnerTrial(
            KNeighborsClassifier(1, algorithm="brute"),
            easy,
            90,
            ("nearest_neighbors", "nearest_neighbors_sharp"),
            {},
        ),
        "subagged SVM": LearnerTrial(
            Bagging(theory(C=0.01), 10, max_samples=0.2, bootstrap=False),
            easy,
            400,
            (*on_loo, *votes, "bagging_stability", "bagging_polynomial"),
            {"margin": 0.25},
        ),
        "voting stumps": LearnerTrial(
            Bagging(
                DecisionTreeClassifier(max_depth=1),
                40,
                max_samples=0.05,
                bootstrap=False,
                combine="vote",
            ),
            easy,
            200,
            (*votes, "soloff_barber_willett"),
            {},
        ),
        "convex SGD": LearnerTrial(
            descent, hard, 30, ("convex_sgd",), {"loss": "log", "feature_bound": 1.0}
        ),
        "SVM, certified": LearnerTrial(SVM(gamma=2.0), easy, 200, ("support", "surrogate"), {}),
        "SVM with no free row": LearnerTrial(
            SVM(C=0.03, kernel="linear"), clean, 150, ("support",), {}
        ),
        "picking 1-NN": LearnerTrial(
            PickToLearn(KNeighborsClassifier(1), 10),
            NoisySign(0.0, 0.03),
            100,
            ("pick_to_learn",),
            {},
        ),
        "picking SVM, stopped": LearnerTrial(
            PickToLearn(SVM(gamma=2.0), 40, max_picks=3), hard, 140, ("pick_to_learn",), {}
        ),
        "3-NN": LearnerTrial(KNeighborsClassifier(3), hard, 200, ("nearest_neighbors_sharp",), {}),
        "false certificates": false_certificates,
        "thresholds": formula_trials.thresholds,
        "huge sample": formula_trials.huge_sample,
        "memoriser": formula_trials.pointwise_only,
        "fixed classifier": formula_trials.misplaced_margin,
    }


def coverage(
    *, data_sets: int = 1000, delta: float = 0.05, seed: int = 0, n_jobs: int = 1
) -> Result:
    check_integer("data_sets", data_sets, at_least=2)
    check_number("delta", delta, above=0, below=1)
    tasks = [
        Task(partial(_repeat, name, trial, numbers, delta, seed), len(numbers))
        for name, trial in _trials().items()
        for numbers in chunks_of(np.arange(data_sets), 25)
    ]
    outcomes = gathered("Data sets", tasks, Resources(n_jobs))
    # A bound that one sample lowered to an estimate promised nothing there.
    outcomes = outcomes[outcomes["kind"] != "estimate"]
    table = pd.DataFrame(
        _line(key[0], key[1], part)
        for key, part in outcomes.groupby(["problem", "name"], sort=False)
    )
    controls, proven = (table[table["kind"] == kind] for kind in (CONTROL, "guarantee"))
    conditional = table[table["kind"] == "conditional"]
    series = [
        Series(
            kind,
            part["failure_rate"].to_numpy(),
            part.index.to_numpy(),
            part["failure_rate_stderr"].to_numpy(),
        )
        for kind, part in table.groupby("kind", sort=False)
    ]
    names = tuple(table["name"] + ", " + table["problem"])
    kinds = (interval_coverage, score_coverage)
    intervals = pd.concat(
        [one(data_sets, seed, Resources(n_jobs)) for one in kinds], ignore_index=True
    )
    worst = intervals.loc[intervals["coverage"].idxmin()]
    useful = proven.groupby("name")["not_vacuous"].max() > 0.5
    return Result(
        "coverage",
        (
            f"Over {data_sets} data sets each, {proven['too_often'].sum()} of {len(proven)} "
            f"guarantees and {conditional['too_often'].sum()} of {len(conditional)} conditional "
            "bounds failed more often than they allow.",
            f"The largest failure rate of a guarantee was {proven['failure_rate'].max():.3f}, at "
            f"delta = {delta:g}.",
            f"{useful.sum()} of {len(useful)} kinds of guarantee were tried where they are not "
            "vacuous.",
            f"{controls['too_often'].sum()} of {len(controls)} known-false forms were caught.",
            f"Of {len(intervals)} intervals at 95%, the worst held the truth "
            f"{worst['coverage']:.1%} of the time ({worst['figure']}; {worst['problem']}).",
        ),
        {
            "largest_failure_rate": Estimate(float(proven["failure_rate"].max())),
            "least_interval_coverage": Estimate(float(worst["coverage"])),
        },
        tables={
            "table": Table(
                "Failure rates",
                table,
                (
                    "problem",
                    "name",
                    "kind",
                    "bound",
                    "truth",
                    "not_vacuous",
                    "failure_rate",
                    "too_often",
                ),
            ),
            "intervals": Table("How often each 95% interval holds the truth", intervals),
        },
        charts={
            "coverage": Chart(
                "How often each bound fails",
                "failure rate",
                "",
                (*series, Series.level("delta", delta)),
                "dots",
                names=names,
            )
        },
        findings={
            "guarantees_broken": int(proven["too_often"].sum()),
            "controls_caught": int(controls["too_often"].sum()),
        },
    )


def _repeat(problem: str, trial: Trial, numbers: np.ndarray, delta: float, seed: int) -> Arrays:
    lines = [
        (problem, b.name, b.kind, b.target, b.delta or 0.0, b.value, b.vacuous, truth)
        for number in numbers
        for b, truth in trial(generator(seed, problem, number), delta)
    ]
    columns = ("problem", "name", "kind", "target", "delta", "bound", "vacuous", "truth")
    return dict(zip(columns, map(np.array, zip(*lines, strict=True)), strict=True))


def _line(problem: str, name: str, part: pd.DataFrame) -> dict[str, object]:
    truth, target, allowed = part["truth"], part["target"].iloc[0], part["delta"].iloc[0]
    if target in IN_EXPECTATION:
        # Only the mean is the truth. Against a bound that must always hold, allow for its noise.
        truth = truth.mean() - (3 * truth.sem() if allowed == 0 else 0)
    failures = int((part["bound"] < truth - 1e-12).sum())
    rate = failures / len(part)
    return {
        "problem": problem,
        "name": name,
        "kind": part["kind"].mode()[0],
        "target": target,
        "data_sets": len(part),
        "bound": part["bound"].mean(),
        "truth": part["truth"].mean(),
        "not_vacuous": 1 - part["vacuous"].mean(),
        "allowed": allowed,
        "failure_rate": rate,
        "failure_rate_stderr": (rate * (1 - rate) / len(part)) ** 0.5,
        "too_often": bool(binom.sf(failures - 1, len(part), allowed) < _FALSE_ALARM),
    }
