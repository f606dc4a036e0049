"""What the audit was of, and how it was made."""

import platform
from importlib.metadata import version

import numpy as np

from randstab.adapters.described import described, libraries_of
from randstab.adapters.estimator import Estimator
from randstab.adapters.nesting import innermost, prepares_columns
from randstab.adapters.preprocessed import Preprocessed
from randstab.audit.case import Case
from randstab.audit.verdict import Measured, Verdict
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.cautions import Caution, Code
from randstab.core.dataset import Dataset
from randstab.core.errors import listing
from randstab.questions import words
from randstab.questions.sentences import about_dependent_rows
from randstab.reporting.result import Result

EVENTS_A_COLUMN = 10
_MOST_NAMED = 30


def opening(case: Case) -> str:
    """The terms that every answer is in."""
    sentences = _about_the_event(case) if case.data.coding.binary else []
    if case.data.ids.tolist() != case.data.positions.tolist():
        sentences.append("Rows are named by their line or position, and not by their id.")
    sentences += about_dependent_rows(case.data)
    if isinstance(case.decider.given, Preprocessed):
        sentences.append(case.decider.given.description)
    sentences.append(f"The loss is the {words.loss_name(case.loss)}.")
    if (first := next(iter(case.deciders))) or len(case.deciders) > 1:
        sentences.append(f"The five numbered answers are for {first}, which was listed first.")
    return " ".join(sentences)


def _about_the_event(case: Case) -> list[str]:
    data, rule, decider = case.data, case.rule, case.decider
    if not data.coding.event_known:
        return [
            "No class is named as the event, so sensitivity, specificity and net benefit are left "
            f"out: set positive for them. A risk here is the probability of {words.event_of(data)}."
        ]
    taken = "" if data.coding.positive_named else " (set positive to change it)"
    sentences = [
        f"The event is {words.event_of(data)}{taken}; it occurs in "
        f"{int((data.targets > 0).sum()):,} of {len(data):,} rows."
    ]
    if rule.link is not None:
        whose = "a calibrated copy's" if decider.calibrated else "its"
        sentences.append(
            f"It is predicted where {whose} risk reaches {words.exactly(rule.threshold)}."
        )
    elif decider.of_risks is not None:
        source = "a calibrated copy" if decider.calibrated else "its probabilities"
        sentences.append(f"Decisions are the learner's own, and risks come from {source}.")
    if (prevalence := case.decider.prevalence) is None:
        return sentences
    rare = "The event is rare" if prevalence < 0.5 else "The other class is rare"
    return [
        *sentences,
        f"{rare}, so figures are also given at the prevalence, {words.exactly(prevalence)}; set "
        "threshold to the risk that you would act on.",
    ]


def too_few_events(case: Case) -> list[Caution]:
    data, columns = case.data, case.columns
    if data.classes is None:
        count, what = len(data), "rows"
    else:
        labels, counts = np.unique(data.y, return_counts=True)
        count = int(counts.min())
        is_event = data.coding.event_known and labels[counts.argmin()] == data.classes[-1]
        what = "events" if is_event else f"rows of the class {labels.tolist()[counts.argmin()]!r}"
    if count >= EVENTS_A_COLUMN * columns:
        return []
    encoded = "" if columns == data.n_features else " after encoding"
    text = (
        f"Too few {what} for the columns: {count:,} for {columns:,}{encoded}, where a rule of "
        f"thumb asks {EVENTS_A_COLUMN} for each. Use fewer columns, or a strong penalty."
    )
    return [Caution(Code.FEW_ROWS, text)]


def how_was_it_measured(case: Case, found: Measured) -> Verdict:
    path = case.encoded[0].refit_path(case.encoded[1]).as_counted()
    paragraph = _paragraph(case, found)
    details = Result(
        "", ("For the methods of a paper:", paragraph), findings={"methods": paragraph}
    )
    return Verdict(str(path), details=details)


def _paragraph(case: Case, found: Measured) -> str:
    data = case.data
    sentences = [*_what_was_assessed(case), *_how_scored(case, found), *_how_refitted(case, found)]
    sentences += [one.method for one in found.verdicts.values() if one.method]
    sentences.append(
        f"Hypothesis stability and error bounds, for the {words.loss_name(case.loss)}, used "
        f"{len(case.train):,} training and {len(case.test):,} test rows."
    )
    software = [f"randstab {version('randstab')}", *libraries_of(case.decider.given)]
    software += [f"NumPy {np.__version__}", f"Python {platform.python_version()}"]
    sentences.append(f"We used {words.listed(software, len(software))}, with the seed {case.seed}.")
    if _grows_own_trees(case.decider.given, data):
        sentences.append("Trees were grown by randstab's implementation of scikit-learn's method.")
    return " ".join(sentences)


def _grows_own_trees(learner: RandomizedAlgorithm, data: Dataset) -> bool:
    inner = innermost(learner)
    has_trees = f"{inner._traits.step_prefix}max_depth" in inner.hyperparameters()
    return isinstance(inner, Estimator) and has_trees and learner.refit_path(data).fast


def _how_scored(case: Case, found: Measured) -> list[str]:
    scored = found.scores
    sentences = [f"Performance was estimated {scored.how_scored}."]
    if scored.design and case.data.classes is not None:
        sentences.append("The AUC was computed within folds.")
    widened = ", widened for the overlap of the training sets" if scored.design else ""
    unit = case.data.unit_name
    return [
        *sentences,
        f"Approximate 95% intervals came from each {unit}'s influence on the estimate{widened}.",
    ]


def _how_refitted(case: Case, found: Measured) -> list[str]:
    effects, unit = found.ranking.effects, case.data.unit_name
    models = f"a model of {len(case.train):,} rows"
    if effects.cross_fitted:
        models = f"the models of a {len(effects.parts)}-fold cross-validation"
    refits = sum(len(part.changes.units) * part.changes.draws for part in effects.parts)
    sentences = [
        f"Stability was measured by removing each of {len(effects.influential_rows):,} {unit}s in "
        f"turn from {models} ({refits:,} refits), keeping the random seed, and recording the "
        f"change in the predictions for held-out rows."
    ]
    if found.samples is not None:
        sentences.append(
            f"The change between samples was measured on disjoint sets of the {unit}s, in "
            f"{len(found.samples._seen.tested)} splits, and extrapolated to the size of the table."
        )
    return sentences


def _what_was_assessed(case: Case) -> list[str]:
    data, decider = case.data, case.decider
    groups = "" if data.groups is None else f" in {len(data.units):,} groups"
    named = f" ({listing(data.X.columns, _MOST_NAMED)})" if hasattr(data.X, "columns") else ""
    sentences = [
        f"We assessed the following model on {len(data):,} rows{groups} with "
        f"{words.counted(data.n_features, 'predictor')}{named}: {described(decider.given)}.",
        "Other settings had their default values.",
    ]
    if isinstance(decider.given, Preprocessed) and decider.given.keeps_transform:
        sentences.append(decider.given.description)
    elif prepares_columns(decider.given):
        sentences.append("Every step was fitted anew on each set of training rows.")
    if data.coding.event_known:
        events = words.counted(int((data.targets > 0).sum()), "row")
        sentences.append(f"The event, {words.event_of(data)}, occurred in {events}.")
        if case.rule.link is not None:
            threshold = words.exactly(case.rule.threshold)
            sentences.append(f"A predicted risk reaching {threshold} was classified as an event.")
    if decider.calibrated:
        sentences.append("Risks were obtained by Platt scaling of out-of-fold scores.")
    return sentences
