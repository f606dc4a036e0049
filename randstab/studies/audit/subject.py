"""A learner as the audit sees it: what decides, and what gives its risks."""

from dataclasses import dataclass, replace

import numpy as np

from randstab.adapters.at_threshold import AtThreshold
from randstab.adapters.preprocessed import Preprocessed
from randstab.core.algorithm import RandomizedAlgorithm
from randstab.core.dataset import Dataset
from randstab.core.losses import Loss
from randstab.ensembles.calibrated import Calibrated
from randstab.measure.gauge import Gauge, link_of
from randstab.refit.problem import algorithm_for

RARE = 0.2
"""Below this share of the rows, few risks reach one half."""
_CALIBRATION_FITS = 6


@dataclass(frozen=True, eq=False)
class Subject:
    given: RandomizedAlgorithm
    learner: RandomizedAlgorithm
    """It decides at the threshold."""
    gauge: Gauge
    of_risks: RandomizedAlgorithm | None
    """The same learner giving probabilities, if it can."""
    calibrated: bool
    """Whether the audit calibrated it for that."""
    threshold_given: bool = False

    @classmethod
    def of(
        cls,
        given: RandomizedAlgorithm,
        data: Dataset,
        loss: Loss,
        threshold: float | None,
        calibrate: bool,
    ) -> "Subject":
        binary = data.coding.binary
        moved = binary and threshold is not None
        lacks_risks = (moved or rare_prevalence(data) is not None) and not given.probabilistic()
        calibrated = data.classes is not None and (calibrate or lacks_risks)
        of_risks = Calibrated(given) if calibrated else given.probabilistic()
        if not moved:
            learner = algorithm_for(
                of_risks if loss.needs_probabilities and calibrated else given, loss
            )
            gauge = Gauge(
                data.coding, None if calibrated and learner is given else link_of(learner, data)
            )
            if binary and gauge.link is not None:
                gauge = replace(gauge, prevalence=rare_prevalence(data))
            return cls(
                given, learner, gauge, of_risks if data.classes is not None else None, calibrated
            )
        assert of_risks is not None
        assert threshold is not None
        gauge = Gauge(data.coding, "probabilities", threshold)
        if loss.builtin == "zero_one":
            learner, gauge = _at(of_risks, threshold), replace(gauge, centre=threshold)
        elif not (calibrated or loss.needs_probabilities) and (link := link_of(given, data)):
            learner, gauge = given, replace(gauge, link=link)  # the loss is of its own outputs
        else:
            learner = of_risks
        return cls(given, learner, gauge, of_risks, calibrated, threshold_given=True)

    @property
    def fits_for_risks(self) -> int:
        """What a fit of `of_risks` costs, in fits of `learner`."""
        return _CALIBRATION_FITS if self.calibrated and self.learner is self.given else 1

    @property
    def risks_apart(self) -> bool:
        """Whether the risks need fits of their own."""
        return self.of_risks is not None and self.gauge.link is None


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
