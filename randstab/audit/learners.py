"""Which learner? All on the same rows and folds."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from randstab.audit.case import Case
from randstab.audit.performance import fits_for, score_in
from randstab.audit.verdict import Measured, Verdict, too_few_rows, too_slow, unanswered
from randstab.core.errors import FitError
from randstab.core.estimate import Estimate
from randstab.core.result import Table
from randstab.core.rounding import signed
from randstab.measure.every_row.contrasts import CANNOT_TELL
from randstab.questions.comparison import Compared, compared
from randstab.refit.nominal import NO_COST
from randstab.reporting.result import Result

_SHOWN = ("auc", "brier", "rmse", "r2", "behind_best", "stability", "sample_change", "tied")


def which_learner(case: Case, found: Measured) -> Verdict | None:
    """The first learner keeps the scores that the audit gave it."""
    deciders, design = case.deciders, found.scores.design
    if len(deciders) < 2:
        return None
    if verdict := too_few_rows(case):
        return verdict
    learners = {name: one.given for name, one in deciders.items()}
    costs = [case.cost_of(one, like) for like, one in enumerate(learners.values())]
    if (protocol := case.affordable(0.6, sum(costs, NO_COST))) is None:
        return too_slow(case, "learners")
    first, *others = deciders
    scores = {first: found.scores.unseen.measures}

    def work() -> Compared:
        for name in others:
            with suppress(FitError):  # the comparison says why
                scores[name] = score_in(case, deciders[name], design).unseen.measures
        return compared(learners, protocol)

    seconds = protocol.counts.seconds(sum(costs, NO_COST))
    for name, cost in zip(others, costs[1:], strict=True):
        seconds += fits_for(deciders[name], design) * cost.sample
    try:
        comparison = case.budget.attempt("learners", seconds, work)
    except FitError as error:
        return unanswered("a learner fails on part of the rows.", str(error))
    return too_slow(case, "learners") if comparison is None else _answer(comparison, scores)


def _answer(found: Compared, scores: Mapping[str, Mapping[str, Estimate]]) -> Verdict:
    lines = [_line(found, name, scores.get(name, {})) for name in found.field.profiles]
    lines += [
        {"learner": name, "best": False, "tied": False, "failure": why}
        for name, why in found.failures.items()
    ]
    table, unit = pd.DataFrame(lines), found.protocol.data.unit_name
    shown = ("learner", *(name for name in _SHOWN if name in table))
    details = Result(
        "",
        (
            f"The learners are ranked by {found.loss_name}, and the best's is a little optimistic. "
            f"Stability is how far removing one {unit} moves {found.moved}. {found.scope()}",
            *(f"{name} could not be scored. {why}" for name, why in found.failures.items()),
        ),
        tables={"learners": Table("The learners", table, shown)},
        charts={"learners": replace(found.chart("loss"), title="How well each learner predicts")},
        findings={
            "best_learner": found.best,
            "tied_learners": found.tied,
            "chosen_learner": found.choice,
        },
    )
    behind = [found.field.contrast(name, "loss", found.best) for name in found.tied]
    advice = ""
    if any(one.verdict == CANNOT_TELL for one in behind):
        advice = f"As to which is the most accurate, {found.rows_needed(behind)}."
    return Verdict(found.choice_sentence(), advice, details, found.method("The learners were"))


def _line(found: Compared, name: str, scores: Mapping[str, Estimate]) -> dict[str, object]:
    own, field = found.figures(name), found.field
    line: dict[str, object] = {"learner": name, "best": name == found.best}
    line["tied"] = name in found.tied
    figures = {
        **scores,
        "stability": own["hypothesis_change"],
        "sample_change": own["sample_change"],
    }
    spans = {key: (one.value, *(one.interval() or (np.nan,) * 2)) for key, one in figures.items()}
    if name != found.best:
        for key, measure in (("difference", "loss"), ("stability_ratio", "hypothesis")):
            contrast = field.contrast(name, measure, found.best)
            spans[key] = contrast.estimate.value, *contrast.ends
        line["behind_best"] = "{} ({} to {})".format(*map(signed, spans["difference"]))
    for key, span in spans.items():
        line |= dict(zip((key, f"{key}_low", f"{key}_high"), span, strict=True))
    return line | {"failure": None}
