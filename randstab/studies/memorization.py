"""Which rows are memorised?"""

from typing import Any

from randstab.core.dataset import Dataset
from randstab.core.estimate import Estimate
from randstab.core.result import Table
from randstab.measure.memorization import memorization
from randstab.reporting.shown import Result
from randstab.studies.options import checked
from randstab.studies.sentences import with_path


def memorization_study(algorithm: Any, train: Dataset, test: Dataset, **options: Any) -> Result:
    """Runs `rs.memorization`, and gives it as a report.

    Its summary counts the rows whose memorisation is above 0.25 by two standard errors.

    Parameters
    ----------
    algorithm : learner
        One of ours, a scikit-learn estimator, a PyTorch module or a function; see
        `rs.as_algorithm`.
    train : Dataset
        The rows to draw the subsets from. The target must be classes.
    test : Dataset
        Other rows, on which influence is measured.
    **options
        `resamples`, `train_size`, `seed` and `n_jobs`, as in `rs.memorization`.

    Returns
    -------
    Result
        What `randstab study=memorization` shows.

        - `tables`, `charts`: `memorization`, with the most memorised rows first.
        - `metrics`: `mean_memorization`.

    Examples
    --------
    >>> train, test = rs.Synthetic("moons")(100).split()
    >>> result = rs.memorization_study(rs.SVM(C=100, gamma=10.0), train, test, resamples=50)
    >>> print(result.summary[0])
    In training sets of 49, 2 of 70 rows are clearly memorised: ...
    """
    found = memorization(algorithm, train, test, **checked(options, memorization))
    known = found.rows.dropna()
    clear = int((known["memorization"] - 2 * known["memorization_stderr"] > 0.25).sum())
    unknown = len(found.rows) - len(known)
    unjudged = f"{unknown} rows were in too few or too many subsets to judge. Raise resamples."
    result = Result(
        "memorization",
        (
            f"In training sets of {found.train_size}, {clear} of {len(found.rows)} rows are "
            "clearly memorised: seeing the row raises the chance of getting it right by over 0.25.",
        ),
        {"mean_memorization": Estimate(float(found.rows["memorization"].mean()))},
        tables={
            "memorization": Table(
                "Most memorised rows", found.rows, tuple(found.rows.columns[:5]), head=8
            )
        },
        charts={"memorization": found._chart()},
        histograms={"training_rows/memorization": known["memorization"].to_numpy()}
        if len(known)
        else {},
        warnings=(unjudged,) if unknown else (),
    )
    return with_path(result, found.path)
