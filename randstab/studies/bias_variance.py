"""Bias, and variance from the data and from r."""

from typing import Any

from randstab.core.dataset import Dataset
from randstab.core.rounding import plain
from randstab.measure.bias_variance import bias_variance
from randstab.measure.expected_stability import Generate
from randstab.reporting.shown import Result
from randstab.studies.options import checked
from randstab.studies.sentences import figure, with_path


def bias_variance_study(algorithm: Any, source: Dataset | Generate, **options: Any) -> Result:
    """Runs `rs.bias_variance`, and gives it as a report.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    source : Dataset or callable
        A table to draw rows from, without replacement; or a function `(rows, rng)` that returns
        a Dataset of fresh rows, such as an `rs.Synthetic`.
    **options
        `train_size`, `test_size`, `resamples`, `draws`, `removals`, `seed` and `n_jobs`, as in
        `rs.bias_variance`.

    Returns
    -------
    Result
        What `randstab study=bias_variance` shows.

        - `metrics`: `squared_error`, `bias_and_noise`, `variance`, `data_variance` and
          `seed_variance`.
        - `charts`: `bias_variance`.
        - `bounds`: the one on the variance, which is an estimate.
        - `findings`: `train_size`.

    Examples
    --------
    >>> result = rs.bias_variance_study(rs.KernelRidge(), rs.Synthetic("friedman"), resamples=5)
    >>> result.metrics["seed_variance"].value, result.bounds[0].kind
    (0.0, 'estimate')
    """
    found = bias_variance(algorithm, source, **checked(options, bias_variance))
    result = Result(
        "bias_variance",
        (
            f"On {found.train_size} training rows the squared error is "
            f"{figure(found.squared_error)}: {figure(found.bias_and_noise)} bias and noise, and "
            f"{figure(found.variance)} variance.",
            f"Of the variance, {figure(found.data_variance)} comes from the data and "
            f"{figure(found.seed_variance)} from r.",
            f"The measured stability puts the variance at {plain(found.variance_bound.value, 3)} "
            "or less. That is an estimate, since the stability is.",
        ),
        found.metrics(),
        charts={"bias_variance": found._chart()},
        findings={"train_size": found.train_size},
        bounds=(found.variance_bound,),
        warnings=found.warnings,
    )
    return with_path(result, found.path)
