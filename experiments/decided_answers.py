"""How often real tables get a decided answer on subagging, and on the settings."""

from functools import partial
from typing import Any

from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier

from experiments.ida_runs import as_arrays, gathered
from experiments.trials.real_tables import real_table
from randstab.adapters.preprocessed import Preprocessed
from randstab.audit.audit import audit
from randstab.core.estimate import Estimate
from randstab.core.randomness import generator
from randstab.core.result import Table, estimates_chart
from randstab.data.ida import svm_settings
from randstab.data.load import load
from randstab.learners.kernel.svm import SVM
from randstab.questions.subagging import subagging_study
from randstab.refit.resources import Resources
from randstab.refit.tasks import Arrays, Task
from randstab.reporting.result import Result

_IDA = (
    "banana",
    "ida_breast_cancer",
    "diabetis",
    "flare_solar",
    "german",
    "heart",
    "image",
    "thyroid",
)
_AUDITED = ("flchain", "german", "concrete", "breast_cancer", "diabetes", "heart")
_MOST_ROWS = 600
_DECIDED = ("helps", "trade-off", "does not help", "change", "keep")


def _subagged(name: str, kind: str, effort: float, seed: int) -> Arrays:
    C, gamma = svm_settings(name).values()
    learner = SVM(C, gamma=gamma) if kind == "SVM" else DecisionTreeClassifier()
    result = subagging_study(learner, load(name), effort=effort, seed=seed)
    verdict, sentence = result.findings["verdict"], result.summary[0]
    line = {"table": name, "learner": kind, "question": "subagging alone"}
    return as_arrays([line | {"verdict": verdict, "sentence": sentence}])


def _audited(name: str, kind: str, effort: float, seed: int) -> Arrays:
    data = real_table(name)
    data = data.take_units(generator(seed, name).permutation(len(data.units))[:_MOST_ROWS])
    learners: dict[str, Any] = {"linear": Ridge(), "forest": RandomForestRegressor()}
    if data.classes is not None:
        learners = {"linear": LogisticRegression(), "forest": RandomForestClassifier()}
    findings = audit(Preprocessed(learners[kind]), data, effort=effort, seed=seed).findings
    return as_arrays(
        {"table": name, "learner": kind, "question": question}
        | {"verdict": findings.get(question, "none"), "sentence": findings["verdicts"][place]}
        for question, place in (("stability", 0), ("subagging", 2), ("hyperparameters", 3))
    )


def decided_answers(
    *, most_tables: int = 8, effort: float = 1.0, seed: int = 0, n_jobs: int = 1
) -> Result:
    works = [partial(_subagged, n, k) for n in _IDA[-most_tables:] for k in ("SVM", "tree")]
    works += [
        partial(_audited, n, k) for n in _AUDITED[-most_tables:] for k in ("linear", "forest")
    ]
    table = gathered(
        "Tables", [Task(partial(work, effort, seed)) for work in works], Resources(n_jobs)
    )
    asked = table[table["question"] != "stability"]
    decided = asked["verdict"].isin(_DECIDED).groupby(asked["question"], sort=False)
    shares = {str(name).replace(" ", "_"): Estimate(float(one.mean())) for name, one in decided}
    return Result(
        "decided_answers",
        tuple(f"Decided, {name}: {one.sum()} of {len(one)}." for name, one in decided),
        shares,
        tables={"table": Table("Each verdict", table)},
        charts={"decided": estimates_chart("Decided answers", "share of the tables", shares)},
    )
