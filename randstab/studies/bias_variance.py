"""Bias, and variance from the data and from r."""

from typing import Any

from randstab.core.dataset import Dataset
from randstab.measure.bias_variance import bias_variance
from randstab.measure.expected_stability import Generate
from randstab.reporting.shown import Result
from randstab.studies.options import checked
from randstab.studies.sentences import figure, with_path


def bias_variance_study(algorithm: Any, source: Dataset | Generate, **options: Any) -> Result:
    """`rs.bias_variance`, with its chart. It takes the same options."""
    found = bias_variance(algorithm, source, **checked(options, bias_variance))
    result = Result(
        "bias_variance",
        (
            f"On {found.train_size} training rows the squared error is "
            f"{figure(found.squared_error)}: {figure(found.bias_and_noise)} bias and noise, and "
            f"{figure(found.variance)} variance.",
            f"Of the variance, {figure(found.data_variance)} comes from the data and "
            f"{figure(found.seed_variance)} from r.",
            f"The measured stability puts the variance at {found.variance_bound.value:.3g} or "
            "less. That is an estimate, since the stability is.",
        ),
        found.metrics(),
        charts={"bias_variance": found._chart()},
        findings={"train_size": found.train_size},
        bounds=(found.variance_bound,),
        warnings=found.warnings,
    )
    return with_path(result, found.path)
