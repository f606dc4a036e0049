"""Bounds that hold because the learner is bagged."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from randstab import bounds
from randstab.bounds.making import Known
from randstab.core.arrays import Array
from randstab.core.bound import ESTIMATE, Bound, Doubt
from randstab.core.estimate import Estimate
from randstab.core.features import take_rows
from randstab.core.losses import make_loss
from randstab.core.theory import Bags
from randstab.guarantees.evidence import Evidence, Inapplicable, require, required
from randstab.guarantees.from_stability import Lipschitz, output_stability
from randstab.guarantees.method import Candidate, Errors, Method
from randstab.measure.out_of_bag import OutOfBag
from randstab.measure.removals.changes import Plan
from randstab.measure.training_sets import TrainingSets, over_training_sets


def _bags(evidence: Evidence) -> Bags:
    return required(evidence.theory.bags, "the learner is not bagged")


def _uniform_bags(evidence: Evidence) -> Bags:
    require(_bags(evidence).uniform, "it is for independent bags, drawn uniformly")
    return _bags(evidence)


def out_of_bag(evidence: Evidence) -> OutOfBag:
    return evidence.cached("out of bag", partial(OutOfBag, _bags(evidence), evidence.theory.data))


def _member_stability(evidence: Evidence) -> tuple[Callable[[int], Known], tuple[Doubt, ...]]:
    """The stability of a member's outputs on d rows: proven if it can be, else measured."""
    bags = _uniform_bags(evidence)
    require(not bags.vote, "it is for averaged outputs, not a vote")
    mean = evidence.m * bounds.inclusion_probability(evidence.m, bags.size, bags.bootstrap)
    copies = bags.bootstrap and not bags.distinct
    try:
        fit = evidence.kernel_fit(max(bags.theories, key=lambda member: len(member.data)))
        require(fit.intercept is None and fit.loss != "squared", "")
        proven, doubts = output_stability(evidence, fit)
    except Inapplicable:
        spread = 0.6 * bags.size**0.5 if bags.bootstrap else 0.0
        sizes = np.clip(np.rint([mean - spread, mean, mean + spread]), 2, evidence.m - 1)
        require(evidence.m > 2, "it needs three rows")
        known = np.unique(sizes).astype(int)
        values = evidence.cached(
            "base stability", lambda: [_measure_member(evidence, int(size)) for size in known]
        )
        repeated = Doubt(ESTIMATE, "members see repeated rows; the theorem needs distinct=True")
        return lambda d: Estimate(float(np.interp(d, known, values))), repeated.when(copies)
    # A kernel machine moves in proportion to the copies removed, k / m of them on average.
    proven = replace(proven, value=proven.value * (bags.size / mean if copies else 1))
    return lambda d: proven, doubts + evidence.grouped


def _measure_member(evidence: Evidence, size: int) -> float:
    data = evidence.theory.data
    plan = Plan(removals=5, draws=1, seed=evidence.seed)
    sets = TrainingSets(data, size, min(50, evidence.m - size), 0)
    loss = make_loss(None, data.coding)
    found = over_training_sets(_bags(evidence).member, sets, loss, plan, 10, evidence.resources)
    return found.figures.on_outputs.hypothesis.value


def _stability(formula: Callable[..., Bound], evidence: Evidence) -> Candidate:
    base, doubts = _member_stability(evidence)
    bags = _bags(evidence)
    bound = replace(formula(base, evidence.m, bags.size, bags.bootstrap), target="output_stability")
    return Candidate.fixed(bound, doubts + evidence.theory.doubts)


def bagging_polynomial(evidence: Evidence) -> Candidate:
    bags = _bags(evidence)
    lipschitz = Lipschitz.of(evidence)
    base, doubts = _member_stability(evidence)
    stability = bounds.bagging_stability(
        base, evidence.m, bags.size, bags.bootstrap, lipschitz.slope
    )
    error = evidence.loo_error(lipschitz.loss)
    at = partial(bounds.polynomial_loo, error, evidence.m, stability, B=lipschitz.B)
    return Candidate(at, doubts + evidence.fixed_learner_doubts)


def soloff_barber_willett(evidence: Evidence) -> Candidate:
    bags = _uniform_bags(evidence)
    require(not evidence.train.coding.multiclass, "it is for one output a row")
    width = evidence.theory.output_range
    require(width, "the members' outputs are unbounded: set combine=vote, or bag probabilities")

    def at(delta: float) -> Bound:
        return bounds.soloff_barber_willett(
            evidence.m,
            bags.size,
            bags.bootstrap,
            delta / 2,
            members=len(bags.rows),
            extra_delta=delta / 2,
            output_range=width or 0,
        )

    return Candidate(at, bags.doubts + evidence.theory.transform_doubts)


def tail_curve(evidence: Evidence) -> tuple[Array, Array, Array] | None:
    """Sizes of change in an output, with the promised and the measured share of larger ones."""
    bags = evidence.theory.bags
    width = evidence.theory.output_range
    if (
        bags is None
        or not evidence.has_test
        or not bags.uniform
        or width is None
        or evidence.train.coding.multiclass
        or not out_of_bag(evidence).unseen.any()
    ):
        return None
    X = take_rows(evidence.test.X, slice(200))
    X = evidence.theory.transform(X) if evidence.theory.transform else X
    measured = out_of_bag(evidence).changes(bags.members.decision_function(X))
    changes = width * np.linspace(0.005, 0.5, 50)
    square = bounds.bagging_mean_square(evidence.m, bags.size, bags.bootstrap).value
    promised = np.minimum(square * (width / changes) ** 2, 1)
    return changes, promised, np.array([np.mean(measured > change) for change in changes])


def out_of_bag_error(evidence: Evidence) -> Candidate:
    losses = out_of_bag(evidence).losses(evidence.loss)
    missing = int(np.isnan(losses).sum())
    require(missing < len(losses), "every row is in every bag")
    notes = [f"{missing} rows are in every bag, and are left out"] if missing else []
    return Candidate.estimate(float(np.nanmean(losses)), "risk", *notes)


def _out_of_bag_doubts(evidence: Evidence) -> tuple[Doubt, ...]:
    return evidence.unit_doubts + _bags(evidence).doubts + evidence.theory.transform_doubts


def _vote(tandem: bool, evidence: Evidence) -> Candidate:
    found = out_of_bag(evidence)
    evidence.require_zero_one()
    errors, counts = found.joint_errors()
    if not tandem:
        errors, counts = errors.diagonal(), counts.diagonal()
    formula = bounds.out_of_bag_tandem if tandem else bounds.out_of_bag_first_order
    target = "risk" if found.bags.vote else "vote_risk"
    at = partial(formula, float(errors.mean()), int(counts.min()))
    return Candidate(lambda delta: replace(at(delta), target=target), _out_of_bag_doubts(evidence))


def _mean_member(evidence: Evidence) -> Candidate:
    found = out_of_bag(evidence)
    B = evidence.B
    errors, counts = found.member_errors(evidence.loss)
    require(counts.min() > 0, "some bag holds every row")
    at = partial(bounds.out_of_bag_mean, min(errors.mean(), B), int(counts.min()), B=B)
    return Candidate(at, _out_of_bag_doubts(evidence))


def out_of_bag_vote(evidence: Evidence) -> Candidate:
    target = "risk" if _bags(evidence).vote else "vote_risk"
    evidence.require_zero_one()
    mean = _mean_member(evidence)
    return replace(
        mean, at=lambda delta: replace(one := mean.at(delta), value=2 * one.value, target=target)
    )


METHODS = {
    "bagging_stability": Method(partial(_stability, bounds.bagging_stability)),
    "bagging_shortcut": Method(partial(_stability, bounds.bagging_shortcut)),
    "bagging_polynomial": Method(
        bagging_polynomial, Errors.LEAVE_ONE_OUT, risk_from_stability=True, shares_delta=True
    ),
    "soloff_barber_willett": Method(soloff_barber_willett),
    "out_of_bag_error": Method(out_of_bag_error),
    "out_of_bag_mean": Method(_mean_member),
    "out_of_bag_vote": Method(out_of_bag_vote, shares_delta=True),
    "out_of_bag_first_order": Method(partial(_vote, False), shares_delta=True),
    "out_of_bag_tandem": Method(partial(_vote, True), shares_delta=True),
}
