"""Bounds that rest on how few rows decide a model."""

from dataclasses import replace
from functools import partial

import numpy as np

from randstab import bounds
from randstab.adapters.nesting import unwrapped
from randstab.bounds.making import INDEPENDENT
from randstab.core.arrays import Array
from randstab.core.bound import ESTIMATE, Bound, Doubt
from randstab.core.dataset import Dataset
from randstab.core.features import share_found_in
from randstab.core.theory import KernelFit
from randstab.ensembles.pick_to_learn import PickedModel, PickToLearn
from randstab.guarantees.evidence import Evidence, require, required
from randstab.guarantees.method import Candidate, Method
from randstab.refit.problem import Problem, finite_outputs

_ON_THE_MARGIN = 1e-6
_MOST_SURROGATE_PICKS = 50


def support(evidence: Evidence) -> Candidate:
    fit = evidence.kernel_fit()
    require(fit.loss == "hinge" and not fit.weighted, "it is for an SVM without class weights")
    evidence.require_binary()
    margins = evidence.margins
    signs = evidence.train.targets
    least, most = _optimal_shifts(fit, margins, signs)
    short = Doubt(ESTIMATE, "the fit is not the exact optimum", by_chance=True)
    doubts = short.when(max(least, -most) > _ON_THE_MARGIN) + evidence.unconverged
    if fit.intercept is not None:  # a row counts if it would under any optimal intercept
        margins = margins + np.where(signs > 0, min(least, 0), -max(most, 0))
    kept = int((margins <= 1 + _ON_THE_MARGIN).sum())
    doubts += evidence.row_doubts + evidence.kernel_doubts(fit)
    return Candidate(partial(bounds.support, kept, len(margins)), doubts)


def _optimal_shifts(fit: KernelFit, margins: Array, signs: Array) -> tuple[float, float]:
    """The least and the most that can be added to the intercept while the fit stays optimal."""
    sizes = np.abs(fit.coefficients)
    to_margin = signs * (1 - margins)
    outside, inside = sizes < fit.C * (1 - 1e-9), sizes > fit.C * 1e-9
    from_below, from_above = np.where(signs > 0, (outside, inside), (inside, outside))
    return to_margin[from_below].max(initial=-np.inf), to_margin[from_above].min(initial=np.inf)


def pick_to_learn(evidence: Evidence) -> Candidate:
    picks = required(evidence.theory.picks, "the learner is not rs.PickToLearn")
    require(evidence.is_zero_one or picks.tolerance is not None, "it is for the 0-1 loss")

    def at(delta: float) -> Bound:
        bound = replace(bounds.support(picks.count, picks.among, delta), assumptions=(INDEPENDENT,))
        if picks.tolerance is None:
            return bound
        claim = f"it is the chance of a residual above {picks.tolerance:g}"
        return replace(bound, target="beyond_tolerance", assumptions=(INDEPENDENT, claim))

    return Candidate(at, evidence.unit_doubts + evidence.theory.transform_doubts)


def surrogate(evidence: Evidence) -> Candidate:
    """The risk of a certified copy of the model, plus how often the two disagree.

    The copy is the same learner under Pick-to-Learn. Each of the two terms gets half of delta.
    """
    evidence.require_zero_one()
    picking = any(isinstance(one, PickToLearn) for one in unwrapped(evidence.algorithm))
    require(not picking, "the learner certifies itself")
    fresh, doubts = _fresh_rows(evidence)
    learner = PickToLearn(evidence.algorithm, 0.5, max_picks=_MOST_SURROGATE_PICKS)
    (other,) = Problem.seeded(learner, evidence.train, fresh.X, evidence.seed).models
    assert isinstance(other, PickedModel)
    own, others = (
        fresh.coding.decide(finite_outputs(model, fresh.X, evidence.train))
        for model in (evidence.model, other)
    )
    differs = fresh.unit_means(own != others)

    def at(delta: float) -> Bound:
        certified = bounds.support(other.picks.count, other.picks.among, delta / 2).value
        if len(differs) == len(fresh):
            apart = bounds.holdout_clopper_pearson(round(differs.sum()), len(fresh), delta / 2)
        else:
            apart = bounds.holdout_kl(differs.mean(), len(differs), delta / 2)
        needs = (INDEPENDENT, "the unlabelled rows played no part in making or choosing the model")
        details = {"surrogate_risk": certified, "disagreement": apart.value}
        return Bound(
            "surrogate",
            certified + apart.value,
            assumptions=needs,
            delta=delta,
            limit=1,
            details=details,
        )

    return Candidate(at, doubts + evidence.unit_doubts)


def _fresh_rows(evidence: Evidence) -> tuple[Dataset, tuple[Doubt, ...]]:
    """The unlabelled rows, or else the test rows. Their labels are not read."""
    X = evidence.settings.unlabelled
    train = evidence.train
    if X is None:
        require(evidence.has_test, "it needs unlabelled rows, or test rows")
        return evidence.test, evidence.test_row_doubts
    fresh = train.conform(Dataset(X, np.full(X.shape[0], train.y[0])), "unlabelled")
    seen = Doubt(ESTIMATE, "the unlabelled rows are training rows")
    ungrouped = Doubt(ESTIMATE, "the unlabelled rows are not known to be from groups of their own")
    doubts = seen.when(share_found_in(fresh.X, train.X) > 0.5) + ungrouped.when(evidence.grouped)
    return fresh, doubts + evidence.leak_doubts(fresh)


METHODS = {f.__name__: Method(f, shares_delta=True) for f in (support, pick_to_learn, surrogate)}
