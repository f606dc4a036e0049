"""A learner with a threshold: what makes its decisions, and what gives its risks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from randstab.adapters.at_threshold import AtThreshold
from randstab.adapters.convert import as_algorithm
from randstab.adapters.preprocessed import Preprocessed
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.checks import check_flag, check_number
from randstab.core.dataset import Dataset, require_dataset
from randstab.core.losses import Loss, make_loss
from randstab.ensembles.calibrated import Calibrated
from randstab.measure.decision_rule import DecisionRule, link_of
from randstab.refit.problem import algorithm_for

RARE = 0.2
"""Below this share of the rows, few risks reach one half."""
_CALIBRATION_FITS = 6


@dataclass(frozen=True, eq=False)
class Decider:
    given: RandomizedAlgorithm
    learner: RandomizedAlgorithm
    """It decides at the threshold."""
    rule: DecisionRule
    of_risks: RandomizedAlgorithm | None
    """The same learner giving probabilities, if it can."""
    calibrated: bool
    """Whether it was calibrated for that."""
    prevalence: float | None = None
    """Where figures are also given, if a class is rare and no threshold was chosen."""

    @classmethod
    def of(
        cls,
        given: RandomizedAlgorithm,
        data: Dataset,
        loss: Loss,
        threshold: float | None,
        calibrate: bool,
    ) -> "Decider":
        check_flag("calibrate", calibrate)
        if threshold is not None:
            check_number("threshold", threshold, above=0, below=1)
            data.coding.require_event("What threshold means")
        if rare_prevalence(data) is not None:
            data.coding.require_event("One class is rare, so how a model is best judged")
        binary = data.coding.binary
        moved = binary and threshold is not None
        lacks_risks = (moved or rare_prevalence(data) is not None) and not given.probabilistic()
        calibrated = data.classes is not None and (calibrate or lacks_risks)
        of_risks = Calibrated(given) if calibrated else given.probabilistic()
        if not moved:
            learner = algorithm_for(
                of_risks if loss.needs_probabilities and calibrated else given, loss
            )
            rule = DecisionRule(
                data.coding, None if calibrated and learner is given else link_of(learner, data)
            )
            if binary and rule.link is not None:
                rule = replace(rule, prevalence=rare_prevalence(data))
            of_risks = None if data.classes is None else of_risks
            return cls(given, learner, rule, of_risks, calibrated, rare_prevalence(data))
        assert of_risks is not None
        assert threshold is not None
        rule = DecisionRule(data.coding, "probabilities", threshold)
        if loss.builtin == "zero_one":
            learner = _at(of_risks, threshold)
            rule = replace(rule, centre=threshold)
        elif not (calibrated or loss.needs_probabilities) and (link := link_of(given, data)):
            learner, rule = given, replace(rule, link=link)  # the loss is of its own outputs
        else:
            learner = of_risks
        return cls(given, learner, rule, of_risks, calibrated)

    @property
    def fits_for_risks(self) -> int:
        """What a fit of `of_risks` costs, in fits of `learner`."""
        return _CALIBRATION_FITS if self.calibrated and self.learner is self.given else 1

    @property
    def risks_apart(self) -> bool:
        """Whether the risks need fits of their own."""
        return self.of_risks is not None and self.rule.link is None


def _at(of_risks: RandomizedAlgorithm, threshold: float) -> RandomizedAlgorithm:
    """Inside a fixed transform, which can then still be applied once for all refits."""
    if isinstance(of_risks, Preprocessed) and of_risks.keeps_transform:
        return replace(of_risks, estimator=AtThreshold(of_risks.estimator, threshold))
    return AtThreshold(of_risks, threshold)


def rare_prevalence(data: Dataset) -> float | None:
    """The event's share, to two digits of the rarer side, if one of two classes is rare."""
    if not data.coding.binary:
        return None
    share = float(np.mean(data.targets > 0))
    if not 0 < (rarer := min(share, 1 - share)) < RARE:
        return None
    rounded = float(f"{rarer:.2g}")
    return rounded if share < 0.5 else 1 - rounded


def decider_of(learner: Any, data: Dataset, threshold: float | None, calibrate: bool) -> Decider:
    """Under the usual loss."""
    loss = make_loss(None, require_dataset("data", data).coding)
    return Decider.of(as_algorithm(learner), data, loss, threshold, calibrate)
